"""What all settings share: strict models, YAML and dotted overrides."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from manyway import languages, storage
from manyway.errors import UserError, in_one_line

MAX_SETTINGS_BYTES = 1 << 20

_Item = TypeVar("_Item")
OneOrMany = Annotated[
    tuple[_Item, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
LanguageTag = Annotated[str, AfterValidator(languages.canonical)]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                choices = get_close_matches(str(key), cls.model_fields, n=1) or list(cls.model_fields)
                raise ValueError(f"unknown key {key!r} (did you mean {', '.join(choices)}?)")
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate users' settings; a mistake becomes one line that names its key."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise UserError(in_one_line(error, most=3)) from None


def _parse_yaml(source: str | bytes, name: str) -> Any:
    try:
        # YAML 1.2, in which `no` is Norwegian and 1e-3 is a number.
        return YAML(typ="safe", pure=True).load(source)
    except (YAMLError, RecursionError) as error:
        raise UserError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error


def read_yaml(path: storage.Location) -> dict[str, Any]:
    fs, inner = storage.filesystem(path)
    if not fs.isfile(inner):
        raise UserError(f"{path}: no such file")
    if fs.size(inner) > MAX_SETTINGS_BYTES:
        raise UserError(f"{path} is too large for a settings file (the limit is 1 MiB)")
    content = _parse_yaml(fs.cat_file(inner), str(path)) or {}
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold `key: value` lines")
    return content


def as_yaml(settings: Mapping[str, Any]) -> str:
    """With PyYAML, since it quotes `no`, which Ray and many other programs would take for false."""
    import yaml

    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def with_overrides(settings: Mapping[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """`settings` after overrides such as `train.minutes=10` and `data.languages=[en,de]`."""
    result = dict(settings)
    for override in overrides:
        dotted, equals, text = override.partition("=")
        if not equals or not dotted:
            raise UserError(f"{override!r} is not a setting; write dotted.key=value")
        result = with_values(result, {dotted: _override_value(text, dotted)})
    return result


def with_values(settings: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """`settings`, with a value for each dotted key."""
    result = dict(settings)
    for dotted, value in values.items():
        *sections, key = dotted.split(".")
        section = result
        for name in sections:
            inner = section.get(name) or {}
            if not isinstance(inner, dict):
                raise UserError(f"{dotted}: {name} is not a section")
            section[name] = dict(inner)
            section = section[name]
        section[key] = value
    return result


def _override_value(text: str, key: str) -> Any:
    """Single values stay text, for the key's own type to read: `run_dir=007` names a folder."""
    if text == "null":
        return None
    if text.startswith("[") and text.endswith("]") and not any(mark in text for mark in "{'\""):
        return [item.strip() for item in text[1:-1].split(",") if item.strip()]  # YAML refuses a bare *:en
    return _parse_yaml(text, key) if text.startswith(("[", "{")) else text
