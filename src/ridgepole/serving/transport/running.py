"""Running an app until it is told to stop."""

import asyncio
import gc
import signal
import socket
import sys
import threading
from contextlib import suppress
from types import FrameType

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ridgepole.serving.options import in_a_url, is_loopback
from ridgepole.serving.transport.second import STOPPED

GRACE = 20  # seconds for the requests under way at a stop; Kubernetes kills after 30
CLOSING_GRACE = 1  # when its console is closed, as Windows ends the process after 5
CONSOLE_CLOSED = getattr(signal, "SIGBREAK", None)  # or Ctrl-Break; only Windows has it
# Windows' default loop, the Proactor, stops listening if a client leaves as it is accepted.
LOOP = "asyncio:SelectorEventLoop" if sys.platform == "win32" else "auto"


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if sig == CONSOLE_CLOSED:
            self.config.timeout_graceful_shutdown = CLOSING_GRACE
        super().handle_exit(sig, frame)


def run(app: Starlette, listener: socket.socket) -> None:
    async def stoppable(scope: Scope, receive: Receive, send: Send) -> None:
        """uvicorn cancels the requests that outlast a stop, and would log each as a fault."""
        try:
            await app(scope, receive, send)
        except asyncio.CancelledError:
            stopped = Response(STOPPED.body, STOPPED.status, media_type=STOPPED.media_type)
            with suppress(RuntimeError):  # its answer had begun
                await stopped(scope, receive, send)

    config = uvicorn.Config(
        stoppable,
        loop=LOOP,
        access_log=False,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=GRACE,
    )
    server = _Server(config)
    host, port, *_ = listener.getsockname()
    reach = "" if is_loopback(host) else " (and to other machines that have the token)"
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, in_a_url(host))
    # Otherwise each full collection would walk all that the imports made, and hold requests up.
    gc.freeze()
    try:
        with suppress(KeyboardInterrupt):
            print(
                f"Serving at http://{host}:{port}/{reach} until Ctrl-C.",
                file=sys.stderr,
                flush=True,
            )
            if _has_a_loop():
                _run_on_a_thread(server, listener)
            else:
                server.run([listener])
    finally:
        gc.unfreeze()


def _has_a_loop() -> bool:
    """As a notebook has. A thread can run only one."""
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _run_on_a_thread(server: uvicorn.Server, listener: socket.socket) -> None:
    stopped = threading.Event()

    def run() -> None:
        try:
            server.run([listener])
        finally:
            stopped.set()

    threading.Thread(target=run, daemon=True).start()
    try:
        while not stopped.wait(1):  # on Windows, Ctrl-C cannot end a wait that has no limit
            pass
    finally:
        server.should_exit = True
        stopped.wait()
