"""A made-up multi-way corpus and tiny bundles, for tests.

The four languages borrow real tags. They share one word order and have their own words, so a translation is
word for word, and `translation` knows the right one.
"""

import random
from functools import cache
from itertools import permutations
from pathlib import Path

LANGUAGES = ("en", "de", "fr", "cs")
WORDS = 24
SHAPE = {"encoder_layers": 1, "decoder_layers": 1, "width": 64, "ffn": 128, "heads": 4}
TRAINING_STEPS = 400

_SOUNDS = {
    "en": (["th", "w", "sh", "y"], ["ee", "oo", "ay"]),
    "de": (["sch", "k", "pf", "g"], ["ü", "ei", "ä"]),
    "fr": (["qu", "l", "j", "m"], ["é", "oi", "eau"]),
    "cs": (["ř", "č", "v", "zd"], ["í", "ů", "ě"]),
}


@cache
def words(language):
    """The language's words. Words at the same index mean the same in every language."""
    onsets, vowels = _SOUNDS[language]
    syllables = [onset + vowel for onset in onsets for vowel in vowels]
    return random.Random(language).sample(["".join(pair) for pair in permutations(syllables, 2)], WORDS)


def sentence(meaning, language):
    return " ".join(words(language)[index] for index in meaning).capitalize() + "."


def translation(text, source, target):
    """The right translation of one sentence of the corpus."""
    return sentence([words(source).index(word) for word in text.lower().rstrip(".").split()], target)


def corpus(rows=200, seed=0, languages=LANGUAGES):
    """`{language: sentences}`, line-aligned, with distinct rows of 3 to 7 words."""
    draw = random.Random(seed)
    meanings = {}
    while len(meanings) < rows:
        meanings[tuple(draw.sample(range(WORDS), draw.randint(3, 7)))] = None
    return {language: [sentence(meaning, language) for meaning in meanings] for language in languages}


def write_corpus(prefix, rows=200, seed=0, languages=LANGUAGES):
    """Write `prefix.en`, `prefix.de` and so on, and return the prefix."""
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    for language, sentences in corpus(rows, seed, languages).items():
        Path(f"{prefix}.{language}").write_text("".join(f"{line}\n" for line in sentences), encoding="utf-8")
    return str(prefix)


def accuracy(translator, source, target, **options):
    """The share of 30 new sentences that come out exactly right."""
    text = corpus(30, seed=9)
    results = translator.translate(text[source], target, source, **options)
    return sum(result.text == right for result, right in zip(results, text[target], strict=True)) / 30


class Scripted:
    """A backend with no model. `answer(job)` gives a text, or several; `rounds` records what was asked."""

    def __init__(self, answer):
        self.answer = answer
        self.rounds = []

    @property
    def jobs(self):
        return [job for jobs in self.rounds for job in jobs]

    def run(self, jobs):
        from manyway.translate.backend import Hypothesis, Output

        self.rounds.append(list(jobs))
        answers = [[found] if isinstance(found := self.answer(job), str) else found for job in jobs]
        return [
            Output(tuple(Hypothesis(text, -1.0 - rank) for rank, text in enumerate(texts)), 3)
            for texts in answers
        ]


def right_answer(job):
    return translation(job.text, job.source, job.target)


def scripted(
    answer=right_answer, *, languages=LANGUAGES, directions=("*:*",), detector=None, cache=0, **shape
):
    """A translator over a `Scripted` backend."""
    from manyway.text.detect import Detector
    from manyway.translate.planner import Planner
    from manyway.translate.routes import Router
    from manyway.translate.translator import Translator

    router = Router.of(manifest(languages, directions, **shape))
    detector = detector or Detector.train(corpus(50))
    return Translator(Planner(router, detector, cache), Scripted(answer))


def manifest(languages=LANGUAGES, directions=("*:*",), **shape):
    from manyway.bundle.manifest import Manifest
    from manyway.languages import expand_directions
    from manyway.spec.architecture import Architecture
    from manyway.text.codec import CodecSpec

    pairs = expand_directions(directions, languages)
    return Manifest(
        architecture=Architecture(**{"vocabulary_size": 1, **SHAPE, **shape}),
        codec=CodecSpec(),
        languages=languages,
        directions={source: tuple(t for s, t in pairs if s == source) for source, _ in pairs},
    )


@cache
def codec(languages=LANGUAGES):
    from manyway.text.codec import Codec, CodecSpec
    from manyway.text.vocabulary import Vocabulary

    sentences = [line for lines in corpus(500, languages=languages).values() for line in lines]
    return Codec(CodecSpec(), Vocabulary.train(sentences, languages, 700), languages)


def bundle(folder, *, trained=False, seed=0, languages=LANGUAGES, directions=("*:*",), **shape):
    """Write a bundle and return its folder. `shape` overrides fields of `Architecture`.

    With `trained`, it translates most sentences of the corpus rightly; that takes seconds, once a process.
    """
    from manyway import storage
    from manyway.bundle.weights import save_weights
    from manyway.text.detect import Detector

    languages = tuple(languages)
    about = manifest(languages, directions, **{"vocabulary_size": len(codec(languages)), **shape})
    pairs = tuple((source, target) for source, targets in about.directions.items() for target in targets)
    network = _network(about.architecture, languages, pairs, seed, TRAINING_STEPS if trained else 0)
    with storage.publish(folder) as draft:
        codec(languages).save(draft)
        Detector.train(corpus(languages=languages)).save(draft)
        save_weights(draft, network.state_dict().items())
        storage.write_manifest(draft, about)
    return Path(folder)


@cache
def _network(architecture, languages, pairs, seed, steps):
    import torch

    from manyway.model.transformer import Transformer

    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(seed)
        network = Transformer(architecture)
        if steps:
            _train(network, codec(languages), pairs, random.Random(seed), steps)
    return network


def _train(network, codec, pairs, draw, steps):
    import torch

    from manyway.model.packed import Packed
    from manyway.ops.layout import Layout
    from manyway.ops.training.muon import muon_update
    from manyway.train.cost import is_hidden_matrix

    text = corpus(2000, seed=-1000, languages=codec.languages)
    heads = network.shape.heads
    hidden = {name: weight for name, weight in network.named_parameters() if is_hidden_matrix(name)}
    momenta = {name: torch.zeros_like(weight) for name, weight in hidden.items()}
    rest = [weight for name, weight in network.named_parameters() if name not in hidden]
    optimiser = torch.optim.Adam(rest, betas=(0.9, 0.95), fused=True)
    for step in range(steps):
        sources, inputs, labels = [], [], []
        for row in draw.sample(range(2000), 48):
            source, target = draw.choice(pairs)
            frame, pieces = codec.frame(source, target), codec.target_ids(text[target][row])
            sources.append(codec.source_ids(text[source][row], source, target))
            inputs.append([*frame.target_prefix, *pieces])
            labels.append([*pieces, frame.end])
        source_layout, layout = (Layout.of([len(ids) for ids in side]) for side in (sources, inputs))
        source_ids, input_ids, label_ids = (
            torch.tensor([id_ for ids in side for id_ in ids]) for side in (sources, inputs, labels)
        )
        memory = network.encode(Packed(heads, source_layout), source_ids)
        states = network.decode(Packed(heads, layout, source_layout), input_ids, memory)
        torch.nn.functional.cross_entropy(states @ network.embedding.T, label_ids).backward()
        rate = optimiser.param_groups[0]["lr"] = 5e-3 * min(1, (step + 1) / 20, 2 * (1 - step / steps))
        optimiser.step()
        for name, weight in hidden.items():  # with Adam alone, some seeds never find the diagonal
            weight.data -= 3 * rate * muon_update(weight.grad, momenta[name])
        network.zero_grad()
