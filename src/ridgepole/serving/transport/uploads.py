"""Receiving a request's body. A large one goes to a temporary file, and waits for no other."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import IO

from starlette.requests import Request

from ridgepole.serving.answering.messages import Refusal
from ridgepole.serving.options import MOST_BYTES, MOST_WAITING_BYTES, SMALL_BYTES

PATIENCE = 30  # seconds for each further SMALL_BYTES of a large body


def check_headers(request: Request) -> None:
    stated = request.headers.get("content-length", "")
    _check_size(int(stated) if stated.isdecimal() else 0)
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Refusal("Send the body without compression.", 415)


async def next_block(stream: AsyncIterator[bytes]) -> bytes:
    """Just over SMALL_BYTES of a body, or else all that is left of it."""
    chunks = []
    size = 0
    async for chunk in stream:
        chunks.append(chunk)
        size += len(chunk)
        if size > SMALL_BYTES:
            break
    return b"".join(chunks)


class Uploads:
    """The large bodies that are arriving, or that wait for their answer."""

    def __init__(self) -> None:
        self._sizes: dict[IO[bytes], int] = {}

    @contextmanager
    def new_file(self) -> Iterator[IO[bytes]]:
        try:
            with tempfile.TemporaryFile(prefix="ridgepole-") as file:
                self._sizes[file] = 0
                try:
                    yield file
                finally:
                    del self._sizes[file]
        except OSError as error:
            raise Refusal(f"The server cannot store a large body: {error.strerror}.", 503) from None

    async def receive(self, file: IO[bytes], block: bytes, rest: AsyncIterator[bytes]) -> None:
        """Write the body's first `block`, and then the `rest`, to a file from `new_file`."""
        while block:
            self._sizes[file] += len(block)
            _check_size(self._sizes[file])
            if sum(self._sizes.values()) > MOST_WAITING_BYTES:
                raise Refusal("Too many large requests are waiting. Try again later.", 503)
            file.write(block)
            try:
                async with asyncio.timeout(PATIENCE):
                    block = await next_block(rest)
            except TimeoutError:
                slowest = f"{SMALL_BYTES >> 10} KB in {PATIENCE} seconds"
                raise Refusal(f"The body came too slowly: less than {slowest}.", 408) from None
        file.seek(0)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise Refusal(
            f"The body is over the limit of {MOST_BYTES >> 20} MB. Send the rows in parts.", 413
        )
