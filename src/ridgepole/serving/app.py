"""The routes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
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

from ridgepole.serving.guard import admit
from ridgepole.serving.lanes import SMALL_BYTES, Lanes
from ridgepole.serving.messages import FILES, JSON, Message, Refusal, Reply
from ridgepole.serving.openapi import openapi
from ridgepole.serving.options import MOST_BYTES, Access
from ridgepole.serving.service import ENDINGS, NOTES_HEADER, Service
from ridgepole.serving.watching import Current

LARGE_BODIES = 4  # that are held in memory at once; others are not read until there is room
PATIENCE = 30  # seconds of silence, after which a large body gives its room up
VERSION_HEADER = "Ridgepole-Model"
HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'"
)
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def build(current: Current, access: Access) -> Starlette:
    lanes, room = Lanes(), asyncio.Semaphore(LARGE_BODIES)

    async def answer(explains: bool, request: Request) -> Response:
        admit(access, request)
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type != JSON and media_type not in FILES:
            raise Refusal("Say what the body is, with the header Content-Type: application/json or text/csv.", 415)
        given, accepts = request.query_params, JSON
        query = {name: ",".join(given.getlist(name)) for name in given}  # quantiles may be repeated
        if media_type != JSON:
            accepts = next((kind for kind in ENDINGS if kind in request.headers.get("accept", "")), JSON)
        async with AsyncExitStack() as held:
            message = Message(explains, await _body(request, room, held), media_type == JSON, query, accepts)
            service = current.service
            return _response(await lanes.reply(service, message), {VERSION_HEADER: service.version})

    async def describe(make: Callable[[Service], Any], request: Request) -> Response:
        admit(access, request)
        return _response(await run_in_threadpool(lambda: Reply.of(make(current.service))))

    async def health(request: Request) -> Response:
        return _response(Reply.of({"status": "ok", "model": current.service.version, "stale": current.stale}))

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        lanes.open()  # a test client starts one app many times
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
        Route("/openapi.json", partial(describe, lambda service: openapi(service.description, bool(access.token)))),
        *_page(),
    ]
    middleware = [Middleware(TrustedHostMiddleware, allowed_hosts=access.names, www_redirect=False)]
    if access.origins:
        cors: dict[str, Any] = {"allow_methods": ["GET", "POST"], "expose_headers": [VERSION_HEADER, NOTES_HEADER]}
        middleware.append(Middleware(CORSMiddleware, access.origins, allow_headers=["Authorization"], **cors))
    handlers = {Refusal: _refused, HTTPException: _refused}
    return Starlette(routes=routes, middleware=middleware, exception_handlers=handlers, lifespan=lifespan)


async def _body(request: Request, room: asyncio.Semaphore, held: AsyncExitStack) -> bytes:
    """A large one takes its place in the `room`, which is `held` until it has been answered."""
    _check_size(int(stated) if (stated := request.headers.get("content-length", "")).isdecimal() else 0)
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Refusal("Send the body without compression.", 415)
    stream, chunks, size = request.stream(), [], 0
    try:
        async for chunk in stream:
            chunks.append(chunk)
            if (size := size + len(chunk)) > SMALL_BYTES:
                break
        else:
            return b"".join(chunks)
        _check_size(size)
        await held.enter_async_context(room)
        while chunk := await asyncio.wait_for(anext(stream, b""), PATIENCE):
            chunks.append(chunk)
            _check_size(size := size + len(chunk))
    except (ClientDisconnect, TimeoutError):
        raise Refusal("The body stopped before its end.", 408) from None
    return await run_in_threadpool(b"".join, chunks)  # which lets go of the GIL


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise Refusal(f"The body is over the limit of {MOST_BYTES >> 20} MB. Send the rows in parts.", 413)


def _response(reply: Reply, headers: Mapping[str, str] | None = None) -> Response:
    return Response(reply.body, reply.status, {**HEADERS, **reply.headers, **(headers or {})}, reply.media_type)


async def _refused(request: Request, error: Any) -> Response:
    if isinstance(error, Refusal):
        return _response(Reply.refusing(error), {"WWW-Authenticate": "Bearer"} if error.status == 401 else {})
    text = f"{error.detail}. There are POST /predict, POST /explain, GET /health and GET /openapi.json."
    return _response(Reply.of({"error": text}, error.status_code), error.headers)


def _page() -> list[Route]:
    """Its files are read now, so that no request ever names a path. They hold nothing of the model's."""

    async def send(reply: Reply, request: Request) -> Response:
        return _response(reply)

    package, headers = files("ridgepole"), {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin"}
    found = {f"/page/{file.name}": file for file in package.joinpath("serving", "page").iterdir()}
    found["/"], found["/page/report.css"] = found.pop("/page/index.html"), package / "report/templates/page.css"
    return [
        Route(path, partial(send, Reply(file.read_bytes(), 200, media_type, headers)))
        for path, file in found.items()
        if (media_type := MEDIA_TYPES.get(file.name.rpartition(".")[2]))
    ]
