"""No client holds up another, and none is worked for after it has gone."""

import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack

import pytest

pytest.importorskip("starlette")

from ridgepole.serving.answering.service import Service
from ridgepole.serving.transport.second import _Child

JSON = {"Content-Type": "application/json"}
LARGE = b" " * 300_000


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Counted:
    """Wraps an app, to count the requests that are inside it."""

    inside = 0

    def __call__(self, app):
        async def counted(scope, receive, send):
            self.inside += scope["type"] == "http"
            try:
                await app(scope, receive, send)
            finally:
                self.inside -= scope["type"] == "http"

        return counted

    def wait_for(self, count):
        until(lambda: self.inside == count)


@pytest.fixture
def requests():
    return Counted()


@pytest.fixture
def client(serving, runner, requests):
    with serving(runner, requests) as client:
        yield client


@pytest.fixture
def post(client):
    """Sends a body, or the start of one of `length` bytes, and gives the connection at once."""
    with ExitStack() as connections:

        def send(path, body, length=None):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            connection = connections.enter_context(client.connect())
            connection.request("POST", path, body, JSON | {"Content-Length": length or len(body)})
            return connection

        yield send


@pytest.fixture
def held(client, monkeypatch):
    """Each explanation of several rows waits until `held.set()`.

    `held.begun` has their numbers of rows.
    """
    event = threading.Event()
    event.begun = []

    def holding(reply, rows_of):
        def wait_first(*arguments):
            if arguments[-1].explains and (count := len(rows_of(arguments[-1]))) > 1:
                event.begun.append(count)
                assert event.wait(120)
            return reply(*arguments)

        return wait_first

    monkeypatch.setattr(Service, "reply", holding(Service.reply, lambda question: question.rows))
    monkeypatch.setattr(
        _Child, "reply", holding(_Child.reply, lambda message: json.loads(message.body)["rows"])
    )
    yield event
    event.set()


def test_slow_uploads_hold_up_no_large_request(client, post, requests, house):
    for _ in range(8):
        post("/predict", LARGE, length=10**6)
    requests.wait_for(8)
    found = client.send("/predict", LARGE + json.dumps({"rows": [house]}).encode())
    assert found.json == client.predict(house).json
    requests.wait_for(8)


def test_an_upload_that_trickles_is_refused(post, monkeypatch):
    monkeypatch.setattr("ridgepole.serving.transport.uploads.PATIENCE", 0.5)
    connection = post("/predict", LARGE, length=10**6)
    connection.sock.settimeout(0.05)
    for _ in range(1000):
        try:
            assert connection.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 408"
            return
        except TimeoutError:
            connection.send(b" ")
    pytest.fail("It was never refused.")


def test_waiting_uploads_have_a_limit_and_give_their_room_back(
    client, post, requests, house, monkeypatch
):
    monkeypatch.setattr("ridgepole.serving.transport.uploads.MOST_WAITING_BYTES", 500_000)
    body = LARGE + json.dumps({"rows": [house]}).encode()
    stalled = post("/predict", LARGE, length=10**6)
    requests.wait_for(1)
    assert client.predict(house).status == 200
    assert client.send("/predict", body).status == 503
    stalled.close()
    requests.wait_for(0)
    assert client.send("/predict", body).status == 200


@pytest.mark.parametrize("rows", [16, 17], ids=["on a thread", "in the second process"])
def test_queued_explanations_hold_up_no_row_and_leave_with_their_clients(
    client, post, requests, held, house, rows
):
    queued = [post("/explain", {"rows": [house] * rows}) for _ in range(80)]
    requests.wait_for(80)
    written = house | {"area": "1,200"}  # which needs the reader, and so a thread
    assert client.predict(written).status == 200
    assert client.predict(*[house] * 100).status == 200
    assert client.send("/explain", {"rows": [written]}).status == 200
    assert client.send("/model").status == 200
    for connection in queued:
        connection.close()
    requests.wait_for(0)
    held.set()
    assert (
        client.send("/explain", {"rows": [house] * rows}).status == 200
    )  # at the back of the same queue
    assert len(held.begun) <= 3


def test_the_work_on_a_large_request_ends_when_its_client_goes(
    client, post, held, house, monkeypatch, tmp_path
):
    made, popen = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *words, **how: made.append(popen(*words, **how)) or made[-1]
    )
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    connection = post("/explain", {"rows": [house] * 1000})
    until(lambda: held.begun)
    assert len(list(tmp_path.iterdir())) == 1
    connection.close()
    assert made[0].wait(60) != 0
    held.set()
    until(lambda: not list(tmp_path.iterdir()))
    assert client.predict(*[house] * 1001).status == 200


def test_a_limited_listener_turns_away_what_select_could_not_watch():
    from ridgepole.serving.transport.listening import LimitedListener

    with ExitStack() as sockets:
        listener = sockets.enter_context(LimitedListener(socket.create_server(("127.0.0.1", 0)), 2))

        def connect():
            sockets.enter_context(socket.create_connection(listener.getsockname()))
            return sockets.enter_context(listener.accept()[0])

        first = connect()
        connect()
        with pytest.raises(ConnectionAbortedError):
            connect()
        first.close()
        assert connect().fileno() != -1
