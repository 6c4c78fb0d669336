"""How strongly a row's numbers, labels and gaps say that it is the total of a run of rows."""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array
from ridgepole.tables.totals.labels import IS_STATISTIC, IS_TOTAL

ROUNDING = 0.005  # a sheet adds up what it holds, and saves what it shows, such as 1.78E+08

# Odds against a row being data. A sum that agrees multiplies them by ten for each of its digits.
SURE = 1e6
LABELLED = 1e5
A_GAP = 300
A_MISMATCH = 0.01

# What is added up over a run, for each column.
SUMS = 0
SIZES = 1  # absolute values
NONZEROS = 2


@dataclass(frozen=True)
class NumericRows:
    positions: Array  # in the table
    numbers: Array  # (rows, summed columns), 0 for a gap
    gaps: Array  # (rows, every column)
    labels: Array  # (rows, 3), from `labels_of`

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Array | slice) -> "NumericRows":
        return NumericRows(*(values[rows] for values in vars(self).values()))

    def after(self, earlier: "NumericRows") -> "NumericRows":
        fields = zip(vars(earlier).values(), vars(self).values(), strict=True)
        return NumericRows(*map(np.concatenate, fields))

    def terms(self) -> Array:
        """(rows, 3, columns): what each row adds to SUMS, SIZES and NONZEROS."""
        return np.stack([self.numbers, abs(self.numbers), self.numbers != 0], axis=1)


def odds_of_totals(rows: NumericRows, previous: NumericRows, runs: Array, lengths: Array) -> Array:
    """The odds against each row being data, by the best of its runs. 0 if nothing suggests that.

    `previous` holds the row before each. `runs` is (rows, runs, 3, columns), the added-up terms of
    each run that ends at that row, and `lengths` is (rows, runs).
    """
    values = rows.numbers[:, None]
    near = abs(values - runs[:, :, SUMS]) < ROUNDING * abs(values)
    labelled = rows.labels[:, IS_TOTAL] | rows.labels[:, IS_STATISTIC]
    suspects = np.flatnonzero(near.any(axis=(1, 2)) | labelled)
    best = np.zeros(len(rows))
    if len(suspects):
        odds = _odds(
            rows[suspects], previous[suspects], runs[suspects], lengths[suspects], near[suspects]
        )
        best[suspects] = odds.max(axis=1)
    return best


def _odds(
    rows: NumericRows, previous: NumericRows, runs: Array, lengths: Array, near: Array
) -> Array:
    """(rows, runs). Until they are reduced, the arrays here are (rows, runs, columns)."""
    values = rows.numbers[:, None]
    above = previous.numbers[:, None]
    sums = runs[:, :, SUMS]
    nonzeros = runs[:, :, NONZEROS]
    run_rows = lengths[:, :, None]
    mentions_total, is_total, is_statistic = rows.labels.T[:, :, None]

    # Which columns hold the run's sum, as nearly as the rounding of each term allows.
    last_digit = _grain(values, values)
    error = abs(values - sums)
    rounded = error <= last_digit * np.sqrt(np.maximum(nonzeros, 1)) + 1e-12 * abs(values)
    doubling = (values == 2 * above) & (nonzeros > 2)  # a power of two is about the sum before it
    agrees = near & rounded & ~doubling & ((nonzeros > 1) | (run_rows == 1))

    # Beside its sums, a total may hold an average, a count or its group's key.
    means = sums / np.maximum(run_rows, 1)
    summarises = (abs(values - means) <= np.minimum(last_digit, 1) / 2) | (values == run_rows)
    mismatches = ((values != 0) & ~agrees & ~summarises & (values != above)).sum(axis=2)

    precision = abs(values) / np.maximum(2 * error, _grain(values, above))
    coincidence = precision * np.maximum(nonzeros / 2, 1) ** 2  # long sums seldom meet by chance
    new_gaps = np.minimum((rows.gaps & ~previous.gaps).sum(axis=1), 2)[:, None]
    odds = np.exp(np.log(np.where(agrees, coincidence, 1)).sum(axis=2).clip(max=200))
    odds *= np.where(mentions_total, LABELLED, 1) * A_GAP**new_gaps * A_MISMATCH**mismatches
    # The total of one row may be a mere copy of it, so only a label makes that sure.
    odds = np.where(lengths == 1, np.minimum(odds, SURE / 2 + SURE * mentions_total), odds)
    looks_like_one = (mentions_total | (new_gaps > 0)) & (mismatches <= agrees.sum(axis=2))
    odds *= agrees.any(axis=2) & ((odds >= SURE) | looks_like_one)

    # A filter or a later edit can leave a total that is plainly one, and no longer adds up.
    is_stale = is_total & ((nonzeros >= 10) & (2 * values >= sums) & (sums > 0)).any(axis=2)
    beyond_chance = (abs(values) > 1000 * np.minimum(last_digit, 1)).any(axis=2) | (lengths > 100)
    all_summarise = (summarises | (values == 0)).all(axis=2)
    is_average = is_statistic & all_summarise & beyond_chance & (lengths > 1)
    return np.asarray(np.where(is_stale | is_average, SURE, odds) * (lengths > 0))


def _grain(one: Array, other: Array) -> Array:
    """The largest power of ten that both are multiples of, down to a millionth."""
    powers = 10.0 ** np.arange(-6, 13)
    steps = np.stack([one, other])[..., None] / powers
    is_whole = abs(steps - steps.round()) < 1e-6
    divides = (is_whole & ((steps == 0) | (abs(steps) > 0.5))).all(axis=0)
    return np.asarray(np.where(divides, powers, powers[0]).max(axis=-1))
