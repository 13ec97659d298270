"""What a reader must know before quoting an evaluation's scores."""

from collections.abc import Iterator, Mapping, Sequence

from manyway.evaluate.faults import FAULTS
from manyway.evaluate.report import Report, percent, some_of

FEW_SENTENCES = 50
NOTABLE_RATE = 0.05
NOTABLE_SENTENCES = 3


def cautions(report: Report) -> Iterator[str]:
    rows, rates, bands = report.directions, report.overall.rates, report.by_training
    if rates["overlap"]:
        rest = bands.get("unseen")
        gap = rest and f" They score {bands['overlap'].chrf:.1f} chrF, and the others {rest.chrf:.1f}."
        share = bands["overlap"].sentences / report.overall.sentences
        yield f"{percent(share)} of the test pairs have a side in the training data.{gap or ''}"
    if (beyond := rates["beyond_training"] or 0) >= NOTABLE_RATE:
        yield (
            f"{percent(beyond)} of a direction's sources, on average, are longer than 99.9% of the training "
            f"sentences. They score {bands['beyond_training'].chrf:.1f} chrF."
        )
    for fault, label in FAULTS.items():
        high = {
            name: rate
            for name, row in rows.items()
            if (rate := row.rates[fault] or 0) >= max(NOTABLE_RATE, NOTABLE_SENTENCES / row.sentences)
        }
        if high:
            named = (f"{name} ({high[name]:.0%})" for name in sorted(high, key=lambda name: -high[name]))
            yield f"The {label} rate is high in {some_of(named)}."
    if unjudged := [tag for tag, mean in report.groups["target"].items() if mean.rates["off_target"] is None]:
        yield f"There is no off-target rate into {some_of(unjudged)}: the detector recognised no reference."
    yield from few_sentences({name: row.sentences for name, row in rows.items()})


def mixed_forms(directions: Sequence[str]) -> Iterator[str]:
    if directions:
        yield (
            f"Outputs and references use different Unicode forms in {some_of(directions)}. sacreBLEU takes a "
            "composed and a decomposed letter for different ones, so convert both sides to NFC."
        )


def few_sentences(sizes: Mapping[str, int]) -> Iterator[str]:
    if small := [name for name, size in sizes.items() if size < FEW_SENTENCES]:
        yield f"Under {FEW_SENTENCES} sentences make scores and intervals unreliable in {some_of(small)}."
