"""Every two decoding options work together, or are refused with both named."""

from itertools import combinations

import pytest
import torch

import manyway
import toy
import toy_codecs
from manyway import storage
from manyway.bundle.weights import save_weights
from manyway.model.build import build_network
from manyway.spec.profile import Profile
from manyway.translate.options import Options

TEXT = toy.corpus(200)
FIRST, *REST = TEXT["de"][0].split()
TERM, START = toy.words("fr")[:2]


def written(marked=False, annotated=False):
    words = [f"<b>{FIRST}</b>", "%s", *REST] if marked else [FIRST, *REST]
    return " ".join(f"{word}|NOUN" if annotated else word for word in words)


# The name that a refusal must use, and what is set: in `load`, in the text, or in `translate`.
OPTIONS = {
    "ensemble": {"ensemble": "second"},
    "ensemble_weights": {"ensemble": "second", "ensemble_weights": (1, 3)},
    "rerank": {"rerank": "backward"},
    "rerank_weights": {"rerank": "backward", "rerank_weights": (1, 3)},
    "candidates": {"rerank": "backward", "candidates": 20},
    "lm": {"lm": "language"},
    "lm_weight": {"lm": "language", "lm_weight": 0.5},
    "reverse": {"model": "backward"},
    "int8": {"precision": "int8"},
    "marked": {"marked": True},
    "annotated": {"annotated": True},
    "sources": {"sources": True},
    "over_penalty": {"over_penalty": 0.5},
    "under_penalty": {"under_penalty": 5},
    "beam": {"beam": 1},
    "n_best": {"n_best": 2},
    "length_penalty": {"length_penalty": 0.5},
    "min_length": {"min_length": 8},
    "max_length": {"max_length": 12},
    "sample": {"sample": True},
    "top_k": {"sample": True, "top_k": 3},
    "top_p": {"sample": True, "top_p": 0.3},
    "temperature": {"sample": True, "temperature": 2},
    "seed": {"sample": True, "seed": 1},
    "mbr": {"mbr": 6},
    "prefix": {"prefix": f"{START} "},
    "glossary": {"glossary": {REST[0]: TERM}},
    "placeholders": {"placeholders": REST[1]},
    "route": {"route": "pivot"},
    "via": {"route": "pivot", "via": "cs"},
    "tags": {"tags": "formal"},
    "align": {"align": True},
}
PROMISES = {
    "marked": lambda result: [result.text.count(each) for each in ("<b>", "</b>", "%s")] == [1, 1, 1],
    "annotated": lambda result: "|NOUN" not in result.text,
    "n_best": lambda result: len(result.alternatives) == 1,
    "prefix": lambda result: result.text.replace("<b>", "").startswith(START),
    "glossary": lambda result: TERM in result.text,
    "placeholders": lambda result: REST[1] in result.text,
    "route": lambda result: result.route == "pivot",
    "via": lambda result: result.via == "cs",
    "align": lambda result: result.alignment,
}
"""What a result must show of an option. Of any other, that it changed the text or the score."""
MAY_CHANGE_NOTHING = {"beam", "candidates", "mbr", "min_length", "max_length"}
"""They bound a search, which may find the same within the bound."""
LOADED = {"model", "precision", *Profile.model_fields} - {"lm_weight", "over_penalty", "under_penalty"}


@pytest.fixture(scope="module")
def translate(tmp_path_factory):
    """Untrained networks, whose every input shows in their scores. Their attention is made uneven."""
    folder = tmp_path_factory.mktemp("models")
    lines = {tag: [" ".join(f"{w}|NOUN" for w in line.split()) for line in own] for tag, own in TEXT.items()}
    plain = toy_codecs.learn(lines, {"fields": "tag", "input": "tag"}, tags=("formal",), size=400)
    for seed, (name, spec, shape) in enumerate(
        [
            ("first", {}, {}),
            ("second", {}, {}),
            ("backward", {"reverse": True}, {}),
            ("language", {"target_tag": "decoder"}, {"encoder_layers": 0, "source_factors": ()}),
        ]
    ):
        codec = plain.with_spec(**spec)
        shape = {"vocabulary_size": len(codec), "source_factors": codec.source_factor_sizes} | shape
        about = toy.manifest(**shape).model_copy(update={"codec": codec.spec})
        if name == "language":
            about = about.model_copy(update={"directions": {tag: (tag,) for tag in toy.LANGUAGES}})
        with torch.random.fork_rng(), storage.publish(folder / name) as draft:
            torch.manual_seed(seed)
            codec.save(draft)
            weights = build_network(about.architecture).state_dict()
            save_weights(
                draft,
                [(key, w * (30 if key.endswith("source_query.weight") else 1)) for key, w in weights.items()],
            )
            storage.write_manifest(draft, about)
    opened = {}

    def translate(*names):
        given = {key: value for name in names for key, value in OPTIONS[name].items()}
        setup = {"model": "first"} | {key: given.pop(key) for key in sorted(LOADED & given.keys())}
        if (key := repr(setup)) not in opened:
            setup |= {key: folder / value for key, value in setup.items() if (folder / str(value)).exists()}
            opened[key] = manyway.load(setup.pop("model"), threads=1, **setup)
        text = written(given.pop("marked", False), given.pop("annotated", False))
        other = "en" if "via" in given else "cs"
        text = {"de": text, other: TEXT[other][0]} if given.pop("sources", False) else text
        return opened[key].translate([text], "fr", "de", **{"max_length": 14} | given)[0]

    yield translate
    for translator in opened.values():
        translator.backend.close()


def test_every_option_is_in_the_table():
    about_the_text = {"split", "one_document", "glossary_mode"}
    keys = {key for settings in OPTIONS.values() for key in settings}
    assert {*Options.model_fields, *Profile.model_fields} - about_the_text <= keys


@pytest.mark.parametrize("pair", list(combinations(OPTIONS, 2)), ids="+".join)
def test_two_options_work_or_are_refused_by_name(translate, pair):
    try:
        result = translate(*pair)
    except manyway.UserError as refusal:
        for name in pair:
            paths = [
                f"/{value}" for key, value in OPTIONS[name].items() if key in ("ensemble", "rerank", "lm")
            ]
            assert any(word in str(refusal) for word in (name, *OPTIONS[name].keys() - {"model"}, *paths))
        return
    assert result.text.strip()
    for name, other in pair, pair[::-1]:
        if name in PROMISES:
            assert PROMISES[name](result), name
        elif name not in MAY_CHANGE_NOTHING and not OPTIONS[name].items() <= OPTIONS[other].items():
            without = translate(other)
            assert (result.text, result.score) != (without.text, without.score), name
