"""What a request asks: its rows and its options, checked. Both forms can go to another process."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ridgepole.errors import suggestion
from ridgepole.features.columns.plain_rows import NOT_PLAIN, plain_date
from ridgepole.runner.arguments import distinct_shares
from ridgepole.serving.answering.messages import JSON, OPTIONS, WORKBOOKS, Refusal
from ridgepole.serving.options import (
    MOST_DEPTH,
    MOST_EXPLAINED,
    MOST_QUANTILE_CELLS,
    MOST_QUANTILES,
    MOST_ROWS,
)
from ridgepole.settings import LEVEL, require, require_level
from ridgepole.tables import ReadOptions
from ridgepole.tables.words import quoted

LONGEST_OPTION = 100  # characters
CONTAINERS_A_ROW = 4  # lists and objects, at the most rows


@dataclass(frozen=True)
class RawRequest:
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
    """A request whose options are known to be sound. Its cells have not been read yet."""

    explains: bool
    rows: list[Any] | bytes = field(repr=False)  # from JSON, or else a file
    level: float = LEVEL
    shares: tuple[float, ...] = ()  # of the quantiles
    as_of: str | None = None
    within: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    accepts: str = JSON
    dates: Sequence[datetime | None] = ()  # instead of `as_of`: each row's, or None for its own

    @staticmethod
    def of(request: RawRequest) -> "Question":
        rows, given = _rows_and_options(request)
        lists_dates = type(given.get("as_of")) is list
        dates = _dates(given.pop("as_of"), rows, request) if lists_dates else ()
        _check_names_and_texts(given)
        given = {name: value for name, value in given.items() if value is not None}
        level, shares = _level_and_shares(given.pop("level", LEVEL), given.pop("quantiles", ()))
        as_of = given.pop("as_of", None)
        within = given.pop("within", None)
        if shares and request.explains:
            raise Refusal("An explanation has no quantiles. Ask /predict for them.")
        if within and not request.explains:
            raise Refusal("within limits the distance to a comparable, so it goes with /explain.")
        if given:
            ReadOptions(**given)  # which checks them
        question = Question(
            request.explains, rows, level, shares, as_of, within, given, request.accepts, dates
        )
        if request.is_json:
            question.check_rows(len(rows))
        return question

    def check_rows(self, count: int) -> None:
        if self.explains:
            most = MOST_EXPLAINED
        else:
            most = min(MOST_ROWS, MOST_QUANTILE_CELLS // max(len(self.shares), 1))
        if count > most:
            raise Refusal(
                f"There are {count:,} rows, and the limit is {most:,}. Send them in parts.", 413
            )


def _rows_and_options(request: RawRequest) -> tuple[list[Any] | bytes, dict[str, Any]]:
    """An option that stands beside the rows in JSON overrules one in the query."""
    given = {name: _from_query(name, text) for name, text in request.query.items()}
    if not request.is_json:
        if request.charset:
            given.setdefault("encoding", request.charset)
        return request.body, given
    given |= _document(_in_utf8(request))
    rows = given.pop("rows", None)
    if type(rows) is not list or not rows:
        raise Refusal(
            '"rows" must be a list of one row or more, as in {"rows": [{"column": value}]}.'
        )
    return rows, given


def _dates(texts: list[Any], rows: Sequence[Any], request: RawRequest) -> list[datetime | None]:
    """The dates of an `as_of` that lists one for each row."""
    if request.explains:
        raise Refusal("An explanation has one as_of for all its rows. Only /predict takes a list.")
    if len(texts) == len(rows):
        with suppress(*NOT_PLAIN):
            return [plain_date(text, None) for text in texts]
    raise Refusal('as_of must be one date, or list one such as "2025-06-30" for each row.')


def _check_names_and_texts(given: dict[str, Any]) -> None:
    for name, value in given.items():
        if name not in OPTIONS:
            near = suggestion(name[:LONGEST_OPTION], OPTIONS)
            raise Refusal(f"There is no option {quoted(name)}.{near}")
        if value is not None and name not in ("level", "quantiles", "header"):
            require(name, value, _is_short_text(value), "a short text")


def _is_short_text(value: Any) -> bool:
    if type(value) is not str:
        return False
    return len(value) <= LONGEST_OPTION and value.replace("\t", "").isprintable()


def _level_and_shares(level: Any, quantiles: Any) -> tuple[float, tuple[float, ...]]:
    try:
        require_level(level)
        shares = distinct_shares(quantiles)
    except OverflowError:  # from a whole number that is too large for a float
        raise Refusal("level and each quantile must be between 0 and 1.") from None
    if len(shares) > MOST_QUANTILES:
        raise Refusal(f"There are {len(shares):,} quantiles, and the limit is {MOST_QUANTILES}.")
    return level, shares


def _from_query(name: str, text: str) -> Any:
    """Text that is not of its option's kind stays text, for the option's own check to refuse."""
    with suppress(ValueError):
        if name == "level":
            return float(text)
        if name == "quantiles":
            return [float(share) for share in text.split(",")]
    return {"true": True, "false": False}.get(text, text) if name == "header" else text


def _in_utf8(request: RawRequest) -> bytes:
    try:
        return request.body.decode(request.charset).encode() if request.charset else request.body
    except UnicodeError:
        raise Refusal(f"The body is not in {request.charset}, its stated charset.", 400) from None


def _document(body: bytes) -> dict[str, Any]:
    """The JSON object that a body holds."""
    containers = body.count(b"{") + body.count(b"[")
    if containers > CONTAINERS_A_ROW * MOST_ROWS:  # each would take thirty times its bytes
        raise Refusal(
            f"There are too many rows, or lists within them. The limit is {MOST_ROWS:,} rows.", 413
        )
    too_deep = f"The JSON is nested too deeply. The limit is {MOST_DEPTH} levels."
    try:
        document = json.loads(body)
    except RecursionError:
        raise Refusal(too_deep, 400) from None
    except json.JSONDecodeError as error:
        raise Refusal(f"The body is not JSON: {error}.", 400) from None
    except ValueError:
        raise Refusal(
            "The body is not in UTF-8, or has a number of thousands of digits.", 400
        ) from None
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
