"""What a request is answered or refused with, in the server's own words for its options."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from ridgepole.errors import Face, Message, Option, Part, RidgepoleError, as_keyword
from ridgepole.tables import ReadOptions
from ridgepole.tables.words import quoted, shortened

JSON = "application/json"
CSV = "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
# A form on another site can send none of these without asking first.
FILES = (
    CSV,
    XLSX,
    "text/tab-separated-values",
    "application/vnd.ms-excel",
    "application/octet-stream",
)
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # how xlsx and xls begin
READING = tuple(item.name for item in fields(ReadOptions) if item.init)
OPTIONS = ("level", "quantiles", "as_of", "within", *READING)  # that a request can give
LONGEST_ERROR = 2000  # characters
_dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=str).encode


def _as_parameter(option: Option) -> str:
    if not option.values:
        return option.name
    return as_keyword(option, partial(json.dumps, ensure_ascii=False))


SERVER = Face(_as_parameter, offers=OPTIONS.__contains__)


def worded(found: Any) -> Any:
    """Plain data, with every Message within it in the server's words."""
    if isinstance(found, Message):
        return SERVER.word(found)
    if isinstance(found, dict):
        return {key: worded(value) for key, value in found.items()}
    if isinstance(found, list | tuple):
        return [worded(value) for value in found]
    return found


@dataclass(frozen=True)
class Reply:
    """An answer as plain data, which can come from another process."""

    body: bytes
    status: int = 200
    media_type: str = JSON
    headers: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def of(found: Any, status: int = 200) -> "Reply":
        try:
            text = _dumps(found)
        except ValueError:  # JSON has no NaN and no infinity
            with_nulls = json.loads(json.dumps(found, default=str), parse_constant=lambda _: None)
            text = _dumps(with_nulls)
        return Reply(text.encode(), status)

    @staticmethod
    def refusing(error: RidgepoleError) -> "Reply":
        """The error on one line, with its place and the options that would settle it."""
        refusal = error if isinstance(error, Refusal) else Refusal(error.message)
        text = SERVER.word(refusal.message).replace("\n", " ")
        found = {"error": shortened(text, LONGEST_ERROR), **refusal.place}
        remedies = SERVER.remedies(refusal.message)
        if remedies:
            found["remedies"] = [_as_data(option) for option in remedies]
        return Reply.of(found, refusal.status)


def _as_data(option: Option) -> dict[str, Any]:
    return {"option": option.name, "choices": list(option.values)}


class Refusal(RidgepoleError):
    """An error with its HTTP status. `place` has any `row` and `column` that are at fault."""

    def __init__(self, message: str, status: int = 422, **place: Any) -> None:
        super().__init__(message)
        self.status = status
        self.place = place

    @staticmethod
    def of_cell(at: int, column: str, *problem: Part) -> "Refusal":
        """The refusal of one cell, in the row at position `at`."""
        message = Message(f"Row {at + 1:,}, column {quoted(column)}: ", *problem)
        return Refusal(message, row=at + 1, column=column)
