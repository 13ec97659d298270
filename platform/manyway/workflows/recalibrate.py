"""A finished bundle's precision and shortlist, chosen on a user's dev set. An imported one has had none."""

from collections.abc import Callable, Sequence

from manyway import storage
from manyway.bundle.manifest import Defaults, Manifest
from manyway.engine import shortlist
from manyway.engine.engine import Engine
from manyway.errors import UserError
from manyway.spec.decoding import EngineSpec
from manyway.spec.profile import Profile
from manyway.workflows.calibrate import LEAST_SENTENCES, MOST_SENTENCES, TOLERANCE, choose_defaults
from manyway.workflows.evaluation.dev import read_dev
from manyway.workflows.load import find_bundle
from manyway.workflows.samples import mean_chrf


def recalibrate(
    model: storage.Location,
    data: storage.Location,
    directions: Sequence[str] = ("*:*",),
    threads: int | None = None,
    on_score: Callable[[str, float], None] = lambda setting, score: None,
) -> Defaults:
    """Store the defaults in the bundle's manifest, and give them."""
    bundle = find_bundle(model)
    manifest = Manifest.read(bundle)
    dev = read_dev(Profile(model=bundle), data, directions, ["direct"], MOST_SENTENCES)
    if (count := sum(len(jobs) for jobs, _ in dev)) < LEAST_SENTENCES:
        raise UserError(
            f"{data} has {count} sentence pairs in the directions that the model was trained on; "
            f"showing a difference of {TOLERANCE} chrF takes at least {LEAST_SENTENCES}"
        )

    def measure(precision: str, listed: bool) -> float:
        settings = {"precision": precision, "threads": threads, "shortlist": listed, "device": "cpu"}
        with Engine.open(bundle, EngineSpec.parse(settings)) as engine:
            return mean_chrf(engine, dev)

    has_list = manifest.codec.family != "manyway" or storage.exists(storage.join(bundle, shortlist.FILE))
    defaults = choose_defaults(measure, ["int8", "bf16"], has_list, on_score)
    storage.write_manifest(bundle, manifest.model_copy(update={"defaults": defaults}))
    return defaults
