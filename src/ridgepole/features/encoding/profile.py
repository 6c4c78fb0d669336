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
    """The spread and the gaps of each of an encoder's `measured` columns; NaN if not known."""

    quantiles: Annotated[Array, "float64 quantiles columns"]  # at even steps from 0 to 1
    gaps: Annotated[Array, "float64 columns"]  # as shares
    rows: int

    def __post_init__(self) -> None:
        if len(self.quantiles) < 3:
            raise ValueError("the profile has no median")

    @staticmethod
    def of(encoder: Encoder, frame: pl.DataFrame) -> "Profile":
        ordered = np.sort(encoder.measured(encoder.schema.gather(frame)), axis=0)  # gaps come last
        known = (~np.isnan(ordered)).sum(axis=0)
        shares = np.linspace(0, 1, QUANTILES)[:, None]
        ranks = np.round(shares * np.maximum(known - 1, 0)).astype(int)
        quantiles = np.take_along_axis(ordered, ranks, axis=0)
        return Profile(quantiles, gaps=1 - known / len(ordered), rows=len(ordered))
