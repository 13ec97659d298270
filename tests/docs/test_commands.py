"""Each page of the manual, followed from top to bottom with toy files under the names that it uses."""

import shutil
from pathlib import Path

import pytest

import manual
import ranks
import toy
from manual_reader import Reader

HUB_MODEL = "facebook/m2m100_418M"


def write_memory(file, text):
    variants = [[f'<tuv xml:lang="{tag}"><seg>{line}</seg></tuv>' for line in text[tag]] for tag in text]
    units = "".join(f"<tu>{''.join(row)}</tu>" for row in zip(*variants, strict=True))
    file.write_text(f'<tmx version="1.4"><header srclang="en"/><body>{units}</body></tmx>', "utf-8")


def write_catalogue(file, sources, targets):
    file.parent.mkdir(parents=True, exist_ok=True)
    entries = zip(sources, targets, strict=True)
    file.write_text(
        "".join(f'msgid "{source}"\nmsgstr "{target}"\n\n' for source, target in entries), "utf-8"
    )


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """What the manual takes its reader to have."""
    folder = tmp_path_factory.mktemp("given")
    for seed, (split, rows) in enumerate({"train": 400, "dev": 25, "test": 10}.items()):
        toy.write_corpus(folder / "corpora" / split, rows, seed)
        sorbian = toy.write_corpus(folder / "corpora/hsb" / split, rows // 4, seed + 3, ("en", "cs"))
        Path(f"{sorbian}.cs").rename(f"{sorbian}.hsb")
    shutil.copytree(folder / "corpora", folder / "data/corpora")
    toy.write_corpus(folder / "news", 30, 6)
    (folder / "theirs").mkdir()
    shutil.copy(folder / "corpora/test.de", folder / "theirs/en-de.txt")
    for name in "notes.txt", "guide.md":
        (folder / name).write_text("\n\n".join(toy.corpus(3, 7)["en"]), "utf-8")
    text = toy.corpus(60, 8)
    write_memory(folder / "memory.tmx", toy.corpus(60, 9, ("en", "de")))
    write_catalogue(folder / "locale/cs/LC_MESSAGES/app.po", text["en"], text["cs"])
    write_catalogue(folder / "messages.pot", text["en"][:3], [""] * 3)
    (folder / "recipe.yaml").write_text(
        "run_dir: runs/recipe\ndata: {train: corpora/train, dev: corpora/dev}"
    )
    return folder


@pytest.fixture(scope="module")
def trained(given, tmp_path_factory):
    run, keys = tmp_path_factory.mktemp("trained"), ("train.learning_rate=0.01", "train.batch_tokens=384")
    ranks.train(run, given / "corpora/train", f"data.dev={given}/corpora/dev", *ranks.LEARNS, *keys)
    return run


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A folder of the hub's name comes before the hub."""
    import foreign

    folder = tmp_path_factory.mktemp("hub") / "model"
    foreign.save("m2m100", folder)
    return folder


@pytest.fixture
def reader(given, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(given, tmp_path / "home"))
    with Reader() as reader:
        yield reader


@pytest.mark.parametrize("page", manual.PAGES)
def test_a_page_can_be_followed(page, reader, request):
    text = manual.read(page)
    commands = "".join(block.text for block in manual.blocks(text))
    if "curl " in commands and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    for run in "runs/first", "runs/seed2":
        if run in commands and f"run_dir={run}" not in commands:
            shutil.copytree(request.getfixturevalue("trained"), run)
    if HUB_MODEL in commands:
        shutil.copytree(request.getfixturevalue("published"), HUB_MODEL)
    reader.follow(text)
    if "glossary_id" in commands:
        assert "Tabellendokument" in reader.answers[-1]


@pytest.mark.parametrize(
    ("language", "mistake", "cause"),
    [
        ("sh", "manyway prepare run_dir=run data.train=corpora/none", "status 2"),
        ("sh", "manyway prepare recipe.yaml data.langs=en", "status 2"),
        ("sh", "echo Hi | manyway translate model --into de", "status 2"),
        ("sh", "manyway train jobs/recipes/multi30k.yaml train.hours=1", "status 2"),
        ("sh", "manyway controls jobs/recipes/multi30k.yaml", "status 2"),
        ("sh", "python benchmarks/omissions.py MODEL DATA --no-such-flag", "refuses"),
        ("sh", "curl localhost:8000/healthz", "no `manyway serve`"),
        ("sh", "make nothing", "No rule"),
        ("sh", "echo 'unclosed", "bash failed"),
        ("sh", "manywey --help", "no rule for the program"),
        ("yaml", "train: {hours: 1}", "unknown key"),
        ("python", "# tests/toy.py\nWORDS = -1", "WORDS"),
        ("", "manyway --help", "which language"),
    ],
)
def test_a_mistake_in_a_page_is_found(reader, language, mistake, cause):
    with pytest.raises(AssertionError, match=cause):
        reader.follow(f"```{language}\n{mistake}\n```")
