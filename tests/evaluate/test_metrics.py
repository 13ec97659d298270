import json
import subprocess
import sys

import pytest

from manyway.errors import UserError
from manyway.evaluate import metrics


@pytest.mark.parametrize(
    ("target", "flags", "hypothesis", "reference"),
    [
        (
            "de",
            ["-l", "en-de"],
            "Ein Hund läuft durch den Park, heute.",
            "Ein Hund läuft durch den Schnee, heute.",
        ),
        ("zh-Hant", ["-l", "en-zh"], "一隻狗在公園裡跑步。", "一隻狗在雪地裡跑步。"),
        ("ja", ["-l", "en-ja"], "犬が公園の中を走っています。", "犬が雪の中を走っています。"),
        ("ko", ["-l", "en-ko"], "개가 공원에서 달리고 있습니다.", "개가 눈밭에서 달리고 있습니다."),
        ("th", ["--tokenize", "char"], "สุนัขวิ่งในสวน", "สุนัขวิ่งบนหิมะ"),
    ],
)
def test_scores_and_signatures_equal_the_sacrebleu_command(tmp_path, target, flags, hypothesis, reference):
    (tmp_path / "ref").write_text(f"{reference}\nOK\n", encoding="utf-8")

    def command(*more):
        arguments = [sys.executable, "-m", "sacrebleu", tmp_path / "ref", "-w", "10", *flags, *more]
        return json.loads(subprocess.check_output(arguments, input=f"{hypothesis}\n\n".encode()))

    expected = [*command("-m", "bleu", "chrf"), command("-m", "chrf", "--chrf-word-order", "2")]
    found = metrics.scores([hypothesis, ""], [reference, "OK"], target)
    assert list(found.values()) == pytest.approx([each["score"] for each in expected], abs=1e-9)
    assert list(metrics.signatures(target).values()) == [each["signature"] for each in expected]
    assert 0 < found["bleu"] < 100
    assert metrics.chrf([hypothesis, ""], [reference, "OK"]) == found["chrf"]


def test_unequal_lists_are_refused():
    with pytest.raises(UserError, match="1 translations against 2 references"):
        metrics.chrf(["a"], ["a", "b"])
