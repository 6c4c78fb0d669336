"""What cross-validation or a backtest found: each fold's errors, and each model's against the first."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import covered, percent_errors
from ridgepole.analysis.accuracy.paired import Comparison
from ridgepole.arrays import Array


class HeldOut(NamedTuple):
    """Rows in their table's order, each predicted by a fit that did not see it."""

    position: Array
    turn: Array
    key: Array  # shared by rows that belong together
    y: Array
    predicted: Array
    lower: Array  # NaN where there is no range
    upper: Array
    trained: list[int]  # the rows of each turn's fit


@dataclass(frozen=True)
class FoldErrors:
    """The ratios are of the targets above 0, and None if any is below."""

    name: str
    trained_on: int | None
    rows: int
    rmse: float
    mae: float
    median_percent_error: float | None
    median_ratio: float | None
    coverage: float | None  # of the rows that have ranges

    @staticmethod
    def of(name: str, held: HeldOut, turn: int | None = None) -> "FoldErrors":
        rows = slice(None) if turn is None else held.turn == turn
        y, predicted, lower, upper = (part[rows] for part in (held.y, held.predicted, held.lower, held.upper))
        misses, percent, ratio = abs(predicted - y), None, None
        if held.y.min() >= 0 and y.max() > 0:
            percent, _, ratio = percent_errors(predicted[y > 0], y[y > 0])
        inside = covered(y, lower, upper)[~np.isnan(lower)]
        return FoldErrors(
            name,
            None if turn is None else held.trained[turn],
            len(y),
            float(np.hypot.reduce(misses) / np.sqrt(len(y))),
            float(misses.mean()),
            percent,
            ratio,
            float(inside.mean()) if len(inside) else None,
        )


@dataclass(frozen=True)
class ModelErrors:
    folds: list[FoldErrors]
    overall: FoldErrors


@dataclass(frozen=True, repr=False)
class Validation:
    """`folds` and `overall` are the first model's."""

    target: str
    method: str  # "cross-validation" or "backtest"
    level: float
    models: dict[str, ModelErrors]
    comparisons: list[Comparison]  # of the first model with each other
    predictions: pl.DataFrame  # each tested row's place from 1, its fold, its target, and each model's prediction
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Validation({self.method} of {', '.join(self.models)}, {len(self.folds)} folds)"

    @property
    def folds(self) -> list[FoldErrors]:
        return next(iter(self.models.values())).folds

    @property
    def overall(self) -> FoldErrors:
        return next(iter(self.models.values())).overall

    def table(self) -> pl.DataFrame:
        """A row for each model and fold."""
        rows = [{"model": name} | asdict(fold) for name, own in self.models.items() for fold in own.folds]
        return pl.DataFrame(rows, infer_schema_length=None).rename({"name": "fold"})

    def to_dict(self) -> dict[str, Any]:
        models = {name: asdict(own) for name, own in self.models.items()}
        found = {"target": self.target, "method": self.method, "level": self.level, "model": next(iter(models))}
        comparisons = [comparison.to_dict() for comparison in self.comparisons]
        return found | next(iter(models.values())) | {"models": models, "comparisons": comparisons, "notes": self.notes}
