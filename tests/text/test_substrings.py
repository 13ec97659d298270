from manyway.text.substrings import MOST, hashed_substrings

PIECES = ["__de__", "<0x41>", "a", "▁walk", "▁Walked", "▁rot", "▁abcdefghijklmno"]


def test_pieces_share_the_buckets_of_their_common_substrings():
    table = hashed_substrings(PIECES, [0], 1 << 20)
    tag, byte, letter, walk, walked, other, long = ({*row[row >= 0]} for row in table)
    assert not tag and not byte and len(letter) == 1
    assert len(walk) == 4 + 3 + 2 and walk < walked and walk.isdisjoint(other)
    assert len(long) == MOST


def test_buckets_stay_in_their_table():
    assert set(hashed_substrings(PIECES, [0], 3).flat) == {-1, 0, 1, 2}
