"""What each kind of fit chose and found, for the summary and the model file. Nothing here loads Numba."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

from ridgepole.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Details:
    shown: ClassVar[tuple[str, ...]] = ()  # the fields that --json prints
    rows: int  # that the model learned from
    rows_held: int = 0  # whose features the predictor stores
    centres: int = 0  # averages of a few rows each, which it stores in their place

    def after(self, trial: Self) -> Self:
        """These, of a refit, along with what only the `trial` that chose its settings could measure."""
        return self

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.shown if getattr(self, name) is not None}


@dataclass(frozen=True)
class StandardErrors:
    """NaN for a term that the data do not pin down."""

    classical: Annotated[Array, "float64 terms"]
    robust: Annotated[Array, "float64 terms"]
    degrees_of_freedom: int


@dataclass(frozen=True)
class LeastSquaresDetails(Details):
    shown = ("alpha", "degree", "shrink")
    alpha: float
    degree: int
    shrink: float | None  # of wide categories, if there are any
    coefficients: Annotated[Array, "float64 terms"]  # in the table's own units
    standard_errors: StandardErrors | None = None


@dataclass(frozen=True)
class MLPDetails(Details):
    shown = ("epochs", "best_epoch", "validation_rows")
    epochs: int
    best_epoch: int
    validation_rows: int
    history: Annotated[Array, "float64 epochs 2"]  # the training and the validation loss

    def after(self, trial: Self) -> Self:
        return replace(self, best_epoch=trial.best_epoch, history=trial.history)


@dataclass(frozen=True)
class DeepDetails(Details):
    shown = ("networks",)
    networks: int


@dataclass(frozen=True)
class KernelDetails(Details):
    shown = ("leaves",)
    leaves: int


@dataclass(frozen=True)
class MemberResult:
    model: str
    weight: float  # 0 if it was dropped
    rmse: float | None  # on the validation rows
    rows: int


@dataclass(frozen=True)
class BlendDetails(Details):
    members: tuple[MemberResult, ...]

    def after(self, trial: Self) -> Self:
        rows = {member.model: member.rows for member in self.members}
        return replace(self, members=tuple(replace(m, rows=rows.get(m.model, m.rows)) for m in trial.members))

    def to_dict(self) -> dict[str, Any]:
        return {
            "members": [{"model": m.model, "share": m.weight, "rmse": m.rmse, "rows": m.rows} for m in self.members]
        }
