"""Every setting and its default, for the library, the command line and the estimators alike.

This module imports no numerics, so `--help` can read it at no cost.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar

from ridgepole.errors import Option, UsageError, suggestion

LEVEL = 0.9
# Any point or level in a model stands for this many rows. From an average of two, either owner
# could work out the other's price.
FEWEST_ROWS_HELD = 3
FEWEST_ROWS_FOR_A_WORD = 5  # a word that fewer share may be a name, and stays out of a model
GENERATED_ROWS = 100
SCALES = ("standard", "minmax", "none")
OPTIMIZERS = ("gd", "adam")
LOSSES = ("mse", "mae", "huber")  # of an mlp
ASSISTED_LOSSES = ("mse", "mae", "relative")
EFFORTS = ("normal", "high")
COORDINATE_UNITS = ("degrees", "m", "ft")
PERIODS = ("month", "quarter", "year")  # of a backtest
VALIDATION_FOLDS = 5
LEARNING_RATES = {"gd": 0.05, "adam": 0.003}


def require(name: str | Option, value: Any, ok: bool, wanted: str) -> None:
    if not ok:
        raise UsageError(name, f" must be {wanted}, not {value!r}.")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def require_whole(name: str, value: Any, least: int, optional: bool = False) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
    require(name, value, whole or (optional and value is None), f"a whole number, {least} or more")


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        nearest = suggestion(str(value), choices)
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}.{nearest}")


def require_level(level: Any) -> None:
    require("level", level, is_number(level) and 0 < level < 1, "between 0 and 1, such as 0.9")


def _settle_flags(record: Any) -> None:
    """Keeps each switch as a bool, which a model file can hold, whatever value was given."""
    for item in fields(record):
        if item.type is bool:
            object.__setattr__(record, item.name, bool(getattr(record, item.name)))


def _require_alpha(alpha: Any) -> None:
    ok = alpha is None or (is_number(alpha) and alpha >= 0)
    require("alpha", alpha, ok, "a number, 0 or more")


def _require_positive(name: str, value: Any, wanted: str) -> None:
    require(name, value, value is None or (is_number(value) and value > 0), wanted)


def _as_names(given: Any) -> tuple[str, ...]:
    """One column's name, several, or None, as a tuple."""
    if given is None:
        return ()
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return (str(given),)


@dataclass(frozen=True)
class Model:
    """A kind of model and its settings. It holds nothing learned; a Runner trains it."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        _settle_flags(self)

    def options(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}


@dataclass(frozen=True)
class Linear(Model):
    """Ordinary least squares."""

    name: ClassVar[str] = "linear"
    alpha: ClassVar[float] = 0.0
    degree: ClassVar[int] = 1
    intercept: bool = True


@dataclass(frozen=True)
class Ridge(Model):
    """Least squares plus `alpha` times the squared scaled weights.

    An `alpha` of None is chosen by cross-validation.
    """

    name: ClassVar[str] = "ridge"
    degree: ClassVar[int] = 1
    alpha: float | None = None
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_alpha(self.alpha)


@dataclass(frozen=True)
class Polynomial(Model):
    """Ridge on every product of the numeric columns up to `degree`.

    A `degree` or an `alpha` of None is chosen by cross-validation.
    """

    name: ClassVar[str] = "polynomial"
    degree: int | None = None
    alpha: float | None = None
    intercept: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_alpha(self.alpha)
        require_whole("degree", self.degree, 0, optional=True)


@dataclass(frozen=True)
class MLP(Model):
    """A ReLU network with He weights and a linear output.

    `learning_rate` None is 0.003 for Adam and 0.05 for gradient descent. `batch_size` 0 is all
    rows, and None grows from 32 to 256 with the table. `patience` counts epochs without a better
    validation loss: 0 turns off early stopping and validation rows, and None is 10 epochs or 1,000
    steps, whichever is longer.
    """

    name: ClassVar[str] = "mlp"
    hidden: int | Sequence[int] = (64, 64)
    optimizer: str = "adam"
    loss: str = "mse"
    learning_rate: float | None = None
    epochs: int = 1000
    batch_size: int | None = None
    patience: int | None = None

    def __post_init__(self) -> None:
        widths = tuple(self.hidden) if isinstance(self.hidden, Iterable) else (self.hidden,)
        for width in widths:
            require_whole("each hidden width", width, 1)
        object.__setattr__(self, "hidden", tuple(int(width) for width in widths))
        require_choice("optimizer", self.optimizer, OPTIMIZERS)
        require_choice("loss", self.loss, LOSSES)
        _require_positive("learning_rate", self.learning_rate, "a number above 0")
        require_whole("epochs", self.epochs, 1)
        require_whole("batch_size", self.batch_size, 0, optional=True)
        require_whole("patience", self.patience, 0, optional=True)


@dataclass(frozen=True)
class Assisted(Model):
    """A model that screens its rows, reads words, follows the market and extrapolates, unaided.

    `loss` is "mse" to predict the mean, "mae" the median, or "relative" the median with errors
    measured as ratios. None is "relative" for a target that is a price, and otherwise "mse".
    """

    loss: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss is not None:
            require_choice("loss", self.loss, ASSISTED_LOSSES)


@dataclass(frozen=True)
class Deep(Assisted):
    """An ensemble of small networks with learned embeddings and a second-order optimiser."""

    name: ClassVar[str] = "deep"


@dataclass(frozen=True)
class Kernel(Assisted):
    """Kernel ridge regression with learned column weights.

    `keep_rows` lets the model hold its training rows, and numbers for levels of one or two rows.
    """

    name: ClassVar[str] = "kernel"
    keep_rows: bool = False


@dataclass(frozen=True)
class Auto(Assisted):
    """Ridge, `Deep` and `Kernel`, blended by their errors on rows that they did not train on.

    `keep_rows` is as for `Kernel`. `effort` "high" adds larger and more varied members. It takes up
    to about 30 times as long, or the time limit.
    """

    name: ClassVar[str] = "auto"
    keep_rows: bool = Kernel.keep_rows
    effort: str = "normal"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("effort", self.effort, EFFORTS)


MODELS: dict[str, type[Model]] = {
    kind.name: kind for kind in (Auto, Linear, Ridge, Polynomial, MLP, Deep, Kernel)
}
LeastSquares = Linear | Ridge | Polynomial
# The model that each sweep implies. A degree's has no penalty, which would hide its overfitting.
SWEEPS: dict[str, Model] = {
    "degree": Polynomial(alpha=0.0),
    "alpha": Ridge(),
    "rows": Ridge(),
    "hidden": MLP(),
    "learning-rate": MLP(),
}


# The settings that name columns.
_ONE_COLUMN = ("group", "weight", "id", "deed")
_SEVERAL_COLUMNS = (
    *("time", "coordinates", "drop"),
    *("categorical", "numeric", "text", "increasing", "decreasing"),
)


@dataclass(frozen=True)
class Settings:
    """How a Runner splits and prepares the rows.

    Each field is a keyword of `Runner`, and an option of `train`.
    """

    test_size: float = 0.2
    refit: bool = True
    seed: int = 0
    group: str | None = None
    time: str | Sequence[str] | None = None
    weight: str | None = None
    id: str | None = None
    deed: str | None = None
    coordinates: str | Sequence[str] | None = None
    coordinate_unit: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    text: Sequence[str] = ()
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    where: str | None = None
    screen: bool = True
    trend: float | None = None
    scale: str = "standard"
    clip_outliers: bool = False
    log_target: bool = False
    threads: int | None = None
    time_limit: float | None = None
    checkpoint: Any = None
    scheduler: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self._check()
        _settle_flags(self)
        object.__setattr__(self, "seed", int(self.seed))
        for name in _ONE_COLUMN:
            given = getattr(self, name)
            object.__setattr__(self, name, None if given is None else str(given))
        for name in _SEVERAL_COLUMNS:
            object.__setattr__(self, name, _as_names(getattr(self, name)))

    def _check(self) -> None:
        is_share = is_number(self.test_size) and 0 <= self.test_size < 1
        require("test_size", self.test_size, is_share, "a share from 0 up to 1, such as 0.2")
        _require_positive("time_limit", self.time_limit, "seconds above 0")
        require_whole("seed", self.seed, 0)
        require_whole("threads", self.threads, 1, optional=True)
        require_choice("scale", self.scale, SCALES)
        is_trend = self.trend is None or is_number(self.trend)
        require("trend", self.trend, is_trend, "a change a year, such as 0.03")
        is_condition = isinstance(self.where, str | None)
        require("where", self.where, is_condition, 'a condition in SQL, such as "rooms > 2"')
        if self.coordinate_unit is not None:
            require_choice("coordinate_unit", self.coordinate_unit, COORDINATE_UNITS)

    def saved(self) -> dict[str, Any]:
        """The settings that describe the model, and not the machine that trained it."""
        local = ("threads", "time_limit", "checkpoint", "scheduler")
        return {
            item.name: getattr(self, item.name) for item in fields(self) if item.name not in local
        }

    def portable(self) -> "Settings":
        return Settings(**self.saved())


def require_used(models: Sequence[Model], settings: Settings) -> None:
    """Checks that one of the models has a use for each setting."""
    for model in models:
        require("model", model, isinstance(model, Model), "a model such as ridgepole.Ridge()")
    if settings.scale != Settings.scale and all(
        isinstance(model, Deep | Kernel) for model in models
    ):
        why = "scales its own inputs"
        raise UsageError(f"{models[0].name} {why}, so it does not use ", Option("scale"), ".")
    if settings.trend is not None and not any(isinstance(model, Assisted) for model in models):
        why = "has no market index"
        raise UsageError(f"{models[0].name} {why}, so it does not use ", Option("trend"), ".")
