import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import toy
from manyway import storage
from manyway.bundle.manifest import Manifest
from manyway.bundle.weights import read_weight, save_weights
from manyway.cli import main


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A bundle in which each word's embedding lies near those of its translations."""
    folder = tmp_path_factory.mktemp("inspected")
    bundle, codec = toy.bundle(folder / "model"), toy.codec()
    table = read_weight(bundle, "embedding").clone()
    for index, meaning in enumerate(torch.randn(toy.WORDS, 64, generator=torch.Generator().manual_seed(0))):
        for language in toy.LANGUAGES:
            table[codec.target_ids(toy.words(language)[index])] += meaning
    save_weights(bundle, [("embedding", table)])
    toy.write_corpus(folder / "text", 100)
    return folder


def test_facts_splitting_and_neighbours(run, capsys):
    word, page = toy.words("de")[3], run / "page.html"
    main(["inspect", str(run), "--data", str(run / "text"), "--word", word, "--json", "-o", str(page)])
    found, codec, lines = json.loads(capsys.readouterr().out), toy.codec(), toy.corpus(100)["fr"]

    assert found["facts"]["parameters"] == f"{len(codec) * 64:,}"
    pieces = sum(len(codec.target_ids(line)) for line in lines)
    assert found["splitting"]["fr"]["pieces_per_word"] == pytest.approx(pieces / len(" ".join(lines).split()))
    for language in ("en", "fr", "cs"):
        assert found["neighbours"][language][0]["word"] == toy.words(language)[3]
        assert f">{toy.words(language)[3]}</text>" in page.read_text()
    assert word not in [one["word"] for one in found["neighbours"]["de"]]


def test_a_word_is_only_text(run, capsys):
    word, page = "[/b]<script>$x$", run / "odd.html"
    main(["inspect", str(run), "--data", str(run / "text"), "--word", word, "-o", str(page)])
    assert word in capsys.readouterr().out
    assert "<script>" not in page.read_text()


def test_a_bundle_cannot_name_another_store_for_its_dev_set(tmp_path, capsys):
    bundle = toy.bundle(tmp_path / "model")
    for place, languages in (str(tmp_path), 4), ("memory://another-store/data", 0):
        with storage.whole_file(f"{place}/dev.parquet") as draft:
            pq.write_table(pa.table(toy.corpus(5)), draft)
        origin = {"data": "a fingerprint", "data_dir": place}
        storage.write_manifest(bundle, Manifest.read(bundle).model_copy(update={"origin": origin}))
        main(["inspect", str(bundle), "--json"])
        assert len(json.loads(capsys.readouterr().out)["splitting"]) == languages


def test_without_text_there_are_only_facts(run, capsys):
    main(["inspect", str(run)])
    assert "--data" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="2"):
        main(["inspect", str(run), "--word", "dog"])
    assert "give one with --data" in capsys.readouterr().err
