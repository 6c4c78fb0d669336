"""`--where`: a condition on rows, as a Polars SQL expression."""

from dataclasses import dataclass

import polars as pl

from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.tables import Source

_QUOTES = """Put a column's name in "double quotes" if it has a space, and text or a date in 'single quotes'."""


@dataclass(frozen=True)
class Where:
    condition: str
    columns: dict[str, str]  # each name in the condition, and the frames' own for it

    @staticmethod
    def of(condition: str, source: Source) -> "Where":
        try:
            names = pl.sql_expr(condition).meta.root_names()
        except pl.exceptions.PolarsError as error:
            raise UsageError(f"--where {condition!r} is not a condition in SQL: {_reason(error)}. {_QUOTES}") from None
        if not names:
            raise UsageError(f"--where {condition!r} names no column. {_QUOTES}")
        return Where(condition, {name: source.require(name, "--where") for name in names})

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A row for which it is unknown, because of a gap, does not meet it."""
        named = pl.DataFrame({name: frame[own] for name, own in self.columns.items()})
        try:  # as a query, which knows the columns' types and so can compare a date with '2020-01-01'
            met = named.sql(f"SELECT ({self.condition}\n) AS met FROM self").to_series()
        except pl.exceptions.PolarsError as error:
            raise RidgepoleError(f"--where {self.condition!r} does not fit the table: {_reason(error)}.") from None
        if met.dtype != pl.Boolean or len(met) != frame.height:
            raise UsageError(f"--where {self.condition!r} is not true or false of each row. Try one such as rooms > 2.")
        return frame.filter(met)


def _reason(error: Exception) -> str:
    return str(error).splitlines()[0].rstrip(". ")
