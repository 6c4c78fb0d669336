"""Where a request is answered, so that a large one never holds up a small one.

- A few plain rows: on the event loop itself, since a thread would cost more than they do. Those that arrive together
  are predicted as one batch, which changes no row's answer and costs little more than one of them.
- Other small requests: on a thread.
- Large ones: in a second process, one at a time. A thread would not do, as parsing and writing JSON hold the GIL.
"""

import asyncio
import os
import threading
from itertools import islice
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.plain_rows import FEW_ROWS, PlainRow
from ridgepole.forked import Interpreter
from ridgepole.serving.messages import Message, Question, Reply
from ridgepole.serving.service import Service, failed

SMALL_BYTES = 256 << 10  # parsed in about two milliseconds
SMALL_ROWS = 1000  # to predict; and FEW_ROWS to explain
WORKBOOKS = (b"PK", b"\xd0\xcf")  # their size says little about their rows
STOPPED = Reply.of({"error": "The server was stopped before it could answer."}, 503)


class _Waiting(NamedTuple):
    question: Question
    rows: list[PlainRow]
    reply: asyncio.Future[Reply]


class Lanes:
    def __init__(self) -> None:
        self._batches: dict[tuple[object, ...], list[_Waiting]] = {}
        self._second = Interpreter()  # started by the first large request
        self._turn = threading.Lock()
        self._closed = False

    async def reply(self, service: Service, message: Message) -> Reply:
        if len(message.body) > SMALL_BYTES or message.body.startswith(WORKBOOKS):
            return await run_in_threadpool(self._apart, service, message)
        try:
            question = Question.of(message)
            count = len(question.rows) if message.is_json else len(message.body.splitlines())
            rows = service.plain(question) if message.is_json and count <= FEW_ROWS and not message.explains else None
        except Exception as error:
            return failed(error)
        if rows is not None:
            return await self._with_others(service, question, rows)
        if count > (FEW_ROWS if message.explains else SMALL_ROWS):
            return await run_in_threadpool(self._apart, service, message)
        return await run_in_threadpool(service.reply, question)

    def _with_others(self, service: Service, question: Question, rows: list[PlainRow]) -> asyncio.Future[Reply]:
        """The batch runs as soon as the requests that have already arrived are in it. Nothing waits for more."""
        loop = asyncio.get_running_loop()
        key = loop, service, question.level, question.shares
        if key not in self._batches:
            self._batches[key] = []
            loop.call_soon(lambda: _run_batch(service, self._batches.pop(key)))
        self._batches[key].append(waiting := _Waiting(question, rows, loop.create_future()))
        return waiting.reply

    def _apart(self, service: Service, message: Message) -> Reply:
        with self._turn:
            if self._closed:
                return STOPPED
            if os.name != "posix":  # the second process is handed a descriptor, which Windows cannot do
                return service.reply(message)
            try:
                while (reply := self._second.call(_reply, (service.version, message), {})) is None:
                    self._second.call(_keep, (service,), {})
            except (RidgepoleError, OSError):
                text = "The process for large requests ended, perhaps for lack of memory. Send fewer rows at a time."
                return STOPPED if self._closed else Reply.of({"error": text}, 503)
            return reply

    def close(self) -> None:
        """Gives up any large request that is under way, and those that wait."""
        self._closed = True
        while not self._turn.acquire(timeout=0.1):
            if process := self._second.process:
                process.terminate()
        self._second.stop()
        self._turn.release()

    def open(self) -> None:
        self._closed = False


def _run_batch(service: Service, batch: list[_Waiting]) -> None:
    first = batch[0].question
    try:
        answers = service.predicted([row for waiting in batch for row in waiting.rows], first.level, first.shares)
        replies = [service.predictions(first, list(islice(answers, len(waiting.rows)))) for waiting in batch]
    except Exception:  # whichever request is to blame fails alone
        replies = [service.reply(waiting.question) for waiting in batch]
    for waiting, reply in zip(batch, replies, strict=True):
        if not waiting.reply.done():  # cancelled
            waiting.reply.set_result(reply)


_kept: Service | None = None  # in the second process


def _keep(service: Service) -> None:
    global _kept
    _kept = service


def _reply(version: str, message: Message) -> Reply | None:
    """None if this process has yet to be given that model."""
    return _kept.reply(message) if _kept and _kept.version == version else None
