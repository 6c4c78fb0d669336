"""One sale on several rows, as when parcels are sold together and each is listed with the whole price.

Round prices and busy days also meet by chance, so a shared date and price is weighed against that.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Schema
from ridgepole.features.roles.names import is_price

UNLIKELY = 0.1  # the chance that a row meets another of its date and price, below which that is worth counting
# The chance of a meeting that names its rows: by itself, and when the price is what they are worth together.
RARE, UNCOMMON = 0.001, 0.3


class _Meetings(NamedTuple):
    cell: Array  # of each row: those of one date and price share it
    rows: Array  # in each cell
    day_share: Array  # of the table's rows that have the cell's date
    price_rows: Array  # that have its price

    @staticmethod
    def of(day: Array, price: Array) -> "_Meetings":
        (_, day, days), (_, price, prices) = (
            np.unique(values, return_inverse=True, return_counts=True) for values in (day, price)
        )
        cells, cell, rows = np.unique(day * len(prices) + price, return_inverse=True, return_counts=True)
        return _Meetings(cell, rows, days[cells // len(prices)] / len(day), prices[cells % len(prices)])

    def unlikely(self) -> int:
        return int((self.rows - 1)[self.day_share * (self.price_rows - 1) < UNLIKELY * (self.rows - 1)].sum())


def _sales(schema: Schema, frame: pl.DataFrame) -> tuple[Array, Array, Array]:
    """The places, dates and prices of the dated rows that are no copy of an earlier one."""
    if not (schema.clock and is_price(schema.target) and len(schema.kinds) > len(schema.clock)):
        return np.zeros(0, int), np.zeros(0), np.zeros(0)
    dated = frame[list(schema.clock)].select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    rows = (dated & frame[[schema.target, *schema.kinds]].hash_rows().is_first_distinct()).arg_true().to_numpy()
    return rows, frame[list(schema.clock)].hash_rows().to_numpy()[rows], frame[schema.target].to_numpy()[rows]


def has_shared_sales(schema: Schema, frame: pl.DataFrame) -> bool:
    """Whether rows share a date and a price far more often than they do once the dates are shuffled."""
    rows, day, price = _sales(schema, frame)
    if not len(rows):
        return False
    chance = _Meetings.of(np.random.default_rng(0).permutation(day), price).unlikely()
    return bool(_Meetings.of(day, price).unlikely() > 2 * chance + 4 * np.sqrt(chance + 1))


def shared_sales(schema: Schema, frame: pl.DataFrame, worth: Array) -> Array:
    """Whether each row is part of such a sale. `worth` is what the other rows expect of it alone."""
    from scipy.special import gammainc

    found, (rows, day, price) = np.zeros(frame.height, bool), _sales(schema, frame)
    if not len(rows):
        return found
    met = _Meetings.of(day, price)
    chance = gammainc(np.maximum(met.rows - 1, 1), met.day_share * (met.price_rows - met.rows + 1))  # Poisson's tail
    total = price > (np.bincount(met.cell, worth[rows]) / np.sqrt(met.rows))[met.cell]  # nearer the sum than the mean
    limit = np.where(total, UNCOMMON, RARE if has_shared_sales(schema, frame) else 0)
    found[rows] = (met.rows[met.cell] > 1) & (chance[met.cell] < limit)
    return found
