"""The README.md of an exported model: how to tag and tokenise for it, with an example that runs."""

import json
from pathlib import Path

from manyway.bundle.manifest import Manifest
from manyway.text.codec import Codec, sentence_tag_piece

_GUIDE = """\
---
{card}
---

# A translation model for {format}

Exported by manyway. Licence: {licence}. Give it one sentence at a time.{masking}

The encoder reads {reads}the sentence's SentencePiece pieces and `</s>`.
`manyway encode MODEL --from {source} --to {target}` prints those pieces for each line of its input.
{notes}
This translates from {source} to {target}, when run in this folder:

```python
text = "Hello, world."

{example}
print(translation)
```

{table}
"""

_MASKING = """
It was trained with placeholders and addresses as `{0}`, `{1}` and so on, and without markup or emoji."""

_TRANSFORMERS = """\
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("."{language})
model = AutoModelForSeq2SeqLM.from_pretrained(".")
inputs = tokenizer({tag}text, return_tensors="pt")
output = model.generate(**inputs{forced})
translation = tokenizer.decode(output[0]{order}, skip_special_tokens=True)"""

_CTRANSLATE2 = """\
{imports}from ctranslate2 import Translator
from sentencepiece import SentencePieceProcessor

pieces = [{tag}*SentencePieceProcessor("{source}source.spm").encode(text, out_type=str), "</s>"]
{before}output = Translator(".").translate_batch([pieces], beam_size=4{forced})[0].hypotheses[0]
translation = SentencePieceProcessor("{target}target.spm").decode(output{skip}{order}).replace("▁", " ")"""


def tokeniser_prefix(codec: Codec, language: str) -> str:
    """Languages that a vocabulary had before it gained others have SentencePiece models of their own."""
    limit, growths = codec.limit(language), codec.spec.growths
    return f"first-{limit}." if any(one.languages and one.first_id >= limit for one in growths) else ""


def write_guide(folder: Path, format: str, manifest: Manifest, codec: Codec) -> None:
    source = "en" if manifest.directions.get("en") else next(iter(manifest.directions))
    target = manifest.directions[source][0]
    told = {"target": bool(codec.tags) and not codec.tags_decoder, "source": codec.tags_source}
    card = {"pipeline_tag": "translation", "language": manifest.languages, "license": manifest.licence}
    text = _GUIDE.format(
        card="\n".join(f"{key}: {json.dumps(value)}" for key, value in card.items() if value),
        format=format,
        licence=manifest.licence or "not stated",
        masking=_MASKING * ("imported" not in manifest.origin),
        reads="".join(f"the {whose} language's tag, " for whose in told if told[whose]),
        notes="".join(f"\n{note}\n" for note in _notes(codec)),
        source=source,
        target=target,
        example=_example(format, codec, source, target),
        table=_table(manifest, codec),
    )
    (folder / "README.md").write_text(text, encoding="utf-8")


def _notes(codec: Codec) -> list[str]:
    spec = codec.spec
    tags = ", ".join(f"`{sentence_tag_piece(tag)}`" for tag in sorted(spec.sentence_tags))
    notes = {
        "The output must be made to start with the target language's tag.": codec.tags_decoder,
        f"Any of these sentence tags may come, in this order, before the sentence's pieces: {tags}.": tags,
        "The output's pieces run from right to left: reverse them before joining them.": spec.reverse,
        "The output holds tags or brackets among its pieces, which decoding drops.": codec.marks,
        "The same sentence in another language may follow `</s>`: "
        + "its language's tag, " * codec.tags_source
        + "its pieces and `</s>` again.": spec.joined_sources,
        "Each language has the tokeniser that the table names. Where that is `first-N.*.spm`, suppress the "
        "pieces from number N on when translating into it.": _has_several_tokenisers(codec),
    }
    return [note for note, applies in notes.items() if applies]


def _example(format: str, codec: Codec, source: str, target: str) -> str:
    frame, piece_of = codec.frame(source, target), codec.vocabulary.piece_of
    tags = [*map(piece_of, frame.source_prefix)]
    forced = json.dumps(codec.tags[target]) if codec.tags_decoder else None
    if format == "ctranslate2":
        later = tokeniser_prefix(codec, target) and (
            f'later = json.load(open("shared_vocabulary.json", "rb"))[{codec.limit(target)} :]\n'
        )
        return _CTRANSLATE2.format(
            imports="import json\n" if later else "",
            tag="".join(f"{json.dumps(tag)}, " for tag in tags),
            source=tokeniser_prefix(codec, source),
            target=tokeniser_prefix(codec, target),
            before=later,
            forced=f", target_prefix=[[{forced}]]" * bool(forced)
            + ", suppress_sequences=[[piece] for piece in later]" * bool(later),
            skip="[1:]" if forced else "",
            order="[::-1]" * codec.spec.reverse,
        )
    adds_tag = codec.spec.family in ("m2m100", "nllb")  # as their tokenizers do
    return _TRANSFORMERS.format(
        language=f", src_lang={json.dumps(tags[0].strip('_'))}" if adds_tag else "",
        tag=f"{json.dumps(''.join(tags))} + " if tags and not adds_tag else "",
        forced=f", forced_bos_token_id=tokenizer.convert_tokens_to_ids({forced})" * bool(forced),
        order=".flip(0)" * codec.spec.reverse,
    )


def _table(manifest: Manifest, codec: Codec) -> str:
    several = _has_several_tokenisers(codec)
    rows = [["Language", "Tag", "Translated into", "Tokeniser"], ["---"] * 4]
    for language in manifest.languages:
        targets = manifest.directions.get(language, ())
        reaches_all = len(targets) == len(manifest.languages) - 1 > 1
        tag = f"`{codec.tags[language]}`" if language in codec.tags else ""
        files = f"`{tokeniser_prefix(codec, language)}*.spm`"
        rows.append([language, tag, "all others" if reaches_all else ", ".join(targets), files])
    return "\n".join(f"| {' | '.join(row[: 3 + several])} |" for row in rows)


def _has_several_tokenisers(codec: Codec) -> bool:
    return any(tokeniser_prefix(codec, language) for language in codec.languages)
