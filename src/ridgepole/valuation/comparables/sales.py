"""A table of sales, prepared once for finding any number of subjects' comparables."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ridgepole.arrays import Array, scale_of
from ridgepole.errors import Message, Option, Remedy, RidgepoleError
from ridgepole.features.columns.schema import Schema
from ridgepole.features.labelled import NamedPartition
from ridgepole.features.roles.names import is_day_of_sale
from ridgepole.features.roles.prices import token_amount
from ridgepole.pipeline.applying import Matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables.words import counted, quoted
from ridgepole.valuation.comparables.identity import Register
from ridgepole.valuation.comparables.properties import Properties
from ridgepole.valuation.comparables.similarity import Similarity, periods_and_squares
from ridgepole.valuation.comparables.traits import ComparedColumns, Traits

# Without coordinates, sharing a neighbourhood is all that stands for being near.
AREA_WEIGHT = 3.0


@dataclass(frozen=True, repr=False)
class Sales:
    """The usable sales, oldest first. Nothing changes them later, so threads may share them."""

    name: str
    path: Path | None
    rows: Properties
    positions: Array  # in their table, from 0
    relative: bool  # differences are shares of the price, and not amounts
    y: Array  # the price or its logarithm, standardised
    spread: float  # that it was divided by
    register: Register
    columns: ComparedColumns
    similarity: Similarity
    traits: Traits  # those that `similarity` kept
    located: bool  # some of them have coordinates
    center: Array  # of the sales, in space
    points: Array  # (3, sales) km from there, in single precision, which is then good to a metre
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"Sales({len(self):,} usable rows of {self.name})"

    @property
    def schema(self) -> Schema:
        """That of the model which these sales were prepared for."""
        return self.register.schema

    @property
    def dated(self) -> bool:
        """Whether the sales have dates. If any has, those without one are not usable."""
        return not np.isnan(self.rows.days[0])

    @property
    def dated_apart(self) -> bool:
        """Whether the sales have dates that the model does not read."""
        clock = self.rows.roles.time
        return self.dated and clock is not None and clock.columns[0] not in self.schema.kinds

    @cached_property
    def others(self) -> list[str]:
        """The table's columns that the model does not read."""
        read = {*self.schema.kinds, self.schema.target}
        return [name for name in self.rows.cells.columns if name not in read]

    @cached_property
    def embedding(self) -> Array:
        return self.similarity.embedding(self.traits)

    @cached_property
    def squared_norms(self) -> Array:
        return (self.embedding**2).sum(axis=1)

    @cached_property
    def mismatch_costs(self) -> Array:
        """For each category, what counts against a sale whose level is not the subject's."""
        names = [self.columns.category_names[j] for j in self.similarity.levels]
        stands_for_place = [not self.located and name in self.register.areas for name in names]
        weights = np.where(stands_for_place, AREA_WEIGHT, 1)
        return (self.similarity.level_spreads**2 * weights).astype(np.float32)

    @staticmethod
    def of(pipeline: Pipeline, table: Matched, flagged: Array) -> "Sales":
        """Prepare a table. `flagged` are the positions of the rows that are not to be believed."""
        source = table.table.source
        rows = _read(pipeline, table)
        relative = pipeline.training.logged or pipeline.schema.roles.price
        usable, reasons = _usable(pipeline, rows, flagged, relative)
        if not usable.any():
            raise RidgepoleError(f"{source.name} has no sale to compare with: it has {reasons}.")
        notes = [f"Never used as comparables: {reasons}."] if reasons else []
        notes += [*_unread_dates(rows), *_assumed_unit(rows)]

        positions = np.flatnonzero(usable)[np.argsort(rows.days[usable], kind="stable")]
        rows = rows[positions]
        y = np.log(rows.prices) if relative else rows.prices
        mean, spread = map(float, scale_of(y, "standard"))
        y = (y - mean) / (spread or 1)

        points = rows.in_space(rows.places)
        located = not np.isnan(points).all()
        center = np.nanmedian(points, axis=0) if located else np.zeros(3)

        register = Register.of(pipeline.schema, rows, stated_id=bool(pipeline.training.settings.id))
        columns = ComparedColumns.of(pipeline.encoder, register, relative)
        traits = columns.traits(rows, register.keys)
        areas = [j for j, name in enumerate(columns.category_names) if name in register.areas]
        similarity = Similarity.of(traits, y, periods_and_squares(rows.days, points), areas)
        return Sales(
            name=source.short_name,
            path=source.path,
            rows=rows,
            positions=positions,
            relative=relative,
            y=y,
            spread=spread,
            register=register,
            columns=columns,
            similarity=similarity,
            traits=similarity.kept(traits),
            located=located,
            center=center,
            points=np.ascontiguousarray((points - center).T, np.float32),
            notes=tuple(notes),
        )


def _read(pipeline: Pipeline, table: Matched) -> Properties:
    parts = table.workers.map(_typed_and_written, table.partitions, "Reading")
    typed, written = zip(*parts, strict=True)
    cells = pl.concat(written, how="vertical_relaxed")
    return Properties.of_sales(pipeline.schema, table, pl.concat(typed), cells)


def _typed_and_written(partition: NamedPartition) -> tuple[pl.DataFrame, pl.DataFrame]:
    return partition.frame(), partition.source.original()


def _usable(
    pipeline: Pipeline, rows: Properties, flagged: Array, relative: bool
) -> tuple[Array, str]:
    """A mask of the sales that can be comparables, and a count of the others by reason."""
    priced = ~np.isnan(rows.prices)
    if relative:
        token = token_amount(rows.prices[priced]) if pipeline.token is None else pipeline.token
        priced &= rows.prices > token
    undated = np.isnan(rows.days)
    faults = {
        f"with no real {pipeline.schema.target}": ~priced,
        "that screen flags": np.isin(np.arange(len(rows)), flagged),
        "with no date": undated & ~undated.all(),
    }
    usable = np.ones(len(rows), bool)
    reasons = []
    for reason, faulty in faults.items():
        if count := int((usable & faulty).sum()):
            reasons.append(f"{counted(count, 'row')} {reason}")
        usable &= ~faulty
    return usable, ", ".join(reasons)


def _assumed_unit(rows: Properties) -> list[str]:
    """A note, if nothing proved whether the coordinates are metres or feet."""
    coordinates = rows.roles.coordinates
    if not (coordinates and coordinates.unit_assumed):
        return []
    other = "ft" if coordinates.unit == "m" else "m"
    assumed = f"Distances take the coordinates to be in {coordinates.unit_name}."
    return [Message(assumed, Remedy(" If not, train with ", Option("coordinate_unit", other), "."))]


def _unread_dates(rows: Properties) -> list[str]:
    """A note, if the sales have no dates though a column is named as if it held them."""
    named = next(filter(is_day_of_sale, rows.cells.columns), None)
    if named is None or not np.isnan(rows.days).all():
        return []
    problem = f"No dates could be read in {quoted(named)}, so any sale may be used."
    return [Message(problem, Remedy(" Try ", Option("date_format"), "."))]
