"""How a model reads each column: as a number, a date, a category or words, or not at all."""

from dataclasses import dataclass, field, replace

import polars as pl

from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.columns.clock import plausible_days
from ridgepole.features.columns.roles import Roles
from ridgepole.features.columns.schema import Schema
from ridgepole.features.roles.find import find_roles
from ridgepole.features.roles.identifiers import TEXT_ID_ROWS
from ridgepole.features.roles.named import Named
from ridgepole.features.roles.names import CODE, COUNTER, OTHER_ID, OWN_ID, named_as
from ridgepole.features.roles.repeats import can_be_codes, rows_per_value, with_gaps
from ridgepole.features.roles.texts import FREE_TEXT_ROWS, TextUse, is_wordy, text_use
from ridgepole.tables import Source
from ridgepole.tables.words import listed

# In a smaller file with no header, a first column that counts up is an exercise's x.
FEW_COLUMNS = 4
FEW_ROWS = 30

# The reasons for leaving a column out.
IDENTIFIER = "an identifier"
DEED = "the deed"
ROW_NUMBER = "a row number"
FREE_TEXT = "free text"
INDEX = "pandas' index"


@dataclass(frozen=True)
class Assignment:
    """A model's schema, with what the summary and the split need to know of how it came about."""

    schema: Schema
    left_out: dict[str, str]  # each column, and why
    coded: tuple[str, ...]  # whole numbers that are categories, because of their names
    keys: tuple[str, ...]  # rows that share a value of one of these belong together

    def notes(self) -> list[str]:
        notes = []
        by_reason: dict[str, list[str]] = {}
        for name, why in self.left_out.items():
            by_reason.setdefault(why, []).append(name)
        if by_reason:
            reasons = (f"{listed(names)} ({why})" for why, names in by_reason.items())
            notes.append(f"Left out: {'; '.join(reasons)}.")
        if self.coded:
            notes.append(f"Named as codes, so taken as categories: {listed(self.coded)}.")
        if mixed := self.schema.mixed:
            notes.append(f"Read as their numbers and a category of what is left: {listed(mixed)}.")
        coordinates = self.schema.roles.coordinates
        if coordinates and coordinates.unit_assumed:
            assumed, other = ("feet", "m") if coordinates.unit == "ft" else ("metres", "ft")
            notes.append(
                Message(
                    "The table does not show whether its coordinates are metres or feet, "
                    f"so distances and maps assume {assumed}.",
                    Remedy(" If that is wrong, pass ", Option("coordinate_unit", other), "."),
                )
            )
        return notes


def assign_columns(
    source: Source, named: Named, sample: pl.DataFrame, share: float, words: bool, screen: bool
) -> Assignment:
    """Decides on every column of a `sample`, which holds this `share` of the source's rows.

    Without `words`, only the columns that are named for it give theirs. With `screen`, dates and
    coordinates that stand for "unknown" are gaps.
    """
    left_out = dict.fromkeys(named.unused_index(source), INDEX) | named.never_features
    if named.weight in left_out and named.weight not in named.time:
        # Roles depend on how many columns there are, and weights must not change them.
        sample = sample.drop(named.weight)
    left_out = {name: why for name, why in left_out.items() if name in source.names}
    index = [name for name, why in left_out.items() if why == INDEX]
    roles = find_roles(sample.drop(index, strict=False), named, share)
    sorter = _Sorter(source, named, roles, sample, share, words, left_out)
    for column in sample:
        if column.name != named.target and column.name not in left_out:
            sorter.add(column)
    schema = Schema(
        named.target,
        numbers=tuple(sorter.numbers),
        dates=tuple(sorter.dates),
        texts=tuple(sorter.texts),
        table=tuple(name for name in source.names if name not in index),
        by_position=not source.has_header,
        roles=roles,
        mixed=tuple(name for name, use in sorter.texts.items() if use.numbers),
        worded=tuple(name for name, use in sorter.texts.items() if use.words),
        free=tuple(name for name, use in sorter.texts.items() if use == TextUse(words=True)),
        points=tuple(sorter.points),
    )
    if screen:
        plausible = tuple(plausible_days(sample[name]) for name in schema.dates)
        schema = replace(schema, plausible=plausible, screens_coordinates=True)
    return Assignment(schema, left_out, tuple(sorter.coded), tuple(sorter.keys))


@dataclass
class _Sorter:
    """Puts a table's columns, one at a time, in the lists that they belong to."""

    source: Source
    named: Named
    roles: Roles
    sample: pl.DataFrame
    share: float
    reads_words: bool
    left_out: dict[str, str]
    numbers: list[str] = field(default_factory=list)
    dates: list[str] = field(default_factory=list)
    texts: dict[str, TextUse] = field(default_factory=dict)
    points: list[str] = field(default_factory=list)
    coded: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)

    def add(self, column: pl.Series) -> None:
        name = column.name
        roles = self.roles
        if column.dtype == pl.Datetime:
            self.dates.append(name)
        elif name in self.named.features or (roles.time and name in roles.time.columns):
            self._add_as_asked(column)
        elif name in roles.identifiers:
            self.left_out[name] = DEED if name in roles.deed else IDENTIFIER
            self.keys.append(name)
        elif roles.coordinates and name in roles.coordinates.columns:
            self._add_coordinate(column, len(roles.coordinates.columns))
        elif column.dtype == pl.String:
            self._add_text(column)
        else:
            self._add_number(column)

    def _add_as_asked(self, column: pl.Series) -> None:
        if column.dtype != pl.String:
            self.numbers.append(column.name)
        elif column.name in self.named.text:
            self.texts[column.name] = TextUse(words=True)
        else:
            self.texts[column.name] = TextUse(levels=True)

    def _add_coordinate(self, column: pl.Series, columns: int) -> None:
        if column.dtype != pl.String:
            self.numbers.append(column.name)
        elif columns == 1:
            self.texts[column.name] = TextUse()
            self.points.append(column.name)
        else:  # numbers among too many words
            self._add_text(column)

    def _add_text(self, column: pl.Series) -> None:
        name = column.name
        why_not = self._why_no_category(with_gaps(column).drop_nulls())
        if name in self.source.declared:
            use = TextUse(levels=why_not is None)
        else:
            use = text_use(column, why_not is None, self.share, self.reads_words)
        if why_not == IDENTIFIER and not use.numbers:  # such as an address
            self.keys.append(name)
        if why_not and not any(use):
            self.left_out[name] = why_not
        else:
            self.texts[name] = use

    def _why_no_category(self, cells: pl.Series) -> str | None:
        """What a text column is instead, if its cells seldom repeat."""
        if len(cells) < 2:
            return FREE_TEXT if len(cells) and len(cells[0].split()) >= 3 else None
        rows = rows_per_value(cells, self.share)
        if is_wordy(cells):
            return FREE_TEXT if rows < FREE_TEXT_ROWS else None
        return IDENTIFIER if rows < TEXT_ID_ROWS else None

    def _add_number(self, column: pl.Series) -> None:
        name = column.name
        may_count = self._may_count_rows(name)
        is_hinted = may_count or named_as(name, OWN_ID, OTHER_ID, CODE)
        if not (is_hinted and column.count() >= 2 and can_be_codes(column)):
            self.numbers.append(name)
        elif not may_count:
            self.texts[name] = TextUse(levels=True)
            self.coded.append(name)
        elif self._counts_rows(column.drop_nulls()):
            self.left_out[name] = ROW_NUMBER
        else:
            self.numbers.append(name)

    @property
    def _is_bare_file(self) -> bool:
        """Whether the source is a file with no header, and larger than an exercise."""
        is_large = self.sample.width > FEW_COLUMNS and self.sample.height >= FEW_ROWS
        return is_large and self.source.path is not None and not self.source.has_header

    def _may_count_rows(self, name: str) -> bool:
        """Whether a column has the place or the name of a row number."""
        if _is_nameless_index(self.source, name):
            return True
        if self._is_bare_file and name == self.source.names[0]:
            return True
        return name not in self.source.unnamed and named_as(name, COUNTER)

    def _counts_rows(self, values: pl.Series) -> bool:
        if _is_nameless_index(self.source, values.name):
            return True  # though its numbers repeat where frames were stacked or resampled
        if self._is_bare_file:
            steps = values.diff().drop_nulls()
            return bool((steps == 1).all() if self.share >= 1 else (steps > 0).all())
        # A lone feature is the x of a small exercise, whatever it is called.
        return values.n_unique() == len(values) and self.sample.width > 2


def _is_nameless_index(source: Source, name: str) -> bool:
    """Whether a column is where pandas writes an index in a CSV or a workbook: before any name.

    When pandas reads that file, it calls the column "Unnamed: 0", wherever it is then moved.
    """
    if name not in source.unnamed:
        return False
    before = source.names[: source.names.index(name)]
    return source.unnamed.issuperset(before) or name.startswith("Unnamed: 0")
