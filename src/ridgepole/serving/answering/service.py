"""One model, warm and ready to answer."""

import io
import json
import logging
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.plain_rows import (
    NOT_PLAIN,
    PlainRow,
    gathered,
    moment_of,
    plain_row,
)
from ridgepole.pipeline.fitted import output_names
from ridgepole.runner import Runner
from ridgepole.runner.arguments import keywords
from ridgepole.runner.predicting import threads_for
from ridgepole.serving.answering.cells import name_key, others_of, read_rows
from ridgepole.serving.answering.description import describe
from ridgepole.serving.answering.messages import CSV, JSON, SERVER, XLSX, Refusal, Reply, worded
from ridgepole.serving.answering.questions import Question, RawRequest
from ridgepole.tables import ReadOptions, Source, open_table, write_table
from ridgepole.tables.words import quoted, shortened
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.explanation import Explanation

ENDINGS = {CSV: "csv", XLSX: "xlsx"}
# How gzip and Parquet begin. A small body of either can unpack to more than the memory.
PACKED = (b"\x1f\x8b", b"PAR1")
NOTES_HEADER = "Ridgepole-Notes"
HEADER_NOTES = 4  # at most, since a proxy refuses long headers
HEADER_NOTE_LENGTH = 150
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Service:
    """Answers questions with one model, on any thread or in any process."""

    runner: Runner
    version: str  # the same in every worker that has the same file
    sales: Sales | None
    within: str | None  # unless a request gives its own
    defaults: Mapping[str, str]  # likewise, of the reading options
    description: dict[str, Any] = field(repr=False)

    @staticmethod
    def of(
        runner: Runner, version: str, *, comparables: Any, within: str | None, **reading: Any
    ) -> "Service":
        """Each kind of request is tried once, so that no caller waits for imports or compiling."""
        keywords(ReadOptions, reading)
        sales = comparables
        if not isinstance(comparables, Sales | None):
            sales = runner.comparables(comparables, **reading)
        defaults = {name: reading[name] for name in ("decimal", "date_format") if reading.get(name)}
        description: dict[str, Any] = describe(runner.pipeline, sales) | {"version": version}
        service = Service(runner, version, sales, within, defaults, description)
        typical = {column["name"]: column["typical"] for column in description["columns"]}
        if typical:
            for explains in (False, True):
                service.answer(Question(explains, [typical]))
        return service

    def reply(self, asked: RawRequest | Question) -> Reply:
        """The answer, or else the refusal. It raises nothing."""
        try:
            return self.answer(asked if isinstance(asked, Question) else Question.of(asked))
        except (Exception, pl.exceptions.PanicException) as error:
            return failed(error)

    def answer(self, question: Question) -> Reply:
        if isinstance(question.rows, bytes):
            return self._answer_file(question, question.rows)
        if question.explains:
            return self._explain_rows(question, question.rows)
        return self._predict_rows(self._with_dates_in_rows(question))

    def _predict_rows(self, question: Question) -> Reply:
        assert isinstance(question.rows, list)
        schema = self.runner.pipeline.schema
        notes: list[str] = []
        rows = self.plain(question)
        if rows is None:
            supplied = self._supplied(question)
            records, notes = read_rows(schema, question.rows, supplied, self._options(question))
            try:
                rows = [plain_row(schema, record) for record in records]
            except NOT_PLAIN:  # a date that stands for none
                return self._from_table(question, records, notes)
        predicted = self.predicted(rows, question.level, question.shares)
        return self.predictions(question, list(predicted), notes)

    def plain(self, question: Question) -> list[PlainRow] | None:
        """The rows, unless any needs reading or is at fault."""
        schema = self.runner.pipeline.schema
        question = self._with_dates_in_rows(question)
        if isinstance(question.rows, bytes) or (schema.dates and self._date_format(question)):
            return None
        supplied = self._supplied(question)
        try:
            return [plain_row(schema, row | supplied) for row in question.rows]
        except NOT_PLAIN:
            return None

    def predicted(
        self, rows: Sequence[PlainRow], level: float, shares: tuple[float, ...]
    ) -> Iterator[Row]:
        """Each row's prediction, range, quantiles and warning."""
        pipeline = self.runner.pipeline
        threads = threads_for(self.runner.settings, len(rows))
        names, values, warnings = pipeline.answers(gathered(rows), level, threads, shares)
        columns = [column.tolist() for column in values]
        return (dict(zip(names, row, strict=True)) for row in zip(*columns, warnings, strict=True))

    def predictions(self, question: Question, rows: list[Row], notes: Sequence[str] = ()) -> Reply:
        """The reply that holds these predictions, with a note on any range that they lack."""
        pipeline = self.runner.pipeline
        reasons = [pipeline.shortfall(question.level)]
        if pipeline.intervals:
            reasons.append(pipeline.quantile_shortfall(question.shares))
        notes = [SERVER.word(note) for note in (*notes, *reasons) if note]
        return Reply.of({"rows": rows, "notes": notes} if notes else {"rows": rows})

    def _from_table(
        self, question: Question, table: Any, notes: Sequence[str], **how: Any
    ) -> Reply:
        found = self.runner.predict_table(table, question.level, quantiles=question.shares, **how)
        return self.predictions(question, found[output_names(question.shares)].to_dicts(), notes)

    def _options(self, question: Question) -> ReadOptions:
        stated = ReadOptions(**{**self.defaults, **question.reading})
        return stated.given(self.runner.pipeline.schema.convention)

    def _date_format(self, question: Question) -> str | None:
        return question.reading.get("date_format") or self.defaults.get("date_format")

    def _moment(self, question: Question) -> datetime:
        convention = self.runner.pipeline.schema.convention
        return moment_of(question.as_of, self._date_format(question), convention)

    def _supplied(self, question: Question) -> dict[str, Any]:
        """The cells that `as_of` stands for."""
        if question.as_of is None:
            return {}
        supplied = self.runner.pipeline.schema.at(self._moment(question))
        self._check_replaceable(question)
        return supplied

    def _with_dates_in_rows(self, question: Question) -> Question:
        """The same question, with each of a list of dates turned into cells of its own row."""
        if not question.dates:
            return question
        cells_at = cache(self.runner.pipeline.schema.at)
        rows = [
            row | cells_at(date) if date and type(row) is dict else row
            for row, date in zip(question.rows, question.dates, strict=True)
        ]
        self._check_replaceable(question)
        return replace(question, rows=rows, dates=())

    def _check_replaceable(self, question: Question) -> None:
        """A valuation date may replace a row's own time only if that is surely the time of sale."""
        pipeline = self.runner.pipeline
        if pipeline.knows_sale_date:
            return
        clock = set(map(name_key, pipeline.schema.clock))
        for at, row in enumerate(question.rows):
            for name in row if type(row) is dict else ():
                if name_key(name) in clock:
                    problem = "as_of would replace it, and it may not be the date of sale."
                    raise Refusal.of_cell(at, name, problem)

    def _explain(self, question: Question, table: Any, **how: Any) -> Explanation:
        if question.within and self.sales is None:
            raise Refusal("within limits the distance to a comparable, and this server has none.")
        return self.runner.explain(
            table, self.sales, level=question.level, within=question.within or self.within, **how
        )

    def _explain_rows(self, question: Question, rows: list[Row]) -> Reply:
        schema = self.runner.pipeline.schema
        # If the model has no clock, a date can only be for the comparables.
        supplied = self._supplied(question) if schema.clock else {}
        records, notes = read_rows(schema, rows, supplied, self._options(question))
        # `explain` fills the supplied columns in again, but a table needs some column.
        if len(supplied) < len(schema.kinds):
            records = [
                {name: record[name] for name in record if name not in supplied}
                for record in records
            ]
        others = [others_of(schema, row) for row in rows] if self.sales else []
        tables = [records]
        if any(others):  # those cells have not been read, so each row is a table by itself
            tables = [[record | own] for record, own in zip(records, others, strict=True)]
        as_of = None if question.as_of is None else self._moment(question)
        parts = [self._explain(question, table, as_of=as_of) for table in tables]
        return _explained(parts, notes)

    def _answer_file(self, question: Question, body: bytes) -> Reply:
        """A file is one table, and is read as `ridgepole predict` reads it."""
        source = self._source(question, body)
        reading: dict[str, Any] = {"as_of": question.as_of, **self.defaults, **question.reading}
        if question.explains:
            found = self._explain(question, source, **reading)
            if question.accepts == JSON:
                return _explained([found])
            write = partial(write_table, [found.table()], source=found.source)
            return _file(question.accepts, write, found.notes)
        if question.accepts == JSON:
            return self._from_table(question, source, source.notes, **reading)
        how: dict[str, Any] = reading | {"level": question.level, "quantiles": question.shares}
        return _file(question.accepts, partial(self.runner.write_predictions, source, **how))

    def _source(self, question: Question, body: bytes) -> Source:
        if body.startswith(PACKED):
            raise Refusal("Send JSON, a CSV or a workbook, without compression.", 415)
        schema = self.runner.pipeline.schema
        expected = [*schema.kinds, schema.target]
        options = self._options(question)
        source = open_table(io.BytesIO(body), options, expect=expected, stream_name="The file")
        with source.read({}, predicting=True) as table:
            question.check_rows(table.rows)
        return source


def _file(
    media_type: str, write: Callable[[Path], list[str] | None], notes: Sequence[str] = ()
) -> Reply:
    """The reply that holds what `write` writes. It may return notes, in place of `notes`."""
    name = f"valued.{ENDINGS[media_type]}"
    with tempfile.TemporaryDirectory(prefix="ridgepole-") as folder:
        notes = write(Path(folder, name)) or notes
        body = Path(folder, name).read_bytes()
    told = [shortened(SERVER.word(note), HEADER_NOTE_LENGTH) for note in notes[:HEADER_NOTES]]
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        NOTES_HEADER: json.dumps(told),
    }
    return Reply(body, 200, media_type, headers)


def _explained(parts: list[Explanation], notes: Sequence[str] = ()) -> Reply:
    """The reply that joins some explanations, with their rows numbered from 1."""
    found = [part.to_dict() for part in parts]
    rows = (row for part in found for row in part["rows"])
    joined = found[0] | {"rows": [row | {"row": number} for number, row in enumerate(rows, 1)]}
    notes = [*notes, *(note for part in parts for note in part.notes)]
    if notes:
        joined["notes"] = list(dict.fromkeys(notes))
    return Reply.of(worded(joined))


def failed(error: BaseException) -> Reply:
    """The reply for an error.

    A fault of the server's own is logged by its place alone, since its message may quote a row.
    """
    if isinstance(error, RidgepoleError):
        return Reply.refusing(error)
    places = traceback.extract_tb(error.__traceback__)[-3:]
    where = " > ".join(f"{Path(place.filename).name}:{place.lineno}" for place in places)
    kind = type(error).__name__
    logging.getLogger("ridgepole").error(f"A request failed with {kind}, at {where}.")
    return Reply.of({"error": f"The server failed with {quoted(kind)}. Its log says where."}, 500)
