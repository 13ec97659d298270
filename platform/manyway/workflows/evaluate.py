"""Translate a test set in each direction, and score it."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from manyway import languages, storage
from manyway.data.corpus import open_corpus, pairs
from manyway.errors import UserError
from manyway.evaluate import metrics
from manyway.evaluate.report import Report, Row
from manyway.translate.options import Options
from manyway.translate.stream import open_output
from manyway.translate.translator import Translator

SCORES_FILE = "scores.json"


def evaluate(
    translator: Translator,
    data: storage.Location,
    directions: Sequence[str] = ("*:*",),
    out: storage.Location | None = None,
    *,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    **options: Any,
) -> Report:
    """Score `translator` on the corpus at `data`. `options` are those of `Translator.translate`.

    Patterns with `*` take the directions that have both data and a route; a direction named in full must.
    `out` gets the scores, and each direction's translations and references.
    """
    router, search = translator.planner.router, Options.parse(options)
    via = search.via and router.resolve(search.via)
    corpus = open_corpus(data)
    columns = _columns(corpus.languages, router.languages)
    named = languages.expand_directions([d for d in directions if "*" not in d], router.languages)
    for source, target in named:
        router.route(source, target, search.route, via)
    wanted = [
        (source, target)
        for source, target in languages.expand_directions(directions, router.languages)
        if source in columns and target in columns and router.find(source, target, search.route, via)
    ]
    used = sorted({language for direction in wanted for language in direction})
    table = corpus.table([columns[language] for language in used]).rename_columns(used) if used else None
    lacking = [":".join(direction) for direction in named if table is None or not pairs(table, direction)[0]]
    nothing = UserError(
        f"{data} has no sentences for {', '.join(lacking or directions)}: "
        f"it has {', '.join(corpus.languages)}, and the model knows {', '.join(router.languages)}"
    )
    if lacking or table is None:
        raise nothing
    signatures = {target: metrics.Scorer(target).signatures() for target in {target for _, target in wanted}}

    rows = {}
    for done, (source, target) in enumerate(wanted):
        on_progress(done, len(wanted))
        texts, references = pairs(table, (source, target))
        if not texts:
            continue
        results = translator.translate(texts, target, source, **options)
        hypotheses, references = _as_lines(result.text for result in results), _as_lines(references)
        route = router.route(source, target, search.route, via).name
        scores = metrics.Scorer(target).statistics(hypotheses, references).scores
        rows[f"{source}:{target}"] = Row(scores, len(texts), route, signatures[target])
        _write(out, f"{source}_{target}.hyp", hypotheses)
        _write(out, f"{source}_{target}.ref", references)
    if not rows:
        raise nothing
    report = Report(rows)
    _write(out, SCORES_FILE, [json.dumps(report.as_json(), indent=1)])
    return report


def _columns(found: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """For each of the model's languages, the corpus's: the same tag, or else one of another region."""
    columns: dict[str, str] = {}
    for column in sorted(found, key=lambda column: column not in known):
        with suppress(UserError):
            columns.setdefault(languages.resolve(column, known), column)
    return columns


def _as_lines(texts: Iterable[str]) -> list[str]:
    """What `sacrebleu` would read from a file of these: a table's cell may hold line breaks."""
    return [text.replace("\n", " ").rstrip() for text in texts]


def _write(folder: storage.Location | None, name: str, lines: Sequence[str]) -> None:
    if folder is not None:
        with open_output(storage.join(folder, name)) as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
