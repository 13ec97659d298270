import numpy as np
import pytest

from manyway.errors import UserError
from manyway.translate.pairs import Alignment
from manyway.workflows.alignment import Gold, accuracy, heat_maps, pharaoh, read_gold

PAIRS = [("a b", "x y z"), ("c", "w")]


def test_the_error_rate_is_och_and_neys():
    gold = [Gold({(0, 0), (1, 1)}, {(0, 0), (1, 1), (1, 2)}), Gold({(0, 0)}, {(0, 0)})]
    result = accuracy([[(0, 0), (1, 2), (0, 1)], [(0, 0)]], gold)
    assert (result.precision, result.recall) == (3 / 4, 2 / 3)
    assert result.error_rate == pytest.approx(1 - (2 + 3) / (4 + 3))


@pytest.mark.parametrize("content", ["0-0 1p2\n0-0\n", "1-1\t2?3 \r\n1-1\r\n\r\n", "\ufeff1-1 2P3\n1-1"])
def test_gold_links_count_from_0_or_1_as_they_show(tmp_path, content):
    (tmp_path / "gold").write_bytes(content.encode())
    assert read_gold(tmp_path / "gold", PAIRS) == [Gold({(0, 0)}, {(0, 0), (1, 2)}), Gold({(0, 0)}, {(0, 0)})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1-1\n\n", "from 0 or from 1"),
        ("0-0\n", "1 lines but there are 2 pairs"),
        ("0-0\n0-1\n", "line 2: a link names a word that the pair lacks"),
        ("0-0\n0:0\n", "line 2: '0:0' is not a link"),
        ("0p0\n\n", "no sure link"),
    ],
)
def test_gold_that_does_not_fit_is_refused(tmp_path, content, message):
    (tmp_path / "gold").write_text(content)
    with pytest.raises(UserError, match=message):
        read_gold(tmp_path / "gold", PAIRS)


def test_the_real_gold_links(real_data):
    folder = real_data / "gold" / "alignment"
    pairs = [line.split("|||") for line in (folder / "enfr.src-tgt").read_text("utf-8").splitlines()]
    gold = read_gold(folder / "enfr.gold", pairs)
    assert (sum(len(g.sure) for g in gold), sum(len(g.possible - g.sure) for g in gold)) == (4038, 13400)


def test_words_on_a_page_stay_text():
    alignment = Alignment(["<script>", "b"], ["x"], np.float32([[0.1, 0.8]]))
    page = heat_maps([None, alignment], 9, "<m>")
    assert "<script>" not in page and "&lt;script&gt;" in page and "Line 2" in page and "1 of 9" in page
    assert (pharaoh(alignment), pharaoh(None)) == ("1-0", "")
