"""Store what today's code writes, and what it makes of that, as a new archive in fixtures/."""

import argparse
import io
import json
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import sentencepiece

import ranks
import stored_samples as samples
import sweeps
import toy
import web_server
from manyway.cli import main
from manyway.spec.recipe import Recipe
from manyway.workflows.controls.findings import Findings
from manyway.workflows.controls.page import write_findings
from manyway.workflows.controls.runs import run_controls
from manyway.workflows.sweep.results import write_results
from manyway.workflows.sweep.sweep import Sweep

LANGUAGES = ("en", "de")
TINY = """
vocabulary: {size: 330}
model: {encoder_layers: 1, decoder_layers: 1, width: 16, ffn: 32, heads: 2, dropout: 0}
"""
TRAIN = "batch_tokens: 256, precision: fp32, validations: 1, learning_rate: 0.02, threads: 1"


def run():
    """A run whose corpus has tags, annotation, word alignments and a synthetic part."""
    toy.write_corpus("dev", 4, 1, LANGUAGES)
    text = toy.corpus(60, 2, LANGUAGES)
    for language, lines in text.items():
        annotated = (" ".join(f"{word}|T{len(word) % 3}" for word in line.split()) for line in lines)
        Path(f"train.{language}").write_text("\n".join(annotated), "utf-8")
    links = (" ".join(f"{n}-{n}" for n in range(len(line.split()))) for line in text["en"])
    Path("links").write_text("\n".join(links))
    toy.bundle("teacher", trained=True, languages=LANGUAGES)
    toy.write_corpus("news", 12, 3, ["de"])
    main(["backtranslate", "teacher", "news.de", "-o", "synthetic"])
    shutil.rmtree("teacher")
    Path("recipe.yaml").write_text(
        f"run_dir: run{TINY}train: {{steps: 400, alignment: 0.1, {TRAIN}}}\n"
        "data:\n"
        '  train: [{path: train, tags: [formal], alignments: {"en:de": links}}, synthetic]\n'
        "  dev: dev\n"
        "  annotation: {fields: [tag], input: [tag], dropout: 0}\n"
    )
    ranks.run_recipe(Recipe.from_arguments(["recipe.yaml"]))
    shutil.rmtree("run/tensorboard")
    expected = {"bundles": {"run/model": samples.translations("run/model")}}
    expected |= {"prepared": samples.prepared("run/data"), "synthetic": samples.rows("synthetic/de")}
    with tempfile.TemporaryDirectory() as copy, chdir(shutil.copytree(".", copy, dirs_exist_ok=True)):
        return expected | {"next_step": samples.next_step()}


def imported():
    """An imported model with two tokenisers, after it has gained a language."""
    import foreign

    foreign.SIZES |= {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    without_tables = partial(sentencepiece.SentencePieceTrainer.train, normalization_rule_name="identity")
    with mock.patch.object(sentencepiece.SentencePieceTrainer, "train", without_tables):
        foreign.save("marian-multi", Path("scratch/original"))
    main(["import", "scratch/original", "parent"])
    corpus = toy.write_corpus("scratch/train", 40, 1, ("en", "cs"))
    keys = ["model.parent=parent", "model.adapter_width=8", "train.freeze=parent", "train.steps=20"]
    keys += ["run_dir=scratch/run", f"data.train={corpus}", "data.directions=en:cs", "train.precision=fp32"]
    shutil.move(ranks.bundle(Recipe.from_arguments(keys)), "child")
    shutil.rmtree("scratch")
    return {"bundles": {name: samples.translations(name) for name in ("parent", "child")}}


def sweep():
    """Without its trial's checkpoints, or what it writes again from the trial."""
    toy.write_corpus("train", 40, 1, LANGUAGES)
    toy.write_corpus("dev", 4, 2, LANGUAGES)
    Path("recipe.yaml").write_text(
        f"run_dir: sweep{TINY}train: {{tokens: 20000, {TRAIN}}}\n"
        "data: {train: train, dev: dev}\n"
        "tune: {space: {mixture.temperature: [5]}}\n"
    )
    finished = sweeps.run(Sweep(Recipe.from_arguments(["recipe.yaml"])))
    for name in "checkpoints", "tensorboard":
        shutil.rmtree(Path(finished.folder_of(1), name))
    with tempfile.TemporaryDirectory() as copy, chdir(shutil.copytree(".", copy, dirs_exist_ok=True)):
        return {"chrf": write_results(Sweep(Recipe.from_arguments(["recipe.yaml"]))).best.chrf}


def reports():
    """Two evaluations, their comparison and the findings of controls, without their pages."""
    test = toy.write_corpus("scratch/test", 8, 1, LANGUAGES)
    for name, shortened in ("a", 1), ("b", 2):
        lines = (line.split(maxsplit=shortened)[-1] for line in toy.corpus(8, 1)["de"])
        Path(f"scratch/{name}.en-de.txt").write_text("\n".join(lines), "utf-8")
        main(["evaluate", f"scratch/{name}.en-de.txt", test, "--directions", "en:de", "--out", name])
    main(["compare", "a", "b", "--out", "both"])
    corpus = toy.write_corpus("scratch/train", 100, 2, ("en", "de", "fr"))
    keys = ["run_dir=scratch/run", f"data.train={corpus}", "data.directions=en:*", "train.tokens=2000"]
    recipe = Recipe.from_arguments([*keys, *ranks.SMALL])
    write_findings(Findings.of(run_controls(recipe, "en:de", lambda _, own: ranks.bundle(own))), "controls")
    shutil.rmtree("scratch")
    for page in Path().rglob("*.html"):
        page.unlink()
    return {}


def store():
    """A key's glossary, translated document and usage."""
    with tempfile.TemporaryDirectory() as folder:
        model = web_server.write_model(Path(folder, "model"))
        with web_server.serve(model, Path("store").absolute(), [web_server.KEY]) as server:
            post = partial(server.http.post, headers=samples.SIGNED)
            pair, entries = {"source_lang": "EN", "target_lang": "DE"}, "dog\tVierbeiner"
            fields = {"name": "animals", "entries": entries, "entries_format": "tsv", **pair}
            glossary = post("/v2/glossaries", data=fields).json()
            upload = post("/v2/document", data=pair, files={"file": ("a.txt", "The dog runs.")}).json()
            usage = server.http.get("/v2/usage", headers=samples.SIGNED).json()["character_count"]
    [document] = Path("store/document").glob("*/*")
    never_expires = document.rename(document.with_name("F" * 10 + document.name[10:]))
    upload |= {"document_id": never_expires.name, "text": (never_expires / "result").read_text("utf-8")}
    return {"glossary": glossary, "entries": entries, "upload": upload, "usage": usage}


def pack(archive):
    """The working directory, with no trace of where or by whom it was made."""
    root = f"{Path.cwd()}/".encode()
    with tarfile.open(archive, "x:xz", preset=9) as packed:
        for file in sorted(
            (file for file in Path().rglob("*") if file.is_file()), key=lambda each: each.name
        ):
            content = file.read_bytes()
            content = content.replace(root, b"") if file.suffix == ".json" else content
            assert root[:-1] not in content, f"{file} holds a path of this machine"
            member = tarfile.TarInfo(str(file))
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    makers = {maker.__name__: maker for maker in (run, imported, sweep, reports, store)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=makers)
    parser.add_argument("number", type=int, help="one that no archive of this kind has")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        expected = makers[given.kind]()
        Path(samples.EXPECTED).write_text(json.dumps(expected, ensure_ascii=False), "utf-8")
        pack(samples.FIXTURES / f"{given.kind}.{given.number}.tar.xz")
