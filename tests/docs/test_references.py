"""What the manual's prose names must exist."""

import pkgutil
import re
from pathlib import Path

import pytest

import manual
from manual import REPOSITORY
from manual_reader import output_of
from manyway.cli import commands
from manyway.spec.recipe import Recipe
from manyway.spec.serving import PoolSpec, ServeSpec

SECTIONS = ServeSpec.model_fields | PoolSpec.model_fields | Recipe.model_fields
FILE_ENDINGS = ("en", "de", "gz", "conllu", "bin", "model", "html", "yaml", "safetensors")
RAYS_FLAGS = "--entrypoint-num-cpus --entrypoint-num-gpus"

pytestmark = pytest.mark.parametrize("page", manual.PAGES)


def inline(page):
    return [child for token in manual.tokens(manual.read(page)) for child in token.children or ()]


def code_spans(page):
    return [token.content for token in inline(page) if token.type == "code_inline"]


def anchors(file):
    found = manual.tokens(file.read_text(encoding="utf-8"))
    titles = (found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture(scope="module")
def helps():
    names = [module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__)]
    return {name: output_of(name, "--help") for name in names}


def test_links_lead_somewhere(page):
    for link in filter(None, (token.attrs.get("href") or token.attrs.get("src") for token in inline(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            file = REPOSITORY / (Path(page).parent / path if path else page)
            assert file.exists(), link
            assert not anchor or anchor in anchors(file), link


def test_commands_and_flags_exist(page, helps):
    scripts = "".join(file.read_text(encoding="utf-8") for file in REPOSITORY.glob("benchmarks/**/*.py"))
    for span in code_spans(page):
        command = re.match(r"manyway ([a-z]+)", span)
        known = helps[command[1]] if command else " ".join([*helps.values(), scripts, RAYS_FLAGS])
        for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", span):
            assert re.search(rf"{flag}(?![\w-])", known), span


def test_settings_exist(page):
    for span in code_spans(page):
        dotted = re.match(r"([a-z]+)\.([a-z_.]*[a-z])($|[=:])", span)
        if dotted and dotted[1] in SECTIONS and dotted[2].split(".")[-1] not in FILE_ENDINGS:
            spec = SECTIONS[dotted[1]].annotation
            for key in dotted[2].split("."):
                assert key in spec.model_fields, span
                spec = spec.model_fields[key].annotation


def test_paths_exist(page):
    roots = REPOSITORY, REPOSITORY / "platform/manyway"
    for word in (word for span in code_spans(page) for word in span.split()):
        if re.fullmatch(r"[\w.-]+(/[\w.-]+)*/([\w-]+\.(py|yaml|json))?", word):
            homes = [root for root in roots if (root / word.partition("/")[0]).is_dir()]
            assert not homes or any((root / word).exists() for root in homes), word
