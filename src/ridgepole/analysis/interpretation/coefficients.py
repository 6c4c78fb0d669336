"""A least-squares model's weights, by name and in the table's own units."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import BLANK
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.models.details import LeastSquaresDetails
from ridgepole.models.least_squares.predictor import Equation
from ridgepole.pipeline.fitted import Pipeline


@dataclass(frozen=True)
class Coefficients:
    """The terms of a fitted equation. Entry 0 is the intercept, even if none was fitted.

    The standard errors are None for a penalised fit, and NaN for a term that others determine.
    """

    names: list[str]
    values: Array
    std_errors: Array | None
    robust_std_errors: Array | None
    degrees_of_freedom: int
    intercept: bool

    def table(self, level: float = 0.95) -> pl.DataFrame:
        """A row for each term, with its t test and its confidence interval at `level`."""
        columns: dict[str, Any] = {"term": self.names, "coefficient": self.values}
        if self.std_errors is not None:
            from scipy.special import stdtr, stdtrit

            with np.errstate(divide="ignore", invalid="ignore"):
                t = self.values / self.std_errors
            margin = stdtrit(self.degrees_of_freedom, (1 + level) / 2) * self.std_errors
            columns |= {
                "std_error": self.std_errors,
                "robust_std_error": self.robust_std_errors,
                "t": t,
                "p": 2 * stdtr(self.degrees_of_freedom, -abs(t)),
                "lower": self.values - margin,
                "upper": self.values + margin,
            }
        table = pl.DataFrame(columns, nan_to_null=True)
        return table if self.intercept else table[1:]

    def by_column(self, encoder: Encoder) -> dict[str, float]:
        """Each column's slope, or 0 if it is left out.

        A category has no slope, so it gives the standard deviation of its levels' effects.
        """
        weights = self._by_name(self.values)
        for feature, levels in encoder.categories:
            names = (_level_name(feature.name, label) for label in levels.labels)
            effects = [weights.get(name, 0.0) for name in names]
            weights[feature.name] = float(np.sqrt(np.cov(effects, aweights=levels.counts, ddof=0)))
        return {name: weights.get(name, 0.0) for name in encoder.schema.table}

    def to_dict(self) -> dict[str, Any]:
        fitted = {"intercept": float(self.values[0]), "coefficients": self._by_name(self.values)}
        if self.std_errors is None or self.robust_std_errors is None:
            return fitted
        return fitted | {
            "std_errors": self._by_name(self.std_errors),
            "intercept_std_error": float(self.std_errors[0]),
            "robust_std_errors": self._by_name(self.robust_std_errors),
            "coefficient_table": self.table().to_dicts(),
        }

    def _by_name(self, values: Array) -> dict[str, float]:
        """One value for each term but the intercept."""
        return dict(zip(self.names[1:], values[1:].tolist(), strict=True))


class _NamedTerm(NamedTuple):
    """A term of the equation. These sort by degree, and then in the order of the table."""

    rank: tuple[int, ...]
    place: int  # among the equation's weights
    name: str


def coefficients_of(pipeline: Pipeline) -> Coefficients | None:
    """The coefficients of a least-squares model, or None for any other."""
    equation = pipeline.equation
    details = pipeline.training.details
    if equation is None or not isinstance(details, LeastSquaresDetails):
        return None
    encoder = pipeline.encoder
    terms = sorted([*_product_terms(equation, encoder), *_level_terms(equation, encoder)])
    order = [0, *(term.place for term in terms)]
    weights = np.append(details.coefficients, equation.effects)
    errors = details.standard_errors
    return Coefficients(
        names=["intercept", *_distinct_names(terms)],
        values=weights[order] + 0.0,  # which turns -0.0 into 0.0
        std_errors=None if errors is None else errors.classical[order],
        robust_std_errors=None if errors is None else errors.robust[order],
        degrees_of_freedom=0 if errors is None else errors.degrees_of_freedom,
        intercept=pipeline.training.model.options().get("intercept", True),
    )


def _product_terms(equation: Equation, encoder: Encoder) -> Iterator[_NamedTerm]:
    """The numbers and their products, with names such as "area" and "area^2*age"."""
    numbers = encoder.numbers
    column_places = {name: at for at, name in enumerate(encoder.schema.table)}
    column_of = [column_places[number.source] for number in numbers]
    for place, factors in enumerate(equation.basis.factors()):
        if not factors:
            continue
        ordered = sorted(factors, key=lambda j: (column_of[j], j))
        powers = [(numbers[j].name, len(list(run))) for j, run in groupby(ordered)]
        name = "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers)
        yield _NamedTerm((len(ordered), *(column_of[j] for j in ordered)), place, name)


def _level_terms(equation: Equation, encoder: Encoder) -> Iterator[_NamedTerm]:
    """The categories' levels, with names such as "district=North"."""
    basis = equation.basis
    if not basis.degree:
        return
    # Each span is a category, its first level that has a term, and the place of that term.
    spans = list(basis.narrow)
    next_place = basis.size()
    for category in basis.wide:
        spans.append((category, 0, next_place))
        next_place += basis.levels[category]
    for category, first_level, first_place in spans:
        feature, levels = encoder.categories[category]
        rank = (1, encoder.schema.table.index(feature.source))
        for place, label in enumerate(levels.labels[first_level:], first_place):
            yield _NamedTerm(rank, place, _level_name(feature.name, label))


def _level_name(category: str, label: str | None) -> str:
    return f"{category}={label or BLANK}"


def _distinct_names(terms: list[_NamedTerm]) -> list[str]:
    """A column may itself be called "x^2", so a name that is taken gains its term's number."""
    names: dict[str, None] = {}
    for term in terms:
        names[f"{term.name} (term {term.place})" if term.name in names else term.name] = None
    return list(names)
