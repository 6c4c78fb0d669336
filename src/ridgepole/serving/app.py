"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.resources import files
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ridgepole.serving.answering.messages import FILES, JSON, WORKBOOKS, Refusal, Reply
from ridgepole.serving.answering.openapi import openapi
from ridgepole.serving.answering.questions import RawRequest
from ridgepole.serving.answering.service import ENDINGS, NOTES_HEADER, Service
from ridgepole.serving.answering.watching import Current
from ridgepole.serving.options import SMALL_BYTES, Access
from ridgepole.serving.transport.guard import admit
from ridgepole.serving.transport.headers import check_charset, media_type_of, preferred
from ridgepole.serving.transport.lanes import Lanes
from ridgepole.serving.transport.uploads import Uploads, check_headers, next_block

VERSION_HEADER = "Ridgepole-Model"
HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'; "
    "require-trusted-types-for 'script'"
)
ROUTES = "POST /predict, POST /explain, GET /health and GET /openapi.json"
MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}


def build(current: Current, access: Access) -> Starlette:
    lanes = Lanes()
    uploads = Uploads()

    async def answer(explains: bool, request: Request) -> Response:
        admit(access, request)
        stream = request.stream()
        raw = await _raw_request(explains, request, stream)
        if len(raw.body) <= SMALL_BYTES:
            service = current.service
            reply = await lanes.reply(service, raw, request.receive)
        else:
            with uploads.new_file() as upload:
                await uploads.receive(upload, raw.body, stream)
                service = current.service
                reply = await lanes.reply_apart(service, raw, request.receive, upload)
        return _response(reply, {VERSION_HEADER: service.version})

    async def describe(make: Callable[[Service], Any], request: Request) -> Response:
        admit(access, request)
        return _response(await run_in_threadpool(lambda: Reply.of(make(current.service))))

    async def health(request: Request) -> Response:
        state = {"status": "ok", "model": current.service.version, "stale": current.stale}
        return _response(Reply.of(state))

    def document(service: Service) -> Any:
        return openapi(service.description, has_token=bool(access.token))

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        try:
            with suppress(asyncio.CancelledError):  # as by a second Ctrl-C, which is no fault
                yield
        finally:
            lanes.close()

    routes = [
        Route("/predict", partial(answer, False), methods=["POST"]),
        Route("/explain", partial(answer, True), methods=["POST"]),
        Route("/health", health),
        Route("/model", partial(describe, lambda service: service.description)),
        Route("/openapi.json", partial(describe, document)),
        *_page(),
    ]
    handlers = {Refusal: _refused, HTTPException: _refused, ClientDisconnect: _gone}
    return Starlette(
        routes=routes,
        middleware=_middleware(access),
        exception_handlers=handlers,
        lifespan=lifespan,
    )


def _middleware(access: Access) -> list[Middleware]:
    """What checks the Host header, and lets the allowed sites' pages read the answers."""
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=access.names, www_redirect=False)
    if not access.origins:
        return [hosts]
    other_sites = Middleware(
        CORSMiddleware,
        access.origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        expose_headers=[VERSION_HEADER, NOTES_HEADER],
    )
    return [hosts, other_sites]


async def _raw_request(
    explains: bool, request: Request, stream: AsyncIterator[bytes]
) -> RawRequest:
    """The request with its body, or with the first block of a large one."""
    media_type, parameters = media_type_of(request.headers.get("content-type", ""))
    if media_type != JSON and media_type not in FILES:
        raise Refusal(
            "Say what the body is, with the header Content-Type: application/json or text/csv.", 415
        )
    check_headers(request)
    body = await next_block(stream)
    charset = None if body.startswith(WORKBOOKS) else parameters.get("charset")
    if charset:
        check_charset(charset)
    given = request.query_params
    query = {name: ",".join(given.getlist(name)) for name in given}  # quantiles may be repeated
    accepts = JSON
    if media_type != JSON:
        accepts = preferred(",".join(request.headers.getlist("accept")), list(ENDINGS))
    return RawRequest(explains, body, media_type == JSON, query, accepts, charset)


def _response(reply: Reply, headers: Mapping[str, str] | None = None) -> Response:
    return Response(
        reply.body, reply.status, {**HEADERS, **reply.headers, **(headers or {})}, reply.media_type
    )


async def _refused(request: Request, error: Any) -> Response:
    if isinstance(error, Refusal):
        challenge = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
        return _response(Reply.refusing(error), challenge)
    text = f"{error.detail}. There are {ROUTES}."
    return _response(Reply.of({"error": text}, error.status_code), error.headers)


async def _gone(request: Request, error: Exception) -> Response:
    """Nobody reads this, but a route must answer."""
    return _response(Reply.of({"error": "The client left before it was answered."}, 408))


def _page() -> list[Route]:
    """The routes of the page's files, which hold nothing of the model's.

    They are read now, so that no request ever names a path.
    """

    async def send(reply: Reply, request: Request) -> Response:
        return _response(reply)

    package = files("ridgepole")
    headers = {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin"}
    found = {f"/page/{file.name}": file for file in package.joinpath("serving", "page").iterdir()}
    found["/"] = found.pop("/page/index.html")
    found["/page/report.css"] = package / "report/pages/templates/page.css"
    routes = []
    for path, file in found.items():
        ending = file.name.rpartition(".")[2]
        if ending in MEDIA_TYPES:
            reply = Reply(file.read_bytes(), 200, MEDIA_TYPES[ending], headers)
            routes.append(Route(path, partial(send, reply)))
    return routes
