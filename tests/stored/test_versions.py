"""Every version of every stored format has a fixture."""

import ast
import json
import re
import tarfile
from pathlib import Path

import pytest

import manyway
from stored_samples import FIXTURES

FILES = {
    "factors.json": "Factors",
    "pieces.json": "PieceList",
    "detector.safetensors": "detect",
    "scores.json": "report",
    "comparison.json": "comparison",
}
"""The class or module that declares the version of a file with no `format`."""
NEVER_READ_AGAIN = {"chunks"}
"""A chunk's name holds its version, so a chunk of another version is translated anew."""


def declared(source, module):
    """`{format: version}` of each class or dictionary that has a `version`, and of a module's `VERSION`."""
    found = {}
    for node in ast.walk(tree := ast.parse(source)):
        if isinstance(node, ast.ClassDef):
            own = {each.target.id: each.value for each in node.body if isinstance(each, ast.AnnAssign)}
        elif isinstance(node, ast.Dict):
            own = {
                getattr(key, "value", None): value for key, value in zip(node.keys, node.values, strict=True)
            }
        elif node is tree:
            values = (each for each in tree.body if isinstance(each, ast.Assign))
            own = {ast.unparse(each.targets[0]).replace("VERSION", "version"): each.value for each in values}
        else:
            continue
        if isinstance(own.get("version"), ast.Constant):
            name = own["format"].value if "format" in own else getattr(node, "name", module)
            found[name] = int(own["version"].value)
    return found


def members():
    for path in FIXTURES.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            yield from ((Path(member.name), archive.extractfile(member).read()) for member in archive)


@pytest.fixture(scope="module")
def stored():
    """Each `(format, version)` that some fixture holds."""
    found = set()
    for file, content in members():
        about = json.loads(content) if file.suffix == ".json" else {}
        if file.suffix == ".safetensors":
            about = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")]).get("__metadata__", {})
        if "version" in about:
            name = re.sub(r"^before-\d+\.", "", file.name)
            found.add((about.get("format") or FILES[name], int(about["version"])))
    return found


def every_version(sources):
    formats = {name: newest for module, text in sources for name, newest in declared(text, module).items()}
    return {(name, n + 1) for name in formats.keys() - NEVER_READ_AGAIN for n in range(formats[name])}


def test_every_version_of_every_format_has_a_fixture(stored):
    sources = [(file.stem, file.read_text("utf-8")) for file in Path(manyway.__file__).parent.rglob("*.py")]
    assert every_version(sources) == stored, "see CONTRIBUTING.md on changing a stored format"


@pytest.mark.parametrize(
    ("source", "lacking"),
    [
        ("class M:\n format: str = 'manyway model'\n version: int = 2", ("manyway model", 2)),
        ("class Memory:\n version: int = 1", ("Memory", 1)),
        ("ABOUT = {'format': 'manyway shortlist', 'version': '2'}", ("manyway shortlist", 2)),
        ("VERSION = 2", ("detect", 2)),
    ],
)
def test_a_new_version_or_format_is_noticed(stored, source, lacking):
    assert every_version([("detect", source)]) - stored == {lacking}


def test_no_fixture_holds_an_absolute_path():
    assert [str(file) for file, content in members() if file.suffix == ".json" and b'"/' in content] == []
