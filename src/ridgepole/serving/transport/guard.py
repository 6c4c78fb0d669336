"""Who is answered: this machine or the holder of the token, and no page of another site."""

import hashlib
import hmac
import re

from starlette.datastructures import Headers
from starlette.requests import Request

from ridgepole.serving.answering.messages import Refusal
from ridgepole.serving.options import ORIGINS, TOKEN, Access, is_loopback

_ADDRESS = re.compile(r"[\d.]+|.*:.*")  # a Unix socket's peer has none


def admit(access: Access, request: Request) -> None:
    """Raise a Refusal unless the request may be answered. Its Host has been checked already."""
    if access.token:
        if not _has_token(request.headers, access.token):
            raise Refusal(
                'This server needs its token, in the header "Authorization: Bearer TOKEN".', 401
            )
    elif not access.public and _is_from_another_machine(request):
        raise Refusal(
            "This server answers only its own machine. "
            f"To serve others, set {TOKEN} where it runs.",
            403,
        )
    origin = request.headers.get("origin")
    if origin is None or origin in access.origins or _is_own_page(request.headers, origin):
        return
    raise Refusal(
        "Pages of other sites may not call this server. "
        f"To let one in, name it in {ORIGINS} where it runs.",
        403,
    )


def _has_token(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    matches = hmac.compare_digest(_digest(given.strip()), _digest(token))
    return matches and scheme.lower() == "bearer"


def _is_from_another_machine(request: Request) -> bool:
    """Whoever runs the app chooses where it listens, and any program can write "Host: localhost".

    So this goes by the peer's address.
    """
    peer = request.client
    return peer is not None and not is_loopback(peer.host) and bool(_ADDRESS.fullmatch(peer.host))


def _is_own_page(headers: Headers, origin: str) -> bool:
    """The browser's own word holds even behind a proxy that changes the Host.

    It gives none over plain HTTP to a network, and then the origin must match the Host.
    """
    site = headers.get("sec-fetch-site")
    if site:
        return site == "same-origin"
    return origin.partition("://")[2] == headers.get("host")


def _digest(text: str) -> bytes:
    """Of one length, so that the time to compare tells nothing of the token's."""
    return hashlib.sha256(text.encode()).digest()
