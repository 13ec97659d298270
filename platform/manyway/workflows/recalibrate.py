"""A finished bundle's precision and shortlist, chosen on a user's dev set. An imported one has had none."""

from collections.abc import Callable, Sequence
from statistics import fmean

from manyway import storage
from manyway.bundle.manifest import Defaults, Manifest
from manyway.data.corpus import open_corpus, pairs
from manyway.engine import shortlist
from manyway.engine.engine import Engine
from manyway.errors import UserError
from manyway.evaluate.metrics import chrf
from manyway.languages import Direction, expand_directions
from manyway.spec.decoding import EngineSpec
from manyway.translate.translator import Translator
from manyway.workflows.calibrate import LEAST_SENTENCES, MOST_SENTENCES, TOLERANCE
from manyway.workflows.load import find_bundle, open_planner

Dev = dict[Direction, tuple[list[str], list[str]]]


def recalibrate(
    model: storage.Location,
    data: storage.Location,
    directions: Sequence[str] = ("*:*",),
    threads: int | None = None,
    on_score: Callable[[str, float], None] = lambda setting, score: None,
) -> Defaults:
    """Store the fastest precision that costs under `TOLERANCE`, and whether the shortlist then does."""
    bundle = find_bundle(model)
    manifest = Manifest.read(bundle)
    dev, planner, scores = _read_dev(manifest, data, directions), open_planner(bundle, cache=0), {}

    def measure(precision: str, listed: bool = False) -> float:
        settings = {"precision": precision, "threads": threads, "shortlist": listed, "device": "cpu"}
        with Engine.open(bundle, EngineSpec.parse(settings)) as engine:
            translator = Translator(planner, engine)
            score = fmean(
                chrf([result.text for result in translator.translate(texts, target, source)], references)
                for (source, target), (texts, references) in dev.items()
            )
        setting = f"{precision} with shortlist" if listed else precision
        scores[setting] = score
        on_score(setting, score)
        return score

    exact = measure("fp32")
    precision = next((each for each in ("int8", "bf16") if exact - measure(each) < TOLERANCE), "fp32")
    has_list = manifest.codec.family != "manyway" or storage.exists(storage.join(bundle, shortlist.FILE))
    listed = has_list and scores[precision] - measure(precision, True) < TOLERANCE
    rounded = {setting: round(score, 2) for setting, score in scores.items()}
    defaults = Defaults.parse({"precision": precision, "shortlist": listed, "chrf": rounded})
    with storage.whole_file(storage.join(bundle, storage.MANIFEST)) as draft:
        storage.write_manifest(draft.parent, manifest.model_copy(update={"defaults": defaults}))
    return defaults


def _read_dev(manifest: Manifest, data: storage.Location, patterns: Sequence[str]) -> Dev:
    corpus = open_corpus(data)
    table = corpus.table(corpus.languages)
    found = {
        (source, target): sides
        for source, target in expand_directions(patterns, corpus.languages)
        if target in manifest.directions.get(source, ()) and (sides := pairs(table, (source, target)))[0]
    }
    each = -(-MOST_SENTENCES // max(len(found), 1))
    dev = {direction: (texts[:each], references[:each]) for direction, (texts, references) in found.items()}
    if (count := sum(len(texts) for texts, _ in dev.values())) < LEAST_SENTENCES:
        raise UserError(
            f"{data} ({', '.join(corpus.languages)}) has {count} sentence pairs in the model's directions; "
            f"showing a difference of {TOLERANCE} chrF takes at least {LEAST_SENTENCES}"
        )
    return dev
