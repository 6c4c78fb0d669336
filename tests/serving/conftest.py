"""Real servers, on this machine's loopback address."""

import http.client
import json
import socket
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest
from samples import fit, sales

import ridgepole as rp


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@dataclass
class Client:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def send(self, path, body=None, method=None, **headers):
        """A dict goes as JSON. A header's name has _ for -."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Content_Type": "application/json"} | headers
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        with self.connect() as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def predict(self, *rows, **options):
        return self.send("/predict", {"rows": rows, **options})


@pytest.fixture(scope="module", autouse=True)
def no_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TOKEN", "MODEL", "COMPARABLES", "HOSTS", "ORIGINS"):
            patch.delenv(f"RIDGEPOLE_{name}", raising=False)
        yield


@pytest.fixture(scope="session")
def client_of():
    pytest.importorskip("starlette"), pytest.importorskip("uvicorn")
    return Client


@pytest.fixture(scope="session")
def serving(client_of):
    """Runs a model, or the app that `wrap` makes of its app, on a thread."""
    import uvicorn

    from ridgepole.serving import create_app

    @contextmanager
    def run(model, wrap=lambda app: app, **how):
        app = wrap(create_app(model, **how))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=([listener],))
            client = client_of(listener.getsockname()[1])
            thread.start()
            try:
                yield client
            finally:
                server.should_exit = True
                thread.join()

    return run


@pytest.fixture(scope="session")
def runner():
    """Of area, rooms, town and sold."""
    return fit(rp.Ridge(), sales(), time="sold")


@pytest.fixture
def house():
    return {"area": 120.5, "rooms": 3, "town": "Birch", "sold": "2018-03-04"}
