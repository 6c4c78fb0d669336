"""Open files, temporary files and the console.

Most of these hold on any system, and can fail only on Windows.
"""

import _thread
import gc
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from samples import fit, homes

import ridgepole as rp
from ridgepole import windows
from ridgepole.files import atomic_write
from ridgepole.tables import limits, open_table
from ridgepole.workers import Workers

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows does this")


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """An empty folder that takes the temporary files, of which even a small table has several."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr(limits, "PARTITION_CELLS", 200)
    return folder


@pytest.fixture
def trained(cli):
    homes().write_csv("t.csv")
    fit(rp.Ridge(), "t.csv").save("m")


def python(program, **options):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=120, **options
    )


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    "command", ["predict m t.csv -o", "train t.csv --target price --model ridge --test-output"]
)
def test_a_csv_file_is_written_in_any_format_and_leaves_no_temporary_file(
    cli, temporary, trained, command, ending
):
    cli(command, f"out.{ending}")
    written = rp.read_table(f"out.{ending}")
    assert set(written["area"]) <= set(homes()["area"])
    assert written["prediction"].to_numpy() == pytest.approx(written["price"].to_numpy(), abs=25)
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("locked", sorted({True, windows.OPEN_FILES_ARE_LOCKED}))
def test_a_frame_outlives_its_temporary_file(trained, temporary, monkeypatch, locked):
    monkeypatch.setattr("ridgepole.tables.scratch.OPEN_FILES_ARE_LOCKED", locked)
    with open_table("t.csv").read() as table:
        frames = [partition.frame() for partition in table.partitions]
        assert len(list(temporary.glob("*/*"))) == len(frames) > 1
    assert not list(temporary.iterdir())
    for name in ("area", "town"):
        assert [value for frame in frames for value in frame[name]] == homes()[name].to_list()


def test_a_temporary_file_that_was_open_when_its_table_closed_is_removed_at_exit(temporary):
    program = """
from ridgepole.tables.scratch import Scratch
scratch = Scratch()
with open(scratch.new_file(), "wb"):
    scratch.close()
"""
    assert python(program, env=os.environ | {"TMPDIR": str(temporary)}).returncode == 0
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_an_input_is_let_go_once_it_is_read(cli, trained, ending):
    cli("predict m t.csv -o", f"in.{ending}")
    gc.disable()  # no file may have to wait for the collector
    try:
        kept = [rp.read_table(f"in.{ending}"), fit(rp.Ridge(), f"in.{ending}"), rp.Runner.load("m")]
        os.remove(f"in.{ending}")
        os.remove("m")
    finally:
        gc.enable()
    assert len(kept[2].predict(kept[0])) == 150


@on_windows
@pytest.mark.parametrize("command", ["predict m", "screen --target price", "train --target price"])
def test_an_output_that_is_open_is_refused_before_the_work(cli, trained, command):
    Path("out.xlsx").write_text("earlier")
    with open("out.xlsx"):
        refusal = cli(command, "absent.csv", "-o", "out.xlsx", code=1).stderr
    assert "Cannot write out.xlsx: it is open in another program" in refusal
    assert Path("out.xlsx").read_text() == "earlier"
    assert sorted(os.listdir()) == ["m", "out.xlsx", "t.csv"]


@on_windows
def test_a_name_that_windows_forbids_is_refused_before_the_work(cli):
    assert (
        "Cannot write what?.csv"
        in cli("screen absent.csv --target price -o what?.csv", code=1).stderr
    )


@on_windows
def test_a_model_whose_file_was_opened_during_training_is_kept_beside_it(trained):
    runner = fit(rp.Linear(), homes())
    with open("m"), pytest.raises(rp.RidgepoleError, match=r'open in another program.*"m \(2\)"'):
        runner.save("m")
    assert rp.Runner.load("m").model.name == "ridge"
    assert rp.Runner.load("m (2)").model.name == "linear"


def test_an_output_that_cannot_be_replaced_is_kept_under_a_free_name(tmp_path):
    (tmp_path / "out (2).csv.gz").write_text("another")
    with (
        pytest.raises(rp.RidgepoleError, match=r'saved beside it as "out \(3\).csv.gz"'),
        atomic_write(tmp_path / "out.csv.gz") as stream,
    ):
        stream.write(b"new")
        (tmp_path / "out.csv.gz").mkdir()
    files = {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()}
    assert files == {"out (2).csv.gz": "another", "out (3).csv.gz": "new"}


@on_windows
def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    path = tmp_path / "out"
    path.write_text("earlier")
    with open(path) as reader:
        monkeypatch.setattr(windows.time, "sleep", lambda seconds: reader.close())
        with atomic_write(path) as stream:
            stream.write(b"new")
    assert path.read_text() == "new"
    assert os.listdir(tmp_path) == ["out"]


def test_arguments_are_taken_as_typed(tmp_path):
    (tmp_path / "a file").touch()
    program = """
import sys, click
from ridgepole.cli import main
@main.command()
@click.argument("words", nargs=-1)
def echo(words):
    print(*words)
sys.argv[1:] = ["echo", "*", "%PATH%", "$PATH"]
main()
"""
    assert python(program, cwd=tmp_path).stdout == "* %PATH% $PATH\n"


@on_windows
@pytest.mark.parametrize("event", [1, 2], ids=["ctrl-break", "console closed"])
def test_a_command_that_the_console_ends_leaves_no_temporary_files(temporary, event):
    program = f"""
import ctypes, os, threading, time
from contextlib import closing
from ridgepole.cli import main
from ridgepole.tables.scratch import Scratch

def as_windows_does():
    kernel = ctypes.windll.kernel32
    handlers = ctypes.windll.kernelbase.CtrlRoutine
    thread = kernel.CreateThread(None, 0, handlers, ctypes.c_void_p({event}), 0, None)
    kernel.WaitForSingleObject(thread, 60_000)
    if {event} == 2:
        os._exit(1)

@main.command()
def work():
    with closing(Scratch()) as scratch:
        scratch.new_file().write_text("sales")
        threading.Thread(target=as_windows_does, daemon=True).start()
        while True:
            time.sleep(0.2)
main(["work"])
"""
    done = python(program, env=os.environ | {"TMPDIR": str(temporary)})
    assert (done.returncode, done.stderr) == (149, "")
    assert not list(temporary.iterdir())


def test_a_signal_is_handled_while_threads_work(ctrl_c):
    heard = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: heard.set())

    def task(item):
        threading.Event().wait(0.2)  # until the main thread is waiting
        _thread.interrupt_main()  # which, like Ctrl-C on Windows, breaks into no wait
        return heard.wait(30)

    assert list(Workers(2).map(task, range(2))) == [True, True]
