"""How unlike a subject each sale is, in the ways that move the price. The sales say which those are, not the model.

One additive fit of all the sales lays each column along a ruler: the distance between two values is how far the price
travels, up or down, on the way from one to the other. Prices are measured in their own standard deviations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import NORMAL_MAD, Array, evenly, scale_of
from ridgepole.features.columns.cells import parts_of
from ridgepole.features.columns.coordinates import in_space
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.valuation.comparables.identity import Keys, Register
from ridgepole.valuation.comparables.properties import Codes, Properties

FITTED_ROWS = 20_000  # are plenty to tell what matters
MOST_COLUMNS = 30  # that are compared and adjusted for; any others matter least
MOST_STRETCHES, STRETCH_ROWS = 4, 25  # of a number's ruler, each with a slope of its own; and the sales for each
PENALTY = 4.0  # on a level's effect, in sales
COMMON = 20  # sales, with which a level's effect no longer echoes any one price
CELLS = (1.0, 4.0)  # km: squares whose effects keep location from being credited to other columns
SKEWED = 0.5  # beyond this skewness a size acts on a price by its logarithm
WILD = 5.0  # standard deviations, to which a target is held in this fit
LEAST_AREA = 0.1  # the spread that a neighbourhood's effect is credited with, whatever this fit finds


class Traits(NamedTuple):
    """Some rows' compared columns."""

    numbers: Array  # (rows, numbers), standardised, with NaN for a gap
    levels: Array  # (rows, categories) of codes


@dataclass(frozen=True)
class Scales:
    """Numbers as rates apply to them: held to a believable range, sizes as logarithms, and then standardised."""

    limits: Array  # (2, numbers)
    knees: Array  # below which a logarithm turns straight, so that it takes a 0; NaN for no logarithm
    center: Array
    spread: Array

    @staticmethod
    def of(values: Array, limits: Array, relative: bool) -> "Scales":
        knees, (center, spread) = np.full(values.shape[1], np.nan), np.ones((2, values.shape[1]))
        for j, column in enumerate(np.clip(values, *limits).T):
            if not len(known := column[~np.isnan(column)]):
                continue
            center[j], spread[j] = scale_of(known, "standard")
            if relative and spread[j] and known.min() >= 0 and (((known - center[j]) / spread[j]) ** 3).mean() > SKEWED:
                knees[j] = np.median(known[known > 0]) / 2
                center[j], spread[j] = scale_of(np.arcsinh(known / knees[j]), "standard")
        return Scales(limits, knees, center, np.where(spread > 0, spread, np.inf))

    def __call__(self, values: Array) -> Array:
        values = np.clip(values, *self.limits)
        return (np.where(np.isnan(self.knees), values, np.arcsinh(values / self.knees)) - self.center) / self.spread


@dataclass(frozen=True)
class Columns:
    """What can be compared: the model's numbers and categories, those inside its cells, and any neighbourhood."""

    encoder: Encoder
    register: Register
    measured: list[int]  # among the encoder's; time and place are dealt with apart
    scales: Scales
    forms: dict[str, Codes]  # of cells that mix numbers and words
    areas: list[int]  # the register's that are not among the model's categories

    @staticmethod
    def of(encoder: Encoder, register: Register, relative: bool) -> "Columns":
        sales, schema, usual = register.sales, encoder.schema, encoder.usual
        apart = (*sales.clock, *sales.coordinates, *register.areas)
        measured = [j for j, name in enumerate(encoder.measured_columns) if name not in apart]
        values = encoder.measured(sales.raw)[:, measured]
        # Wide enough for the sales, should the model have been trained on others.
        low, high = np.quantile(np.where(np.isnan(values), usual.ends[0, measured], values), [0.01, 0.99], axis=0)
        limits = np.array([np.fmin(usual.limits[0, measured], low), np.fmax(usual.limits[1, measured], high)])
        texts = zip(schema.mixed, sales.raw.of(schema, schema.mixed), strict=True)
        forms = {name: Codes.of(text, _form) for name, text in texts if name not in apart}
        areas = [at for at, name in enumerate(register.areas) if name not in schema.categories]
        return Columns(encoder, register, measured, Scales.of(values, limits, relative), forms, areas)

    @cached_property
    def names(self) -> tuple[list[str], list[str]]:
        """Of the numbers and of the categories. A column of mixed cells gives both."""
        categories = [*self.encoder.schema.categories, *self.forms, *(self.register.areas[at] for at in self.areas)]
        return [self.encoder.measured_columns[j] for j in self.measured], categories

    def traits(self, rows: Properties, keys: Keys) -> Traits:
        schema = self.encoder.schema
        coders = {name: self.register.texts[name] for name in schema.categories} | self.forms
        texts = zip(coders.values(), rows.raw.of(schema, list(coders)), strict=True)
        levels = np.array([*(codes(text) for codes, text in texts), *keys.areas[self.areas]], np.int32)
        numbers = self.scales(self.encoder.measured(rows.raw)[:, self.measured])
        return Traits(numbers, levels.reshape(len(levels), len(rows)).T)


def _form(cell: str | None) -> str:
    return parts_of(cell)[1]


@dataclass(frozen=True)
class Rulers:
    numbers: dict[int, tuple[Array, Array]]  # for each that is kept: its marks, and their places
    levels: dict[int, Array]  # each common level's effect, and 0 for the others, for UNKNOWN and for BLANK
    slopes: Array  # how much each kept number matters: the spread of its places
    spreads: Array  # and each kept category: that of its levels' effects
    noise: float  # what the fit leaves

    @staticmethod
    def of(traits: Traits, y: Array, others: list[Array], areas: list[int]) -> "Rulers":
        """`y` is standardised. `others` are codes, such as the period's, whose effects are fitted and not kept."""
        from scipy.sparse import coo_array, hstack
        from scipy.sparse.linalg import lsqr

        some = evenly(len(y), FITTED_ROWS)
        x, y, rows = np.nan_to_num(traits.numbers[some]), np.clip(y[some], -WILD, WILD), len(y[some])
        shares = np.linspace(0, 1, 1 + min(max(rows // STRETCH_ROWS, 1), MOST_STRETCHES))
        marks = [np.unique(np.quantile(column, shares, method="nearest")) for column in x.T]
        stretches = [np.clip(column[:, None], at[:-1], at[1:]) for column, at in zip(x.T, marks, strict=True)]
        codes = [column[some] + 1 for column in (*traits.levels.T, *others)]
        blocks = [coo_array(block - block.mean(axis=0)) for block in stretches]
        blocks += [coo_array((np.ones(rows), (np.arange(rows), column))) for column in codes]
        design = hstack(blocks, "csr")
        weights = lsqr(design, y - y.mean(), damp=np.sqrt(PENALTY), iter_lim=100, atol=1e-4, btol=1e-4)[0]
        noise = float(NORMAL_MAD * np.median(abs(y - y.mean() - design @ weights)))
        parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks]))

        along = [np.append(0, (abs(part) * np.diff(at)).cumsum()) for at, part in zip(marks, parts, strict=False)]
        along = [places - np.interp(0, at, places) for at, places in zip(marks, along, strict=True)]
        sizes = [np.interp(*ruler).std() for ruler in zip(x.T, marks, along, strict=True)]
        effects = []
        for j, (column, part) in enumerate(zip(traits.levels.T, parts[len(marks) :], strict=False)):
            counts = np.bincount(codes[j])
            part = part - counts @ part / rows
            shrunk = counts / (counts + PENALTY)
            variance = (part**2 * counts - noise**2 * shrunk**2).sum() / (counts * shrunk).sum()
            sizes.append(max(np.sqrt(max(variance, 0)), LEAST_AREA if j in areas else 0))
            common = np.where(counts >= COMMON, part, 0)[1:]
            effects.append(np.pad(common, (0, column.max() + 3 - len(common))))
        kept = np.sort(np.argsort(-np.array(sizes), kind="stable")[:MOST_COLUMNS]).tolist()
        numbers = {j: (marks[j], along[j]) for j in kept if j < len(marks)}
        levels = {j - len(marks): effects[j - len(marks)] for j in kept if j >= len(marks)}
        slopes, spreads = np.split(np.array(sizes)[kept], [len(numbers)])
        return Rulers(numbers, levels, slopes, spreads, noise)

    def kept(self, traits: Traits) -> Traits:
        return Traits(traits.numbers[:, list(self.numbers)], np.asfortranarray(traits.levels[:, list(self.levels)]))

    def places(self, kept: Traits) -> Array:
        """(rows, rulers). A gap is at the middle."""
        found = [np.interp(np.nan_to_num(x), *on) for x, on in zip(kept.numbers.T, self.numbers.values(), strict=True)]
        found += [effects[codes] for codes, effects in zip(kept.levels.T, self.levels.values(), strict=True)]
        return np.array(found, np.float32).reshape(len(found), len(kept.numbers)).T


def nuisances(sales: Properties) -> list[Array]:
    """Codes of each sale's quarter, and of its square on the map."""
    points = np.nan_to_num(in_space(sales.places))
    keys = [np.nan_to_num(sales.days) // 91, *((points // size) @ [1, 2**15, 2**30] for size in CELLS)]
    return [np.unique(key, return_inverse=True)[1] for key in keys]
