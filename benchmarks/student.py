"""A student with its own defaults, beside its teacher in CTranslate2 int8, at beam 4 on English to German.

python benchmarks/student.py TEACHER STUDENT TEST
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from decoding import CORES, Side, ctranslate2, per_line, race
from decoding_models import Model
from decoding_sides import SOURCE, TARGET, Process

from manyway.bundle.manifest import Manifest
from manyway.data.corpus import open_corpus, pairs
from manyway.evaluate.metrics import chrf

teacher, student, test = sys.argv[1:]
lines, references = pairs(open_corpus(test).table(), (SOURCE, TARGET))
print("the student's defaults:", Manifest.read(student).defaults)
with (
    tempfile.TemporaryDirectory() as work,
    closing(Process()) as process,
    ctranslate2(Model("teacher", Path(teacher), Path(work)), 4, [lines]) as peer,
):
    ours = Side(process, "manyway", {"model": student, "beam": 4, "length": None, "threads": CORES})
    results = race([ours, peer], [lines])
for name, (seconds, texts) in zip(("student", "teacher in CTranslate2"), results, strict=True):
    print(f"{name}: {per_line(seconds, [lines])} a line, chrF {chrf(texts, references):.2f}")
print(f"{results[1][0] / results[0][0]:.1f} times as fast")
