"""The socket that a server listens on."""

import errno
import socket
import sys
import weakref
from typing import Any

from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.settings import require

WINDOWS_CONNECTIONS = 500  # its `select` fails, and the event loop with it, at over 512 sockets
_REASONS = {
    errno.EADDRINUSE: "the port is already in use",
    # Windows numbers the errors of sockets apart from those of files.
    getattr(errno, "WSAEACCES", errno.EACCES): "the port is reserved",
}


def listen(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port in use is refused at once."""
    require(
        "port", port, type(port) is int and 0 <= port <= 65535, "a whole number from 0 to 65535"
    )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        why = _REASONS.get(getattr(error, "errno", 0), "this machine has no such address")
        raise RidgepoleError(
            f"Cannot listen on {host}, port {port}: {why}.",
            Remedy(" Choose another ", Option("port"), " or ", Option("host"), "."),
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return LimitedListener(listener, WINDOWS_CONNECTIONS) if sys.platform == "win32" else listener


class LimitedListener(socket.socket):
    """Takes a listener's place, and closes each new connection while `most` others are open."""

    def __init__(self, listener: socket.socket, most: int) -> None:
        super().__init__(listener.family, listener.type, listener.proto, listener.detach())
        self._most = most
        self._accepted = weakref.WeakSet[socket.socket]()

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        if sum(other.fileno() != -1 for other in self._accepted) >= self._most:
            connection.close()
            raise ConnectionAbortedError  # which asyncio takes for a client that has left
        self._accepted.add(connection)
        return connection, address
