"""Language tags: one spelling for each language, and matching against what a model knows."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from langcodes import Language, standardize_tag

from manyway.errors import UserError

Direction = tuple[str, str]

_LIBRETRANSLATE_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}
_KEPT_APART = {"tw": "tw", "twi": "tw"}  # CLDR folds Twi into Akan; NLLB has both
_IMPLIED_CHINESE_REGIONS = {("Hans", "CN"), ("Hant", "TW")}
_USUAL_SCRIPTS = {"ko": "Hang"}  # beside CLDR's own, which here is Hangul with Han
_MAX_TAG_LENGTH = 64


@lru_cache(maxsize=4096)
def parse(tag: str) -> str | None:
    """The BCP 47 spelling of `tag`, or None if it names no language.

    A language's usual script is left out (`deu_Latn` is `de`), but Chinese always names its script.
    """
    if len(tag) > _MAX_TAG_LENGTH:
        return None
    tag = tag.strip().lower().replace("_", "-")
    if kept := _KEPT_APART.get(tag.removesuffix("-latn")):
        return kept
    try:
        given = Language.get(standardize_tag(_LIBRETRANSLATE_CODES.get(tag, tag), macro=True))
    except ValueError:
        return None
    if given.language is None or not given.is_valid():
        return None
    script, region = given.maximize().script, given.territory
    if given.language == "zh":
        region = None if (script, region) in _IMPLIED_CHINESE_REGIONS else region
    elif script in (Language.make(given.language).maximize().script, _USUAL_SCRIPTS.get(given.language)):
        script = None
    return str(Language.make(given.language, script=script, territory=region, variants=given.variants))


def canonical(tag: str) -> str:
    """Like `parse`, but refuses what is not a language tag."""
    if (parsed := parse(tag)) is None:
        raise UserError(f"{tag[:_MAX_TAG_LENGTH]!r} is not a language tag; use tags such as de or pt-BR")
    return parsed


@lru_cache(maxsize=4096)
def written(tag: str) -> tuple[str | None, str | None]:
    """Its language and script: pt and pt-BR have the same, and zh-Hans and zh-Hant do not."""
    full = Language.get(tag).maximize()
    return ("no" if full.language == "nb" else full.language), full.script


def resolve(tag: str, known: Collection[str]) -> str:
    """The language in `known` (canonical tags) that `tag` means. Regions may differ; scripts may not."""
    wanted = parse(tag)
    if wanted is not None and wanted in known:
        return wanted
    close = [other for other in known if wanted and written(other) == written(wanted)]
    best = [other for other in close if Language.get(other).territory is None] or close
    if len(best) == 1:
        return best[0]
    problem = "ambiguous" if best else "unknown"
    choices = ", ".join(sorted(best or known))
    raise UserError(f"{problem} language {tag[:_MAX_TAG_LENGTH]!r}; choose from {choices}")


def matching(tag: str, known: Collection[str]) -> str | None:
    """Like `resolve`, but None where that would refuse."""
    try:
        return resolve(tag, known)
    except UserError:
        return None


def split_direction(pattern: str) -> Direction:
    """The two sides of `source:target`, as written."""
    source, _, target = (side.strip() for side in pattern.partition(":"))
    if not source or not target or ":" in target:
        raise UserError(f"{pattern!r} is not a direction; write source:target, such as en:de or *:en")
    return source, target


def expand_directions(patterns: Iterable[str], known: Collection[str]) -> list[Direction]:
    """The sorted directions among `known` that patterns such as `en:de`, `en:*` and `*:*` name."""
    found: set[Direction] = set()
    for pattern in patterns:
        sources, targets = (
            known if side == "*" else [resolve(side, known)] for side in split_direction(pattern)
        )
        found.update((source, target) for source in sources for target in targets if source != target)
    return sorted(found)
