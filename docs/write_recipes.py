"""Rewrite the tables of docs/recipes.md from the specs: python docs/write_recipes.py"""

from pathlib import Path

from manyway.spec.recipe import Recipe
from manyway.spec.training import PRESETS, RESUMABLE, SHAPE_KEYS

PAGE = Path(__file__).with_name("recipes.md")
MARK = "<!-- The rest is written by write_recipes.py. -->\n"


def table(headings, rows):
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [headings, ["---"] * len(headings), *rows])


def default_of(field):
    if field.is_required():
        return "required"
    value = field.default
    return (
        "" if value in (None, (), {}) else f"`{list(value) if isinstance(value, tuple) else value}`".lower()
    )


def sections(spec, prefix=""):
    for name, section in spec.model_fields.items():
        if fields := getattr(section.annotation, "model_fields", None):
            yield prefix + name, fields
            yield from sections(section.annotation, f"{prefix}{name}.")


def reference():
    parts = []
    for name, fields in sections(Recipe):
        rows = [
            (
                f"`{key}`{'†' * (f'{name}.{key}' in RESUMABLE)}",
                default_of(field),
                " ".join(field.description.split()).replace("|", r"\|"),
            )
            for key, field in fields.items()
            if not hasattr(field.annotation, "model_fields")
        ]
        parts.append(f"\n## {name}\n\n{table(('Key', 'Default', 'Meaning'), rows)}")
    presets = [(f"`{name}`", *shape) for name, shape in PRESETS.items()]
    return "".join(parts) + f"\n## Presets\n\n{table(('Preset', *SHAPE_KEYS), presets)}"


def page():
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + reference()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
