import pytest

from manyway.text.headings import language_named

NAMES = {
    "de": [
        "DE",
        "deu_Latn",
        "German",
        " Deutsch ",
        "allemand",
        "text_de",
        "de_target",
        "German [de]",
        "de (German)",
    ],
    "de-DE": ["Target (de-DE)", "de_DE", "German (Germany)"],
    "en-GB": ["English (UK)", "English - United Kingdom"],
    "pt-BR": ["Brazilian Portuguese", "Portuguese (Brazil)", "pb"],
    "zh-Hans": ["zh", "ZH-HANS", "zh_CN", "zho_Hans", "Chinese (Simplified)"],
    "zh-Hant": ["zt", "Chinese (Traditional)", "Traditional Chinese"],
    "hsb": ["Upper Sorbian", "sentence_hsb"],
    "ja": ["日本語"],
    None: [
        "",
        "Source",
        "src",
        "Key",
        "URL",
        "Comment",
        "de_comment",
        "German (notes)",
        "source_lang",
        "x" * 999,
    ],
}


@pytest.mark.parametrize("language", NAMES)
def test_headings_in_their_usual_spellings(language):
    assert {heading: language_named(heading) for heading in NAMES[language]} == dict.fromkeys(
        NAMES[language], language
    )
