"""Two sets of values for the same rows: which is closer, and whether that could be luck.

Hard rows are hard for both, so the difference of each row's errors varies far less than either error does.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ridgepole.arrays import Array

CONFIDENCE = 0.95
WORST_PERCENT = 100.0  # that one row's error counts for, or a few junk prices would decide the mean
FEWEST_FOLDS = 5  # fewer widen an interval only as five would; Student's t for two folds would swamp any difference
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
        return self.interval is not None and (self.interval[0] > 0 or self.interval[1] < 0)


@dataclass(frozen=True)
class Comparison:
    name: str
    against: str
    rows: int
    differences: dict[str, Difference]  # by MEASURES; the first gives the verdict
    closer: float  # the share of rows on which `name` is, with a tie as half

    @property
    def better(self) -> str | None:
        """The name of the one that clearly is."""
        lead = next(iter(self.differences.values()))
        return None if not lead.clear else self.name if lead.difference < 0 else self.against

    @property
    def verdict(self) -> str:
        measure, lead = next(iter(self.differences.items()))
        if lead.interval is None:
            return f"These rows are too few to tell {self.name} from {self.against}."
        if lead.interval == (0, 0):
            return f"{_opening(self.name)} and {self.against} have the same errors."
        if self.better is None:
            return f"There is no clear difference between {self.name} and {self.against}: it could be luck."
        worse = self.against if lead.difference < 0 else self.name
        gain = abs(lead.difference) / max(lead.own, lead.other)
        return f"{_opening(self.better)} is clearly better than {worse}: its {MEASURES[measure]} is {gain:.1%} lower."

    def to_dict(self) -> dict[str, Any]:
        measure = next(iter(self.differences))
        found: dict[str, Any] = asdict(self) | {"measure": measure, "confidence": CONFIDENCE}
        lead = {key: found["differences"][measure][key] for key in ("difference", "interval")}
        return found | lead | {"better": self.better, "verdict": self.verdict}


def _opening(name: str) -> str:
    """A name keeps its own spelling, but "the model" starts a sentence with a capital."""
    return f"The {name[4:]}" if name.startswith("the ") else name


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
    """Rows that share one of `groups` may err together, and so may those of one of `folds`, which share a fit."""
    misses = abs(np.array([own, other]) - y)
    unit = misses.max() or 1.0  # so that no square overflows
    errors = {"mae": misses, "rmse": (misses / unit) ** 2}
    if prices:
        errors = {"percent_error": np.minimum(100 * misses / y, WORST_PERCENT)} | errors
    found = {name: _difference(pair, groups, folds) for name, pair in errors.items()}
    found["rmse"] = _rooted(found["rmse"], unit)
    return Comparison(*names, len(y), found, float((1 + np.sign(misses[1] - misses[0]).mean()) / 2))


def _difference(errors: Array, groups: Array | None, folds: Array | None) -> Difference:
    each = errors[0] - errors[1]
    reach = _reach(each, np.arange(len(each)) if groups is None else groups, 2)
    if reach is not None and folds is not None:
        reach = max(reach, _reach(each, folds, FEWEST_FOLDS) or 0)
    mean = float(each.mean())
    interval = None if reach is None else (mean - reach, mean + reach)
    return Difference(float(errors[0].mean()), float(errors[1].mean()), mean, interval)


def _reach(values: Array, clusters: Array, fewest: int) -> float | None:
    """Half of the interval of their mean, from its cluster-robust standard error."""
    from scipy.special import stdtrit

    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], values - values.mean())
    if len(sums) < 2:
        return None
    error = np.hypot.reduce(sums) * np.sqrt(len(sums) / (len(sums) - 1)) / len(values)
    return float(stdtrit(max(len(sums), fewest) - 1, (1 + CONFIDENCE) / 2) * error)


def _rooted(squares: Difference, unit: float) -> Difference:
    """a − b = (a² − b²) / (a + b)."""
    own, other = squares.own**0.5, squares.other**0.5
    factor = float(unit / (own + other or 1))
    interval = squares.interval and (factor * squares.interval[0], factor * squares.interval[1])
    return Difference(float(unit * own), float(unit * other), factor * squares.difference, interval)
