import pytest

from ridgepole.tables import limits


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def write(content, name="t.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(limits, "PARTITION_CELLS", 40)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """An empty folder that takes the temporary files."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder
