"""The trainings, each a list of recipe keys, in an order that puts parents first.

Budgets are in tokens or FLOPs, so a busy machine changes no result.
"""

import json
from pathlib import Path

STUDENTS = {"student": True}
"""Runs that `distill` trains, and whether they keep the real translations."""
BACKTRANSLATED = {"few-bt": {}, "few-bt-sampled": {"sample": True, "top_k": 10}}
"""Runs whose last corpus `backtranslate` makes, and its search."""

_TINY = ["model.preset=tiny", "train.validations=1", "train.validation_sentences=600"]
_GERMAN = ["data.languages=[en,de]", "data.directions=[en:de]"]
_BARE_FLOPS = "train.flops=5.8e12"  # what `bare` spends
_RECIPES = Path(__file__).parents[2] / "jobs" / "recipes"


def recipes(data, work):
    captions = data / "multi30k"
    held_out = [f"data.dev={captions}/dev", f"data.test={captions}/test"]
    multi30k = [f"data.train={captions}/train", *held_out, *_TINY, "vocabulary.size=4000"]
    plain = [*multi30k, *_GERMAN, "train.tokens=1.5e6"]
    bare = [*plain, f"data.train={work}/corpora/some", "vocabulary.size=2000", "train.tokens=7e5"]
    bare += ["train.validation_sentences=200"]
    return {
        **_seeds(plain),
        **_networks(bare),
        **_annotation(bare, work),
        **_languages(multi30k, captions, work),
        **_few_pairs(held_out, work),
        **_sorbian(data / "l10n", work),
        **_other_corpora(plain, bare, data, work),
    }


def _seeds(plain):
    student = [*plain, "model.preset=null", "train.tokens=4e6"]
    return {
        "plain": [*plain, "train.validations=10", "train.validation_sentences=200", "train.keep=3"],
        "seed-2": [*plain, "train.seed=2"],
        "seed-3": [*plain, "train.seed=3"],
        "teacher": [*plain, "model.preset=small", "train.tokens=3e6"],
        "student": student,
        "no-teacher": [*student, "model.encoder_layers=4", "model.decoder_layers=1", "model.width=128"],
    }


def _networks(bare):
    equal_flops = [*bare, "train.tokens=null", _BARE_FLOPS]
    gru = [*bare, "model.kind=gru", "model.encoder_layers=1"]
    return {
        "bare": bare,
        "bare-2": [*bare, "train.seed=2"],
        "reverse": [*bare, "vocabulary.reverse=true"],
        "learned": [*bare, "model.positions=learned"],
        "rotary": [*bare, "model.positions=rotary"],
        "deep": [*equal_flops, "model.encoder_layers=24"],
        "gru": gru,
        "gru-single": [*gru, "model.decoder_layers=1"],
        "lstm": [*gru, "model.kind=lstm"],
        "gru-transition": [*gru, "model.transition_depth=2"],
        "gru-deep": [*gru, "model.encoder_layers=3", "model.transition_depth=2"],
        "gru-coverage": [*gru, "model.coverage_input=true"],
        "coverage": [*bare, "train.coverage=0.05"],
        "fertility": [*bare, "train.coverage=0.05", "model.fertility=true"],
        "unigram": [*bare, "vocabulary.kind=unigram"],
        "wordpiece": [*bare, "vocabulary.kind=wordpiece"],
        "characters": [*equal_flops, "vocabulary.kind=characters", "vocabulary.size=null"],
        "case": [*bare, "vocabulary.case=true"],
        "sampling": [*bare, "augment.subword_sampling=0.1"],
        "substrings": [*bare, "model.substring_buckets=8192"],
    }


def _annotation(bare, work):
    """benchmarks/annotate.py writes these corpora."""
    uses = {
        "input": "data.annotation.input=[lemma,tag]",
        "output": "data.annotation.output=tag",
        "interleave": "data.annotation.interleave=tag",
        "tree": "data.annotation.tree=relation",
        "heads": "train.dependency=0.2",
    }

    def keys(kind):
        held_out = (f"data.{split}={work}/annotated/{kind}/{split}" for split in ("dev", "test"))
        return [*bare, f"data.train={work}/corpora/notes-{kind}", *held_out]

    return {
        f"{name}-{kind}": [*keys(kind), "data.annotation.fields=[lemma,tag,head,relation]", key]
        for name, key in uses.items()
        for kind in ("real", "dummy")
    }


def _languages(multi30k, captions, work):
    hub = [*multi30k, "data.directions=[en:*,*:en]", "train.tokens=3e6"]
    with_direct = [{"path": f"{captions}/train", "directions": ["en:*", "*:en"]}, f"{work}/corpora/direct"]
    czech = [*multi30k, "data.languages=[de,fr,cs]", "data.directions=[*:cs]", "train.tokens=2e6"]
    french = [*multi30k, "data.languages=[en,de,fr]", "data.directions=[*:fr]", "train.tokens=1.5e6"]
    return {
        "hub": hub,
        "hub-decoder-tag": [*hub, "vocabulary.target_tag=decoder"],
        "hub-no-residual": [*hub, "model.residual_free_layer=2"],
        "hub-online": [*hub, "train.online_backtranslation=0.5", "train.validations=5"],
        "hub-direct": [*hub, f"data.train={json.dumps(with_direct)}", "data.directions=*:*"],
        "zero-shot": [
            str(_RECIPES / "multi30k-zero-shot.yaml"),
            *(f"data.{split}={captions}/{split}" for split in ("train", "dev", "test")),
        ],
        "czech": czech,
        "czech-joined": [*czech, "augment.joined_sources=0.5"],
        "french": french,
        "french-switched": [*french, "data.alignments=auto", "augment.code_switch=0.3"],
    }


def _few_pairs(held_out, work):
    few, rest = f"{work}/corpora/few", f"{work}/corpora/rest"
    keys = [f"data.train={few}", *held_out, *_TINY, *_GERMAN, "vocabulary.size=2000", "train.tokens=1.2e6"]
    keys += ["train.validations=4"]
    lent = ["vocabulary.size=null", f"vocabulary.like={work}/few/model"]
    further = [*keys, "model.preset=null", "vocabulary.size=null", f"model.parent={work}/few/model"]
    further += ["train.tokens=2e5"]
    return {
        "few": keys,
        "few-backward": [*keys, "data.directions=[de:en]"],
        **{name: [*keys, f"data.train=[{few},{work}/{name}-corpus]"] for name in BACKTRANSLATED},
        "few-lm": [
            *(*keys, *lent, f"data.train={rest}", "data.monolingual=true", "model.decoder_layers=2"),
            *("data.languages=[de]", "data.directions=null", "train.validations=1"),
        ],
        "few-further": further,
        "few-fused": [*further, f"model.language_model={work}/few-lm/model"],
    }


def _sorbian(software, work):
    held_out = [f"data.dev={software}/dev.parquet", f"data.test={software}/test.parquet"]
    few, old = (
        f"{work}/corpora/sorbian",
        {"path": f"{software}/train.parquet", "directions": ["en:cs", "en:de", "en:pl"]},
    )
    keys = [f"data.train={few}", *held_out, "data.directions=[en:hsb]", "train.tokens=4e5"]
    keys += ["train.validations=4", "train.validation_sentences=250"]
    child = [*keys, f"model.parent={work}/parent/model", "model.keep_directions=true"]
    return {
        "parent": [
            *(f"data.train={software}/train.parquet", *held_out, *_TINY, "data.languages=[en,de,cs,pl]"),
            *("data.directions=[en:*]", "vocabulary.size=4000", "train.tokens=3e6"),
        ],
        "sorbian-scratch": [*keys, "model.preset=tiny", "vocabulary.size=1000"],
        "sorbian": child,
        "sorbian-frozen": [*child, "train.freeze=encoder"],
        "sorbian-adapters": [*child, "model.adapter_width=64", "train.freeze=parent"],
        "sorbian-lora": [*child, "model.lora_rank=8"],
        "sorbian-replay": [
            *(*child, f"data.train={json.dumps([few, old])}", "data.languages=[en,de,cs,pl,hsb]"),
            *("data.directions=[en:*]", "mixture.temperature=100", "mixture.weights=[3,1]"),
        ],
    }


def _other_corpora(plain, bare, data, work):
    aligned = {"path": f"{work}/corpora/aligned", "alignments": {"en:fr": f"{work}/corpora/aligned.links"}}
    unguided = [
        *plain,
        f"data.train={json.dumps(aligned)}",
        "data.languages=[en,fr]",
        "data.directions=[en:fr]",
    ]
    corpora = {
        "train": (f"{work}/corpora/some", f"{work}/corpora/software"),
        "dev": (f"{data}/multi30k/dev", f"{data}/l10n/dev.parquet"),
    }
    test = f"data.test=[{data}/multi30k/test,{data}/l10n/test.parquet]"

    def tagged(paths):
        return json.dumps([{"path": paths[0], "tags": "caption"}, {"path": paths[1], "tags": "software"}])

    return {
        "unguided": unguided,
        "guided": [*unguided, "train.alignment=0.3"],
        "domains": [*bare, test, *(f"data.{split}={json.dumps(paths)}" for split, paths in corpora.items())],
        "domains-tagged": [
            *bare,
            test,
            *(f"data.{split}={tagged(paths)}" for split, paths in corpora.items()),
        ],
    }
