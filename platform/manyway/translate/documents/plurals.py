"""gettext's plural forms."""

import gettext
import re
from dataclasses import dataclass
from typing import Self

from babel.messages.plurals import PLURALS
from langcodes import Language

_HEADER = re.compile(r"\s*nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+);?\s*")


@dataclass(frozen=True, slots=True)
class PluralForms:
    header: str
    count: int
    singular: int | None
    """The form that 1 takes, in a language that has several."""
    only_one: bool
    """Whether no other number takes that form, as 21 does in Russian and 0 in French."""

    @classmethod
    def parse(cls, header: str) -> Self | None:
        if not (found := _HEADER.fullmatch(header)):
            return None
        count = int(found[1])
        try:
            form_of = gettext.c2py(found[2].strip())
            forms = [form_of(number) for number in range(102)]
        except (ValueError, ArithmeticError):
            return None
        if not all(0 <= form < count for form in forms):
            return None
        return cls(header, count, forms[1] if count > 1 else None, forms.count(forms[1]) == 1)

    @classmethod
    def of(cls, language: str) -> Self | None:
        """From Babel's table of the CLDR rules."""
        tag = Language.get(language)
        rule = PLURALS.get(f"{tag.language}_{tag.territory}") or PLURALS.get(str(tag.language))
        return cls.parse("nplurals={}; plural={};".format(*rule)) if rule else None
