"""Networks with many features at once, under ZeRO."""

from dataclasses import replace

import pytest

import ranks
import toy
from manyway.workflows.plan import plan_run

ANNOTATED = (
    *("data.annotation.fields=[tag,head]", "data.annotation.input=tag", "data.annotation.output=tag"),
    *("train.alignment=0.3", "train.coverage=0.1", "model.fertility=true", "model.coverage_input=true"),
    *("model.encoder_layers=2", "model.decoder_layers=2", "model.residual_free_layer=1"),
    *("train.steps=3", "train.batch_tokens=32", "train.select_by=loss"),
)
NETWORKS = {
    "transformer": ("model.positions=rotary", "train.dependency=0.3", "model.substring_buckets=200"),
    "recurrent": ("model.kind=lstm", "model.transition_depth=2", "model.adapter_width=8"),
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Most rows have no links, so some passes have none."""
    folder, rows = tmp_path_factory.mktemp("corpus"), toy.corpus(200, languages=("en", "de"))
    for language, sentences in rows.items():
        lines = (
            " ".join(f"{word}|T{len(word) % 3}|{place}" for place, word in enumerate(sentence.split()))
            for sentence in sentences
        )
        (folder / f"train.{language}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    (folder / "links").write_text("0-0 1-1 2-1\n\n\n\n" * 50)
    return f"[{{path: {folder}/train, alignments: {{'en:de': {folder}/links}}}}]"


@pytest.mark.parametrize("keys", NETWORKS.values(), ids=NETWORKS)
def test_two_workers_at_stage_3_that_recompute_equal_one_process(corpus, tmp_path, monkeypatch, keys):
    monkeypatch.setattr(ranks, "plan_run", lambda *given: replace(plan_run(*given), calibrates=False))
    fused = toy.bundle(tmp_path / "lm", languages=("en", "de"), directions=("*:de",), encoder_layers=0)
    keys = (
        *ANNOTATED,
        *keys,
        f"data_dir={tmp_path}/data",
        f"model.language_model={fused}",
        f"vocabulary.like={fused}",
    )
    ranks.train(tmp_path / "one", corpus, *keys)
    sharding = "train.workers=2", "train.zero_stage=3", "train.recompute=true", "train.micro_batch_tokens=8"
    ranks.train(tmp_path / "two", corpus, *keys, *sharding)
    state, expected = ranks.last_state(tmp_path / "two"), ranks.last_state(tmp_path / "one")
    assert state.keys() == expected.keys()
    for name, tensor in expected.items():
        assert tensor.any() or name.startswith("language_model."), name
        # A key's bias has no true gradient, so Adam turns its rounding noise into whole steps.
        if "key_value.bias" not in name:
            assert (state[name] - tensor).norm() <= 5e-3 * tensor.norm(), name
