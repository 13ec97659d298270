"""What keeps a bundle from being exported."""

from manyway.bundle import names
from manyway.bundle.manifest import Manifest

_WRITTEN = {*names.CONFIG_KEYS, "norm", "positions", "output_bias"}
_NOT_NEEDED = {"guided_alignment", "dependency_head", "fertility", "target_factors"}
"""What only training, or a search with coverage penalties, uses."""
_DETAILS = {"experts_per_token", "adapter_languages"}
"""These mean nothing while the field that they qualify is off."""
_PARTS = {
    "kind": "recurrent layers",
    "experts": "mixture-of-experts layers",
    "adapter_width": "language adapters",
    "residual_free_layer": "a layer without its residual",
    "coverage_input": "coverage as an input to attention",
    "source_factors": "input factors (data.annotation.input or vocabulary.case)",
    "language_model": "a fused language model",
}


def obstacle(manifest: Manifest, format: str) -> str | None:
    """A setting of the network that is not known to export is an obstacle, so a new one cannot be lost."""
    shape, codec = manifest.architecture, manifest.codec
    if shape.is_language_model:
        return "it is a language model, which translates nothing"
    for field in shape.model_dump(exclude_defaults=True, exclude=_WRITTEN | _NOT_NEEDED | _DETAILS):
        return f"it has {_PARTS.get(field, field)}, which the export has no place for"
    if shape.positions == "rotary":
        return "it has rotary positions, which the export has no place for"
    if format == "ctranslate2":
        return None
    if not names.model_type(shape):
        layout = f"{shape.norm}-norm layers, {shape.positions} positions"
        reason = f"none of its translation models has {layout}{' and an output bias' * shape.output_bias}"
    elif any(growth.languages for growth in codec.growths):
        reason = "its vocabulary grew, so old and new languages need different tokenizers"
    elif codec.growths and codec.family in ("m2m100", "nllb"):
        reason = "its vocabulary gained sentence tags, which its tokenizer's class cannot number"
    else:
        return None
    return f"{reason}; export to ctranslate2 instead"
