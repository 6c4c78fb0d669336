"""Which sales are a subject's comparables: the most similar, within the strictest limits possible.

Limits of distance and age widen until there are enough. Four rules never do: no sale of the
subject itself, none after the valuation date, none that is flagged, and none beyond a distance
that the user gave.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import YEAR
from ridgepole.features.columns.coordinates import EARTH_RADIUS, MILE
from ridgepole.valuation.comparables.codes import BLANK
from ridgepole.valuation.comparables.identity import Keys
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.comparables.traits import Traits

COUNT = 5
# The first of each is the usual limit, and the others are the steps by which it widens.
RADII = (MILE, 2 * MILE, 5 * MILE, 10 * MILE)
YEARS = (2.0, 3.0, 5.0)
RATE_SALES = 400  # that a subject's rates are fitted to

# A sale's cost is its squared distance from the subject on the rulers, and these besides.
AGE_COST = 0.05  # for each year
DISTANCE_COST = 0.05  # for each factor of e in the squared distance on the ground, beyond NEAR
NEAR = 0.5  # km


class SearchLimits(NamedTuple):
    """Where and when a comparable must have sold."""

    km: float = np.inf
    area: int | None = None  # which of the register's areas it must share with the subject
    years: float = np.inf


@dataclass(frozen=True)
class Subject:
    """The one property that is being valued."""

    keys: Keys
    traits: Traits
    embedding: Array
    day: float  # the valuation date
    located: bool  # both it and the sales have coordinates


@dataclass(frozen=True)
class Selection:
    """The sales that were chosen for one subject, and how far the search had to go."""

    sales: Array  # the comparables, best first, and then the other sales to fit rates to
    costs: Array  # how much each one's differences, distance and age count against it
    count: int  # of comparables
    usual: SearchLimits
    needed: SearchLimits  # to find them all
    widest: SearchLimits  # that could have been tried
    within_usual: int  # how many of them needed no widening

    @property
    def comparables(self) -> Array:
        return self.sales[: self.count]


def select(sales: Sales, subject: Subject, within: float | None) -> Selection:
    """Choose a subject's comparables. `within` is the user's limit of distance, in km."""
    register = sales.register
    # The sales are in order of date, so only the first so many came by the valuation date.
    earlier = int(sales.rows.days.searchsorted(subject.day, "right")) if sales.dated else len(sales)
    squared_km = _squared_distances(sales, subject, earlier)
    costs = _costs(sales, subject, squared_km)
    own_sales = register.same_property(subject.keys)
    costs[own_sales[own_sales < earlier]] = np.inf

    steps = _widening_limits(sales, subject, within)
    chosen: dict[int, SearchLimits] = {}  # each comparable, and the limits that found it
    taken: set[int] = set()  # and every sale of the same properties, since a property counts once
    for limits in steps:
        candidates = _candidates(sales, subject, limits, costs, squared_km)
        for sale in candidates[_lowest(costs[candidates], RATE_SALES)].tolist():
            if len(chosen) < COUNT and sale not in taken:
                chosen[sale] = limits
                taken.update([sale, *register.same_property(register.keys.at(sale)).tolist()])
        if len(chosen) == COUNT:
            break

    similar = _lowest(costs, RATE_SALES)
    is_other = (similar[:, None] != list(chosen)).all(axis=1) & (costs[similar] < np.inf)
    used = np.array([*chosen, *similar[is_other]], int)
    limits_used = list(chosen.values())
    return Selection(
        sales=used,
        costs=costs[used],
        count=len(chosen),
        usual=steps[0],
        needed=limits_used[-1] if chosen else steps[0],
        widest=steps[-1],
        within_usual=limits_used.count(steps[0]),
    )


def _widening_limits(sales: Sales, subject: Subject, within: float | None) -> list[SearchLimits]:
    """The strictest first. Place gives way before time, but the last limit of place goes last."""
    anywhere = SearchLimits()
    if within is not None:
        places = [SearchLimits(km=within)]
    elif subject.located:
        places = [SearchLimits(km=radius) for radius in RADII]
    else:
        areas = [at for at in sales.register.neighbourhoods if subject.keys.areas[at] != BLANK]
        places = [*(SearchLimits(area=at) for at in areas), anywhere]
    last_resort = anywhere if within is None else places[-1]
    ages = (*YEARS, np.inf) if sales.dated else (np.inf,)

    steps = [place._replace(years=ages[0]) for place in places]
    steps += [places[-1]._replace(years=years) for years in ages[1:-1]]
    steps += [last_resort._replace(years=years) for years in ages]
    return list(dict.fromkeys(steps))


def _candidates(
    sales: Sales, subject: Subject, limits: SearchLimits, costs: Array, squared_km: Array
) -> Array:
    """The sales that are within the limits, of those that have a finite cost."""
    start = 0
    if limits.years < np.inf:
        start = int(sales.rows.days.searchsorted(_years_before(subject.day, limits.years)))
    allowed = costs[start:] < np.inf
    if limits.km < np.inf:
        allowed &= squared_km[start:] <= _straight_line(sales, limits.km) ** 2
    if limits.area is not None:
        areas = sales.register.keys.areas[limits.area, start : len(costs)]
        allowed &= areas == subject.keys.areas[limits.area]
    return start + np.flatnonzero(allowed)


def _straight_line(sales: Sales, km: float) -> float:
    """The distance in space between places so far apart on the ground. On a globe it is a chord."""
    coordinates = sales.rows.roles.coordinates
    if not (coordinates and coordinates.on_globe):
        return km
    return float(2 * EARTH_RADIUS * np.sin(min(km / EARTH_RADIUS, np.pi) / 2))


def _years_before(day: float, years: float) -> float:
    """The same day of the calendar, so many years earlier."""
    date = np.datetime64(int(day), "D")
    month = date.astype("datetime64[M]")
    return float((month - np.timedelta64(int(12 * years), "M") + (date - month)).astype(int))


def _squared_distances(sales: Sales, subject: Subject, count: int) -> Array:
    """The square of the straight line in km to each of the first `count` sales; NaN if unknown."""
    if not subject.located:
        return np.full(count, np.nan, np.float32)
    point = sales.rows.in_space(subject.keys.places[None])[0] - sales.center
    apart = sales.points[:, :count] - point.astype(np.float32)[:, None]
    return np.einsum("ds,ds->s", apart, apart)


def _costs(sales: Sales, subject: Subject, squared_km: Array) -> Array:
    """What counts against each of the sales that `squared_km` covers. The least is the best."""
    count = len(squared_km)
    # |a − b|² = −2 a·b + |a|² + |b|², which takes one product with the sales' matrix.
    costs = sales.embedding[:count] @ (-2 * subject.embedding)
    costs += sales.squared_norms[:count]
    costs += subject.embedding @ subject.embedding
    categories = zip(
        sales.traits.levels.T, subject.traits.levels, sales.mismatch_costs, strict=True
    )
    for levels, own_level, cost in categories:
        costs += (levels[:count] != own_level) * cost
    if sales.dated:
        costs += ((subject.day - sales.rows.days[:count]) * (AGE_COST / YEAR)).astype(np.float32)
    if subject.located:
        squared_km = np.fmin(squared_km, EARTH_RADIUS**2)  # a sale with no place counts as far off
        costs += DISTANCE_COST * np.log(1 + squared_km / NEAR**2)
    return costs


def _lowest(costs: Array, count: int) -> Array:
    """The indices of the `count` lowest costs, in order. Of equals, the earlier comes first."""
    limit = np.partition(costs, count)[count] if len(costs) > count else np.inf
    low = np.flatnonzero(costs <= limit)
    return low[np.argsort(costs[low], kind="stable")[:count]]
