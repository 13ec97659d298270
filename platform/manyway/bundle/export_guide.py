"""The README.md of an exported model: how to tag and tokenise for it, with an example that runs."""

import json
from pathlib import Path

from manyway.bundle.manifest import Manifest
from manyway.text.codec import Codec

_GUIDE = """\
---
{card}
---

# A translation model for {format}

Exported by manyway. Licence: {licence}. Give it one sentence at a time.{masking}

The encoder reads {reads} `</s>`.{decoder}
`manyway encode MODEL --from {source} --to {target}` prints those pieces for each line of its input.

This translates from {source} to {target}, when run in this folder:

```python
text = "Hello, world."

{example}
print(translation)
```

| Language | Tag | Translated into |
|---|---|---|
{rows}
"""

_MASKING = """
It was trained with placeholders and addresses as `{0}`, `{1}` and so on, and without markup or emoji."""

_TRANSFORMERS = """\
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("."{language})
model = AutoModelForSeq2SeqLM.from_pretrained(".")
inputs = tokenizer({tag}text, return_tensors="pt")
output = model.generate(**inputs{forced})
translation = tokenizer.decode(output[0], skip_special_tokens=True)"""

_CTRANSLATE2 = """\
from ctranslate2 import Translator
from sentencepiece import SentencePieceProcessor

pieces = [{tag}*SentencePieceProcessor("source.spm").encode(text, out_type=str), "</s>"]
output = Translator(".").translate_batch([pieces], beam_size=4{forced})[0].hypotheses[0]
translation = SentencePieceProcessor("target.spm").decode(output{skip}).replace("▁", " ")"""


def write_guide(folder: Path, format: str, manifest: Manifest, codec: Codec) -> None:
    source = "en" if manifest.directions.get("en") else next(iter(manifest.directions))
    target = manifest.directions[source][0]
    whose = "source" if codec.tags_source else "target"
    card = {"pipeline_tag": "translation", "language": manifest.languages, "license": manifest.licence}
    text = _GUIDE.format(
        card="\n".join(f"{key}: {json.dumps(value)}" for key, value in card.items() if value),
        format=format,
        licence=manifest.licence or "not stated",
        masking=_MASKING * ("imported" not in manifest.origin),
        reads=f"the {whose} language's tag, " * bool(codec.tags) + "the sentence's SentencePiece pieces and",
        decoder="\nThe output must be made to start with the target language's tag." * codec.tags_source,
        source=source,
        target=target,
        example=_example(format, codec, source, target),
        rows="\n".join(_row(language, manifest, codec) for language in manifest.languages),
    )
    (folder / "README.md").write_text(text, encoding="utf-8")


def _example(format: str, codec: Codec, source: str, target: str) -> str:
    tag = codec.tags.get(source if codec.tags_source else target)
    forced = json.dumps(codec.tags[target]) if codec.tags_source else None
    if format == "ctranslate2":
        return _CTRANSLATE2.format(
            tag=f"{json.dumps(tag)}, " if tag else "",
            forced=f", target_prefix=[[{forced}]]" if forced else "",
            skip="[1:]" if forced else "",
        )
    if tag and forced:
        return _TRANSFORMERS.format(
            language=f", src_lang={json.dumps(tag.strip('_'))}",
            tag="",
            forced=f", forced_bos_token_id=tokenizer.convert_tokens_to_ids({forced})",
        )
    return _TRANSFORMERS.format(language="", tag=f"{json.dumps(tag)} + " if tag else "", forced="")


def _row(language: str, manifest: Manifest, codec: Codec) -> str:
    targets = manifest.directions.get(language, ())
    reaches_all = len(targets) == len(manifest.languages) - 1 > 1
    tag = f"`{codec.tags[language]}`" if language in codec.tags else ""
    return f"| {language} | {tag} | {'all others' if reaches_all else ', '.join(targets)} |"
