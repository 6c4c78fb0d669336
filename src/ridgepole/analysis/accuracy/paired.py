"""Two sets of values for the same rows: which is closer, and whether that could be luck.

Hard rows are hard for both, so the difference of each row's errors varies far less than either
error does. That is why the comparison is paired.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ridgepole.arrays import Array

CONFIDENCE = 0.95
WORST_PERCENT = 100.0  # that one row's error counts for, or a few junk prices would decide the mean
# Fewer folds widen an interval only as five would: Student's t for two would swamp any difference.
FEWEST_FOLDS = 5
MEASURES = {"percent_error": "mean percentage error", "mae": "mean absolute error", "rmse": "RMSE"}


@dataclass(frozen=True)
class Difference:
    """One measure of error. `difference` is `own` less `other`, so below 0 is better."""

    own: float
    other: float
    difference: float
    interval: tuple[float, float] | None  # None for a single row or group

    @property
    def clear(self) -> bool:
        """Whether the confidence interval leaves out 0."""
        return self.interval is not None and (self.interval[0] > 0 or self.interval[1] < 0)


@dataclass(frozen=True)
class Comparison:
    """The errors of the values called `name`, beside those of the values called `against`."""

    name: str
    against: str
    rows: int
    differences: dict[str, Difference]  # by MEASURES
    closer: float  # the share of rows on which `name` is the closer, with a tie as half

    @property
    def measure(self) -> str:
        """The measure that gives the verdict."""
        return next(iter(self.differences))

    @property
    def better(self) -> str | None:
        """The name of the one that is clearly better, if either is."""
        deciding = self.differences[self.measure]
        if not deciding.clear:
            return None
        return self.name if deciding.difference < 0 else self.against

    @property
    def verdict(self) -> str:
        deciding = self.differences[self.measure]
        if deciding.interval is None:
            return f"These rows are too few to tell {self.name} from {self.against}."
        if deciding.interval == (0, 0):
            return f"{_opening(self.name)} and {self.against} have the same errors."
        if self.better is None:
            return (
                f"There is no clear difference between {self.name} and {self.against}: "
                "it could be luck."
            )
        worse = self.against if deciding.difference < 0 else self.name
        gain = abs(deciding.difference) / max(deciding.own, deciding.other)
        return (
            f"{_opening(self.better)} is clearly better than {worse}: "
            f"its {MEASURES[self.measure]} is {gain:.1%} lower."
        )

    def to_dict(self) -> dict[str, Any]:
        deciding = self.differences[self.measure]
        return asdict(self) | {
            "measure": self.measure,
            "confidence": CONFIDENCE,
            "difference": deciding.difference,
            "interval": deciding.interval,
            "better": self.better,
            "verdict": self.verdict,
        }


def _opening(name: str) -> str:
    """A name keeps its own spelling, but "the model" starts a sentence with a capital."""
    return f"The {name.removeprefix('the ')}" if name.startswith("the ") else name


def compare(
    names: tuple[str, str],
    y: Array,
    own: Array,
    other: Array,
    *,
    prices: bool = False,
    groups: Array | None = None,
    folds: Array | None = None,
) -> Comparison:
    """Compare two sets of values for the true values `y`, by percentages too if those are `prices`.

    Rows that share one of `groups` may err together, and so may those of one of `folds`, which
    share a fit. The intervals allow for both.
    """
    errors = abs(np.array([own, other]) - y)  # (2, rows)
    differences = {}
    if prices:
        percentages = np.minimum(100 * errors / y, WORST_PERCENT)
        differences["percent_error"] = _difference(percentages, groups, folds)
    differences["mae"] = _difference(errors, groups, folds)
    unit = errors.max() or 1.0  # so that no square overflows
    differences["rmse"] = _square_root(_difference((errors / unit) ** 2, groups, folds), unit)
    closer = (1 + np.sign(errors[1] - errors[0]).mean()) / 2
    return Comparison(*names, len(y), differences, float(closer))


def _difference(errors: Array, groups: Array | None, folds: Array | None) -> Difference:
    own, other = errors
    by_row = own - other
    margin = _margin(by_row, np.arange(len(by_row)) if groups is None else groups)
    if margin is not None and folds is not None:
        margin = max(margin, _margin(by_row, folds, FEWEST_FOLDS) or 0)
    mean = float(by_row.mean())
    interval = None if margin is None else (mean - margin, mean + margin)
    return Difference(float(own.mean()), float(other.mean()), mean, interval)


def _margin(values: Array, clusters: Array, fewest_clusters: int = 2) -> float | None:
    """Half the width of their mean's interval, from its cluster-robust standard error."""
    from scipy.special import stdtrit

    cluster_of_row = np.unique(clusters, return_inverse=True)[1]
    sums = np.bincount(cluster_of_row, values - values.mean())
    count = len(sums)
    if count < 2:
        return None
    standard_error = np.hypot.reduce(sums) * np.sqrt(count / (count - 1)) / len(values)
    degrees_of_freedom = max(count, fewest_clusters) - 1
    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * standard_error)


def _square_root(squares: Difference, unit: float) -> Difference:
    """Turn a difference of mean squares into one of their roots: a − b = (a² − b²) / (a + b)."""
    own = squares.own**0.5
    other = squares.other**0.5
    factor = float(unit / (own + other or 1))
    interval = squares.interval and (factor * squares.interval[0], factor * squares.interval[1])
    return Difference(float(unit * own), float(unit * other), factor * squares.difference, interval)
