"""What the user may say about a table, when reading it should not decide."""

import io
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from ridgepole.errors import UsageError

Kind = Literal["number", "date", "text"]

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}
_BY_NAME = {name: sep for sep, name in SEPARATORS.items()} | {"\\t": "\t"}


@dataclass(frozen=True)
class Convention:
    """How a model's training table was written. It settles what later rows leave open, and overrules nothing."""

    decimals: dict[str, str] = field(default_factory=dict)  # by column
    orders: dict[str, str] = field(default_factory=dict)  # of the fields of a date, by column
    date_format: str | None = None  # one that had to be stated
    encoding: str | None = None  # unless it was Unicode
    semicolons: bool = False

    def renamed(self, own: Mapping[str, str]) -> "Convention":
        decimals, orders = ({own.get(name, name): by[name] for name in by} for by in (self.decimals, self.orders))
        return replace(self, decimals=decimals, orders=orders)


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
        options = copy(self)
        object.__setattr__(options, "convention", convention)
        object.__setattr__(options, "date_format", self.date_format or convention.date_format)
        return options

    def __post_init__(self) -> None:
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except (LookupError, TypeError, ValueError):
                raise UsageError(
                    f"--encoding {self.encoding!r} is not known. Try utf-8, utf-16, gbk or cp1252."
                ) from None
        if self.sep is not None:
            sep = _BY_NAME.get(str(self.sep).lower(), str(self.sep))
            if len(sep) != 1 or not sep.isascii() or sep.isalnum() or sep in '"\r\n\0':
                raise UsageError(f'--sep must be one punctuation mark, "tab" or "space", not {self.sep!r}.')
            object.__setattr__(self, "sep", sep)
        if self.decimal not in (None, ".", ","):
            raise UsageError(f'--decimal must be "." or ",", not {self.decimal!r}.')
        if self.date_format is not None and not _gives_year(self.date_format):
            raise UsageError(
                f"--date-format must be a pattern with a year, such as %d/%m/%Y, not {self.date_format!r}."
            )
        if self.header not in (None, True, False):
            raise UsageError(f"header must be True, False or None, not {self.header!r}.")
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise UsageError(f"--sheet must be a sheet's name or its position, not {self.sheet!r}.")


def _gives_year(pattern: str) -> bool:
    try:
        written = datetime.fromisoformat("2014-10-13T00:00Z").strftime(pattern)
        return datetime.strptime(written, pattern).year == 2014
    except Exception:  # a repeated directive raises re.error
        return False
