import json
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner

from ridgepole.cli import main

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data folder is absent")
    return DATA


@pytest.fixture(scope="session")
def shared(data):
    """The folder that also has `cases/` and `sales/`."""
    return data.parent


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and checks its exit code.

    With --json it returns the object.
    """
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0, input=None, text=False):
        arguments = [*line.split(), *map(str, more)]
        result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments and not (code or text) else result

    return run


@pytest.fixture
def ctrl_c():
    """Python's own handler, which a test runner or an earlier test may have replaced."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
