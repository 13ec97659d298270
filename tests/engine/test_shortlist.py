import io
from collections import Counter

import numpy as np
import pytest
import sentencepiece

import naive
from manyway.engine.engine import Engine
from manyway.engine.shortlist import FILE, Shortlist
from manyway.errors import UserError
from manyway.ops.decoding.rows import PANEL
from manyway.spec.decoding import EngineSpec, SearchSpec
from manyway.text.imported_vocabulary import ImportedVocabulary, PieceList
from manyway.translate.backend import Job


def listed(shortlist, language):
    return set(
        shortlist.order[np.repeat(shortlist.panels[language], PANEL)[: len(shortlist.order)] > 0].tolist()
    )


def test_a_list_holds_its_language_and_little_else():
    pieces = ["</s>", "▁", *(f"<0x{byte:02X}>" for byte in range(256)), "ß", *(f"w{n}" for n in range(6000))]
    owners = np.random.default_rng(0).integers(6, size=len(pieces))
    counts = {str(owner): np.where(owners == owner, 1000, 0) for owner in range(5)}
    for count in counts.values():
        count[:259] = 0
    counts["0"][pieces.index("ß")] = 1
    shortlist = Shortlist.build({**counts, "unseen": np.zeros(len(pieces), np.int64)}, pieces, end=0)

    assert set(shortlist.panels) == set(counts)
    assert pieces.index("ß") in listed(shortlist, "0")
    for language, count in counts.items():
        assert listed(shortlist, language) >= {*range(258), *np.flatnonzero(count > 1).tolist()}
        assert len(listed(shortlist, language)) < len(pieces) / 4


@pytest.fixture
def shortlist(codec):
    """The ids in reverse. `de` has only the two panels with the lowest ids, and `fr` has all."""
    panels = -(-len(codec) // PANEL)
    lists = {"de": (np.arange(panels) >= panels - 2).astype(np.uint8), "fr": np.ones(panels, np.uint8)}
    return Shortlist(np.arange(len(codec), dtype=np.int32)[::-1].copy(), lists)


def test_each_sentence_keeps_to_its_list_and_its_own_source(codec, shortlist, either_path):
    name = next(piece for piece in reversed(codec.vocabulary.pieces) if len(piece) > 6 and piece[0] == "▁")
    network = naive.network(len(codec), output_bias=True)
    network.output_bias[codec.vocabulary.id_of(name)] = 100
    name, search, spec = name[1:], SearchSpec(max_length=1), EngineSpec(device="cpu")
    jobs = [Job(text, "en", to, search) for text, to in [("€", "de"), (name, "de"), ("€", "fr"), ("€", "cs")]]

    found = [output.hypotheses[0] for output in Engine(network, codec, spec, shortlist).run(jobs)]
    assert [one.text == name for one in found] == [False, True, True, True]
    whole = Engine(network, codec, spec).run(jobs[2:])
    assert [one.score for one in found[2:]] == pytest.approx([o.hypotheses[0].score for o in whole], abs=1e-4)


def test_a_stored_list_is_checked(tmp_path, codec, shortlist):
    with pytest.raises(UserError, match="has no shortlist"):
        Shortlist.load(tmp_path, len(codec))
    shortlist.save(tmp_path)
    assert listed(Shortlist.load(tmp_path, len(codec)), "de") == listed(shortlist, "de")
    with pytest.raises(UserError, match="another vocabulary"):
        Shortlist.load(tmp_path, len(codec) + 1)
    (tmp_path / FILE).write_bytes(b"cut short")
    with pytest.raises(UserError, match="damaged"):
        Shortlist.load(tmp_path, len(codec))


def test_an_imported_model_s_list_is_its_target_tokeniser_s_pieces_in_each_script():
    words = ["▁haus", "▁дом", "▁家です", "▁2024", "ß"]
    tokeniser = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b"]),
        model_writer=tokeniser,
        model_type="char",
        user_defined_symbols=[f"{word}{'.' * dots}" for word in words for dots in range(PANEL)],
        vocab_size=1000,
        minloglevel=2,
    )
    pieces = ["</s>", *(f"{word}{'.' * dots}" for word in [*words, "▁house"] for dots in range(PANEL))]
    vocabulary = ImportedVocabulary(tokeniser.getvalue(), PieceList(pieces=pieces, reserved=[0]))
    shortlist = Shortlist.of_tokeniser(vocabulary, ["de", "ru", "ja"], end=0)
    for language, own in (("de", "▁haus"), ("ru", "▁дом"), ("ja", "▁家です")):
        found = Counter(pieces[id_].rstrip(".") for id_ in listed(shortlist, language))
        assert found[own] == found["▁2024"] == PANEL
        assert found["</s>"] and found["ß"]
        assert found["▁house"] < PANEL
        assert sum(found.values()) <= 5 * PANEL
