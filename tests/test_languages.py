import pytest

from manyway.errors import UserError
from manyway.languages import canonical, expand_directions, resolve

KNOWN = ["de", "en", "ko", "nb", "pt", "pt-BR", "sr", "zh-Hans", "zh-Hant"]


@pytest.mark.parametrize(
    ("spellings", "language"),
    [
        ("de DE deu ger deu_Latn de_DE de-AT", "de"),
        ("zh ZH-HANS zh_CN zho_Hans cmn", "zh-Hans"),
        ("zt zh-TW zho_Hant zh-HK", "zh-Hant"),
        ("pt_BR pb PT-br", "pt-BR"),
        ("pt por pt-PT", "pt"),
        ("no nb nob_Latn", "nb"),
        ("ko kor_Hang ko-KR", "ko"),
        ("sr srp_Cyrl", "sr"),
    ],
)
def test_every_spelling_reaches_one_language(spellings, language):
    assert {resolve(tag, KNOWN) for tag in spellings.split()} == {language}


@pytest.mark.parametrize("tag", ["zt", "sr-Latn", "xx", "", "x-private", "en" * 1000, "\ud800"])
def test_another_script_or_no_language_is_refused_with_the_list(tag):
    with pytest.raises(UserError, match=r"unknown language .*choose from en, sr, zh-Hans"):
        resolve(tag, ["zh-Hans", "en", "sr"])


def test_two_regions_and_no_plain_tag_is_ambiguous():
    with pytest.raises(UserError, match=r"ambiguous.*en-GB, en-US$"):
        resolve("en", ["de", "en-GB", "en-US"])


def test_twi_is_not_akan():
    assert [canonical(tag) for tag in ("twi_Latn", "tw", "aka_Latn")] == ["tw", "tw", "ak"]


def test_direction_patterns():
    found = expand_directions(["EN:*", "fra:de", "en:de"], ["de", "en", "fr"])
    assert found == [("en", "de"), ("en", "fr"), ("fr", "de")]
    with pytest.raises(UserError, match="source:target"):
        expand_directions(["en-de"], ["de", "en"])
