import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import save_file

import toy
from manyway.errors import UserError
from manyway.text.detect import FILE, Detector, LibraryDetector, open_detector


@pytest.fixture(scope="module")
def detector():
    return Detector.train(toy.corpus(100))


def test_a_saved_detector_knows_unseen_sentences(detector, tmp_path):
    detector.save(tmp_path)
    loaded = Detector.load(tmp_path)
    for language, sentences in toy.corpus(20, seed=9).items():
        for sentence in sentences:
            assert (
                loaded.detect(sentence) == detector.detect(sentence) == (language, pytest.approx(1, abs=0.01))
            )


@pytest.mark.parametrize("text", ["", "123", "{count} %s", "Привет", "\ud800"])
def test_text_with_nothing_to_go_on_gets_low_confidence(detector, text):
    assert detector.detect(text)[1] < 0.6


def test_case_and_unicode_form_change_nothing(detector):
    assert np.array_equal(detector.evidence("KÜ"), detector.evidence("ku\u0308"))


def test_detectors_of_several_bundles_act_as_one(detector, tmp_path):
    text = toy.corpus(100)
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder, languages in zip(folders, [("en", "de"), ("en", "fr", "cs")], strict=True):
        folder.mkdir()
        Detector.train({language: text[language] for language in languages}).save(folder)
    merged = open_detector(folders, toy.LANGUAGES)
    assert np.array_equal(merged.evidence(text["cs"][0]), detector.evidence(text["cs"][0]))


def test_damaged_and_newer_files_are_refused(detector, tmp_path):
    save_file(detector.columns, tmp_path / FILE, metadata={"version": "2"})
    with pytest.raises(UserError, match="version 2"):
        Detector.load(tmp_path)
    (tmp_path / FILE).write_bytes(b"nonsense")
    with pytest.raises(UserError, match="damaged"):
        Detector.load(tmp_path)


def test_a_bundle_without_a_detector_uses_the_library_within_its_languages(tmp_path):
    library = open_detector([tmp_path], ["en", "de", "nb", "pt-BR", "zh-Hans", "zh-Hant"])
    assert library.detect("Der Server ist seit gestern ausgeschaltet.")[0] == "de"
    assert library.detect("O servidor está desligado desde ontem.")[0] == "pt-BR"
    assert library.detect("Le serveur est éteint depuis hier.")[0] in library.languages
    assert library.detect("這台伺服器從昨天起就關機了。")[1] <= 0.5


def test_the_source_is_asked_for_where_the_library_cannot_know_it():
    with pytest.raises(UserError, match=r"give the source language.*hsb"):
        LibraryDetector(["de", "cs", "hsb"]).detect("Dobry dźeń")


def test_a_language_added_to_a_broad_model_is_not_taken_for_another(tmp_path):
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    languages = [*LanguageIdentifier.from_model_file(MODEL_FILE).labels, "hsb"]
    assert open_detector([tmp_path], languages).detect("Der Server ist seit gestern aus.")[0] == "de"
    Detector({"hsb": np.zeros(1 << 17, np.uint8)}).save(tmp_path)
    with pytest.raises(UserError, match=r"give the source language.*hsb"):
        open_detector([tmp_path], languages).detect("Dobry dźeń")


def test_close_languages_are_told_apart(real_data):
    languages = ["cs", "sk", "hsb", "dsb", "pl"]
    train, dev = (
        pq.read_table(real_data / "l10n" / f"{part}.parquet", columns=languages) for part in ("train", "dev")
    )
    detector = Detector.train({language: train[language].drop_null().to_pylist() for language in languages})
    for language in languages:
        found = [detector.detect(text)[0] for text in dev[language].drop_null().to_pylist()]
        assert found.count(language) / len(found) >= 0.95
    assert detector.detect("Сервер выключен со вчерашнего дня.")[1] == pytest.approx(1 / len(languages))
