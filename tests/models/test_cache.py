"""Compiled code on disk never outlives its source, and is never a reason to fail."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import ridgepole
from ridgepole.models.compiled import compiled

CALLER = """
from ridgepole.models.compiled import compiled
from ridgepole.rate import RATE

@compiled(entry=True)
def taxed(price):
    return price * RATE
"""


def test_a_change_to_another_file_recompiles_and_removes_the_old_code(tmp_path):
    package = tmp_path / "ridgepole"
    shutil.copytree(
        Path(ridgepole.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "models" / "caller.py").write_text(CALLER)
    program = (
        "from ridgepole.models.caller import taxed; print(taxed(10), len(taxed.stats.cache_hits))"
    )
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }

    def run(rate):
        (package / "rate.py").write_text(f"RATE = {rate}")
        return subprocess.check_output(
            [sys.executable, "-B", "-c", program], env=environment, text=True
        ).split()

    assert [run(2), run(2), run(3)] == [["20", "0"], ["20", "1"], ["30", "0"]]
    assert sorted(path.suffix for path in (tmp_path / "cache").rglob("*.nb?")) == [".nbc", ".nbi"]


def double(value):
    return 2 * value


def call(value=21):
    """As a new process would: the result, and whether the code came from the cache."""
    function = compiled(entry=True)(double)
    return function(value), bool(function.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    numba.config.reload_config()
    assert [call(), call()] == [(42, False), (42, True)]
    yield next(tmp_path.iterdir())
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: old[: len(old) // 2],
        lambda old: old[::-1],
        lambda old: old.replace(b"dou", b"\0ou"),
    ],
    ids=["empty", "truncated", "garbage", "altered"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(folder, suffix, damage):
    (path,) = folder.glob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [call(), call()] == [(42, False), (42, True)]


def test_code_for_other_argument_types_is_never_taken(folder):
    assert call(0.25) == (0.5, False)
    shutil.copy(*sorted(folder.glob("*.nbc")))
    assert call(0.25) == (0.5, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_cannot_be_read_or_written_means_compiling_each_time(folder, suffix):
    (path,) = folder.glob(f"*.{suffix}")
    path.unlink()
    path.mkdir()  # unlike a file's mode, this stops root too
    assert [call(), call()] == [(42, False), (42, False)]


def test_code_for_another_vector_width_is_never_taken(folder, monkeypatch):
    with monkeypatch.context() as other:
        other.setattr("ridgepole.models.compiled.LANES", 4)
        assert [call(), call()] == [(42, False), (42, True)]
    assert call() == (42, True)
