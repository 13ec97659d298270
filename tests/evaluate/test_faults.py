import pytest

import toy
from manyway.evaluate.faults import FaultFinder, general_detector, off_target_rate
from manyway.text.detect import Detector

TEXT = toy.corpus(20, seed=3)
DETECTOR = Detector.train(toy.corpus(50))


@pytest.mark.parametrize(
    ("source", "output", "reference", "faults"),
    [
        ("A dog runs.", "Ein Hund läuft.", "Ein Hund rennt.", []),
        ("A dog runs.", "a dog runs", "Ein Hund rennt.", ["copy"]),
        ("Firefox 12", "Firefox 12", "Firefox 12!", []),
        ("A dog runs.", " ", "Ein Hund rennt.", ["empty"]),
        ("A dog runs.", "...", "Ein Hund rennt.", ["empty"]),
        ("1,000,000,000", "1.000.000.000", "1 000 000 000", []),
        ("A dog runs.", "Ein Hund Hund Hund.", "Ein Hund rennt.", ["repeat"]),
        ("A dog runs.", "Er rennt in dem Park, in dem Park.", "Ein Hund rennt.", ["repeat"]),
        ("A dog runs.", "犬が走る走る走る。", "犬が走る。", ["repeat"]),
        ("The women who sing.", "Die, die singen.", "Die Frauen, die singen.", []),
        ("No, no, no!", "Nein, nein, nein!", "Nein! Nein! Nein!", []),
    ],
)
def test_a_fault_is_one_that_the_reference_does_not_share(source, output, reference, faults):
    found = FaultFinder("de", DETECTOR).find([source], [output], [[reference]])
    assert [name for name in ("copy", "empty", "repeat") if found[name][0][0]] == faults


def test_off_target_counts_other_languages_and_unknown_scripts_but_not_blanks():
    outputs = [*TEXT["fr"][:4], "Σκύλος τρέχει στο πάρκο", "", *TEXT["de"][6:]]
    assert off_target_rate(outputs, TEXT["de"], "de", DETECTOR) == 5 / 20


def test_only_sentences_with_a_recognised_reference_are_judged():
    references = TEXT["de"][:10] + TEXT["en"][10:]
    assert off_target_rate(TEXT["fr"][:1] + references[1:], references, "de", DETECTOR) == 1 / 10
    assert off_target_rate(TEXT["de"], TEXT["de"], "ja", DETECTOR) is None


def test_another_region_is_no_other_language():
    detector = Detector.train({"pt": TEXT["de"], "pt-BR": TEXT["fr"], "en": TEXT["en"]})
    assert off_target_rate(TEXT["fr"][:15] + TEXT["en"][15:], TEXT["de"], "pt", detector) == 5 / 20


def test_the_general_detector_knows_languages_outside_the_test_set():
    detector, german = general_detector(["en", "de"]), "Der Hund läuft schnell durch den Schnee."
    outputs = ["Le chien court vite dans la neige.", "Ein Hund rennt durch den tiefen Schnee."]
    assert off_target_rate(outputs, [german] * 2, "de", detector) == 0.5
