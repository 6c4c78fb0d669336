"""Runs a Markdown page: its `python` blocks in one namespace, and its `ridgepole` commands."""

import contextlib
import io
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from ridgepole.cli import main


@dataclass(frozen=True)
class Ran:
    source: str  # a Python block or one command
    stdout: str


def blocks(page: Path) -> Iterator[tuple[str, int, str]]:
    """Each fenced block's language, the number of lines before its code, and its code."""
    text = page.read_text("utf-8")
    for found in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S):
        yield found[1], text.count("\n", 0, found.start(2)), found[2]


def images(page: Path) -> list[Path]:
    return [
        page.parent / name
        for name in re.findall(r"!\[[^\]]*\]\(([^)]+)\)", page.read_text("utf-8"))
    ]


def run_command(line: str) -> str:
    """One `ridgepole …` line, in this process.

    It may end in `> FILE`, and has no other shell syntax.
    """
    words, redirect = shlex.split(line, comments=True)[1:], None
    if words[-2:-1] == [">"]:
        words, redirect = words[:-2], Path(words[-1])
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.stderr}"
    if redirect:
        redirect.write_bytes(result.stdout_bytes)
    return result.stdout


def run(page: Path | str, folder: Path | None = None) -> list[Ran]:
    """Run the page in `folder`, or in a temporary one, and fail where it fails."""
    page, names, ran = Path(page).resolve(), {"__name__": "__main__"}, []
    with tempfile.TemporaryDirectory() as spare, contextlib.chdir(folder or spare):
        for language, before, code in blocks(page):
            if language == "python":
                with contextlib.redirect_stdout(io.StringIO()) as printed:
                    exec(compile("\n" * before + code, str(page), "exec"), names)
                ran.append(Ran(code, printed.getvalue()))
            elif language == "sh":
                lines = code.replace("\\\n", " ").splitlines()
                ran += [
                    Ran(line, run_command(line)) for line in lines if line.startswith("ridgepole ")
                ]
    return ran
