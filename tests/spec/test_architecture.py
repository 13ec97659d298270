import pytest

from manyway.errors import UserError
from manyway.spec.architecture import Architecture

SHAPE = {"vocabulary_size": 64, "encoder_layers": 2, "decoder_layers": 2, "width": 32, "ffn": 64, "heads": 2}
LANGUAGE_MODEL = SHAPE | {"encoder_layers": 0}


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "gru", "positions": "rotary"},
        {"kind": "lstm", "positions": "learned"},
        {"kind": "gru", "dependency_head": True},
        {"kind": "transformer", "transition_depth": 2},
        {"positions": "rotary", "heads": 32},
        {"encoder_layers": 2, "residual_free_layer": 3},
        {"encoder_layers": 0, "guided_alignment": True},
        {"encoder_layers": 0, "fertility": True},
        {"encoder_layers": 0, "language_model": LANGUAGE_MODEL},
        {"language_model": SHAPE},
        {"language_model": LANGUAGE_MODEL, "vocabulary_size": 65},
        {"language_model": LANGUAGE_MODEL, "max_length": 2000},
        {"language_model": LANGUAGE_MODEL | {"adapter_width": 8, "adapter_languages": ["de"]}},
    ],
)
def test_what_cannot_work_is_refused_with_each_setting_named(fields):
    with pytest.raises(UserError) as refusal:
        Architecture.parse(SHAPE | fields)
    assert all(name in str(refusal.value) for name in fields)


def test_a_fused_language_model_is_stored_with_the_shape():
    shape = Architecture.parse(SHAPE | {"language_model": LANGUAGE_MODEL | {"kind": "lstm"}})
    assert Architecture.model_validate_json(shape.model_dump_json()) == shape
