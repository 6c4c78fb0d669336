"""A least-squares model's weights, by name and in the table's own units."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.levels import BLANK
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.models.details import LeastSquaresDetails
from ridgepole.pipeline.fitted import Pipeline


@dataclass(frozen=True)
class Coefficients:
    """Entry 0 is the intercept. The standard errors are None for a penalised fit, and NaN for a dependent term."""

    names: list[str]
    values: Array
    std_errors: Array | None
    robust_std_errors: Array | None
    degrees_of_freedom: int
    intercept: bool

    def table(self, level: float = 0.95) -> pl.DataFrame:
        columns: dict[str, Any] = {"term": self.names, "coefficient": self.values}
        if self.std_errors is not None:
            from scipy.special import stdtr, stdtrit

            with np.errstate(divide="ignore", invalid="ignore"):
                t = self.values / self.std_errors
            reach = stdtrit(self.degrees_of_freedom, (1 + level) / 2) * self.std_errors
            columns |= {"std_error": self.std_errors, "robust_std_error": self.robust_std_errors, "t": t}
            columns |= {
                "p": 2 * stdtr(self.degrees_of_freedom, -abs(t)),
                "lower": self.values - reach,
                "upper": self.values + reach,
            }
        return pl.DataFrame(columns, nan_to_null=True)[int(not self.intercept) :]

    def by_column(self, encoder: Encoder) -> dict[str, float]:
        """Each one's slope, or 0 if it is left out. A code has none, and gives the standard deviation of its effect."""
        weights = dict(zip(self.names[1:], self.values[1:].tolist(), strict=True))
        for feature, levels in encoder.categories:
            effects = [weights.get(f"{feature.name}={label or BLANK}", 0.0) for label in levels.labels]
            weights[feature.name] = float(np.sqrt(np.cov(effects, aweights=levels.counts, ddof=0)))
        return {name: weights.get(name, 0.0) for name in encoder.schema.table}

    def to_dict(self) -> dict[str, Any]:
        def named(values: Array) -> dict[str, float]:
            return dict(zip(self.names[1:], values[1:].tolist(), strict=True))

        found: dict[str, Any] = {"intercept": float(self.values[0]), "coefficients": named(self.values)}
        if self.std_errors is not None and self.robust_std_errors is not None:
            found |= {"std_errors": named(self.std_errors), "intercept_std_error": float(self.std_errors[0])}
            found |= {"robust_std_errors": named(self.robust_std_errors), "coefficient_table": self.table().to_dicts()}
        return found


def coefficients_of(pipeline: Pipeline) -> Coefficients | None:
    """None unless the model is least squares. Terms are in order of degree, and then of the table's columns."""
    equation, details = pipeline.equation, pipeline.training.details
    if equation is None or not isinstance(details, LeastSquaresDetails):
        return None
    basis, encoder = equation.basis, pipeline.encoder
    numbers, place = encoder.numbers, {name: at for at, name in enumerate(encoder.schema.table)}
    terms: dict[int, tuple[tuple[int, ...], str]] = {0: ((0,), "intercept")}  # each term's rank and name
    for t, factors in enumerate(basis.factors()):
        if factors:
            factors = tuple(sorted(factors, key=lambda j: (place[numbers[j].source], j)))
            powers = [(numbers[j].name, len(list(run))) for j, run in groupby(factors)]
            name = "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers)
            terms[t] = ((len(factors), *(place[numbers[j].source] for j in factors), t), name)
    spans, start = (basis.narrow if basis.degree else [])[:], basis.size()
    for category in basis.wide if basis.degree else ():
        spans.append((category, 0, start))
        start += basis.levels[category]
    for category, first, term in spans:
        feature, levels = encoder.categories[category]
        for t, label in enumerate(levels.labels[first:], term):
            terms[t] = ((1, place[feature.source], t), f"{feature.name}={label or BLANK}")
    order = sorted(terms, key=terms.__getitem__)
    names: dict[str, None] = {}
    for t in order[1:]:  # a column may itself be called "x^2"
        names[terms[t][1] if terms[t][1] not in names else f"{terms[t][1]} (term {t})"] = None
    values, errors = np.append(details.coefficients, equation.effects)[order] + 0.0, details.standard_errors
    intercept = pipeline.training.model.options().get("intercept", True)
    found = Coefficients(["intercept", *names], values, None, None, 0, intercept)
    if errors is None:
        return found
    return replace(
        found,
        std_errors=errors.classical[order],
        robust_std_errors=errors.robust[order],
        degrees_of_freedom=errors.degrees_of_freedom,
    )
