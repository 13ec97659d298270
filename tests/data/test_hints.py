import toy
from manyway.data.hints import with_hints
from manyway.text.codec import Codec, CodecSpec
from manyway.text.terms import HINT_MARK, annotate

TEXT = toy.corpus(300)
PLAIN = toy.codec()
CODEC = Codec(CodecSpec(term_hints=0.3), PLAIN.vocabulary, PLAIN.languages)
PAIRS = [(("en", "de"), *map(PLAIN.target_ids, row)) for row in zip(TEXT["en"], TEXT["de"], strict=True)]


def test_a_share_of_sources_gets_words_of_its_translation_spelled_as_at_inference():
    changed = [
        (old, new) for old, new in zip(PAIRS, with_hints(PAIRS, CODEC, 1, 256), strict=True) if old != new
    ]
    assert 60 < len(changed) < 120
    for (_, source, target), (_, hinted, same_target) in changed:
        sentence, *terms = CODEC.target_text(hinted).split(f" {HINT_MARK} ")
        assert (sentence, same_target) == (CODEC.target_text(source), target)
        assert 1 <= len(terms) <= 3 and all(term in CODEC.target_text(target) for term in terms)
        assert CODEC.source_ids(annotate(sentence, terms), "en", "de")[1:-1] == hinted


def test_hints_follow_the_pair_and_the_step_and_not_the_batch():
    whole = with_hints(PAIRS, CODEC, 1, 256)
    assert with_hints(PAIRS[1::2], CODEC, 1, 256) == whole[1::2]
    assert with_hints(PAIRS, CODEC, 2, 256) != whole


def test_no_hint_is_given_unasked_or_past_the_models_length():
    assert with_hints(PAIRS, PLAIN, 1, 256) == PAIRS
    longest = max(len(source) for _, source, _ in PAIRS) + 2
    assert max(len(source) for _, source, _ in with_hints(PAIRS, CODEC, 1, longest)) + 2 == longest


def test_a_script_without_spaces_gives_short_terms():
    target = PLAIN.target_ids("制限されたサイトでの実行が許可されていません")
    hinted = [with_hints([(("en", "de"), [], target)], CODEC, step, 256)[0][1] for step in range(30)]
    terms = [term for ids in hinted for term in CODEC.target_text(ids).replace(HINT_MARK, "").split()]
    assert terms and max(map(len, terms)) <= 8
