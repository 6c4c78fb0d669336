"""A table whose layout is known, and whose values have not been read yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from ridgepole.errors import Option, Remedy, RidgepoleError, UsageError, suggestion
from ridgepole.tables.options import ReadOptions, Wanted
from ridgepole.tables.reading import Reading
from ridgepole.tables.scratch import Scratch
from ridgepole.tables.table import Table, UntypedPartition
from ridgepole.tables.tally import Tally
from ridgepole.tables.values.habits import Habits
from ridgepole.tables.values.rule import DTYPES
from ridgepole.tables.values.survey import survey
from ridgepole.tables.words import match_key, quoted
from ridgepole.workers import Workers


@dataclass(frozen=True)
class Partitioning:
    """How a source is to be cut into partitions."""

    scratch: Scratch
    remote: bool  # they must work on other machines
    keeps_blank_rows: bool


Cutter = Callable[[Partitioning], tuple[list[UntypedPartition], list[str]]]
"""Gives a source's partitions, and notes on what it left out of them."""


def cannot_read(dtype: pl.DataType) -> str:
    return f"its type, {dtype}, cannot be read. Save it as text or as plain numbers"


@dataclass(eq=False)
class Source:
    name: str  # as messages give it
    names: list[str]  # of its columns
    format: str  # in words, for the summary
    cut: Cutter = field(repr=False)
    options: ReadOptions
    _: KW_ONLY
    path: Path | None = None
    unnamed: set[str] = field(default_factory=set)  # the columns whose names were blank
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    in_memory: bool = False
    is_frame: bool = False  # its caller may hold something for each row
    sep: str | None = None  # of a text file
    encoding: str | None = None  # of a text file that is not Unicode
    sample: Sequence[Sequence[str]] = field(default=(), repr=False)  # its first rows of data
    declared: set[str] = field(default_factory=set)  # the columns whose stored type is a category
    index: set[str] = field(default_factory=set)  # the columns that hold pandas' row labels
    # The columns that cannot be read, each with the reason. That matters only if one is used.
    unreadable: dict[str, str] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        """The name without its folder."""
        return self.path.name if self.path else self.name

    @cached_property
    def _exact_names(self) -> set[str]:
        return set(self.names)

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {match_key(name): name for name in reversed(self.names)}

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column's name."""
        tidy = " ".join(str(name).split())
        return tidy if tidy in self._exact_names else self._names_by_key.get(match_key(tidy))

    def require(self, name: str, option: str | Option = "") -> str:
        """As `find`, but an absent column is an error, opening with the `option` that gave it."""
        own = self.find(name)
        if own is None:
            opening = (option, ": ") if option else ()
            problem = f"{self.name} has no column {quoted(name)}."
            raise RidgepoleError(*opening, problem, suggestion(name, self.names))
        return own

    def habits(self, tallies: Mapping[str, Tally]) -> Habits:
        """What `tallies` suggest, along with the first rows of the columns that they leave out."""
        others = {
            name: [row[index] for row in self.sample]
            for index, name in enumerate(self.names)
            if name not in tallies and self.sample
        }
        surveyed = survey(pl.DataFrame(others), dict.fromkeys(others), None)
        sampled = {name: column.tally for name, column in surveyed.items()}
        return Habits.of({**sampled, **tallies}, self.options, self.sep)

    def read(
        self,
        kinds: Mapping[str, Wanted] | None = None,
        workers: Workers = Workers(),  # noqa: B008
        *,
        target: str | None = None,
        predicting: bool = False,
    ) -> Table:
        """Type the columns in `kinds`, or all. `Wanted` says what each kind asks for.

        Totals are left out, but from a frame only when its `target` column is to be learned or
        tested on. When `predicting`, blank rows keep their places, and the target only helps to
        find totals.
        """
        wanted = self._wanted(dict.fromkeys(self.names) if kinds is None else kinds, target)
        has_totals = not self.is_frame or (target is not None and not predicting)
        surveyed = dict(wanted)
        if has_totals and target:
            surveyed.setdefault(target, None)
        scratch = Scratch()
        try:
            remote = workers.client is not None
            partitions, notes = self.cut(Partitioning(scratch, remote, keeps_blank_rows=predicting))
            reading = Reading(self, workers, scratch)
            drafts, skipped = reading.draft(partitions, surveyed, has_totals)
            notes = [*self.notes, *skipped, *notes]
            if predicting:
                blank = self.unreadable.items()
                notes += [f"Column {quoted(name)} is left blank: {why}." for name, why in blank]
            return reading.settle(drafts, wanted, notes)
        except BaseException:
            scratch.close()
            raise

    def _wanted(self, kinds: Mapping[str, Wanted], target: str | None) -> dict[str, Wanted]:
        """`kinds` under the table's own names, with what its types and a model's training add."""
        wanted = {}
        for given, kind in kinds.items():
            name = self.require(given)
            if kind not in (None, "time", "time part", *DTYPES):
                raise UsageError(f"A column's kind is number, date or text, not {kind!r}.")
            if name in self.unreadable:
                can_drop = target and not kind
                raise RidgepoleError(
                    f"{self.name}, column {quoted(name)}: {self.unreadable[name]}",
                    Remedy(", or pass ", Option("drop", name)) if can_drop else "",
                    ".",
                )
            if kind is None and name in self.declared:
                kind = "text"
            wanted[name] = self.options.convention.wanted(name, kind)
        return wanted
