"""The language that a column's heading or a file's name stands for."""

import re
from functools import cache, lru_cache

from manyway import languages

# Nearly any three letters are some language's code. As a suffix or a heading, these are not.
_NOT_LANGUAGES = re.compile(
    "aln|bak|bin|bpe|csv|dev|doc|hyp|ids|idx|key|len|log|mdb|new|num|old|out|pos|raw|ref|row|set|sgm|sh|spm|src"
    "|tag|tar|tgt|tmp|trg|tsv|txt|uid|uri|url|ver|xml|yes|yml"
)
_ROLE = "source|src|target|tgt|trg|text|sentence|segment|translation|term|lang|language|original|reference"
_AROUND = re.compile(rf"^(?:(?:{_ROLE})[\W_]+)+|(?:[\W_]+(?:{_ROLE}))+\W*$|[\])]$", re.IGNORECASE)
_QUALIFIED = re.compile(r"(.+?)\s*(?:[(\[,]| - )\s*(.+)")
_MAX_HEADING = 80
_NAMING_LOCALES = ("en", "de", "fr", "es")
_SHORT_NAMES = {"simplified": "Hans", "traditional": "Hant", "uk": "GB", "usa": "US"}


def language_coded(code: str) -> str | None:
    """The tag for `de`, `deu_Latn` or `pt_BR`, but not for `txt` or `src`."""
    return None if _NOT_LANGUAGES.fullmatch(code.strip().lower()) else languages.parse(code)


@lru_cache(maxsize=4096)
def language_named(heading: str) -> str | None:
    """The tag for a code, for `German` or `Deutsch`, or for `text_de`, `Target (de-DE)` or `English (UK)`."""
    if len(heading) > _MAX_HEADING:
        return None
    core = _AROUND.sub("", heading.strip(" \t\ufeff\xa0:*"))
    if match := _QUALIFIED.fullmatch(core):
        language, detail = _by_code_or_name(match[1]), match[2]
        if language and _by_code_or_name(detail) == language:
            return language
        if language and (part := _regions_and_scripts().get(detail.casefold())):
            return languages.parse(f"{language.partition('-')[0]}-{part}")
        coded = language_coded(detail)
        agree = language and coded and language.partition("-")[0] == coded.partition("-")[0]
        return coded if agree else None
    return _by_code_or_name(core)


def is_well_known(tag: str) -> bool:
    """Whether the CLDR names the language. A short word in a row of text is often the code of a rarer one."""
    return tag.partition("-")[0] in _names().values()


def _by_code_or_name(text: str) -> str | None:
    if tag := language_coded(text):
        return tag
    name = text.casefold()
    code = _names().get(name) or (
        _own_names().get(name) if 3 < len(name) < 20 or not name.isascii() else None
    )
    return languages.parse(code) if code else None


@cache
def _names() -> dict[str, str]:
    from babel import Locale

    named = (item for locale in reversed(_NAMING_LOCALES) for item in Locale(locale).languages.items())
    return {
        name.casefold(): code for code, name in named if len(name) > 3 and code not in ("mul", "und", "zxx")
    }


@cache
def _own_names() -> dict[str, str]:
    """What speakers call their language. Each comes from a file of its own, so only the large are read."""
    from babel import Locale, localedata

    codes = [code for code in sorted(localedata.locale_identifiers()) if len(code) == 2]
    return {name.casefold(): code for code in codes if (name := Locale(code).language_name)}


@cache
def _regions_and_scripts() -> dict[str, str]:
    from babel import Locale

    english = Locale("en")
    parts = {name.casefold(): code for code, name in (*english.scripts.items(), *english.territories.items())}
    return parts | {"us": "US", "gb": "GB", "br": "BR", "cn": "CN", "tw": "TW"} | _SHORT_NAMES
