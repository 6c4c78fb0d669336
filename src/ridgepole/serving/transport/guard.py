"""Who is answered: this machine or the holder of the token, and no page of another site."""

import hashlib
import hmac
import re

from starlette.requests import Request

from ridgepole.serving.answering.messages import Refusal
from ridgepole.serving.options import TOKEN, Access, is_loopback

_ADDRESS = re.compile(r"[\d.]+|.*:.*")  # a Unix socket's peer has none


def admit(access: Access, request: Request) -> None:
    """Raises a Refusal. The Host header has been checked already."""
    headers = request.headers
    if access.token:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if not hmac.compare_digest(_digest(given.strip()), _digest(access.token)) or scheme.lower() != "bearer":
            raise Refusal('This server needs its token, in the header "Authorization: Bearer TOKEN".', 401)
    elif (
        not access.public and (peer := request.client) and not is_loopback(peer.host) and _ADDRESS.fullmatch(peer.host)
    ):
        # Whoever runs the app chooses where it listens, and any program can write "Host: localhost".
        raise Refusal(f"This server answers only its own machine. To serve others, set {TOKEN} where it runs.", 403)
    origin = headers.get("origin")
    if origin is not None and origin not in access.origins:
        # The browser's own word holds behind a proxy that changes the Host. It gives none over plain HTTP to a network.
        site = headers.get("sec-fetch-site")
        if not (site == "same-origin" if site else origin.partition("://")[2] == headers.get("host")):
            raise Refusal("Pages of other sites may not call this server. Start it with --allow-origin for one.", 403)


def _digest(text: str) -> bytes:
    """Of one length, so that the time to compare tells nothing of the token's."""
    return hashlib.sha256(text.encode()).digest()
