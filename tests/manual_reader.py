"""A reader who does what a page of the manual says, in the working directory, by CONTRIBUTING.md's rules."""

import argparse
import functools
import os
import re
import runpy
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack, chdir, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from unittest import mock

import manual
import rayless
from manual import REPOSITORY
from manyway.cli import main
from manyway.errors import UserError
from manyway.spec.base import read_yaml
from manyway.spec.profile import Profile
from manyway.spec.recipe import Recipe
from manyway.spec.serving import ServeSpec
from manyway.web.access import Access

_ELSEWHERE = ("jobs/recipes/", "multi30k/", "s3://")
"""A command that names one of these needs a corpus that is not in the repository."""
_NOT_INSTALLED = ("eole", "spacy")


class Reader(ExitStack):
    def __init__(self):
        super().__init__()
        self.server = rayless.stand_in(self)
        self.answers = []
        self._names = {}

    def follow(self, text):
        for block in manual.blocks(text):
            content = re.sub(r"(?<![\w./])/data/", f"{Path.cwd()}/data/", block.text)
            if block.file:
                Path(block.file).write_text(content, encoding="utf-8")
            if block.language == "sh":
                manual.run_shell(content, self._run)
            elif block.language == "python":
                self._python_block(content)
            elif block.language == "yaml":
                _check_settings(content)
            else:
                assert block.language in ("text", "csv", "json"), f"say which language this is:\n{content}"

    def _python_block(self, text):
        if quoted := re.match(r"# (\S+\.py)\n", text):
            source = (REPOSITORY / quoted[1]).read_text(encoding="utf-8")
            for line in text.splitlines()[1:]:
                assert line.strip() in source, f"{quoted[1]} no longer has: {line}"
        else:
            text = re.sub(r"http://127\.0\.0\.1:8000", lambda _: self.server.url, text)
            assert "://" not in text.replace(self.server.address or "\0", ""), "only the page's own server"
            exec(text, self._names)

    def _run(self, command, standard_input):
        print("$", *command)
        program, *arguments = command
        rule = getattr(self, f"_run_{program}", None)
        assert rule, f"there is no rule for the program {program}"
        with standard_input.open() as self._input:
            return rule(*arguments)

    def _subprocess(self, *command):
        done = subprocess.run(command, stdin=self._input, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def _run_manyway(self, *arguments):
        if any(mark in argument for argument in arguments for mark in _ELSEWHERE):
            return _parse_manyway(*arguments)
        with mock.patch("sys.stdin", self._input):
            return output_of(*arguments)

    def _run_ray(self, *arguments):
        from ray.dashboard.modules.job.cli import submit

        assert arguments[:2] == ("job", "submit")
        given = submit.make_context("submit", list(arguments[2:])).params
        assert read_yaml(REPOSITORY / given["runtime_env"])["py_modules"]
        python, script, *rest = given["entrypoint"]
        assert python == "python"
        with mock.patch("sys.argv", [script, *rest]):
            runpy.run_path(str(REPOSITORY / script), run_name="__main__")

    def _run_curl(self, *arguments):
        [address] = [each for each in arguments if re.match(r"\S+:\d+/|\w+://", each)]
        assert address.startswith("localhost:8000/")
        own = (each.replace("localhost:8000", self.server.url) for each in arguments)
        self.answers.append(self._subprocess("curl", "--fail-with-body", "--noproxy", "*", *own))
        return self.answers[-1]

    def _run_sacrebleu(self, *arguments):
        return self._subprocess(sys.executable, "-m", "sacrebleu", *arguments)

    def _run_python(self, script, *arguments):
        if script == "-c":
            return self._subprocess(sys.executable, script, *arguments)
        if "parse_args(" in (REPOSITORY / script).read_text(encoding="utf-8"):
            _parse_script(REPOSITORY / script, arguments)

    def _run_make(self, *arguments):
        self._subprocess("make", "--dry-run", "--directory", REPOSITORY, *arguments)

    def _run_pip(self, verb, wanted):
        extras = tomllib.loads(manual.read("pyproject.toml"))["project"]["optional-dependencies"]
        assert verb == "install" and wanted in [f".[{extra}]" for extra in extras]

    def _run_source(self, script):
        assert script == ".venv/bin/activate"

    def _check_paths(self, *arguments):
        for argument in arguments:
            if argument.startswith(("k8s/", "tests/")):
                assert (REPOSITORY / argument).exists()

    _run_docker = _run_kubectl = _run_openssl = _run_pytest = _check_paths


def output_of(*arguments):
    """Of a `manyway` command that must succeed."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output, redirect_stdout(output):
        try:
            main(list(arguments))
        except SystemExit as stop:
            assert not stop.code, f"manyway {' '.join(arguments)} ended with status {stop.code}"
        output.seek(0)
        return output.read()


def _parse_manyway(name, *arguments):
    module = import_module(f"manyway.cli.commands.{name}")

    @functools.wraps(module.command)
    def validate(**given):
        if "arguments" in given:
            Recipe.from_arguments(given["arguments"])

    with mock.patch.object(module, "command", validate), chdir(REPOSITORY):
        output_of(name, *arguments)


class _Parsed(Exception):
    pass


def _parse_script(script, arguments):
    """Run a script as far as its parser. Its neighbours have names like those of the tests' own modules."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        try:
            parse(parser)
        except SystemExit:
            raise AssertionError(f"{script.name} refuses {arguments}") from None
        raise _Parsed

    neighbours = [file.stem for file in script.parent.glob("*.py")]
    hidden = {name: sys.modules.pop(name) for name in neighbours if name in sys.modules}
    try:
        with (
            mock.patch("sys.argv", [str(script), *arguments]),
            mock.patch("sys.path", [str(script.parent), *sys.path]),
            mock.patch.dict(os.environ),
            mock.patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
            suppress(_Parsed),
        ):
            runpy.run_path(str(script), run_name="__main__")
    except ModuleNotFoundError as error:
        if error.name not in _NOT_INSTALLED:
            raise
    finally:
        for name in neighbours:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


def _check_settings(text):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(text, file=file, flush=True)
        given = read_yaml(file.name)
        kinds = (
            lambda: Recipe.parse({"run_dir": "run", "data": {"train": "corpus"}} | given),
            lambda: Profile.parse(given),
            lambda: ServeSpec.parse(given),
            lambda: Access(ServeSpec.parse({"model": "model", "keys_file": file.name}), "127.0.0.1"),
        )
        refusals = []
        for parse in kinds:
            try:
                parse()
            except UserError as error:
                refusals.append(str(error))
        assert len(refusals) < len(kinds), f"no kind of settings takes this:\n{text}{refusals}"
