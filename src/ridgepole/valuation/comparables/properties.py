"""Subjects or sales as an appraiser sees them: what each is, where, when, and for how much.

A date of sale, coordinates and identifiers count even where the model does not read them.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import numbers_of
from ridgepole.features.columns.coordinates import Coordinates
from ridgepole.features.columns.roles import Roles
from ridgepole.features.columns.schema import Raw, Schema, Text
from ridgepole.features.roles.find import complete_roles, with_unread_columns
from ridgepole.features.splitting.sides import ROW
from ridgepole.pipeline.applying import Matched
from ridgepole.tables.values.columns import cell_text
from ridgepole.valuation.describing import respelled
from ridgepole.valuation.market.periods import short_date


@dataclass(frozen=True)
class Properties:
    """Some rows of a table. Whatever a row does not tell is NaN."""

    roles: Roles  # of this table's columns
    raw: Raw
    cells: pl.DataFrame  # as the table holds them, under the model's names where it has them
    prices: Array
    days: Array  # whole days since 1970
    period: str  # the finest that those tell apart
    places: Array  # (rows, 2): the positions that `roles.coordinates` gives

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, rows: Array) -> "Properties":
        return replace(
            self,
            raw=self.raw[rows],
            cells=self.cells[rows],
            prices=self.prices[rows],
            days=self.days[rows],
            places=self.places[rows],
        )

    @staticmethod
    def of_sales(
        schema: Schema, table: Matched, typed: pl.DataFrame, cells: pl.DataFrame
    ) -> "Properties":
        """`typed` holds the model's columns of a table, and `cells` the same rows as written."""
        cells = _under_known_names(cells, table, schema, schema.roles)
        frame = _typed(typed, cells, table, schema.roles)
        roles = complete_roles(schema.roles, frame.drop(_absent(schema, cells)), schema.target)
        return Properties._of(schema, roles, frame, cells)

    @staticmethod
    def of_subjects(
        schema: Schema,
        table: Matched,
        typed: pl.DataFrame,
        cells: pl.DataFrame,
        sales: "Properties | None",
    ) -> "Properties":
        """Like `of_sales`, for the rows that are to be valued.

        They may be too few to judge a column by. So they take the roles of the sales, or else of
        the model, and only the columns that are new to both are judged.
        """
        known = schema.roles if sales is None else sales.roles
        cells = _under_known_names(cells, table, schema, known)
        judged_before = {*schema.kinds, *(() if sales is None else sales.cells.columns)}
        without_role = judged_before - {schema.target, *known.columns}
        frame = _typed(typed, cells.drop(without_role, strict=False), table, known)
        judged = frame.drop(without_role | _absent(schema, cells), strict=False)
        roles = complete_roles(known, judged, schema.target)
        roles = replace(roles, coordinates=_comparable(roles.coordinates, known.coordinates))
        subjects = Properties._of(schema, roles, frame, cells)
        if roles.time and roles.time.is_date and roles.time != known.time:
            return replace(subjects, period="day")  # a lone date looks like any period's
        return subjects

    @staticmethod
    def _of(schema: Schema, roles: Roles, frame: pl.DataFrame, cells: pl.DataFrame) -> "Properties":
        raw = schema.gather(frame)
        gaps = np.full(frame.height, np.nan)
        if schema.roles.time:  # the model's own reading makes gaps of stand-ins such as 1900-01-01
            days = schema.days(raw.numbers)
        else:
            days = roles.time.days(frame) if roles.time else gaps
        coordinates = roles.coordinates
        return Properties(
            roles=roles,
            raw=raw,
            cells=cells,
            prices=numbers_of(frame[schema.target]) if schema.target in frame else gaps,
            days=np.floor(days),
            period=roles.time.period if roles.time else "day",
            places=coordinates.positions(frame) if coordinates else np.column_stack([gaps, gaps]),
        )

    def text(self, name: str) -> Text:
        """Any of the table's columns, as text."""
        column = self.cells[name]
        if column.dtype != pl.String:
            texts = [None if cell is None else cell_text(cell) for cell in column]
            column = pl.Series(texts, dtype=pl.String)
        return Text.of(column)

    def date(self, day: float) -> str | None:
        """A day as text, or its month, quarter or year if the table tells no more."""
        return None if np.isnan(day) else short_date(day, self.period)

    def in_space(self, places: Array) -> Array:
        """(rows, 3): some of this table's places as points, in kilometres."""
        if self.roles.coordinates is None:
            return np.full((len(places), 3), np.nan)
        return self.roles.coordinates.in_space(places)

    def offsets(self, origin: Array, places: Array) -> Array:
        """(rows, 2): the kilometres east and north from one of this table's places to others."""
        if self.roles.coordinates is None:
            return np.full((len(places), 2), np.nan)
        return self.roles.coordinates.offsets(origin, places)


def _under_known_names(
    cells: pl.DataFrame, table: Matched, schema: Schema, known: Roles
) -> pl.DataFrame:
    renames = table.partitions[0].renames
    # A column that only happens to have the name that another is to take makes way for it.
    displaced = set(renames.values()) - renames.keys()
    cells = cells.drop(displaced, strict=False).rename(dict(renames), strict=False)
    return respelled(cells, (schema.target, *known.columns))


def _typed(typed: pl.DataFrame, cells: pl.DataFrame, table: Matched, known: Roles) -> pl.DataFrame:
    """The model's typed columns, and beside them the others among `cells`."""
    # Typing is slow, and a column that is known to name something does not need it.
    labels = {*known.identifiers, *known.address} - set(typed.columns)
    texts = [
        column.cast(pl.String)
        for column in cells
        if column.name in labels and not column.dtype.is_nested()
    ]
    frame = pl.DataFrame([*typed.drop(ROW), *texts])
    return with_unread_columns(frame, cells, table.table.source.options)


def _absent(schema: Schema, cells: pl.DataFrame) -> set[str]:
    """The model's columns of free text that a table lacks. Its typed rows have gaps for them."""
    return set(schema.free) - set(cells.columns)


def _comparable(own: Coordinates | None, known: Coordinates | None) -> Coordinates | None:
    """Subjects' coordinates, if distances can be measured from them to the known ones.

    Degrees cannot be laid on an unknown grid. Two tables' grids are taken to be the same one.
    """
    if own is None or known is None:
        return own
    if own.on_globe != known.on_globe:
        return None
    return replace(own, unit=known.unit) if own.unit_assumed else own
