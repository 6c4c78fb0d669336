"""What the training rows' numbers looked like, so that later rows can be checked for drift."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.encoding.encoder import Encoder

PROFILE_ROWS = 5000  # fix a share to about a point
QUANTILES = 11  # the deciles, and both ends


@dataclass(frozen=True)
class Profile:
    """Of an encoder's `measured` columns. NaN for what is not known."""

    quantiles: Annotated[Array, "float64 quantiles columns"]  # at even steps from 0 to 1
    gaps: Annotated[Array, "float64 columns"]  # as shares
    rows: int

    def __post_init__(self) -> None:
        if len(self.quantiles) < 3:
            raise ValueError("the profile has no median")

    @staticmethod
    def of(encoder: Encoder, frame: pl.DataFrame) -> "Profile":
        values = np.sort(encoder.measured(encoder.schema.gather(frame)), axis=0)
        known = (~np.isnan(values)).sum(axis=0)
        ranks = np.round(np.linspace(0, 1, QUANTILES)[:, None] * np.maximum(known - 1, 0)).astype(int)
        return Profile(np.take_along_axis(values, ranks, axis=0), 1 - known / len(values), len(values))
