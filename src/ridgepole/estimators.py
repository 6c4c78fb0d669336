"""The scikit-learn faces.

Each fits on every row given, and takes arrays, or frames with text, dates and gaps.
"""

import re
import sys
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np

from ridgepole.analysis.interpretation.coefficients import Coefficients, coefficients_of
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError, missing_extra
from ridgepole.runner import Runner
from ridgepole.settings import (
    LEVEL,
    MLP,
    Auto,
    Deep,
    Kernel,
    LeastSquares,
    Linear,
    Model,
    Polynomial,
    Ridge,
    Settings,
)
from ridgepole.tables.formats.frames import plain_frame
from ridgepole.training.reading import Request
from ridgepole.training.shortcut import fit_arrays

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d
except ImportError as error:
    raise ImportError(missing_extra("sklearn", "ridgepole.estimators")) from error

__all__ = [
    "DeepRegressor",
    "KernelRegressor",
    "LinearRegressor",
    "MLPRegressor",
    "PolynomialRegressor",
    "RidgeRegressor",
    "RidgepoleRegressor",
]

# With any of these settings, even an array of numbers must go through the table reader.
_PREPARING = (
    "group",
    "time",
    "weight",
    "id",
    "deed",
    "coordinates",
    "coordinate_unit",
    "drop",
    "categorical",
    "numeric",
    "text",
    "increasing",
    "decreasing",
    "where",
    "clip_outliers",
    "log_target",
)
_SETTINGS = frozenset(item.name for item in fields(Settings))


@dataclass(repr=False, eq=False, kw_only=True)
class _Regressor(RegressorMixin, BaseEstimator):
    """What all the estimators share. Their keywords are a model's and a Runner's."""

    _kind: ClassVar[type[Model]]
    seed: int = Settings.seed
    group: str | None = Settings.group
    time: Any = Settings.time
    weight: str | None = Settings.weight
    id: str | None = Settings.id
    deed: str | None = Settings.deed
    coordinates: Any = Settings.coordinates
    coordinate_unit: str | None = Settings.coordinate_unit
    drop: Any = Settings.drop
    categorical: Any = Settings.categorical
    numeric: Any = Settings.numeric
    text: Any = Settings.text
    increasing: Any = Settings.increasing
    decreasing: Any = Settings.decreasing
    where: str | None = Settings.where
    screen: bool = Settings.screen
    clip_outliers: bool = Settings.clip_outliers
    log_target: bool = Settings.log_target
    threads: int | None = Settings.threads
    time_limit: float | None = Settings.time_limit

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(X, y)

    def _fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if y is None:
            raise RidgepoleError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        runner = self._new_runner()
        X = self._table(X)
        y = _target(y)
        if len(X) != len(y):
            raise RidgepoleError(f"X has {len(X):,} rows, but y has {len(y):,} values.")
        if sample_weight is not None and self.weight is not None:
            raise RidgepoleError(f"Give sample_weight or weight={self.weight!r}, not both.")
        weight = None if sample_weight is None else _weights(sample_weight, len(y))

        if isinstance(runner.model, LeastSquares) and self._needs_no_reading(X):
            runner._pipeline = fit_arrays(runner.model, runner.settings, X, y, weight)
        if not runner.trained:  # that short cut was not taken, or it declined
            runner._train(Request(X, y, weights=weight))
        runner._trained = None  # an estimator keeps no copy of its training rows

        self._runner = runner
        self._numeric = _is_numeric(X)
        self.n_features_in_ = X.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(list(X.columns), object)
        return self

    def _new_runner(self) -> Runner:
        """An untrained Runner with this estimator's keywords, which holds no rows out."""
        model = self._kind(**{item.name: getattr(self, item.name) for item in fields(self._kind)})
        names = _SETTINGS.intersection(self.__dataclass_fields__)
        return Runner(model, test_size=0, **{name: getattr(self, name) for name in names})

    def _needs_no_reading(self, X: Any) -> bool:
        is_floats = isinstance(X, np.ndarray) and X.dtype.kind == "f"
        return is_floats and not any(getattr(self, name) for name in _PREPARING)

    def predict(self, X: Any) -> Array:
        return self._fitted().predict(self._rows(X))

    def _fitted(self) -> Runner:
        if "_runner" not in self.__dict__:
            check_is_fitted(self)
        return self._runner

    def _rows(self, X: Any) -> Any:
        X = self._table(X)
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            name = type(self).__name__
            raise RidgepoleError(
                f"X has {X.shape[1]} features, but {name} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X

    def _table(self, X: Any) -> Any:
        """X as a frame or a 2-D array, of floats unless it holds text."""
        X = plain_frame(X)
        is_ready = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64 and X.size
        if is_ready or hasattr(X, "columns"):
            return X
        X = check_array(
            _without_pandas_gaps(X),
            dtype=None,
            ensure_all_finite=False,
            estimator=self,
            input_name="X",
        )
        try:
            return X if X.dtype == np.float32 else X.astype(np.float64)
        except ValueError:  # some column is text
            return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _without_pandas_gaps(values: Any) -> Any:
    """NaN for each `pd.NA`, which cannot even be compared."""
    pandas = sys.modules.get("pandas")
    array = np.asarray(values, object) if isinstance(values, list | tuple) else values
    holds_objects = getattr(array, "dtype", None) == np.dtype(object)
    if pandas is None or not holds_objects or not pandas.isna(array).any():
        return values
    return np.where(pandas.isna(array), np.nan, array)


def _is_numeric(X: Any) -> bool:
    types = X.dtypes if hasattr(X, "dtypes") else [X.dtype]
    return all(
        re.match("u?int|float|double|decimal|bool", str(kind), re.IGNORECASE)
        and "interval" not in str(kind)
        for kind in types
    )


def _target(y: Any) -> Array:
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype == np.float64):
        y = column_or_1d(
            check_array(_without_pandas_gaps(y), ensure_2d=False, dtype=np.float64, input_name="y"),
            warn=True,
        )
    if not np.isfinite(y).all():
        raise RidgepoleError("Input y contains NaN or infinity.")
    return y


def _weights(values: Any, rows: int) -> Array:
    weight = np.asarray(values, np.float64)
    are_sound = np.isfinite(weight).all() and (weight >= 0).all() and weight.any()
    if weight.shape != (rows,) or not are_sound:
        raise RidgepoleError(
            f"sample_weight must be {rows:,} numbers, none negative and not all zero."
        )
    return weight


class _Ranged(_Regressor):
    def predict_interval(self, X: Any, level: float = LEVEL) -> tuple[Array, Array]:
        return self._fitted().predict_interval(self._rows(X), level)

    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        return self._fitted().predict_quantiles(self._rows(X), quantiles)


@dataclass(repr=False, eq=False, kw_only=True)
class _LeastSquares(_Regressor):
    intercept: bool = Linear.intercept
    scale: str = Settings.scale

    def _coefficients(self) -> Coefficients:
        found = coefficients_of(self._fitted().pipeline)
        assert found is not None
        return found

    def _terms(self) -> dict[str, float]:
        pipeline = self._fitted().pipeline
        if not self._numeric or pipeline.training.details.to_dict().get("degree", 1) > 1:
            return self.coefficients_
        by_column = self._coefficients().by_column(pipeline.encoder)
        return dict(islice(by_column.items(), self.n_features_in_))

    @property
    def coef_(self) -> Array:
        """The weights in the table's own units, one for each of `terms_`.

        For a line through numbers, those are X's columns.
        """
        return np.array(list(self._terms().values()))

    @property
    def coefficients_(self) -> dict[str, float]:
        """Every term by name, with the flags for gaps and the levels of codes."""
        return self._fitted().coefficients

    @property
    def intercept_(self) -> float:
        return float(self._coefficients().values[0])

    @property
    def terms_(self) -> list[str]:
        return list(self._terms())


@dataclass(repr=False, eq=False, kw_only=True)
class LinearRegressor(_LeastSquares):
    """Ordinary least squares."""

    _kind = Linear

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)


@dataclass(repr=False, eq=False)
class RidgeRegressor(_LeastSquares):
    """Ridge on scaled columns; `scale="none"` is scikit-learn's `Ridge`.

    `alpha_` is the penalty that was used.
    """

    _kind: ClassVar[type[Model]] = Ridge
    alpha: float | None = Ridge.alpha

    @property
    def alpha_(self) -> float:
        return float(self._fitted().pipeline.training.details.to_dict()["alpha"])


@dataclass(repr=False, eq=False)
class PolynomialRegressor(RidgeRegressor):
    """Ridge on products of the numeric columns. `degree_` is the degree that was used."""

    _kind = Polynomial
    alpha: float | None = field(default=Polynomial.alpha, kw_only=True)
    degree: int | None = Polynomial.degree

    @property
    def degree_(self) -> int:
        return int(self._fitted().pipeline.training.details.to_dict()["degree"])


@dataclass(repr=False, eq=False, kw_only=True)
class MLPRegressor(_Ranged):
    """A ReLU network: see `ridgepole.MLP`."""

    _kind = MLP
    hidden: Any = field(default=MLP.hidden, kw_only=False)
    optimizer: str = MLP.optimizer
    loss: str = MLP.loss
    learning_rate: float | None = MLP.learning_rate
    epochs: int = MLP.epochs
    batch_size: int | None = MLP.batch_size
    patience: int | None = MLP.patience
    scale: str = Settings.scale


@dataclass(repr=False, eq=False, kw_only=True)
class _AssistedRegressor(_Ranged):
    loss: str | None = Auto.loss
    trend: float | None = Settings.trend


class DeepRegressor(_AssistedRegressor):
    """An ensemble of small networks with learned embeddings."""

    _kind = Deep


@dataclass(repr=False, eq=False, kw_only=True)
class KernelRegressor(_AssistedRegressor):
    """Kernel ridge regression with learned column weights."""

    _kind = Kernel
    keep_rows: bool = Kernel.keep_rows


@dataclass(repr=False, eq=False, kw_only=True)
class RidgepoleRegressor(_AssistedRegressor):
    """The default model: ridge, `deep` and `kernel`, blended."""

    _kind = Auto
    keep_rows: bool = Auto.keep_rows
    effort: str = Auto.effort
