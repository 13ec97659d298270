import json

import corpora
import ranks
import toy
from manyway.cli import main, training
from manyway.cluster.serve import run
from manyway.workflows import demo_corpus


def test_the_demo_trains_scores_shows_examples_and_serves_its_model(tmp_path, monkeypatch, capsys):
    """On a toy corpus. The download, Ray Train and Ray Serve have tests of their own."""
    splits = [
        corpora.write(
            tmp_path / name, **dict(zip(demo_corpus.LANGUAGES, toy.corpus(rows, rows).values(), strict=True))
        )
        for name, rows in (("train", 60), ("dev", 2), ("test", 3))
    ]
    served = []
    monkeypatch.setattr(demo_corpus, "fetch_demo_corpus", lambda folder: splits)
    monkeypatch.setattr(training, "train", ranks.bundle)
    monkeypatch.setattr(
        run,
        "serve_forever",
        lambda spec, port, on_ready: served.append(spec.model) or on_ready(f"URL:{port}"),
    )
    main(["demo", "--minutes", "0.01", "--out", str(tmp_path / "demo"), "--port", "8123"])

    out, scores = capsys.readouterr().out, json.loads((tmp_path / "demo/evaluation/scores.json").read_text())
    assert list(scores["directions"]) == ["de:en", "en:de", "en:es", "en:fr", "es:en", "fr:en"]
    assert scores["macro"]["sentences"] == 18 and "macro" in out
    assert [line[:4] for line in out.splitlines() if line[2:4] == "  " and line[:2].isalpha()] == [
        "en  ",
        "de  ",
        "es  ",
        "fr  ",
    ] * 3
    assert served == [str(tmp_path / "demo/model")] and "curl URL:8123/v1/translate" in out
