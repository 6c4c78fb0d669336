"""What a request asks, and what it is answered. Both are plain data, which can go to another process."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from ridgepole.errors import RidgepoleError, suggestion
from ridgepole.runner.arguments import distinct_shares
from ridgepole.serving.options import MOST_DEPTH, MOST_EXPLAINED, MOST_QUANTILE_CELLS, MOST_QUANTILES, MOST_ROWS
from ridgepole.settings import LEVEL, require, require_level
from ridgepole.tables import ReadOptions
from ridgepole.tables.words import quoted, shortened

JSON, CSV = "application/json", "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
# A form on another site can send none of these without asking first.
FILES = (CSV, XLSX, "text/tab-separated-values", "application/vnd.ms-excel", "application/octet-stream")
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how xlsx and xls begin
READING = tuple(item.name for item in fields(ReadOptions) if item.init)
OPTIONS = ("level", "quantiles", "as_of", "within", *READING)
LONGEST_OPTION, LONGEST_ERROR = 100, 2000  # in characters
CONTAINERS_A_ROW = 4  # lists and objects, at the most rows
_FLAG = re.compile("--(" + "|".join(OPTIONS).replace("_", "-") + r")\b")
_dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=str).encode


@dataclass(frozen=True)
class Reply:
    body: bytes
    status: int = 200
    media_type: str = JSON
    headers: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(found: Any, status: int = 200) -> "Reply":
        try:
            text = _dumps(found)
        except ValueError:  # JSON has no NaN and no infinity
            text = _dumps(json.loads(json.dumps(found, default=str), parse_constant=lambda _: None))
        return Reply(text.encode(), status)

    @staticmethod
    def refusing(error: RidgepoleError) -> "Reply":
        """With the options under the names that a request gives them."""
        text = _FLAG.sub(lambda flag: flag[1].replace("-", "_"), error.message).replace("The stream", "The file")
        place, status = (error.place, error.status) if isinstance(error, Refusal) else ({}, 422)
        return Reply.of({"error": shortened(text, LONGEST_ERROR), **place}, status)


class Refusal(RidgepoleError):
    def __init__(self, message: str, status: int = 422, **place: Any) -> None:
        super().__init__(message)
        self.status, self.place = status, place

    @staticmethod
    def of_cell(at: int, column: str, problem: str) -> "Refusal":
        return Refusal(f"Row {at + 1:,}, column {quoted(column)}: {problem}", row=at + 1, column=column)


@dataclass(frozen=True)
class Message:
    """A request as it arrived."""

    explains: bool
    body: bytes = field(repr=False)
    is_json: bool
    query: Mapping[str, str]
    accepts: str = JSON
    charset: str | None = None  # of a body that is text, if its Content-Type has one

    @property
    def is_workbook(self) -> bool:
        return self.body.startswith(WORKBOOKS)


@dataclass(frozen=True)
class Question:
    explains: bool
    rows: list[Any] | bytes = field(repr=False)  # from JSON, or else a file
    level: float
    shares: tuple[float, ...]
    as_of: str | None
    within: str | None
    reading: dict[str, Any]
    accepts: str

    @staticmethod
    def of(message: Message) -> "Question":
        given = {name: _from_query(name, text) for name, text in message.query.items()}
        rows: Any = message.body
        if message.is_json:
            given |= _document(_in_utf8(message))
            if type(rows := given.pop("rows", None)) is not list or not rows:
                raise Refusal('"rows" must be a list of one row or more, as in {"rows": [{"column": value}]}.')
        elif message.charset:
            given.setdefault("encoding", message.charset)
        for name in given:
            if name not in OPTIONS:
                raise Refusal(f"There is no option {quoted(name)}.{suggestion(name[:LONGEST_OPTION], OPTIONS)}")
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() - {"level", "quantiles", "header"}:
            value = given[name]
            sound = type(value) is str and len(value) <= LONGEST_OPTION and value.replace("\t", "").isprintable()
            require(name, value, sound, "a short text")
        level, shares = given.pop("level", LEVEL), given.pop("quantiles", ())
        try:
            require_level(level)
            shares = distinct_shares(shares)
        except OverflowError:
            raise Refusal("level and each quantile must be between 0 and 1.") from None
        if len(shares) > MOST_QUANTILES:
            raise Refusal(f"There are {len(shares):,} quantiles, and the limit is {MOST_QUANTILES}.")
        if shares and message.explains:
            raise Refusal("An explanation has no quantiles. Ask /predict for them.")
        as_of, within = given.pop("as_of", None), given.pop("within", None)
        if within and not message.explains:
            raise Refusal("within limits the distance to a comparable, so it goes with /explain.")
        if given:
            ReadOptions(**given)
        question = Question(message.explains, rows, level, shares, as_of, within, given, message.accepts)
        if message.is_json:
            question.check_rows(len(rows))
        return question

    def check_rows(self, count: int) -> None:
        most = MOST_EXPLAINED if self.explains else min(MOST_ROWS, MOST_QUANTILE_CELLS // max(len(self.shares), 1))
        if count > most:
            raise Refusal(f"There are {count:,} rows, and the limit is {most:,}. Send them in parts.", 413)


def _from_query(name: str, text: str) -> Any:
    """Text that is not of its option's kind stays text, for the option's own check to refuse."""
    with suppress(ValueError):
        if name == "level":
            return float(text)
        if name == "quantiles":
            return [float(share) for share in text.split(",")]
    return {"true": True, "false": False}.get(text, text) if name == "header" else text


def _in_utf8(message: Message) -> bytes:
    try:
        return message.body.decode(message.charset).encode() if message.charset else message.body
    except UnicodeError:
        raise Refusal(f"The body is not in {message.charset}, its stated charset.", 400) from None


def _document(body: bytes) -> dict[str, Any]:
    containers = body.count(b"{") + body.count(b"[")
    if containers > CONTAINERS_A_ROW * MOST_ROWS:  # each would take thirty times its bytes in memory
        raise Refusal(f"There are too many rows, or lists within them. The limit is {MOST_ROWS:,} rows.", 413)
    too_deep = f"The JSON is nested too deeply. The limit is {MOST_DEPTH} levels."
    try:
        document = json.loads(body)
    except RecursionError:
        raise Refusal(too_deep, 400) from None
    except json.JSONDecodeError as error:
        raise Refusal(f"The body is not JSON: {error}.", 400) from None
    except ValueError:
        raise Refusal("The body is not in UTF-8, or has a number of thousands of digits.", 400) from None
    if type(document) is not dict:
        raise Refusal('The body must be an object, as in {"rows": [{"column": value}]}.')
    if containers > MOST_DEPTH and _is_deeper(document, MOST_DEPTH):
        raise Refusal(too_deep, 400)
    return document


def _is_deeper(document: Any, most: int) -> bool:
    level = [document]
    for _ in range(most):
        inside = (outer.values() if type(outer) is dict else outer for outer in level)
        level = [value for values in inside for value in values if type(value) in (dict, list)]
    return bool(level)
