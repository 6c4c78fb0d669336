"""The columns that a model reads, found in a table and gathered into arrays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array, take
from ridgepole.errors import RidgepoleError, suggestion
from ridgepole.tables import Convention, Kind, Source, match_key

MICROSECONDS_A_DAY = 86_400_000_000
EPOCH = datetime(1970, 1, 1)
FEW_ROWS = 256  # looking each one up is quicker than finding the distinct ones first
_WHOLE = re.compile(r"0*(\d+?)(?:\.0+)?")


def level_key(text: str | None) -> str:
    """The form in which a category's levels match. A spreadsheet turns 02134 into 2134, and pandas into 2134.0."""
    key = match_key(text or "")
    return whole[1] if key[:1].isdigit() and (whole := _WHOLE.fullmatch(key)) else key


@dataclass(frozen=True, slots=True)
class Text:
    """A text column: row r holds values[index[r]]."""

    values: Sequence[str | None]
    index: Array

    @staticmethod
    def of(column: pl.Series) -> "Text":
        if column.dtype != pl.String:  # codes that were read as numbers
            column = column.cast(pl.Int64).cast(pl.String)
        if len(column) <= FEW_ROWS:
            return Text(column.to_list(), np.arange(len(column)))
        distinct = column.drop_nulls().unique()
        index = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(len(distinct))
        return Text([*distinct.to_list(), None], index.to_numpy())

    def used(self) -> "Text":
        """Without the values that none of its rows holds."""
        if len(self.values) == 1 == len(self.index):
            return self
        used, index = np.unique(self.index, return_inverse=True)
        return Text([self.values[at] for at in used.tolist()], index)

    def counts(self, rows: Any = slice(None)) -> list[int]:
        """How many of these rows hold each value."""
        return list(np.bincount(self.index[rows], minlength=len(self.values)).tolist())


@dataclass(frozen=True)
class Raw:
    """Rows as they were read, before anything learned is applied."""

    numbers: Array  # (rows, numbers + dates) float64, NaN for missing; a date is days since 1970
    texts: tuple[Text, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Raw":
        return Raw(take(self.numbers, rows), tuple(Text(text.values, text.index[rows]) for text in self.texts))

    def of(self, schema: "Schema", names: Sequence[str]) -> list[Text]:
        """Some text columns, with only the values that are worth reading."""
        return [self.texts[schema.texts.index(name)].used() for name in names]


@dataclass(frozen=True)
class Schema:
    target: str
    numbers: tuple[str, ...]
    dates: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    table: tuple[str, ...] = ()  # every column of the training table, in order
    by_position: bool = False  # that table had no header
    clock: tuple[str, ...] = ()  # when a row happened: a date column, or a year and perhaps a month column
    mixed: tuple[str, ...] = ()  # texts whose cells give numbers
    worded: tuple[str, ...] = ()  # texts whose cells give words
    free: tuple[str, ...] = ()  # and of those, the ones that give nothing else
    plausible: tuple[tuple[float, float], ...] = ()  # for each date, in days: beyond these it only stands for none
    convention: Convention = field(default_factory=Convention)

    @cached_property
    def category_places(self) -> list[int]:
        """Those of the texts that are categories."""
        return [at for at, name in enumerate(self.texts) if name not in self.mixed and name not in self.free]

    @cached_property
    def categories(self) -> tuple[str, ...]:
        return tuple(self.texts[at] for at in self.category_places)

    @cached_property
    def clock_places(self) -> list[int]:
        """Those of the clock's columns, among a Raw's numbers."""
        return [list(self.kinds).index(name) for name in self.clock]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The features, in the order of a Raw's columns."""
        groups: dict[Kind, tuple[str, ...]] = {"number": self.numbers, "date": self.dates, "text": self.texts}
        return {name: kind for kind, names in groups.items() for name in names}

    def gather(self, frame: pl.DataFrame) -> Raw:
        columns = [frame[name].to_numpy() for name in self.numbers]
        columns += [frame[name].to_physical().to_numpy() / MICROSECONDS_A_DAY for name in self.dates]
        numbers = np.array(columns).T if columns else np.zeros((frame.height, 0))
        return Raw(self.without_stand_ins(numbers), tuple(Text.of(frame[name]) for name in self.texts))

    def stand_ins(self, frame: pl.DataFrame, raw: Raw) -> Array:
        """(rows, dates): whether each date was so far off that `gather` made a gap of it."""
        gaps = np.isnan(raw.numbers[:, len(self.numbers) :])
        for own, name in zip(gaps.T, self.dates, strict=True):
            own &= frame[name].is_not_null().to_numpy()
        return gaps

    def without_stand_ins(self, numbers: Array) -> Array:
        """Changes a Raw's `numbers` in place."""
        for days, (first, last) in zip(numbers.T[len(self.numbers) :], self.plausible, strict=False):
            days[(days < first) | (days > last)] = np.nan
        return numbers

    def locate(self, source: Source, wanted: Sequence[str]) -> dict[str, str]:
        """The source's own name for each wanted column. One that gives only words may be absent."""
        found = {name: own for name in wanted if (own := source.find(name))}
        if not source.has_header or (self.by_position and not all(name in found for name in wanted)):
            unscored = [name for name in self.table if name != self.target]
            used = [name for name in self.table if name in self.kinds]
            plain = [name for name in used if name not in self.free]
            # A file may end in the target even when it is not needed. An array that is too wide is a mistake.
            scored = [*unscored, self.target] if self.target in wanted or source.path else unscored
            given = [own for own in source.names if own not in source.index]
            for columns in (self.table, unscored, scored, used, plain):
                if len(columns) == len(given) and set(wanted) <= {*columns, *self.free}:
                    return {name: own for name, own in zip(columns, given, strict=True) if name in wanted}
            counts = f"{len(unscored)} and then the target" if self.target in wanted else f"{len(unscored)}"
            raise RidgepoleError(
                f"{source.name} has {len(given)} columns, which are matched by position, and the model needs {counts}."
            )
        if missing := [name for name in wanted if name not in found and name not in self.free]:
            shown = ", ".join(f'"{name}"' for name in missing[:8]) + (", …" if len(missing) > 8 else "")
            spare = [own for own in source.names if own not in found.values()]
            way = " For rows with no date yet, pass --as-of DATE." if missing[0] in self.clock else ""
            raise RidgepoleError(
                f"{source.name} has no column {shown}, which the model needs.{suggestion(missing[0], spare)}{way}"
            )
        return found

    def at(self, moment: datetime) -> dict[str, Any]:
        """The clock columns' values at a moment."""
        if not self.clock:
            several = " Train with --time COL to say which date is the sale's." if self.dates else ""
            raise RidgepoleError(f"This model has no date of sale, so --as-of would change nothing.{several}")
        if self.clock[0] in self.dates:
            limits = dict(zip(self.dates, self.plausible, strict=False))
            first, last = limits.get(self.clock[0], (-np.inf, np.inf))
            if not first <= (moment - EPOCH) / timedelta(days=1) <= last:
                raise RidgepoleError(
                    f"--as-of {moment.date()} is decades from the dates that this model learned from, "
                    "so nothing can be valued at it. Check the year."
                )
            return {self.clock[0]: moment}
        return dict(zip(self.clock, map(float, (moment.year, moment.month, moment.day)), strict=False))
