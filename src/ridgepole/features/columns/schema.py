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
from ridgepole.errors import Option, Remedy, RidgepoleError, suggestion
from ridgepole.features.columns.clock import EPOCH, MICROSECONDS_A_DAY
from ridgepole.features.columns.roles import Roles
from ridgepole.tables import Convention, Kind, Source, match_key

FEW_ROWS = 256  # looking each one up is quicker than finding the distinct ones first
_WHOLE = re.compile(r"0*(\d+?)(?:\.0+)?")


def level_key(text: str | None) -> str:
    """The form in which a category's levels match.

    A spreadsheet turns 02134 into 2134, and pandas into 2134.0, so those three are one level.
    """
    key = match_key(text or "")
    whole = _WHOLE.fullmatch(key) if key[:1].isdigit() else None
    return whole[1] if whole else key


@dataclass(frozen=True, slots=True)
class Text:
    """A text column, with each distinct cell held once: row r holds values[index[r]]."""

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
        """The same column, without the values that none of its rows holds."""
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

    numbers: Array  # (rows, numbers + dates) float64, NaN for a gap; a date is days since 1970
    texts: tuple[Text, ...] = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Raw":
        texts = tuple(Text(text.values, text.index[rows]) for text in self.texts)
        return Raw(take(self.numbers, rows), texts)

    def of(self, schema: "Schema", names: Sequence[str]) -> list[Text]:
        """The named text columns, each with only the values that these rows hold."""
        return [self.texts[schema.texts.index(name)].used() for name in names]


@dataclass(frozen=True)
class Schema:
    """A model's columns, and how it reads each. A text is a category unless it is listed below."""

    target: str
    numbers: tuple[str, ...]
    dates: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    table: tuple[str, ...] = ()  # every column of the training table, in order
    by_position: bool = False  # that table had no header
    roles: Roles = field(default_factory=Roles)
    mixed: tuple[str, ...] = ()  # texts whose cells give numbers
    worded: tuple[str, ...] = ()  # texts whose cells give words
    free: tuple[str, ...] = ()  # and of those, the ones that give nothing else
    points: tuple[str, ...] = ()  # the text whose cells give the coordinates, if there is one
    # What only stands for "unknown" is read as a gap: a date outside its column's `plausible` days,
    # and if the schema `screens_coordinates`, a position such as 0, 0.
    plausible: tuple[tuple[float, float], ...] = ()
    screens_coordinates: bool = False
    convention: Convention = field(default_factory=Convention)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The features, in the order of a Raw's columns."""
        groups: dict[Kind, tuple[str, ...]] = {
            "number": self.numbers,
            "date": self.dates,
            "text": self.texts,
        }
        return {name: kind for kind, names in groups.items() for name in names}

    @cached_property
    def category_places(self) -> list[int]:
        """The places of the categories among the texts."""
        others = {*self.mixed, *self.free, *self.points}
        return [at for at, name in enumerate(self.texts) if name not in others]

    @cached_property
    def categories(self) -> tuple[str, ...]:
        return tuple(self.texts[at] for at in self.category_places)

    @cached_property
    def clock(self) -> tuple[str, ...]:
        """The names of the clock's columns; none if the model has no time on a calendar."""
        return self.roles.time.columns if self.roles.time else ()

    @cached_property
    def clock_places(self) -> list[int]:
        """The places of the clock's columns among a Raw's numbers."""
        return [(*self.numbers, *self.dates).index(name) for name in self.clock]

    @cached_property
    def screened_places(self) -> list[int]:
        """The places among a Raw's numbers of two coordinates whose stand-ins are gaps, if any."""
        coordinates = self.roles.coordinates
        if not (coordinates and self.screens_coordinates):
            return []
        places = [self.numbers.index(name) for name in coordinates.columns if name in self.numbers]
        return places if len(places) == 2 else []

    def gather(self, frame: pl.DataFrame) -> Raw:
        """The model's columns of a typed frame."""
        columns = [frame[name].to_numpy() for name in self.numbers]
        for name in self.dates:
            columns.append(frame[name].to_physical().to_numpy() / MICROSECONDS_A_DAY)
        numbers = np.array(columns).T if columns else np.zeros((frame.height, 0))
        self._blank_stand_ins(numbers)
        return Raw(numbers, tuple(Text.of(frame[name]) for name in self.texts))

    def _blank_stand_ins(self, numbers: Array) -> None:
        for days, (first, last) in zip(
            numbers.T[len(self.numbers) :], self.plausible, strict=False
        ):
            days[(days < first) | (days > last)] = np.nan
        if self.screened_places:
            numbers[self.unknown_places(numbers)[:, None], self.screened_places] = np.nan

    def unknown_places(self, numbers: Array) -> Array:
        """The rows of a Raw's numbers whose two coordinates only stand for "unknown"."""
        if not (self.roles.coordinates and self.screened_places):
            return np.zeros(0, int)
        pairs = numbers[:, self.screened_places]
        return np.flatnonzero(self.roles.coordinates.is_stand_in(*pairs.T))

    def stand_ins(self, frame: pl.DataFrame, raw: Raw) -> Array:
        """(rows, dates): whether each date was so far off that `gather` made a gap of it."""
        gaps = np.isnan(raw.numbers[:, len(self.numbers) :])
        for column, name in zip(gaps.T, self.dates, strict=True):
            column &= frame[name].is_not_null().to_numpy()
        return gaps

    def days(self, numbers: Array) -> Array:
        """The time of each row of a Raw's numbers, in days since 1970; NaN where it has none."""
        if self.roles.time is None:
            return np.full(len(numbers), np.nan)
        columns = dict(zip(self.clock, numbers[:, self.clock_places].T, strict=True))
        return self.roles.time.days(columns)

    def set_days(self, numbers: Array, days: Array) -> None:
        """Moves each row of a Raw's numbers to one of these times, in place."""
        assert self.roles.time is not None
        values = self.roles.time.values(days)
        for place, name in zip(self.clock_places, self.clock, strict=True):
            numbers[:, place] = values[name]

    def at(self, moment: datetime) -> dict[str, Any]:
        """The cells of the clock's columns at a valuation date."""
        if self.roles.time is None:
            which = Remedy(
                " Train with ", Option("time", shown="COL"), " to say which date is the sale's."
            )
            raise RidgepoleError(
                "This model has no date of sale, so ",
                Option("as_of"),
                " would change nothing.",
                which if self.dates else "",
            )
        first, last = self.plausible_days(self.clock[0])
        if not first <= (moment - EPOCH) / timedelta(days=1) <= last:
            raise RidgepoleError(
                Option("as_of"),
                f" {moment.date()} is decades from the dates that this model learned from, "
                "so nothing can be valued at it. Check the year.",
            )
        return self.roles.time.at(moment)

    def plausible_days(self, name: str) -> tuple[float, float]:
        """The first and last day that a column's dates can really be."""
        return dict(zip(self.dates, self.plausible, strict=False)).get(name, (-np.inf, np.inf))

    def locate(self, source: Source, wanted: Sequence[str]) -> dict[str, str]:
        """The source's own name for each wanted column. One that gives only words may be absent."""
        found = {name: own for name in wanted if (own := source.find(name))}
        if not source.has_header or (self.by_position and not found.keys() >= set(wanted)):
            return self._locate_by_position(source, wanted)
        missing = [name for name in wanted if name not in found and name not in self.free]
        if not missing:
            return found
        shown = ", ".join(f'"{name}"' for name in missing[:8]) + (", …" if missing[8:] else "")
        spare = [own for own in source.names if own not in found.values()]
        dating = Remedy(" For rows with no date yet, pass ", Option("as_of", shown="DATE"), ".")
        raise RidgepoleError(
            f"{source.name} has no column {shown}, which the model needs.",
            suggestion(missing[0], spare),
            dating if missing[0] in self.clock else "",
        )

    def _locate_by_position(self, source: Source, wanted: Sequence[str]) -> dict[str, str]:
        """Tries each set of the training table's columns that the source may hold."""
        without_target = [name for name in self.table if name != self.target]
        features = [name for name in self.table if name in self.kinds]
        layouts = [self.table, without_target]
        # A file may end in a target that is not needed. An array that is too wide is a mistake.
        if self.target in wanted or source.path:
            layouts.append([*without_target, self.target])
        layouts += [features, [name for name in features if name not in self.free]]
        given = [own for own in source.names if own not in source.index]
        for columns in layouts:
            if len(columns) == len(given) and set(wanted) <= {*columns, *self.free}:
                pairs = zip(columns, given, strict=True)
                return {name: own for name, own in pairs if name in wanted}
        and_target = " and then the target" if self.target in wanted else ""
        raise RidgepoleError(
            f"{source.name} has {len(given)} columns, which are matched by position, "
            f"and the model needs {len(without_target)}{and_target}."
        )
