"""Listening, and running an app until it is told to stop."""

import asyncio
import gc
import os
import socket
import sys
import threading
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ridgepole.errors import RidgepoleError
from ridgepole.serving.lanes import STOPPED
from ridgepole.serving.options import is_loopback
from ridgepole.settings import require

GRACE = 20  # seconds for the requests under way at a stop; Kubernetes kills after 30


def listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is refused at once."""
    require("port", port, type(port) is int and 0 <= port <= 65535, "a whole number from 0 to 65535")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        why = os.strerror(code) if (code := getattr(error, "errno", None) or 0) > 0 else "there is no such address"
        raise RidgepoleError(f"Cannot listen on {host}, port {port}: {why}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: Starlette, listener: socket.socket) -> None:
    async def stoppable(scope: Scope, receive: Receive, send: Send) -> None:
        """uvicorn cancels the requests that outlast a stop, and would log each as a fault."""
        try:
            await app(scope, receive, send)
        except asyncio.CancelledError:
            with suppress(RuntimeError):  # its answer had begun
                await Response(STOPPED.body, STOPPED.status, media_type=STOPPED.media_type)(scope, receive, send)

    config = uvicorn.Config(
        stoppable,
        access_log=False,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=GRACE,
    )
    server, (host, port, *_) = uvicorn.Server(config), listener.getsockname()
    reach = "" if is_loopback(host) else " (and to other machines that have the token)"
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    gc.freeze()  # or each full collection would walk all that the imports made, and hold every request up
    try:
        with suppress(KeyboardInterrupt):
            print(f"Serving at http://{host}:{port}/{reach} until Ctrl-C.", file=sys.stderr, flush=True)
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
