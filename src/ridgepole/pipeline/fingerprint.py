"""Recognising the training table later, without being able to confirm any one row of it.

A hash for each row would give its target to whoever knows its features and tries every price. So
this is a count sketch: each row's hash picks a bucket and adds +1 or −1 to it. One row is lost
among its bucket's others, but over many rows, agreement with the buckets' signs measures how many
were there.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly, scramble
from ridgepole.features.batch import Batch

BUCKET_ROWS = 4  # a true guess at a row then stands out by half a standard deviation
MOST_BUCKETS = 8192
LARGE_SHARE = (
    100  # one row in this many goes in at least, or a very large table would not be noticed
)
SURE = 4  # standard deviations of agreement, which chance gives once in 30,000 tables


def row_hashes(batch: Batch, y: Array) -> Array:
    """A number in [0, 1) for each row, which is equal for equal rows."""
    cells = np.column_stack([batch.numbers, batch.places, y]) + 0.0
    bits = cells.view(np.uint64) >> np.uint64(
        12
    )  # the last digits may differ from one file format to another
    factors = (scramble(np.arange(cells.shape[1]), 1) * 2**53).astype(np.uint64) | np.uint64(1)
    return scramble(((bits ^ (bits >> np.uint64(26))) * factors).sum(axis=1), 2)


@dataclass(frozen=True)
class Fingerprint:
    sums: Annotated[Array, "float32 buckets"]
    rows: int  # distinct ones that went into it
    share: float  # of the training rows

    def __post_init__(self) -> None:
        if not (len(self.sums) and self.rows and 0 < self.share <= 1):
            raise ValueError("the fingerprint is empty")

    @staticmethod
    def of(hashes: Array, share: float, buckets: int | None = None) -> "Fingerprint":
        hashes = np.unique(hashes)
        buckets = buckets or min(max(len(hashes) // BUCKET_ROWS, 1), MOST_BUCKETS)
        return Fingerprint(
            np.bincount(*_placed(hashes, buckets), buckets).astype(np.float32), len(hashes), share
        )

    @staticmethod
    def of_sample(sample: Batch, rows: int) -> "Fingerprint":
        some = sample[evenly(len(sample), BUCKET_ROWS * max(MOST_BUCKETS, rows // LARGE_SHARE))]
        return Fingerprint.of(row_hashes(some, some.y), len(some) / rows)

    def agreement(self, hashes: Array) -> Array:
        """A sum to which each row that went in adds about 1, and its variance by chance."""
        distinct, counts = np.unique(hashes, return_counts=True)
        bucket, sign = _placed(distinct, len(self.sums))
        return np.array(
            [(counts * sign) @ self.sums[bucket], counts @ counts * self.rows / len(self.sums)]
        )

    def seen_share(self, agreement: Array, rows: int) -> float:
        """About what share of some rows were training rows; 0 unless that is beyond chance."""
        total, variance = agreement
        return (
            float(min(total / self.share / rows, 1.0)) if total > SURE * np.sqrt(variance) else 0.0
        )


def _placed(hashes: Array, buckets: int) -> tuple[Array, Array]:
    bucket, half = np.divmod((hashes * 2 * buckets).astype(np.int64), 2)
    return bucket, 2.0 * half - 1
