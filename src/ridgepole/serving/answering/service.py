"""One model, warm and ready to answer. Nothing here knows of HTTP's machinery, or of which thread it is on."""

import io
import json
import logging
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.plain_rows import NOT_PLAIN, PlainRow, gathered, moment_of, plain_row
from ridgepole.pipeline.fitted import output_names
from ridgepole.runner import Runner
from ridgepole.runner.arguments import keywords
from ridgepole.runner.predicting import threads_for
from ridgepole.serving.answering.cells import name_key, others_of, read_rows
from ridgepole.serving.answering.description import describe
from ridgepole.serving.answering.messages import CSV, JSON, XLSX, Message, Question, Refusal, Reply
from ridgepole.settings import LEVEL
from ridgepole.tables import ReadOptions, Source, open_table, write_table
from ridgepole.tables.words import quoted, shortened
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.explanation import Explanation

ENDINGS = {CSV: "csv", XLSX: "xlsx"}
PACKED = (b"\x1f\x8b", b"PAR1")  # gzip and Parquet, of which a small body can unpack to more than memory
NOTES_HEADER, HEADER_NOTES, HEADER_NOTE_LENGTH = "Ridgepole-Notes", 4, 150  # a proxy refuses long headers
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Service:
    runner: Runner
    version: str  # the same in every worker that has the same file
    sales: Sales | None
    within: str | None  # these two are the defaults of a request's own
    defaults: Mapping[str, str]
    description: dict[str, Any] = field(repr=False)

    @staticmethod
    def of(runner: Runner, version: str, *, comparables: Any, within: str | None, **reading: Any) -> "Service":
        """Each kind of request is tried once, so that no caller waits for an import or the compiler."""
        keywords(ReadOptions, reading)
        sales = comparables if isinstance(comparables, Sales | None) else runner.comparables(comparables, **reading)
        defaults = {name: reading[name] for name in ("decimal", "date_format") if reading.get(name)}
        description: dict[str, Any] = describe(runner.pipeline, sales) | {"version": version}
        service = Service(runner, version, sales, within, defaults, description)
        if typical := {column["name"]: column["typical"] for column in description["columns"]}:
            for explains in (False, True):
                service.answer(Question(explains, [typical], LEVEL, (), None, None, {}, JSON))
        return service

    def reply(self, asked: Message | Question) -> Reply:
        try:
            return self.answer(asked if isinstance(asked, Question) else Question.of(asked))
        except (Exception, pl.exceptions.PanicException) as error:
            return failed(error)

    def answer(self, question: Question) -> Reply:
        if isinstance(question.rows, bytes):
            return self._answer_file(question, question.rows)
        if question.explains:
            return self._explain_rows(question, question.rows)
        schema, notes = self.runner.pipeline.schema, list[str]()
        if (rows := self.plain(question)) is None:
            records, notes = read_rows(schema, question.rows, self._supplied(question), self._options(question))
            try:
                rows = [plain_row(schema, record) for record in records]
            except NOT_PLAIN:  # a date that stands for none
                return self._from_table(question, records, notes)
        return self.predictions(question, list(self.predicted(rows, question.level, question.shares)), notes)

    def plain(self, question: Question) -> list[PlainRow] | None:
        """The rows, unless any needs reading or is at fault."""
        schema = self.runner.pipeline.schema
        if isinstance(question.rows, bytes) or (schema.dates and self._date_format(question)):
            return None
        supplied = self._supplied(question)
        try:
            return [plain_row(schema, row | supplied) for row in question.rows]
        except NOT_PLAIN:
            return None

    def predicted(self, rows: Sequence[PlainRow], level: float, shares: tuple[float, ...]) -> Iterator[Row]:
        pipeline = self.runner.pipeline
        threads = threads_for(self.runner.settings, len(rows))
        names, values, warnings = pipeline.answers(gathered(rows), level, threads, shares)
        columns = [column.tolist() for column in values]
        return (dict(zip(names, row, strict=True)) for row in zip(*columns, warnings, strict=True))

    def predictions(self, question: Question, rows: list[Row], notes: Sequence[str] = ()) -> Reply:
        pipeline = self.runner.pipeline
        reasons = [pipeline.shortfall(question.level)]
        if pipeline.intervals:
            reasons.append(pipeline.quantile_shortfall(question.shares))
        notes = [*notes, *filter(None, reasons)]
        return Reply.of({"rows": rows, "notes": notes} if notes else {"rows": rows})

    def _from_table(self, question: Question, table: Any, notes: Sequence[str], **how: Any) -> Reply:
        found = self.runner.predict_table(table, question.level, quantiles=question.shares, **how)
        return self.predictions(question, found[output_names(question.shares)].to_dicts(), notes)

    def _options(self, question: Question) -> ReadOptions:
        return ReadOptions(**{**self.defaults, **question.reading}).given(self.runner.pipeline.schema.convention)

    def _date_format(self, question: Question) -> str | None:
        return question.reading.get("date_format") or self.defaults.get("date_format")

    def _moment(self, question: Question) -> datetime:
        convention = self.runner.pipeline.schema.convention
        return moment_of(question.as_of, self._date_format(question), convention)

    def _supplied(self, question: Question) -> dict[str, Any]:
        """The columns that `as_of` stands for."""
        if question.as_of is None:
            return {}
        pipeline = self.runner.pipeline
        supplied = pipeline.schema.at(self._moment(question))
        if not pipeline.knows_sale_date:
            keys = set(map(name_key, supplied))
            for at, row in enumerate(question.rows):
                if type(row) is dict and (name := next((own for own in row if name_key(own) in keys), None)):
                    raise Refusal.of_cell(at, name, "as_of would replace it, and it may not be the date of sale.")
        return supplied

    def _explain(self, question: Question, table: Any, **how: Any) -> Explanation:
        if question.within and self.sales is None:
            raise Refusal("within limits the distance to a comparable, and this server has none.")
        return self.runner.explain(
            table, self.sales, level=question.level, within=question.within or self.within, **how
        )

    def _explain_rows(self, question: Question, rows: list[Row]) -> Reply:
        schema = self.runner.pipeline.schema
        supplied = self._supplied(question) if schema.clock else {}  # or else a date can only be for the comparables
        records, notes = read_rows(schema, rows, supplied, self._options(question))
        if len(supplied) < len(schema.kinds):  # `explain` fills those in again, and a table needs some column
            records = [{name: record[name] for name in record if name not in supplied} for record in records]
        tables = [records]
        if self.sales and any(others := [others_of(schema, row) for row in rows]):
            tables = [[record | own] for record, own in zip(records, others, strict=True)]  # each is read by itself
        as_of = None if question.as_of is None else self._moment(question)
        return _explained([self._explain(question, table, as_of=as_of) for table in tables], notes)

    def _answer_file(self, question: Question, body: bytes) -> Reply:
        """A file is one table, and is read as `ridgepole predict` reads it."""
        runner, source = self.runner, self._source(question, body)
        reading: dict[str, Any] = {"as_of": question.as_of, **self.defaults, **question.reading}
        if question.explains:
            found = self._explain(question, source, **reading)
            if question.accepts == JSON:
                return _explained([found])
            return _file(question.accepts, lambda path: write_table([found.table()], path, found.source), found.notes)
        if question.accepts == JSON:
            return self._from_table(question, source, source.notes, **reading)
        how: dict[str, Any] = reading | {"level": question.level, "quantiles": question.shares}
        return _file(question.accepts, partial(runner.write_predictions, source, **how))

    def _source(self, question: Question, body: bytes) -> Source:
        if body.startswith(PACKED):
            raise Refusal("Send JSON, a CSV or a workbook, without compression.", 415)
        schema = self.runner.pipeline.schema
        source = open_table(io.BytesIO(body), self._options(question), expect=[*schema.kinds, schema.target])
        with source.read({}, predicting=True) as table:
            question.check_rows(table.rows)
        return source


def _file(media_type: str, write: Callable[[Path], list[str] | None], notes: Sequence[str] = ()) -> Reply:
    name = f"valued.{ENDINGS[media_type]}"
    with tempfile.TemporaryDirectory(prefix="ridgepole-") as folder:
        notes = write(Path(folder, name)) or notes
        body = Path(folder, name).read_bytes()
    told = json.dumps([shortened(note, HEADER_NOTE_LENGTH) for note in islice(notes, HEADER_NOTES)])
    return Reply(body, 200, media_type, {"Content-Disposition": f'attachment; filename="{name}"', NOTES_HEADER: told})


def _explained(parts: list[Explanation], notes: Sequence[str] = ()) -> Reply:
    first, *_ = found = [part.to_dict() for part in parts]
    rows = [row | {"row": at} for at, row in enumerate((row for part in found for row in part["rows"]), 1)]
    notes = list(dict.fromkeys([*notes, *(note for part in parts for note in part.notes)]))
    return Reply.of(first | {"rows": rows} | ({"notes": notes} if notes else {}))


def failed(error: BaseException) -> Reply:
    """A fault of the server's own is logged by its place alone, since its message may quote a row."""
    if isinstance(error, RidgepoleError):
        return Reply.refusing(error)
    places = traceback.extract_tb(error.__traceback__)[-3:]
    where = " > ".join(f"{Path(place.filename).name}:{place.lineno}" for place in places)
    logging.getLogger("ridgepole").error(f"A request failed with {type(error).__name__}, at {where}.")
    return Reply.of({"error": f"The server failed with {quoted(type(error).__name__)}. Its log says where."}, 500)
