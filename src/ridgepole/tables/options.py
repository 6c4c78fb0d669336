"""What the user may say about a table, when reading it should not decide."""

import io
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from ridgepole.errors import Option, UsageError
from ridgepole.tables.dates.forms import MONTH_NAME, QUARTER_NAME
from ridgepole.tables.dates.single import check_date_format

Kind = Literal["number", "date", "text"]

Wanted = Kind | Literal["time", "time part"] | None
"""How to read a column: as a given kind, or with None, as whatever its values are.

A "time" is dates if its cells are dates in any form. If they name months or quarters, it is their
numbers. Otherwise it is as None. A "time part" is numbers, which may be written as such names.
"""

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}
_BY_NAME = {name: sep for sep, name in SEPARATORS.items()} | {"\\t": "\t"}
Value = TypeVar("Value")


@dataclass(frozen=True)
class Convention:
    """How a model's training table was written.

    It settles what later rows leave open, and overrules nothing. Each dict is by column.
    """

    decimals: dict[str, str] = field(default_factory=dict)
    orders: dict[str, str] = field(default_factory=dict)  # of the day and the month
    date_format: str | None = None  # one that had to be stated
    encoding: str | None = None  # unless it was Unicode
    semicolons: bool = False
    forms: dict[str, tuple[str, ...]] = field(default_factory=dict)  # see dates/forms.py
    periods: dict[str, str] = field(default_factory=dict)  # for dates such as "Q4 2023"

    @property
    def all_forms(self) -> set[str]:
        """For a date that belongs to no one column."""
        return {form for forms in self.forms.values() for form in forms}

    def renamed(self, new_names: Mapping[str, str]) -> "Convention":
        def rename(by_column: dict[str, Value]) -> dict[str, Value]:
            return {new_names.get(name, name): value for name, value in by_column.items()}

        return replace(
            self,
            decimals=rename(self.decimals),
            orders=rename(self.orders),
            forms=rename(self.forms),
            periods=rename(self.periods),
        )

    def wanted(self, name: str, kind: Wanted) -> Wanted:
        """How to read a column of this kind, given how training's was written."""
        had_names = not {MONTH_NAME, QUARTER_NAME}.isdisjoint(self.forms.get(name, ()))
        return "time part" if kind == "number" and had_names else kind


@dataclass(frozen=True)
class ReadOptions:
    """Each None is decided from the table. `sheet` is a name, or a position counted from 1."""

    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    convention: Convention = field(default=Convention(), init=False, repr=False)

    def given(self, convention: Convention) -> "ReadOptions":
        """These options, for a table that a model with this convention is to read."""
        options = copy(self)
        object.__setattr__(options, "convention", convention)
        object.__setattr__(options, "date_format", self.date_format or convention.date_format)
        return options

    def __post_init__(self) -> None:
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.sep is not None:
            object.__setattr__(self, "sep", _separator(self.sep))
        if self.decimal not in (None, ".", ","):
            raise UsageError(Option("decimal"), f' must be "." or ",", not {self.decimal!r}.')
        check_date_format(self.date_format)
        if self.header not in (None, True, False):
            raise UsageError(f"header must be True, False or None, not {self.header!r}.")
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise UsageError(
                Option("sheet"), f" must be a sheet's name or its position, not {self.sheet!r}."
            )


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError, ValueError):
        named = Option("encoding", encoding, shown=repr(encoding))
        raise UsageError(named, " is not known. Try utf-8, utf-16, gbk or cp1252.") from None


def _separator(given: object) -> str:
    sep = _BY_NAME.get(str(given).lower(), str(given))
    if len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0':
        raise UsageError(
            Option("sep"), f' must be one punctuation mark, "tab" or "space", not {given!r}.'
        )
    return sep
