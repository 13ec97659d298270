from random import Random

import corpora
import toy
from manyway.data.example import Sentence, StoredPair
from manyway.data.hints import hints_for
from manyway.text.terms import HINT_MARK, annotate


def test_a_share_of_sources_gets_words_of_its_translation_spelled_as_at_inference(tmp_path):
    data = corpora.prepared(tmp_path, train=toy.write_corpus(tmp_path / "t"), term_hints=0.3)
    codec, examples, hinted = data.codec, corpora.fed(data), 0
    for example in examples:
        sentence, *terms = codec.decode(example.source).split(f" {HINT_MARK} ")
        assert toy.translation(sentence, *example.direction) == codec.decode(example.target)
        assert len(terms) <= 3 and all(term in codec.decode(example.target) for term in terms)
        assert codec.source_ids(annotate(sentence, terms), *example.direction)[1:-1] == example.source
        hinted += bool(terms)
    assert 0.22 < hinted / len(examples) < 0.38


def test_a_script_without_spaces_gives_short_terms():
    codec = toy.codec()
    target = Sentence(*codec.encode("制限されたサイトでの実行が許可されていません"))
    hints = [hints_for(StoredPair(("en", "de"), Sentence([]), target), codec, Random(n)) for n in range(30)]
    terms = [term for ids in hints for term in codec.decode(ids).replace(HINT_MARK, "").split()]
    assert terms and max(map(len, terms)) <= 8
