"""The traits by which properties are compared: standardised numbers, and the codes of levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array, scale_of
from ridgepole.features.columns.cells import parts_of
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.valuation.comparables.codes import Codes
from ridgepole.valuation.comparables.identity import Keys, Register
from ridgepole.valuation.comparables.properties import Properties

SIZE_SKEWNESS = (
    0.5  # a number that is more skewed is a size, which acts on a price by its logarithm
)


class Traits(NamedTuple):
    """Some rows' compared columns."""

    numbers: Array  # (rows, numbers), standardised, with NaN for a gap
    levels: Array  # (rows, categories) of codes


@dataclass(frozen=True)
class NumberScales:
    """Prepares numbers for rates: winsorises them, takes logarithms of sizes, and standardises."""

    limits: Array  # (2, numbers)
    knees: (
        Array  # below which a logarithm turns straight, so that it takes a 0; NaN for no logarithm
    )
    center: Array
    spread: Array

    @staticmethod
    def of(values: Array, limits: Array, relative: bool) -> "NumberScales":
        count = values.shape[1]
        knees = np.full(count, np.nan)
        center = np.ones(count)
        spread = np.ones(count)
        for j, column in enumerate(np.clip(values, *limits).T):
            known = column[~np.isnan(column)]
            if not len(known):
                continue
            if relative and _is_size(known):
                knees[j] = np.median(known[known > 0]) / 2
                known = np.arcsinh(known / knees[j])
            center[j], spread[j] = scale_of(known, "standard")
        # An infinite spread turns a constant column into zeros.
        return NumberScales(limits, knees, center, np.where(spread > 0, spread, np.inf))

    def __call__(self, values: Array) -> Array:
        winsorised = np.clip(values, *self.limits)
        logged = np.where(np.isnan(self.knees), winsorised, np.arcsinh(winsorised / self.knees))
        return (logged - self.center) / self.spread


def _is_size(values: Array) -> bool:
    center, spread = scale_of(values, "standard")
    if not spread or values.min() < 0:
        return False
    return bool((((values - center) / spread) ** 3).mean() > SIZE_SKEWNESS)


@dataclass(frozen=True)
class ComparedColumns:
    """What can be compared: the model's numbers and categories, and any neighbourhood.

    Time and location are not among them, since they are adjusted for in their own ways.
    """

    encoder: Encoder
    register: Register
    measured: list[int]  # places among the encoder's measured columns
    scales: NumberScales
    forms: dict[str, Codes]  # for each column that mixes numbers and words, the codes of its words
    areas: list[
        int
    ]  # places among the register's areas, of those that are no category of the model

    @staticmethod
    def of(encoder: Encoder, register: Register, relative: bool) -> "ComparedColumns":
        sales = register.sales
        schema = encoder.schema
        set_apart = (*sales.roles.time_and_place, *register.areas)
        measured = [j for j, name in enumerate(encoder.measured_columns) if name not in set_apart]
        values = encoder.measured(sales.raw)[:, measured]
        scales = NumberScales.of(values, _limits(encoder, measured, values), relative)
        mixed = zip(schema.mixed, sales.raw.of(schema, schema.mixed), strict=True)
        forms = {name: Codes.of(text, _words_of) for name, text in mixed if name not in set_apart}
        areas = [at for at, name in enumerate(register.areas) if name not in schema.categories]
        return ComparedColumns(encoder, register, measured, scales, forms, areas)

    @cached_property
    def number_names(self) -> list[str]:
        return [self.encoder.measured_columns[j] for j in self.measured]

    @cached_property
    def category_names(self) -> list[str]:
        """A column that mixes numbers and words is named both here and among the numbers."""
        areas = [self.register.areas[at] for at in self.areas]
        return [*self.encoder.schema.categories, *self.forms, *areas]

    def traits(self, rows: Properties, keys: Keys) -> Traits:
        schema = self.encoder.schema
        coders = {name: self.register.texts[name] for name in schema.categories} | self.forms
        texts = rows.raw.of(schema, list(coders))
        coded = [coder(text) for coder, text in zip(coders.values(), texts, strict=True)]
        levels = np.array([*coded, *keys.areas[self.areas]], np.int32)
        numbers = self.scales(self.encoder.measured(rows.raw)[:, self.measured])
        return Traits(numbers, levels.reshape(len(levels), len(rows)).T)


def _limits(encoder: Encoder, measured: list[int], values: Array) -> Array:
    """The model's limits for outliers, widened for these sales in case it was trained on others."""
    training_range = encoder.usual
    filled = np.where(np.isnan(values), training_range.ends[0, measured], values)
    low, high = np.quantile(filled, [0.01, 0.99], axis=0)
    model_low, model_high = training_range.limits[:, measured]
    return np.array([np.fmin(model_low, low), np.fmax(model_high, high)])


def _words_of(cell: str | None) -> str:
    return parts_of(cell)[1]
