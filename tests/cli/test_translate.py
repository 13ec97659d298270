"""The commands that run a model: translate, score and evaluate."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

import manyway
import toy
from manyway.cli import main

TEXT = toy.corpus(5, seed=7)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(toy.bundle(tmp_path_factory.mktemp("run") / "model", trained=True))


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    toy.write_corpus("test", 5, seed=7)

    def run(command, *arguments):
        try:
            main([command, model, *arguments])
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


def test_lines_and_blanks_are_as_in_python(run, model):
    texts = [TEXT["en"][0], "", "  ", f"{TEXT['fr'][1]}\u2028{TEXT['de'][2]}"]
    Path("in").write_bytes("\r\n".join(texts).encode("utf-8-sig"))
    status, out, err = run("translate", "in", "--to", "DE")
    assert out.split("\n") == [result.text for result in manyway.load(model).translate(texts, "de")] + [""]
    assert (status, out.split("\n")[1:3]) == (0, ["", "  "])
    assert err == "line 4: sentence 2: already in de, so kept as it is\n"


def test_several_targets_as_json_and_as_files(run):
    _, out, _ = run("translate", "test.en", "--to", "de,fr", "--json", "--n-best", "2")
    rows = [json.loads(line) for line in out.splitlines()]
    assert [(row["target"], len(row["alternatives"])) for row in rows] == [("de", 1), ("fr", 1)] * 5
    run("translate", "test.en", "--to", "de", "--to", "fr", "-o", "out.{to}")
    assert Path("out.fr").read_text("utf-8").splitlines() == [row["text"] for row in rows[1::2]]


def test_a_failure_leaves_the_old_output_and_nothing_else(run):
    Path("bad").write_bytes(b"7\n" * 50_000 + b"\xff\n")
    Path("out").write_text("old")
    before = set(Path().iterdir())
    status, _, err = run("translate", "bad", "--to", "de", "-o", "out")
    assert status == 2 and "line 50001" in err
    assert Path("out").read_text() == "old" and set(Path().iterdir()) == before


def test_a_pipe_is_answered_line_by_line_and_a_reader_may_leave(model):
    command = [sys.executable, "-m", "manyway", "translate", model, "--to", "de", "--threads", "1"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=1, encoding="utf-8", **pipes) as process:
        for text in TEXT["en"][:2]:
            print(text, file=process.stdin)
            assert process.stdout.readline().split()[1] in toy.words("de")
        process.stdout.close()
        print(TEXT["en"][2], file=process.stdin)
        assert process.wait(60) == 1
        assert process.stderr.read() == ""


def test_sigterm_leaves_no_draft(model, tmp_path):
    command = [sys.executable, "-m", "manyway", "translate", model, "--to", "de", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while not list(tmp_path.glob(".draft-*/out")):
            assert process.poll() is None
            time.sleep(0.02)
        process.terminate()
        assert process.wait(60) == 143
    assert not list(tmp_path.iterdir())


def test_a_sigterm_that_a_library_swallows_still_ends_the_command_and_lets_it_tidy_up():
    script = """if True:
        import contextlib, signal, time
        from manyway.cli import _tidy_on_signals
        with _tidy_on_signals():
            try:
                with contextlib.suppress(BaseException):
                    signal.raise_signal(signal.SIGTERM)
                time.sleep(5)
            finally:
                time.sleep(0.6)
                print("tidied")
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (143, "tidied\n")


def test_more_sources_come_from_files(run):
    """Each file has lost other lines, so only together do they hold the text."""
    for language, lost in ("de", 0), ("fr", 1):
        lines = ["" if number % 3 == lost else line for number, line in enumerate(TEXT[language])]
        Path(f"part.{language}").write_text("\n".join([*lines, ""]), "utf-8")
    _, out, _ = run("translate", "part.de", "--from", "de", "--with", "FR=part.fr", "--to", "cs", "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["source"] for row in rows] == ["fr", "de", "de", "fr", "de"]
    assert sum(row["text"] == right for row, right in zip(rows, TEXT["cs"], strict=True)) >= 4


def test_conllu_is_read_as_its_sentences(run):
    def rows(text):
        return [f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t_\n" for n, word in enumerate(text.split(), 1)]

    Path("in.conllu").write_text("".join("".join([*rows(text), "\n"]) for text in TEXT["en"]), "utf-8")
    assert run("translate", "in.conllu", "--to", "de") == run("translate", "test.en", "--to", "de")


def test_alignments_follow_the_toy_languages_word_order(run):
    _, out, _ = run("translate", "test.en", "--to", "de", "--json", "--align")
    links = [link for line in out.splitlines() for link in json.loads(line)["alignment"]]
    pairs = set(zip(toy.words("en"), toy.words("de"), strict=True))
    right = {link["target"] for link in links if (link["source"].lower(), link["target"].lower()) in pairs}
    assert len(right) > 0.7 * len({link["target"] for link in links})

    rows = list(zip(TEXT["en"], TEXT["de"], strict=True))
    Path("pairs").write_text("".join(f"{a} ||| {b}\n" for a, b in rows) + "\n", "utf-8")
    gold = [" ".join(f"{n + 1}-{n + 1}" for n in range(len(a.split()))) for a, _ in rows]
    Path("gold").write_text("\n".join([*gold, "", ""]))
    _, out, err = run(
        "align", "pairs", "--to=de", "--gold=gold", "--both-ways", "-o", "links", "--html=maps.html"
    )
    assert float(out.split()[1].rstrip("%,")) < 20 and err.startswith("1 of 6 pairs got no links")
    assert (
        Path("links").read_text() == run("align", "test.en", "test.de", "--to", "de", "--both-ways")[1] + "\n"
    )
    assert Path("maps.html").read_text("utf-8").count("<table") == 5


def test_a_document_comes_back_in_its_format_with_a_glossary(run):
    first, second, *_ = TEXT["en"][0].split()
    Path("in.md").write_text(
        f"# {TEXT['en'][1]}\n\n- {TEXT['en'][0].replace(second, f'**{second}**')}\n", "utf-8"
    )
    assert run("translate", "in.md", "--to", "de,fr", "-o", "{to}.md") == (0, "", "")
    bold = TEXT["fr"][0].split()[1]
    assert (
        Path("fr.md").read_text("utf-8")
        == f"# {TEXT['fr'][1]}\n\n- {TEXT['fr'][0].replace(bold, f'**{bold}**')}\n"
    )
    Path("terms.csv").write_text(f"{first},{toy.words('cs')[0]}\n", "utf-8")
    Path("in").write_text(f"{TEXT['en'][0]} <<x y>>", "utf-8")
    _, out, _ = run("translate", "in", "--to", "de", "--glossary", "terms.csv", "--placeholder", "<<.*?>>")
    assert toy.words("cs")[0] in out.lower() and out.endswith(" <<x y>>\n")


def test_another_languages_catalogue_is_not_replaced_in_place(run):
    catalogue = 'msgid ""\nmsgstr "Language: de\\n"\n\nmsgid "Open"\nmsgstr "Offen"\n'
    Path("de.po").write_text(catalogue)
    status, _, err = run("translate", "de.po", "--to", "fr", "-o", "de.po")
    assert (status, Path("de.po").read_text()) == (2, catalogue) and "--overwrite" in err


def test_score_gives_one_line_for_each_pair(run):
    Path("mixed").write_text("\n".join([TEXT["de"][0], "", *TEXT["de"][:3]]), encoding="utf-8")
    _, out, _ = run("score", "test.en", "mixed", "--to", "de", "-o", "-")
    right, blank, *wrong = out.splitlines()
    assert blank == "nan" and len(wrong) == 3 and max(map(float, wrong)) < float(right) <= 0


def test_evaluate_prints_a_table_or_json(run):
    _, out, _ = run("evaluate", "test", "--directions", "en:de", "cs:*", "--json")
    report = json.loads(out)
    assert list(report["directions"]) == ["cs:de", "cs:en", "cs:fr", "en:de"] and report["macro"]["chrf"] > 80
    _, out, _ = run("evaluate", "test", "--directions", "en:de")
    assert f"{report['directions']['en:de']['bleu']:.1f}" in out.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("translate test.en --to xx", "choose from cs, de, en, fr"),
        ("translate absent --to de", "absent: no such file"),
        ("translate test.en --to de,fr", "several targets need"),
        ("translate test.en --to de --n-best 2", "--n-best needs --json"),
        ("translate test.en --to de --route far", "route"),
        ("translate test.en --to de --precision int3", "precision"),
        ("translate test.en --to de -o .", "directory"),
        ("translate test.en --to de --align", "--align needs --json"),
        ("translate test.en --to de --with fr=test.fr", "--with needs --from"),
        ("translate test.en --to de --from en --with test.fr", "takes LANG=FILE"),
        ("translate test.en --to de --from en --with EN=test.fr", "name en twice"),
        ("translate test.en --to fr --from en --with de=short.de -o out", "5 lines but short.de has 4"),
        ("translate test.en --to de --rerank absent", "absent: no such model"),
        ("translate test.en --to de --lm-weight 0.2", "lm_weight applies only with lm"),
        ("translate test.en --to de --rerank . --rerank-weights 1,x", "rerank_weights.1"),
        ("align test.en --to de", "test.en, line 1: not `source ||| translation`"),
        ("score test.en short.de --to de", "test.en has 5 lines but short.de has 4"),
        ("score short.de test.en --to en", "short.de has 4 lines but test.en has 5"),
        ("evaluate short", "short.de has 4 lines but short.en has 5"),
        ("evaluate test.en test.de", "unexpected argument"),
        ("bulk test.en --to xx -o out", "unknown language"),
        ("bulk test.en --to de -o .", "must be a file"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(run, arguments, message):
    toy.write_corpus("short", 5, languages=["en"])
    toy.write_corpus("short", 4, languages=["de"])
    status, out, err = run(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
