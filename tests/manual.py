"""The manual's pages and their fenced blocks, and a shell that hands each program of a block to a test."""

import re
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

REPOSITORY = Path(__file__).resolve().parents[1]
PAGES = [
    *("README.md", "CONTRIBUTING.md", "CHANGELOG.md"),
    *(f"docs/{page.name}" for page in sorted(REPOSITORY.glob("docs/*.md"))),
]

# With no program on the PATH, bash calls this for each. Quoting, pipes and variables are bash's own.
_PRELUDE = """
set -euo pipefail
command_not_found_handle() {{
    local call=$BASHPID
    {cat} > {scratch}/$call.in
    printf '%s\\0' "$@" > {scratch}/$call.arguments
    echo $call >&{channel}
    read -r <&{channel}
    {cat} {scratch}/$call.out
}}
source() {{ command_not_found_handle source "$@"; }}
"""


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    file: str | None
    """The name that ends the paragraph before it, as in "Write `recipe.yaml`:"."""


def read(page):
    return (REPOSITORY / page).read_text(encoding="utf-8")


def tokens(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def blocks(text):
    found, before = [], ""
    for token in tokens(text):
        if token.type in ("fence", "code_block"):
            name = re.search(r"`([\w-]+\.\w+)`:$", before)
            found.append(Block(token.info, token.content, name and name[1]))
        before = token.content or before
    return found


def run_shell(script, run):
    """Run a block in bash. `run(arguments, standard_input)` stands for each program, and gives its output."""
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryDirectory() as scratch:
        prelude = _PRELUDE.format(cat=shutil.which("cat"), scratch=scratch, channel=theirs.fileno())
        bash = subprocess.Popen(
            [shutil.which("bash"), "--norc", "-c", prelude + script],
            env={"PATH": scratch},
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
        theirs.close()
        try:
            with ours.makefile() as requests:
                for request in requests:
                    call = Path(scratch, request.strip())
                    arguments = call.with_suffix(".arguments").read_text("utf-8").split("\0")[:-1]
                    output = run(arguments, call.with_suffix(".in"))
                    call.with_suffix(".out").write_text(output or "", "utf-8")
                    ours.sendall(b"\n")
            assert bash.wait() == 0, f"bash failed in:\n{script}"
        finally:
            bash.kill()
            bash.wait()
