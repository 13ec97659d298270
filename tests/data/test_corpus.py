import gzip

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from manyway.data.corpus import open_corpus, pairs
from manyway.data.formats import base
from manyway.errors import UserError


def touch(folder, names):
    for name in names.split():
        (folder / name).write_bytes(gzip.compress(b"text\n") if name.endswith(".gz") else b"text\n")


@pytest.mark.parametrize(
    ("names", "found"),
    [
        ("train.en train.DE.gz train.fra_Latn.txt dev.cs train2.es train.big.it", "de en fr"),
        ("train.en train.de train.src train.bak train.sh train.log train.en.bak train_old.txt", "de en"),
        ("train-src.eng.txt train-ref.zho-CN.txt", "en zh-Hans"),
        ("train_en.txt train_pt_BR.txt", "en pt-BR"),
        ("train.zh train.zt train.pb train.pt", "pt pt-BR zh-Hans zh-Hant"),
    ],
)
def test_a_prefix_finds_its_languages(tmp_path, names, found):
    touch(tmp_path, names)
    assert open_corpus(tmp_path / "train").table().to_pydict() == {tag: ["text"] for tag in found.split()}


def test_a_bare_prefix_is_looked_for_in_the_working_folder(tmp_path, monkeypatch):
    touch(tmp_path, "train[1].en train[1].de")
    monkeypatch.chdir(tmp_path)
    assert open_corpus("train[1]").languages == ["de", "en"]


@pytest.mark.parametrize(
    ("names", "path", "message"),
    [
        ("train.zh train.zho_Hans", "train", r"zh-Hans twice, as .*train\.zh and .*train\.zho_Hans"),
        ("train.en train.de", "train.en", "is not a corpus; give .* or a prefix"),
        ("train.en train.de", "tarin", "no corpus at"),
        ("train.en", "absent/train", "no corpus at"),
        ("train.parquet", "train", "as Parquet"),
    ],
)
def test_a_path_that_is_no_corpus_is_refused(tmp_path, names, path, message):
    touch(tmp_path, names)
    with pytest.raises(UserError, match=message):
        open_corpus(tmp_path / path)


@pytest.mark.parametrize(("german", "english"), [(3, 4), (4, 3), (2, 9), (0, 1)])
def test_unequal_files_are_refused_with_both_names_and_counts(tmp_path, monkeypatch, german, english):
    monkeypatch.setattr(base, "BATCH_CELLS", 4)
    (tmp_path / "t.de").write_text("x\n" * german)
    (tmp_path / "t.en").write_text("x\n" * english)
    with pytest.raises(UserError, match=rf"t\.de has {german} lines but .*t\.en has {english} lines"):
        open_corpus(tmp_path / "t").table()


def test_a_table_gives_its_language_columns_only(tmp_path):
    columns = {
        "id": ["menu.open", "17", "x"],
        "url": ["a", "b", "c"],
        "no": [1, 2, 3],
        "eng_Latn": pa.array(["Open", "Close", "Save"]).dictionary_encode(),
        " DE": ["Öffnen", None, " "],
    }
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    table = open_corpus(tmp_path / "table").table()
    assert table.to_pydict() == {"de": ["Öffnen", None, " "], "en": ["Open", "Close", "Save"]}
    assert pairs(table, ("en", "de")) == (["Open"], ["Öffnen"])
    assert pairs(table, ("en", "fr")) == ([], [])


def test_a_column_of_indonesian_is_not_taken_for_keys(tmp_path):
    pq.write_table(pa.table({"en": ["Open file"], "id": ["Buka berkas"]}), tmp_path / "table.parquet")
    assert open_corpus(tmp_path / "table.parquet").languages == ["en", "id"]


def test_a_remote_corpus_has_the_digest_of_the_same_text_anywhere(tmp_path):
    fsspec.filesystem("memory").pipe(
        {"/corpus/t.en": b"a\r\nb\r\n", "/corpus/t.de.gz": gzip.compress(b"c\nd")}
    )
    pq.write_table(pa.table({"en": ["a", "b"], "de": ["c", "d"]}), tmp_path / "same.parquet")
    pq.write_table(pa.table({"en": ["ab", ""], "de": ["c", "d"]}), tmp_path / "other.parquet")
    paths = ("memory://corpus/t", tmp_path / "same", tmp_path / "other")
    remote, same, other = (open_corpus(path).digest(["de", "en"]) for path in paths)
    assert remote == same != other


def test_ntrex_as_published(real_data):
    table = open_corpus(real_data / "ntrex" / "newstest2019").table()
    assert (table.num_rows, table.num_columns) == (1997, 13)
    assert not any(text.endswith("\r") for text in table["zh-Hans"].to_pylist())


def test_blank_lines_after_the_end_of_the_other_files_are_ignored(tmp_path):
    (tmp_path / "t.en").write_text("one\n\nthree\n\n \n")
    (tmp_path / "t.de").write_text("eins\nzwei\ndrei\n")
    assert pairs(open_corpus(tmp_path / "t").table(), ("en", "de")) == (["one", "three"], ["eins", "drei"])
