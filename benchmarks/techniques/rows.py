"""The rows of the table: a system, its control, and what both translate."""

from dataclasses import dataclass, field

UNSEEN = ("de:fr", "de:cs", "fr:de", "fr:cs", "cs:de", "cs:fr")
SEEDS = ("seed-2", "seed-3")
EARLIER = ("earlier-0", "earlier-1")
"""The two checkpoints of `plain` before its last."""


@dataclass(frozen=True)
class Test:
    """`corpus` may hold {data}, {work} and {split}. `others` are further languages of each source."""

    corpus: str = "{data}/multi30k/{split}"
    directions: tuple[str, ...] = ("en:de",)
    others: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class System:
    """`profile` names runs. With `weighed`, its weights are fitted on the dev split first."""

    run: str
    options: dict = field(default_factory=dict)
    profile: dict = field(default_factory=dict)
    weighed: bool = False
    test: Test | None = None
    """Where it reads another form of the row's test set."""


@dataclass(frozen=True)
class Row:
    name: str
    system: System | str
    control: System | str
    test: Test = Test()


def _direct(run):
    return System(run, {"route": "direct"})


def _annotated(name, kind):
    annotated = Test(f"{{work}}/annotated/{kind}/{{split}}", fields=("lemma", "tag", "head", "relation"))
    return (
        System(f"{name}-{kind}", {"annotated": True}, test=annotated) if name == "input" else f"{name}-{kind}"
    )


_UNSEEN, _CZECH = Test(directions=UNSEEN), Test(directions=("fr:cs",))
_BOTH = Test(directions=("fr:cs",), others=("de",))
_WIDE = System("bare", {"beam": 8})
_SOFTWARE = "{data}/l10n/{split}.parquet"
_SORBIAN, _OLD = Test(_SOFTWARE, ("en:hsb",)), Test(_SOFTWARE, ("en:cs", "en:de", "en:pl"))
_USES = {
    "input": "Input factors",
    "output": "Output factors",
    "interleave": "Interleaved tags",
    "tree": "Linearised trees",
    "heads": "Dependency head",
}

ROWS = [
    Row("Second seed", "seed-2", "plain"),
    Row("Third seed", "seed-3", "plain"),
    Row("Second seed, 8,000 captions", "bare-2", "bare"),
    Row("Pivoting", System("hub", {"route": "pivot"}), _direct("hub"), _UNSEEN),
    Row("Target tag on the decoder", _direct("hub-decoder-tag"), _direct("hub"), _UNSEEN),
    Row("One residual removed", _direct("hub-no-residual"), _direct("hub"), _UNSEEN),
    Row("500 direct rows", _direct("hub-direct"), _direct("hub"), _UNSEEN),
    Row("Online back-translation", _direct("hub-online"), _direct("hub"), _UNSEEN),
    Row(
        "The shipped recipe, against its own pivoting",
        _direct("zero-shot"),
        System("zero-shot", {"route": "pivot"}),
        _UNSEEN,
    ),
    Row("Back-translation, beam", "few-bt", "few"),
    Row("Back-translation, sampled", "few-bt-sampled", "few"),
    Row("Transfer", "sorbian", "sorbian-scratch", _SORBIAN),
    Row("Transfer, encoder frozen", "sorbian-frozen", "sorbian-scratch", _SORBIAN),
    Row("Transfer, adapters only", "sorbian-adapters", "sorbian-scratch", _SORBIAN),
    Row("Transfer, LoRA", "sorbian-lora", "sorbian-scratch", _SORBIAN),
    Row("Transfer with replay", "sorbian-replay", "sorbian-scratch", _SORBIAN),
    Row("Old directions after transfer", "sorbian", "parent", _OLD),
    Row("Old directions after replay", "sorbian-replay", "parent", _OLD),
    Row("Old directions after adapters", "sorbian-adapters", "parent", _OLD),
    Row("German alone", System("czech", test=Test(directions=("de:cs",))), "czech", _CZECH),
    Row("Two sources, mixed", System("czech", test=_BOTH), "czech", _CZECH),
    Row("Two sources, joined", System("czech-joined", test=_BOTH), "czech", _CZECH),
    Row(
        "Code-switching, mixed input",
        "french-switched",
        "french",
        Test("{work}/corpora/switched-{split}", ("en:fr",)),
    ),
    Row("Code-switching, plain input", "french-switched", "french", Test(directions=("en:fr", "de:fr"))),
    Row("Student, against no teacher", "student", "no-teacher"),
    Row("Student, against its teacher", "student", "teacher"),
    Row("Ensemble of three seeds", System("plain", profile={"ensemble": SEEDS}), "seed-2"),
    Row("Ensemble of two architectures", System("gru", profile={"ensemble": ("bare",)}), "gru"),
    Row("Ensemble of three checkpoints", System("plain", profile={"ensemble": EARLIER}), "plain"),
    Row("Checkpoint averaging", "averaged", "plain"),
    Row("Right-to-left reranking", System("bare", profile={"rerank": ("reverse",)}, weighed=True), _WIDE),
    Row("Left-to-right reranking", System("bare", profile={"rerank": ("bare-2",)}, weighed=True), _WIDE),
    Row("Shallow fusion", System("few", profile={"lm": "few-lm"}, weighed=True), "few"),
    Row("Deep fusion", "few-fused", "few-further"),
    Row("GRU, 1+2 layers", "gru", "bare"),
    Row("LSTM, against the GRU", "lstm", "gru"),
    Row("Stacked decoder", "gru", "gru-single"),
    Row("Deep transition", "gru-transition", "gru"),
    Row("Deep GRU", "gru-deep", "gru"),
    Row("24 encoder layers", "deep", "bare"),
    Row("Learned positions", "learned", "bare"),
    Row("Rotary positions", "rotary", "bare"),
    Row("Guided alignment", "guided", "unguided", Test(directions=("en:fr",))),
    Row("Coverage penalties", System("plain", weighed=True), "plain"),
    Row("Over-generation penalty", System("plain", {"over_penalty": 0.1}), "plain"),
    Row("Coverage loss", "coverage", "bare"),
    Row("Coverage loss with fertility", "fertility", "bare"),
    Row("Coverage as an input", "gru-coverage", "gru"),
    *(
        Row(f"{label}{against}", _annotated(name, "real"), control)
        for name, label in _USES.items()
        for against, control in (("", "bare"), (", against a dummy", _annotated(name, "dummy")))
    ),
    Row("Input factors, given plain text", "input-real", "bare"),
    Row("Case as a factor", "case", "bare"),
    Row("Domain tag, captions", System("domains-tagged", {"tags": ("caption",)}), "domains"),
    Row(
        "Domain tag, software", System("domains-tagged", {"tags": ("software",)}), "domains", Test(_SOFTWARE)
    ),
    Row("Unigram", "unigram", "bare"),
    Row("WordPiece", "wordpiece", "bare"),
    Row("Characters", "characters", "bare"),
    Row("Subword sampling", "sampling", "bare"),
    Row("Substring embeddings", "substrings", "bare"),
]
