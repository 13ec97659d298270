"""Recipe keys that need another one, or cannot go with it."""

from collections.abc import Mapping
from typing import Any

from manyway.spec.training import SHAPE_KEYS, VARIANT_KEYS

NEEDS = {
    "train.freeze": "model.parent",
    "model.lora_rank": "model.parent",
    "model.keep_directions": "model.parent",
    "model.fertility": "train.coverage",
    "train.alignment": "data.alignments",
    "augment.code_switch": "data.alignments",
    "train.dependency": "head in data.annotation.fields",
}
_NEED_A_SOURCE = (
    *("model.encoder_layers", "model.residual_free_layer", "model.coverage_input", "model.fertility"),
    *("model.language_model", "train.alignment", "train.dependency", "train.coverage"),
    *(
        "train.online_backtranslation",
        "train.select_by=chrf",
        "augment.joined_sources",
        "augment.code_switch",
    ),
)
EXCLUDES = {
    "model.parent": (
        "fixes",
        [f"model.{key}" for key in ("preset", *SHAPE_KEYS, *VARIANT_KEYS)] + ["vocabulary.size"],
    ),
    "augment.scramble": ("leaves no real text for", ["train.online_backtranslation"]),
    "data.monolingual": ("leaves no source for", _NEED_A_SOURCE),
}


def check_pairs(keys: Mapping[str, Any]) -> None:
    """`keys` holds every name that the tables do. One that is 0, empty or None is not in use."""
    for key, needed in NEEDS.items():
        if keys[key] and not keys[needed]:
            raise ValueError(f"{key} needs {needed}")
    for key, (reason, others) in EXCLUDES.items():
        for other in others:
            if keys[key] and keys[other]:
                raise ValueError(f"{key} {reason} {other}; leave one of them out")
