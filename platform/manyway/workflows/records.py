"""What a run that is derived from another one is given: its recipe, and the other's dev set."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from manyway import storage
from manyway.data.prepared import Prepared, tags_of
from manyway.spec.base import as_yaml
from manyway.spec.data import CorpusSpec
from manyway.spec.recipe import Recipe


def write_recipe(path: str, recipe: Recipe) -> None:
    storage.write(path, as_yaml(recipe.model_dump(mode="json", exclude_defaults=True, exclude={"tune"})))


def write_dev(
    folder: str, data: Prepared, languages: Sequence[str], known: Collection[str]
) -> list[CorpusSpec]:
    """The dev rows as `data.dev` takes them: a corpus for each set of the sentence tags that are `known`."""
    table = pa.table({language: data.as_input("dev", language) for language in languages})
    tags = [tuple(tag for tag in own if tag in known) for own in tags_of(data.held_out["dev"])]
    corpora = []
    for own in dict.fromkeys(tags):
        corpora.append(CorpusSpec(path=storage.join(folder, f"{'+'.join(['dev', *own])}.parquet"), tags=own))
        with storage.whole_file(corpora[-1].path) as draft:
            pq.write_table(table.filter([each == own for each in tags]), draft)
    return corpora
