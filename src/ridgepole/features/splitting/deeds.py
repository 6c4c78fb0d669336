"""One sale on several rows, as when parcels are sold together and each has the whole price.

Round prices and busy days also meet by chance, so a shared time and price is weighed against that.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Schema

# Limits on the chance that rows share a time and a price by accident.
UNLIKELY = 0.1  # below which the coincidence counts as evidence about the table
RARE = 0.001  # below which it marks its own rows
UNCOMMON = 0.3  # below which it does so if the price is what those rows are worth together


class _DatedPrices(NamedTuple):
    """The rows that have a time, and are no copy of an earlier one."""

    rows: Array
    times: Array  # a hash of each one's
    prices: Array

    @staticmethod
    def of(schema: Schema, frame: pl.DataFrame) -> "_DatedPrices | None":
        """None if there are none, or if the table is not one of sales."""
        if not (schema.clock and schema.roles.price and len(schema.kinds) > len(schema.clock)):
            return None
        clock = frame[list(schema.clock)]
        dated = clock.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
        original = frame[[schema.target, *schema.kinds]].hash_rows().is_first_distinct()
        rows = (dated & original).arg_true().to_numpy()
        if not len(rows):
            return None
        return _DatedPrices(
            rows, clock.hash_rows().to_numpy()[rows], frame[schema.target].to_numpy()[rows]
        )


class _Coincidences(NamedTuple):
    """The cells of a table of times against prices, leaving out the empty ones."""

    cell: Array  # of each row
    rows: Array  # in each cell
    time_share: Array  # of all the rows, that have the cell's time
    price_rows: Array  # that have its price

    @staticmethod
    def of(times: Array, prices: Array) -> "_Coincidences":
        _, time, time_rows = np.unique(times, return_inverse=True, return_counts=True)
        _, price, price_rows = np.unique(prices, return_inverse=True, return_counts=True)
        width = len(price_rows)
        cells, cell, rows = np.unique(time * width + price, return_inverse=True, return_counts=True)
        time_share = time_rows[cells // width] / len(times)
        return _Coincidences(cell, rows, time_share, price_rows[cells % width])

    def unlikely(self) -> int:
        """How many rows join another in a cell where chance would seldom put them."""
        joining = self.rows - 1
        expected = self.time_share * (self.price_rows - 1)
        return int(joining[expected < UNLIKELY * joining].sum())


def has_shared_sales(schema: Schema, frame: pl.DataFrame) -> bool:
    """Whether rows share a time and a price far more often than they do with the times shuffled."""
    sales = _DatedPrices.of(schema, frame)
    if sales is None:
        return False
    shuffled = np.random.default_rng(0).permutation(sales.times)
    by_chance = _Coincidences.of(shuffled, sales.prices).unlikely()
    observed = _Coincidences.of(sales.times, sales.prices).unlikely()
    return bool(observed > 2 * by_chance + 4 * np.sqrt(by_chance + 1))


def shared_sales(schema: Schema, frame: pl.DataFrame, worth: Array) -> Array:
    """Whether each row is part of such a sale. `worth` is what other rows expect of it alone."""
    from scipy.special import gammainc

    found = np.zeros(frame.height, bool)
    sales = _DatedPrices.of(schema, frame)
    if sales is None:
        return found
    cells = _Coincidences.of(sales.times, sales.prices)
    expected = cells.time_share * (cells.price_rows - cells.rows + 1)
    chance = gammainc(np.maximum(cells.rows - 1, 1), expected)  # the tail of a Poisson distribution
    # In logarithms, this is halfway between the rows' mean worth and their total worth.
    halfway = np.bincount(cells.cell, worth[sales.rows]) / np.sqrt(cells.rows)
    is_total = sales.prices > halfway[cells.cell]
    limit = np.where(is_total, UNCOMMON, RARE if has_shared_sales(schema, frame) else 0)
    found[sales.rows] = (cells.rows[cells.cell] > 1) & (chance[cells.cell] < limit)
    return found
