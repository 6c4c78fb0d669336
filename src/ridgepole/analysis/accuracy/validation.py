"""What cross-validation or a backtest found: each fold's errors, and how the models compare."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.measures import covered, percent_errors
from ridgepole.analysis.accuracy.paired import Comparison
from ridgepole.arrays import Array
from ridgepole.features.roles.prices import can_be_prices


class HeldOut(NamedTuple):
    """Rows in their table's order, each predicted by a fit that did not see it."""

    position: Array
    turn: Array  # the fold in which each row was tested
    key: Array  # shared by rows that belong together
    y: Array
    predicted: Array
    lower: Array  # NaN where there is no range
    upper: Array
    trained: list[int]  # the rows of each turn's fit


@dataclass(frozen=True)
class FoldErrors:
    """The errors on one fold's rows, or on all the folds' rows together."""

    name: str
    trained_on: int | None
    rows: int
    rmse: float
    mae: float
    # These two are of the targets above 0, and are None if any target is below 0.
    median_percent_error: float | None
    median_ratio: float | None
    coverage: float | None  # of the rows that have ranges

    @staticmethod
    def of(name: str, held: HeldOut, turn: int | None = None) -> "FoldErrors":
        """The errors of the fold that had this `turn`, or of all of them."""
        rows = slice(None) if turn is None else held.turn == turn
        y = held.y[rows]
        predicted = held.predicted[rows]
        errors = abs(predicted - y)
        percents = None
        if can_be_prices(held.y) and y.max() > 0:
            percents = percent_errors(predicted[y > 0], y[y > 0])
        has_range = ~np.isnan(held.lower[rows])
        inside = covered(y, held.lower[rows], held.upper[rows])[has_range]
        return FoldErrors(
            name=name,
            trained_on=None if turn is None else held.trained[turn],
            rows=len(y),
            rmse=float(np.hypot.reduce(errors) / np.sqrt(len(y))),
            mae=float(errors.mean()),
            median_percent_error=percents.median_percent_error if percents else None,
            median_ratio=percents.median_ratio if percents else None,
            coverage=float(inside.mean()) if len(inside) else None,
        )


@dataclass(frozen=True)
class ModelErrors:
    """One model's errors, fold by fold and over all the folds."""

    folds: list[FoldErrors]
    overall: FoldErrors


@dataclass(frozen=True, repr=False)
class Validation:
    """The result of validating one model or several. `folds` and `overall` are the first's."""

    target: str
    method: str  # "cross-validation" or "backtest"
    level: float
    models: dict[str, ModelErrors]
    comparisons: list[Comparison]  # of the first model with each other
    # Each tested row's place from 1, its fold, its target, and each model's prediction.
    predictions: pl.DataFrame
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
        rows = [
            {"model": name} | asdict(fold)
            for name, own in self.models.items()
            for fold in own.folds
        ]
        return pl.DataFrame(rows, infer_schema_length=None).rename({"name": "fold"})

    def to_dict(self) -> dict[str, Any]:
        models = {name: asdict(own) for name, own in self.models.items()}
        first = next(iter(models))
        return {
            "target": self.target,
            "method": self.method,
            "level": self.level,
            "model": first,
            **models[first],
            "models": models,
            "comparisons": [comparison.to_dict() for comparison in self.comparisons],
            "notes": self.notes,
        }
