"""The trainings, each a list of recipe keys. Budgets are in tokens or FLOPs, so load changes no result."""


def recipes(data, work):
    cut, captions, software = work / "corpora", data / "multi30k", data / "l10n"
    held_out = [f"data.dev={captions}/dev", f"data.test={captions}/test"]
    tiny = ["model.preset=tiny", "train.validations=1", "train.validation_sentences=600"]
    multi30k = [f"data.train={captions}/train", *held_out, *tiny]
    german = ["data.languages=[en,de]", "data.directions=[en:de]"]
    plain = [*multi30k, *german, "vocabulary.size=4000", "train.tokens=1.5e6"]
    hub = [*multi30k, "data.directions=[en:*,*:en]", "vocabulary.size=4000", "train.tokens=3e6"]
    l10n = [f"data.dev={software}/dev.parquet", f"data.test={software}/test.parquet"]
    sorbian = [f"data.train={cut}/sorbian", *l10n, "data.directions=[en:hsb]", "train.tokens=4e5"]
    return {
        "plain": [*plain, "train.validations=10", "train.validation_sentences=200", "train.keep=3"],
        "seed-2": [*plain, "train.seed=2"],
        "seed-3": [*plain, "train.seed=3"],
        "teacher": [*plain, "model.preset=small", "train.tokens=3e6"],
        "hub": hub,
        "parent": [
            *(f"data.train={software}/train.parquet", *l10n, *tiny, "data.languages=[en,de,cs,pl]"),
            *("data.directions=[en:*]", "vocabulary.size=4000", "train.tokens=3e6"),
        ],
        "sorbian-scratch": [*sorbian, *tiny, "vocabulary.size=1000"],
    }
