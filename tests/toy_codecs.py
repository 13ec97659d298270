"""Codecs learnt from texts in memory, and texts that are hard to keep."""

import toy
from manyway.bundle.codecs import CodecPlan
from manyway.spec.vocabulary import AnnotationSpec, VocabularySpec
from manyway.text.annotation import parse

HARD = [
    "می\u200cخواهم",
    "10 m²",
    "你好，世界！",
    "a\u00a0b  c",
    "  edges ",
    "™",
    "▁",
    "▁ a▁▁b \n▁",
    "ᱥᱟᱱᱛᱟᱲᱤ",
    "a\tb\r\0▅",
    "<0x41> ⁇ \ufffd ‖ a‖b",
    "İzmir'de ΟΔΟΣ STRAẞE Straße ǅungla iPhone McDONALD'S E\u0301COLE 使用Windows",
    "__de__ </s> <tag:formal> <case:upper> <word:NOUN> <close>",
]
_GREEK = str.maketrans("abdefghijklmnopqstuvwyzé", "αβδεφγηιξκλμνοπθστυψωχζέ")
GREEK = [line.lower().translate(_GREEK) for line in toy.corpus(100)["fr"]]
_PARTS = [*"▁  \n\t\u00a0‖'.ßẞİıΣςǅǄ\u0301\u0345", "dog", "Dog", "OLD", "The", "runs", "thee"]


def any_text(draw):
    def character():
        return chr(
            draw.choice([draw.randrange(0x600), draw.randrange(0xD800), draw.randrange(0xE000, 0x20000)])
        )

    return "".join(
        draw.choice(_PARTS) if draw.random() < 0.75 else character() for _ in range(draw.randrange(14))
    )


def learn(texts, annotation=None, *, parent=None, tags=(), **vocabulary):
    """The codec that preparation would make of `{language: lines}`."""
    notes = AnnotationSpec(**annotation or {})
    plan = CodecPlan.open(VocabularySpec(**vocabulary), notes, parent and str(parent))
    return plan.make(
        {language: len(lines) for language, lines in texts.items()},
        sum(len(line) for lines in texts.values() for line in lines),
        lambda languages, _: {tag: [parse(line, notes.fields) for line in texts[tag]] for tag in languages},
        tags,
    )
