"""What an earlier manyway stored opens whole."""

import json
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
import torch

import manyway
import ranks
import stored_samples as samples
import web_server
from manyway.cli import main
from manyway.spec.recipe import Recipe
from manyway.workflows.controls.findings import Findings
from manyway.workflows.sweep.results import write_results
from manyway.workflows.sweep.sweep import Sweep


def each(*kinds):
    archives = [archive for kind in kinds for archive in sorted(samples.FIXTURES.glob(f"{kind}.*.tar.xz"))]
    assert archives
    return pytest.mark.parametrize("expected", archives, indirect=True, ids=lambda archive: archive.name)


@pytest.fixture
def expected(request, tmp_path, monkeypatch):
    """What was read from an archive when it was made. Its files are in the working directory."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return read_json(samples.EXPECTED)


def read_json(file):
    return json.loads(Path(file).read_text(encoding="utf-8"))


def leaves(value, place=()):
    if not isinstance(value, dict | list):
        return {place: value}
    inner = value.items() if isinstance(value, dict) else enumerate(value)
    return {path: leaf for key, part in inner for path, leaf in leaves(part, (*place, key)).items()}


@each("run", "imported")
def test_a_bundle_gives_the_same_translations(expected):
    for bundle, (texts, scores) in expected["bundles"].items():
        assert samples.translations(bundle) == (texts, pytest.approx(scores, abs=1e-3))


@each("run")
def test_a_prepared_and_a_synthetic_corpus_give_the_same_pairs(expected):
    assert samples.prepared("run/data") == expected["prepared"]
    assert samples.rows("synthetic/de") == expected["synthetic"]


@each("run")
def test_a_prepared_corpus_still_knows_its_training_text(expected, capsys):
    text = [
        pair.split(" | ") for pair in expected["prepared"]["train"] if pair.startswith("en | de | formal")
    ]
    Path("seen.tsv").write_text("".join(f"{row[3]}\t{row[4]}\n" for row in [[*"...", "en", "de"], *text]))
    main(["evaluate", "run", "seen.tsv", "--json", "--beam", "1"])
    assert json.loads(capsys.readouterr().out)["macro"]["rates"]["overlap"] == 1


@each("run")
def test_a_checkpoint_resumes_with_the_same_batch_and_its_optimisers_state(expected):
    before, recorded = ranks.last_state("run"), expected["next_step"]
    assert samples.next_step() == recorded | {"dev_loss": pytest.approx(recorded["dev_loss"], rel=0.02)}
    after = ranks.last_state("run")
    assert any(name.endswith(":exp_avg_sq") for name in before)
    for name, old in before.items():
        if name.endswith(":exp_avg_sq"):
            assert (after[name] >= 0.9 * old).all(), name
        elif old.ndim == 2 and old.any():
            assert torch.cosine_similarity(after[name].flatten(), old.flatten(), 0) > 0.6, name


@each("sweep")
def test_a_sweep_keeps_its_trials_and_publishes_the_best(expected):
    sweep = Sweep(Recipe.from_arguments(["recipe.yaml"]))
    assert not sweep.has_work()
    assert write_results(sweep).best.chrf == expected["chrf"]
    answers = read_json("sweep/trials/001/answers/manifest.json")["outputs"]["en:de"]
    model = manyway.load("sweep", precision="int8", shortlist=False)
    sources = Path("dev.en").read_text(encoding="utf-8").splitlines()
    assert [result.text for result in model.translate(sources, to="de", source="en")] == answers


@each("reports")
def test_reports_are_read_and_written_again_with_every_field(expected):
    main(["evaluate", "a", "a/evaluated.parquet", "--out", "again"])
    main(["compare", "a", "b", "--out", "again-both"])
    for old, new in (
        ("a/scores.json", "again/scores.json"),
        ("both/comparison.json", "again-both/comparison.json"),
    ):
        before, after = leaves(read_json(old)), leaves(read_json(new))
        assert before.keys() <= after.keys()
        figures = {path: value for path, value in before.items() if path[0] in ("macro", "directions")}
        assert {path: after[path] for path in figures} == pytest.approx(figures)
    findings = read_json("controls/findings.json")
    assert leaves(findings).items() <= leaves(Findings.parse(findings).model_dump(mode="json")).items()


@each("store")
def test_a_store_serves_its_glossary_document_and_usage(expected, tmp_path):
    [count] = Path("store/usage").glob("*/*")
    count.rename(count.with_name(f"{datetime.now(UTC):%Y-%m}{count.name[7:]}"))  # only this month's count
    glossary, upload = expected["glossary"], expected["upload"]
    model = web_server.write_model(tmp_path / "model")
    with web_server.serve(model, tmp_path / "store", [web_server.KEY]) as server:
        http = server.http
        http.headers.update(samples.SIGNED)
        assert http.get("/v2/usage").json()["character_count"] == expected["usage"] > 0
        assert http.get("/v2/glossaries").json() == {"glossaries": [glossary]}
        assert (
            http.get(f"/v2/glossaries/{glossary['glossary_id']}/entries").text.strip() == expected["entries"]
        )
        key = {"document_key": upload["document_key"]}
        assert http.post(f"/v2/document/{upload['document_id']}/result", data=key).text == upload["text"]
