"""Reranking and its weights, with real engines."""

import numpy as np
import pytest

import manyway
import toy
from manyway.cli import main
from manyway.evaluate.metrics import Scorer
from manyway.spec.profile import Profile
from manyway.workflows.weigh import fit_rerank_weights, reranked_chrf

TEXT = toy.corpus(100, seed=11)


def test_fitting_finds_the_mix_that_no_single_model_or_equal_weights_reach():
    """Quality is the sum of two models' scores, one on a small scale. A third model is loud noise."""
    draw, scorer, lists = np.random.default_rng(0), Scorer("de", "none"), []
    words = toy.words("de")[:6]
    counts = scorer.statistics([" ".join(words[:size]) for size in range(1, 7)], [" ".join(words)] * 6).counts
    for _ in range(60):
        shared = 5 * draw.normal(size=6)
        lists.append((np.stack([np.arange(6) + shared, -shared / 4, 30 * draw.normal(size=6)], 1), counts))
    weights, score = fit_rerank_weights([lists])
    assert weights == pytest.approx((0.2, 0.8, 0), abs=0.03) and score > 99
    assert max(reranked_chrf([lists], each) for each in [*np.eye(3), np.ones(3)]) < 85


def test_fitted_weights_save_a_good_reranker_from_a_bad_one(tmp_path, capsys):
    """The first model's output layer is drowned in noise, so the right text is seldom its first choice."""
    import torch
    from safetensors.torch import load_file, save_file

    good, weak = (toy.bundle(tmp_path / name, trained=True) for name in ("good", "weak"))
    bad = toy.bundle(tmp_path / "bad", seed=1)
    for folder, change in (
        (weak, lambda w: w + 0.35 * w.std() * torch.randn(w.shape)),
        (bad, lambda w: 30 * w),
    ):
        (file,) = set(folder.glob("*.safetensors")) - {folder / "detector.safetensors"}
        weights = load_file(file)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            save_file(weights | {"embedding": change(weights["embedding"])}, file)
    dev, out = toy.write_corpus(tmp_path / "dev", 40, seed=12), tmp_path / "fitted.yaml"
    main(f"weigh {weak} {dev} --rerank {good} --rerank {bad} --directions en:de -o {out} --threads 1".split())
    assert capsys.readouterr().err.count("rerank_weights") == 3
    fitted = Profile.of(out)
    assert fitted.rerank == (str(good), str(bad)) and fitted.rerank_weights[2] < 0.05

    def right(model, **profile):
        results = manyway.load(model, threads=1, **profile).translate(TEXT["en"], "de", "en", beam=8)
        return sum(result.text == text for result, text in zip(results, TEXT["de"], strict=True))

    assert right(out) >= 4 + max(right(weak), right(weak, rerank=[good, bad]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to weigh"),
        ("--coverage -o out.txt", "must end in .yaml"),
        ("--coverage", "no sentences"),
    ],
)
def test_mistakes_are_named(tmp_path, capsys, arguments, message):
    model = toy.bundle(tmp_path / "model", directions=["en:de"])
    dev = toy.write_corpus(tmp_path / "dev", 5, languages=["fr", "cs"])
    with pytest.raises(SystemExit, match="2"):
        main(["weigh", str(model), dev, *arguments.split()])
    assert message in capsys.readouterr().err
