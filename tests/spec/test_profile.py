from pathlib import Path

import pytest

from manyway.errors import UserError
from manyway.spec.profile import Profile


def test_a_file_is_overridden_by_what_is_given(tmp_path):
    (tmp_path / "p.YAML").write_text("model: a\nrerank: b\nlm: c\nlm_weight: 0.2\n")
    profile = Profile.of(tmp_path / "p.YAML", ensemble=Path("d"), rerank=(), lm=None, lm_weight=0)
    assert profile == Profile(model="a", rerank=("b",), lm="c", lm_weight=0, ensemble=("d",))
    assert Profile.model_validate_json(profile.model_dump_json()) == Profile.of(profile) == profile


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rerank": "b", "rerank_weights": [1]}, "rerank_weights needs 2 numbers"),
        ({"ensemble": "b", "ensemble_weights": [0, 0]}, "not all 0"),
        ({"ensemble": "b", "ensemble_weights": [1, -1]}, "ensemble_weights.1"),
        ({"rerank_weights": [1]}, "rerank_weights applies only with rerank"),
        ({"candidates": 4}, "candidates applies only with rerank"),
        ({"lm_weight": 0.1}, "lm_weight applies only with lm"),
        ({"ensembel": "b"}, "did you mean ensemble"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(UserError, match=message):
        Profile.of("a", **given)
