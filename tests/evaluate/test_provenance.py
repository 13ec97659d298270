import pytest

from manyway.evaluate.provenance import Provenance, unfairness

ORIGIN = {"flops": 1e15, "target_tokens": 10**6, "sources": "text", "data": "ids", "recipe": {}}


def model(members=1, directions=6, beam=4, **changes):
    origins = (ORIGIN | changes,) * members
    return Provenance(name="m", origins=origins, trained_directions=directions, decoding={"beam": beam})


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (model(flops=1.03e15, recipe={"train.seed": 2}), None),
        (model(data="another vocabulary"), None),
        (model(flops=2e15), "B had 2.00 times the compute (2.00e+15 FLOPs against 1.00e+15 FLOPs)"),
        (model(target_tokens=250_000), "A had 4.00 times the target tokens (1,000,000 against 250,000)"),
        (model(members=3), "B had 3.00 times the compute"),
        (model(parent_flops=9e15), "B had 10.00 times the compute"),
        (model(sources="more text"), "Training data differ"),
        (model(directions=12), "A had 6, and B 12"),
        (model(recipe={"model.parent": "abc"}), "A was trained from scratch, and B from a parent model"),
        (model(beam=1), "beam is 4 for A and 1 for B"),
        (Provenance(name="files"), "no record of the training of B"),
        (Provenance(name="imported", origins=({"imported": "t5"},)), "no record of the training of B"),
    ],
)
def test_each_inequality_gets_one_plain_warning(other, expected):
    found = unfairness(model(), other)
    assert [expected in warning for warning in found] == [True] * bool(expected)
