"""The server as a process: replacing its model, large requests, several workers, and stopping."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import polars as pl
import pytest
from samples import fit, sales

import ridgepole as rp

sends_signals = pytest.mark.skipif(
    os.name != "posix", reason="Windows cannot signal another process"
)


@pytest.fixture
def started(client_of, runner, tmp_path):
    runner.save(tmp_path / "model")

    @contextmanager
    def start(*words, **environment):
        command = [sys.executable, *(words or ("-m", "ridgepole", "serve", "model", "--port", "0"))]
        how = {
            "cwd": tmp_path,
            "env": os.environ | environment,
            "text": True,
            "start_new_session": True,
        }
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **how
        ) as process:
            try:
                port = next(
                    found
                    for line in process.stderr
                    if (found := re.search(r"127.0.0.1:(\d+)", line))
                )
                yield process, client_of(int(port[1]))
            finally:
                process.terminate()

    return start


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_new_model_takes_over_under_load_and_a_damaged_one_does_not(
    started, runner, house, tmp_path
):
    dearer, path = (
        fit(rp.Ridge(), sales().with_columns(pl.col("price") * 2), time="sold"),
        tmp_path / "model",
    )
    old, new = (own.predict(house)[0] for own in (runner, dearer))
    first, going = path.read_bytes(), True

    def price(count=1):
        return client.predict(*[house] * count).json["rows"][-1]["prediction"]

    def ask():
        seen = []
        while going:
            seen.append(price())
            time.sleep(0.005)
        return seen

    with started() as (process, client), ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(ask) for _ in range(3)]
        try:
            assert price(2000) == old  # the second process has its own copy
            dearer.save(path)
            until(lambda: price() == new)
            assert price(2000) == new
            path.write_bytes(first[: len(first) // 2])
            until(lambda: client.send("/health").json["stale"])
            assert price() == new
        finally:
            going = False
        for asker in askers:
            assert set(asker.result()) == {old, new} and asker.result() == sorted(asker.result())
        path.write_bytes(first)
        until(lambda: price() == old)
        assert not client.send("/health").json["stale"]
        assert client.predict(house | {"area": "private"}).status == 422
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGINT)  # as a terminal sends it
            assert process.wait() == 0
        process.kill()
        out, log = process.communicate()
    assert out == "" and "Now serving" in log and "Still serving" in log
    assert not re.search("Traceback|Birch|private|120.5", log)


@sends_signals
def test_a_large_request_holds_up_no_small_one_and_is_finished_at_a_stop(started, house):
    body = json.dumps({"rows": [house] * 60_000}).encode()
    with started() as (process, client), ThreadPoolExecutor(1) as pool:
        large, waits, began = pool.submit(client.send, "/predict", body), [], time.monotonic()
        while not large.done():
            asked = time.monotonic()
            assert client.predict(house).status == 200
            waits.append(time.monotonic() - asked)
            time.sleep(0.02)
        assert large.result().status == 200 and max(waits) < (time.monotonic() - began) / 4
        with client.connect() as connection:
            connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
            process.terminate()
            assert len(json.load(connection.getresponse())["rows"]) == 60_000
        # The second process shares this pipe, so its end shows that that one has gone too.
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 0


@sends_signals
def test_a_second_ctrl_c_gives_up_a_large_request_quietly(started, house):
    with started() as (process, client), client.connect() as connection:
        connection.request(
            "POST",
            "/predict",
            json.dumps({"rows": [house] * 200_000}),
            {"Content-Type": "application/json"},
        )
        for _ in range(2):
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
        assert connection.getresponse().status == 503
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 0


# The command, in which a large request outlasts the stop that it brings on.
STOPPED_AT_WORK = """
import signal, sys
from ridgepole.cli import main
from ridgepole.serving.transport import running, second

stop = signal.Signals[sys.argv.pop()]
running.GRACE = 600 if stop == running.CONSOLE_CLOSED else 0.1

def reply_never(child, *request):
    signal.raise_signal(stop)
    raise EOFError(child.process.stdout.read())

second._Child.reply = reply_never
sys.argv[1:] = ["serve", "model", "--port", "0"]
main()
"""


@pytest.mark.parametrize("stop", ["SIGINT", "SIGBREAK" if os.name == "nt" else "SIGTERM"])
def test_a_large_request_does_not_outlast_a_stop_or_leave_a_file(started, house, stop, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    with started("-c", STOPPED_AT_WORK, stop, TMPDIR=str(temporary)) as (process, client):
        assert client.predict(*[house] * 5000).status == 503
        _, log = process.communicate(timeout=60)
    assert process.returncode == 0 and "Traceback" not in log
    assert not list(temporary.iterdir())


def test_a_port_in_use_is_named_as_such(client_of, runner):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(rp.RidgepoleError, match=f"port {port}: the port is already in use"):
            rp.serve(runner, port=port)


def test_the_second_process_is_replaced_if_it_dies(serving, runner, house, monkeypatch):
    made, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *words, **how: made.append(popen(*words, **how)) or made[-1]
    )
    with serving(runner) as client:
        expected = client.predict(*[house] * 1001).json
        made[0].kill(), made[0].wait()
        assert client.predict(*[house] * 1001).json == expected
    assert len(made) == 2 and made[1].poll() is not None


@sends_signals
def test_several_workers_take_their_settings_from_the_environment(started, runner, house):
    words = [
        "-m",
        "uvicorn",
        "--factory",
        "ridgepole.serving:create_app",
        "--workers",
        "2",
        "--port",
        "0",
    ]
    with started(*words, RIDGEPOLE_MODEL="model", RIDGEPOLE_TOKEN="secret") as (process, client):
        ready = (line for line in process.stderr if "startup complete" in line)
        next(ready), next(ready)
        assert client.predict(house).status == 401
        found = client.send("/predict", {"rows": [house]}, Authorization="Bearer secret")
        assert found.json["rows"][0]["prediction"] == runner.predict(house)[0]


@sends_signals
def test_a_runner_is_served_from_inside_a_running_loop_as_in_a_notebook(started, runner, house):
    script = (
        "import asyncio, signal, ridgepole as rp; "
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "async def cell(): rp.serve(rp.Runner.load('model'), port=0)\n"
        "asyncio.new_event_loop().run_until_complete(cell()); print('back')"
    )
    with started("-c", script) as (process, client):
        assert client.predict(house).json["rows"][0]["prediction"] == runner.predict(house)[0]
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("back\n", "")
