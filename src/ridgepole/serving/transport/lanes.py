"""Where a request is answered, so that a large one never holds up a small one.

- A few plain rows: on the event loop itself, since a thread would cost more than they do. Those
  that arrive together are predicted as one batch, which changes no row's answer and costs little
  more than one of them.
- Other small requests: on a thread. Predictions and explanations have their own queues, and so do
  single rows of each.
- Large ones: in a second process, one at a time. A thread would not do, as parsing and writing
  JSON hold the GIL.

A request holds no thread while it waits, and leaves its queue if its client goes.
"""

import asyncio
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from typing import IO, NamedTuple

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from ridgepole.features.columns.plain_rows import FEW_ROWS, PlainRow
from ridgepole.serving.answering.messages import Reply
from ridgepole.serving.answering.questions import Question, RawRequest
from ridgepole.serving.answering.service import Service, failed
from ridgepole.serving.transport.second import SecondProcess

SMALL_ROWS = 1000  # to predict; and FEW_ROWS to explain
THREADS = 2  # for each queue; more would only contend with the event loop for the GIL


class _Waiting(NamedTuple):
    question: Question
    rows: list[PlainRow]
    reply: asyncio.Future[Reply]


class Lanes:
    def __init__(self) -> None:
        self._batches: dict[tuple[object, ...], list[_Waiting]] = {}
        # By whether a request explains, and whether it has a single row.
        self._queues: dict[tuple[bool, bool], ThreadPoolExecutor] = {
            kind: ThreadPoolExecutor(THREADS) for kind in product((False, True), (False, True))
        }
        self._second = SecondProcess()

    async def reply(self, service: Service, raw: RawRequest, receive: Receive) -> Reply:
        """For a body of SMALL_BYTES at most. `receive` tells when the client has gone."""
        if raw.is_workbook:  # its size says little about its rows
            return await self.reply_apart(service, raw, receive)
        try:
            question = Question.of(raw)
            count = len(question.rows) if raw.is_json else len(raw.body.splitlines()[1:])
            is_tiny = raw.is_json and count <= FEW_ROWS and not raw.explains
            rows = service.plain(question) if is_tiny else None
        except Exception as error:
            return failed(error)
        if rows is not None:
            return await self._with_others(service, question, rows)
        if count > (FEW_ROWS if raw.explains else SMALL_ROWS):
            return await self.reply_apart(service, raw, receive)
        work = self._queues[raw.explains, count <= 1].submit(service.reply, question)
        try:
            return await _while_connected(asyncio.wrap_future(work), receive)
        finally:
            work.cancel()  # now: its wrapper would pass that on only at the loop's next turn

    async def reply_apart(
        self, service: Service, raw: RawRequest, receive: Receive, upload: IO[bytes] | None = None
    ) -> Reply:
        """From the second process. `upload` is the body, if `raw` has only its start."""
        return await _while_connected(self._second.reply(service, raw, upload), receive)

    def _with_others(
        self, service: Service, question: Question, rows: list[PlainRow]
    ) -> asyncio.Future[Reply]:
        """Join the batch of the requests that have already arrived. It waits for no more."""
        loop = asyncio.get_running_loop()
        key = loop, service, question.level, question.shares
        if key not in self._batches:
            self._batches[key] = []
            loop.call_soon(lambda: _run_batch(service, self._batches.pop(key)))
        waiting = _Waiting(question, rows, loop.create_future())
        self._batches[key].append(waiting)
        return waiting.reply

    def close(self) -> None:
        self._second.close()


async def _while_connected(work: Awaitable[Reply], receive: Receive) -> Reply:
    """Cancel the work if the client goes. After the body, that is all that `receive` can tell."""
    reply = asyncio.ensure_future(work)
    news = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([reply, news], return_when=asyncio.FIRST_COMPLETED)
        if not reply.done() and news.result()["type"] == "http.disconnect":
            raise ClientDisconnect
        return await reply
    finally:
        reply.cancel()
        news.cancel()


def _run_batch(service: Service, batch: list[_Waiting]) -> None:
    first = batch[0].question
    rows = [row for waiting in batch for row in waiting.rows]
    try:
        answers = service.predicted(rows, first.level, first.shares)
        replies = [
            service.predictions(first, list(islice(answers, len(waiting.rows))))
            for waiting in batch
        ]
    except Exception:  # whichever request is to blame fails alone
        replies = [service.reply(waiting.question) for waiting in batch]
    for waiting, reply in zip(batch, replies, strict=True):
        if not waiting.reply.done():  # cancelled
            waiting.reply.set_result(reply)
