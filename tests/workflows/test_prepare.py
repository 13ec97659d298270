import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import toy
from manyway.cli import main
from manyway.data import sampling, tokenising
from manyway.data.formats import base
from manyway.data.prepared import Prepared
from manyway.errors import UserError
from manyway.spec.data import DataSpec
from manyway.spec.vocabulary import VocabularySpec
from manyway.text.detect import Detector
from manyway.workflows.prepare import prepare


@pytest.fixture
def table(tmp_path):
    """Writes rows, given as dicts, to a Parquet file."""

    def write(name, rows):
        schema = pa.schema([(tag, pa.string()) for tag in dict.fromkeys(tag for row in rows for tag in row)])
        pq.write_table(pa.Table.from_pylist(rows, schema), tmp_path / f"{name}.parquet")
        return str(tmp_path / f"{name}.parquet")

    return write


@pytest.fixture
def run(tmp_path):
    def run(name="run", size=None, **data):
        return prepare(str(tmp_path / name / "data"), DataSpec(**data), VocabularySpec(size=size))

    return run


def toy_rows(count, languages=toy.LANGUAGES, seed=0):
    text = toy.corpus(count, seed, languages)
    return [dict(zip(text, row, strict=True)) for row in zip(*text.values(), strict=True)]


def stored(prepared):
    """The training rows, decoded from the shards."""
    rows = []
    for shard in prepared.shards:
        cells = iter(np.split(shard.ids, shard.offsets[1:-1]))
        for _ in range(shard.rows):
            row = {tag: prepared.codec.target_text(next(cells).tolist()) for tag in shard.languages}
            rows.append({tag: text for tag, text in row.items() if text})
    return rows


def test_odd_characters_leave_pairs_aligned(run, tmp_path):
    english = ["one\rtwo", "three\u2028four", "five\u0085six", "seven\feight", "nine\tten", "last"]
    german = ["eins", "drei", "fünf", "sieben", "neun", "letzte"]
    (tmp_path / "t.en").write_bytes("\r\n".join(english).encode("utf-8-sig"))
    (tmp_path / "t.de.gz").write_bytes(gzip.compress("".join(f"{line}\n" for line in german).encode()))
    assert stored(run(train=str(tmp_path / "t"))) == [
        {"en": e, "de": d} for e, d in zip(english, german, strict=True)
    ]


def test_each_sentence_is_stored_or_counted_by_reason(run, table):
    good = toy_rows(5, ("en", "de"))
    rows = [
        *good,
        {"en": "A blank beside me", "de": " \t"},
        {"en": "Not translated", "de": "Not translated"},
        {"en": f" {good[0]['en']}", "de": good[0]["de"]},
        {"en": "In the dev set.", "de": "Ganz anders"},
        {"en": "Many words", "de": "1 " * 200},
        {"en": "Far too many", "de": "x" * 20_000},
        {"en": "Two\r\n lines", "de": "\ufeffZwei Zeilen"},
    ]
    prepared = run(train=table("train", rows), dev=table("dev", [{"en": "In the dev set.", "de": "Im Dev."}]))
    assert stored(prepared) == [*good, {"en": "Two lines", "de": "Zwei Zeilen"}]
    counts = prepared.manifest.counts
    assert counts.dropped == {"blank": 1, "copy": 1, "duplicate": 2, "leak": 2, "too_long": 2, "unpaired": 4}
    assert counts.read == 2 * len(rows)


def test_the_longest_stored_sentence_leaves_room_for_its_frame(run, table):
    rows = [{"en": f"word {length}", "de": "7" * length} for length in range(245, 260)]
    (shard,) = run(train=table("train", rows)).shards
    assert np.diff(shard.offsets).max() + 4 == 256


def test_copies_in_multi_way_rows(run, table):
    rows = [
        {"en": "Print", "de": "Print", "pt": "Imprimir", "pt-BR": "Imprimir", "es": "Imprimir"},
        {"en": "Colour", "en-GB": "Colour", "de": "Farbe"},
        {"de": "Datei", "es": "Datei", "pt": "Ficheiro", "pt-BR": "Arquivo"},
        {"pt": "Abrir", "pt-BR": "Abrir"},
    ]
    assert stored(run(train=table("train", rows))) == [
        {"en": "Print", "pt": "Imprimir", "pt-BR": "Imprimir", "es": "Imprimir"},
        rows[1],
        {"pt": "Ficheiro", "pt-BR": "Arquivo"},
        rows[3],
    ]


def test_duplicates_go_across_corpora_but_new_pairs_stay(run, table):
    wide = [{"en": "a", "de": "b", "fr": "c"}, {"en": "d", "de": "e"}, {"en": "d", "fr": "f"}]
    narrow = [{"de": "b", "fr": "c"}, {"de": "e", "fr": "f"}, {"de": "c", "fr": "b"}]
    assert stored(run(train=[table("narrow", narrow), table("wide", wide)])) == [*wide, *narrow[1:]]


def test_no_dev_or_test_sentence_is_in_train_in_any_direction_or_spelling(run, table):
    dev, test = [{"en": "The café is open.", "de": "Das Café ist offen."}], [{"fr": "Bonjour à tous"}]
    kept = [{"en": "The café is closed.", "fr": "Le café est fermé."}]
    first = [
        {"en": "THE CAFE\u0301  is open!", "fr": "Ouvert"},
        {"en": "Hello all", "fr": "Bonjour à tous"},
        *kept,
    ]
    second = [{"de": "„Das Café ist offen“", "cs": "Otevřeno"}, {"de": "Offen", "cs": "The café is open."}]
    train = [table("first", first), table("second", second)]
    prepared = run(train=train, dev=table("dev", dev), test=table("test", test), directions=["*:*"])
    assert stored(prepared) == kept
    assert prepared.directions == [("en", "fr"), ("fr", "en")]
    assert prepared.pairs("dev", ("de", "en")) == ([dev[0]["de"]], [dev[0]["en"]])


def test_dev_is_held_out_for_each_direction_that_can_afford_it(run, table):
    rows = toy_rows(1000)
    sizes = {"de": 1000, "fr": 100, "cs": 10}
    train = [
        table(tag, [{"en": row["en"], tag: row[tag]} for row in rows[:size]]) for tag, size in sizes.items()
    ]
    prepared = run(train=train)
    dev = {tag: prepared.pairs("dev", ("en", tag)) for tag in sizes}
    assert {tag: len(sources) for tag, (sources, _) in dev.items()} == {"de": 40, "fr": 4, "cs": 0}
    assert dev["fr"][1] == [toy.translation(text, "en", "fr") for text in dev["fr"][0]]
    in_train = {text for row in stored(prepared) for text in row.values()}
    assert in_train.isdisjoint(text for sides in dev.values() for side in sides for text in side)
    assert prepared.manifest.counts.stored["de"] >= 958  # the corpora give up the same English
    assert prepared.manifest.counts.read == 2 * sum(sizes.values())
    assert prepared.pairs("dev", ("en", "de"), limit=4)[0] == dev["de"][0][::10]


def test_a_sentence_that_many_rows_share_is_not_held_out(run, table):
    prepared = run(train=table("train", [{"en": "Yes", "de": row["de"]} for row in toy_rows(100)]))
    assert len(stored(prepared)) == 100


def test_shards_hold_each_sentence_once_and_know_their_pairs(run, table, monkeypatch):
    rows = [{tag: row[tag] for tag in toy.LANGUAGES[: 2 + i % 3]} for i, row in enumerate(toy_rows(60))]
    data = {"train": table("train", rows), "dev": table("dev", toy_rows(3, seed=1))}
    whole = run("whole", **data)
    monkeypatch.setattr(base, "BATCH_CELLS", 28)
    monkeypatch.setattr(tokenising, "SHARD_VALUES", 300)
    prepared = run(**data)
    assert len(prepared.shards) > 2 and stored(prepared) == stored(whole) == rows
    assert sum(prepared.pair_counts).tolist() == [
        [0, 20, 20, 20],
        [20, 0, 60, 40],
        [20, 60, 0, 40],
        [20, 40, 40, 0],
    ]
    assert prepared.tokens == sum(len(shard.ids) for shard in prepared.shards)
    assert Detector.load(prepared.folder).detect(rows[0]["de"])[0] == "de"


def test_only_what_the_directions_need_is_kept(run, table):
    rows = [*toy_rows(3), {"de": "nur", "fr": "seul"}]
    prepared = run(train=table("train", rows), directions=["en:deu", "fr:EN"])
    assert (prepared.languages, prepared.directions) == (("de", "en", "fr"), [("en", "de"), ("fr", "en")])
    assert len(stored(prepared)) == 3


def test_spellings_of_a_language_meet_and_scripts_do_not(run, table):
    train = [
        table("a", [{"en": "a", "zh": "一", "de": "b", "pt": "c"}]),
        table("b", [{"EN_us": "d", "zho_Hans": "二", "de_DE": "e", "pb": "f", "zt": "貳"}]),
    ]
    counts = run(train=train).manifest.counts.stored
    assert counts == {"de": 2, "en": 2, "pt": 1, "pt-BR": 1, "zh-Hans": 2, "zh-Hant": 1}
    with pytest.raises(UserError, match="unknown language 'zh-Hant'; choose from de, en, pt, zh-Hans"):
        run("other", train=train[0], languages=["en", "zt"])


def test_a_small_language_gets_its_share_of_the_vocabulary(run, table, monkeypatch):
    rows = [{"en": row["en"], "de": row["de"]} for row in toy_rows(3000)]
    rows += [{"en": row["en"], "cs": row["cs"]} for row in toy_rows(100, seed=1)]

    def czech_pieces(name):
        codec = run(name, train=table("train", rows), size=420).codec
        return sum(len(codec.target_ids(row["cs"])) for row in rows[3000:])

    balanced = czech_pieces("balanced")
    monkeypatch.setattr(sampling, "BALANCE_TEMPERATURE", 1)
    assert balanced < 0.8 * czech_pieces("proportional")


def test_the_same_text_gives_the_same_bytes_and_is_reused(run, table, tmp_path):
    first, second = (toy.write_corpus(tmp_path / name, 60, seed) for seed, name in enumerate("ab"))
    prepared = run(train=[first, second], languages=["en", "de", "fr"])
    written = (prepared.folder / "manifest.json").stat().st_mtime_ns
    same = {"train": [table("moved", toy_rows(60, seed=1)), first], "languages": ["fra", "en", "DE"]}
    assert run(**same).fingerprint == prepared.fingerprint
    assert (prepared.folder / "manifest.json").stat().st_mtime_ns == written
    again = run("again", **same | {"train": same["train"][::-1]})
    assert {file.name: file.read_bytes() for file in again.folder.iterdir()} == {
        file.name: file.read_bytes() for file in prepared.folder.iterdir()
    }


def test_a_change_is_refused_with_its_key(run, tmp_path):
    train, other = toy.write_corpus(tmp_path / "train", 30), toy.write_corpus(tmp_path / "other", 5, 1)
    before = run(train=train)
    changes = {
        "data.languages": {"languages": ["en", "de"]},
        "data.directions;": {"directions": ["en:*"]},
        "data.dev;": {"dev": other},
        "data.test;": {"test": other},
        "vocabulary.size;": {"size": 400},
    }
    for key, change in changes.items():
        with pytest.raises(UserError, match=f"different {key}"):
            run(train=train, **change)
    Path(f"{train}.de").write_text(Path(f"{train}.de").read_text().replace("ü", "u", 1))
    with pytest.raises(UserError, match=r"different data\.train;"):
        run(train=train)
    assert Prepared.open(before.folder).fingerprint == before.fingerprint


@pytest.mark.parametrize(
    ("train", "dev", "settings", "message"),
    [
        ([{"en": "a"}], None, {}, "no direction to train with only en"),
        ([{"en": "a", "de": "a"}], None, {}, r"no usable sentence pair \(dropped: 1 copy, 1 unpaired\)"),
        ([{"en": "a", "de": "b"}], [{"en": "a", "de": "b"}], {}, "2 leak"),
        ([{"en": "a", "de": "b"}], [{"en": "c", "fr": "d"}], {}, "data.dev has no sentence pair"),
        ([{"en": "a", "de": "b"}], [{"es": "c", "fr": "d"}], {}, "data.dev has no corpus for"),
        ([{"en": "a", "de": "b", "fr": ""}], None, {"languages": ["en", "de", "fr"]}, "pair with fr"),
        ([{"en": "a", "de": "b"}], None, {"directions": ["en:xx"]}, "data.directions: unknown .* de, en"),
    ],
)
def test_data_that_cannot_train_is_refused_and_leaves_nothing(
    run, table, tmp_path, train, dev, settings, message
):
    with pytest.raises(UserError, match=message):
        run(train=table("train", train), dev=table("dev", dev) if dev else (), **settings)
    assert not list(tmp_path.glob("run/*"))


def test_a_remote_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    data = DataSpec(train=toy.write_corpus(tmp_path / "train", 10))
    prepare(f"memory://{tmp_path.name}/data", data, VocabularySpec())
    assert stored(Prepared.open(f"memory://{tmp_path.name}/data")) == toy_rows(10)


def test_the_command_reads_norwegian_as_a_language_and_prints_the_counts(table, tmp_path, capsys):
    train = table("train", [{"en": "one", "no": "én", "de": "eins", "fr": "un"}] * 2)
    (tmp_path / "recipe.yaml").write_text(f"data:\n  train: {train}\n  languages: [en, no, de]\n")
    main(["prepare", str(tmp_path / "recipe.yaml"), f"run_dir={tmp_path / 'run'}"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "read 6 dropped: duplicate 3" in printed
    assert "stored 3 de 1, en 1, no 1 6 directions" in printed


def test_the_report_shows_what_was_dropped(tmp_path, capsys):
    entries = [
        'msgid "Open"\nmsgstr "Öffnen"',
        'msgid "OK"\nmsgstr "OK"',
        '#, fuzzy\nmsgid "Save"\nmsgstr "Sicher"',
    ]
    (tmp_path / "de.po").write_text("\n\n".join(entries), encoding="utf-8")
    main(["prepare", f"run_dir={tmp_path / 'run'}", f"data.train={tmp_path / 'de.po'}"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "dropped: draft 2 de.po, row 3, de: 'Sicher'" in printed
    assert "dropped: copy 1 de.po, row 2, de: 'OK'" in printed


def test_training_text_is_protected_as_in_translation_and_placeholders_hide_no_leak(run, table):
    rows = [
        {
            "en": "%1$s sent <b>{count}</b> to https://example.org/a 🎉",
            "de": "{count} an https://example.org/a von %1$s",
        },
        {"en": "%s", "de": "{name}"},
        {"en": "From {a} with {b}", "de": "Mit {b} von {a}"},
    ]
    dev = [{"en": "With %(x)s, from %(y)s", "de": "Mit %(x)s von %(y)s"}]
    prepared = run(train=table("train", rows), dev=table("dev", dev), term_hints=0.2)
    assert stored(prepared)[0] == {"en": "{0} sent {1} to {2}", "de": "{1} an {2} von {0}"}
    assert prepared.manifest.counts.dropped == {"leak": 2}
    assert prepared.pairs("dev", ("en", "de")) == (["With {0}, from {1}"], ["Mit {0} von {1}"])
    assert prepared.codec.spec.term_hints == 0.2
