"""The service's languages as DeepL's clients expect to find them."""

from contextlib import suppress
from functools import cached_property

from babel import Locale

from manyway.errors import UserError
from manyway.web.service import Service
from manyway.web.store.glossaries import family

FORMALITY_TAGS = {"more": "formal", "less": "informal"}

# The official client refuses a plain EN or PT as the target.
_VARIANTS = {"en": ("EN-GB", "EN-US"), "pt": ("PT-BR", "PT-PT")}


def name_of(tag: str) -> str:
    """In English: `pt-BR` is Portuguese (Brazil)."""
    english = Locale("en")
    language, *rest = tag.split("-")
    details = [
        english.scripts.get(part.title()) or english.territories.get(part.upper(), part) for part in rest
    ]
    name = english.languages.get(language.lower(), language)
    return f"{name} ({', '.join(details)})" if details else name


class Languages:
    def __init__(self, service: Service) -> None:
        self._service, self._router = service, service.router

    def source_code(self, tag: str) -> str:
        """Without script or region, where that leads back to the same language."""
        with suppress(UserError):
            if self._router.resolve(family(tag)) == tag:
                return family(tag).upper()
        return tag.upper()

    @cached_property
    def sources(self) -> list[dict[str, object]]:
        codes = sorted(map(self.source_code, self._router.sources))
        return [{"language": code, "name": name_of(code)} for code in codes]

    @cached_property
    def targets(self) -> list[dict[str, object]]:
        tags = {target for _, target in self._directions}
        has_formality = {
            code: set(FORMALITY_TAGS.values()).issubset(self._service.tags_for(tag))
            for tag in tags
            for code in _VARIANTS.get(tag, (tag.upper(), self.source_code(tag)))
        }
        return [
            {"language": code, "name": name_of(code), "supports_formality": has_formality[code]}
            for code in sorted(has_formality.keys() - {tag.upper() for tag in _VARIANTS})
        ]

    @cached_property
    def glossary_pairs(self) -> list[tuple[str, str]]:
        families = {tag: family(tag) for tag in self._router.languages}
        return sorted({(families[source], families[target]) for source, target in self._directions})

    @cached_property
    def _directions(self) -> list[tuple[str, str]]:
        return [
            (source, target) for source in self._router.sources for target in self._router.targets_of(source)
        ]
