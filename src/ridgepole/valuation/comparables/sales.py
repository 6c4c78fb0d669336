"""A table of sales, prepared once for finding any number of subjects' comparables."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ridgepole.arrays import Array, scale_of
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.coordinates import in_space
from ridgepole.features.labelled import NamedPartition
from ridgepole.features.roles.names import is_day_of_sale, is_price
from ridgepole.features.roles.prices import can_be_prices, token_amount
from ridgepole.pipeline.applying import Matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.tables.words import counted, quoted
from ridgepole.valuation.comparables.identity import Register
from ridgepole.valuation.comparables.properties import Properties
from ridgepole.valuation.comparables.similarity import Columns, Rulers, Traits, nuisances

FOR_AREA = 3.0  # without coordinates, sharing a neighbourhood is all that stands for being near


@dataclass(frozen=True, repr=False)
class Sales:
    """The usable sales, oldest first. Nothing changes them afterwards, so threads may share them."""

    name: str
    path: Path | None
    rows: Properties
    positions: Array  # in their table, from 0
    others: list[str]  # its columns that the model does not read
    relative: bool  # differences are shares of the price, and not amounts
    y: Array  # the price or its logarithm, standardised
    spread: float  # that it was divided by
    register: Register
    columns: Columns
    rulers: Rulers
    traits: Traits
    center: Array  # of the sales, in space
    points: Array  # (3, sales) km from there, in single precision, which is then good to a metre
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"Sales({len(self):,} usable rows of {self.name})"

    @property
    def dated(self) -> bool:
        return not np.isnan(self.rows.days[0])

    @property
    def located(self) -> bool:
        return bool(self.center.any())

    @cached_property
    def places(self) -> Array:
        return self.rulers.places(self.traits)

    @cached_property
    def squares(self) -> Array:
        return (self.places**2).sum(axis=1)

    @cached_property
    def mismatches(self) -> Array:
        """For each category, what counts against a sale whose level is not the subject's."""
        areas = [not self.located and self.columns.names[1][j] in self.register.areas for j in self.rulers.levels]
        return (self.rulers.spreads**2 * np.where(areas, FOR_AREA, 1)).astype(np.float32)

    @staticmethod
    def of(pipeline: Pipeline, table: Matched, flagged: Array) -> "Sales":
        """`flagged` are the positions of the rows that are not to be believed."""
        schema, source = pipeline.schema, table.table.source
        frames, cells = zip(*table.workers.map(_typed_and_written, table.partitions, "Reading"), strict=True)
        rows = Properties.of(pipeline, table, pl.concat(frames), pl.concat(cells, how="vertical_relaxed"))
        priced = ~np.isnan(rows.prices)
        signed = (rows.prices < 0).any() and not can_be_prices(rows.prices[priced])
        relative = pipeline.training.logged or (is_price(schema.target) and not signed)
        if relative:
            priced &= rows.prices > (token_amount(rows.prices[priced]) if pipeline.token is None else pipeline.token)
        undated = np.isnan(rows.days)
        faults = {
            f"with no real {schema.target}": ~priced,
            "that screen flags": np.isin(np.arange(len(rows)), flagged),
            "with no date": undated & ~undated.all(),
        }
        usable, reasons = np.ones(len(rows), bool), []
        for why, fault in faults.items():
            reasons += [f"{counted(count, 'row')} {why}"] if (count := int((usable & fault).sum())) else []
            usable &= ~fault
        if not usable.any():
            raise RidgepoleError(f"{source.name} has no sale to compare with: it has {', '.join(reasons)}.")
        notes = [f"Never used as comparables: {', '.join(reasons)}."] if reasons else []
        if undated.all() and (name := next(filter(is_day_of_sale, rows.cells.columns), None)):
            notes.append(f"No dates could be read in {quoted(name)}, so any sale may be used. Try --date-format.")

        positions = np.flatnonzero(usable)[np.argsort(rows.days[usable], kind="stable")]
        rows = rows[positions]
        y = np.log(rows.prices) if relative else rows.prices
        center, spread = map(float, scale_of(y, "standard"))
        y = (y - center) / (spread or 1)
        register = Register.of(schema, rows)
        columns = Columns.of(pipeline.encoder, register, relative)
        traits = columns.traits(rows, register.keys)
        areas = [j for j, name in enumerate(columns.names[1]) if name in register.areas]
        rulers = Rulers.of(traits, y, nuisances(rows), areas)
        traits = rulers.kept(traits)
        points = in_space(rows.places)
        middle = np.zeros(3) if np.isnan(points).all() else np.nanmedian(points, axis=0)
        return Sales(
            source.short_name,
            source.path,
            rows,
            positions,
            [name for name in rows.cells.columns if name not in (*schema.kinds, schema.target)],
            relative,
            y,
            spread,
            register,
            columns,
            rulers,
            traits,
            middle,
            np.ascontiguousarray((points - middle).T, np.float32),
            tuple(notes),
        )


def _typed_and_written(partition: NamedPartition) -> tuple[pl.DataFrame, pl.DataFrame]:
    return partition.frame(), partition.source.original()
