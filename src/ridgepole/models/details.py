"""What each kind of fit chose and found, for the summary and the model file.

Nothing here loads Numba.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

from ridgepole.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Details:
    """What every fit reports. Each kind of model adds its own fields."""

    shown: ClassVar[tuple[str, ...]] = ()  # the fields that --json prints
    rows: int  # that the model learned from
    rows_held: int = 0  # whose features the predictor stores
    centres: int = 0  # averages of a few rows each, which it stores in their place

    def after(self, trial: Self) -> Self:
        """Add to a refit's details what only the `trial` that chose its settings could measure."""
        return self

    def to_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.shown}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class StandardErrors:
    """The standard error of each coefficient, or NaN where the data do not determine it."""

    classical: Annotated[Array, "float64 terms"]
    robust: Annotated[Array, "float64 terms"]  # to unequal variance, by HC1
    degrees_of_freedom: int


@dataclass(frozen=True)
class LeastSquaresDetails(Details):
    """The settings and coefficients of `linear`, `ridge` or `polynomial`."""

    shown = ("alpha", "degree", "shrink")
    alpha: float
    degree: int
    shrink: float | None  # the penalty on the levels of wide categories, if there are any
    coefficients: Annotated[Array, "float64 terms"]  # in the table's own units
    standard_errors: StandardErrors | None = None


@dataclass(frozen=True)
class MLPDetails(Details):
    """How long an `mlp` trained, and its training history."""

    shown = ("epochs", "best_epoch", "validation_rows")
    epochs: int
    best_epoch: int
    validation_rows: int
    history: Annotated[Array, "float64 epochs 2"]  # the training and the validation loss

    def after(self, trial: Self) -> Self:
        return replace(self, best_epoch=trial.best_epoch, history=trial.history)


@dataclass(frozen=True)
class DeepDetails(Details):
    """How many networks `deep` finished."""

    shown = ("networks",)
    networks: int


@dataclass(frozen=True)
class KernelDetails(Details):
    """How many leaves `kernel` split its rows into."""

    shown = ("leaves",)
    leaves: int


@dataclass(frozen=True)
class MemberResult:
    """How one member of a blend did, and the weight that it was given."""

    model: str
    weight: float  # 0 if it was dropped
    rmse: float | None  # on the validation rows
    rows: int


@dataclass(frozen=True)
class BlendDetails(Details):
    """Every member that `auto` fitted, including those that it dropped."""

    members: tuple[MemberResult, ...]

    def after(self, trial: Self) -> Self:
        rows = {member.model: member.rows for member in self.members}
        members = [
            replace(tried, rows=rows.get(tried.model, tried.rows)) for tried in trial.members
        ]
        return replace(self, members=tuple(members))

    def to_dict(self) -> dict[str, Any]:
        members = [
            {
                "model": member.model,
                "share": member.weight,
                "rmse": member.rmse,
                "rows": member.rows,
            }
            for member in self.members
        ]
        return {"members": members}
