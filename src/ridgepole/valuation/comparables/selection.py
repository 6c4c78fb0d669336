"""Which sales are a subject's comparables: those most like it, under the strictest rules that leave enough.

Four rules never widen: no sale of the subject itself, none after the valuation date, none that is flagged, and none
beyond a distance that the user gave.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.coordinates import EARTH_RADIUS, MILE, in_space
from ridgepole.features.encoders.dates import YEAR
from ridgepole.valuation.comparables.identity import Keys
from ridgepole.valuation.comparables.properties import BLANK
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.comparables.similarity import Traits

COUNT = 5
RADII = (MILE, 2 * MILE, 5 * MILE, 10 * MILE)  # the first is the rule, and the others are the steps by which it widens
YEARS = (2.0, 3.0, 5.0)
RATE_SALES = 400  # that a subject's rates are fitted to
# How much a sale's place and age count against it, beside the square of its difference in standard deviations.
NEAR, FOR_DISTANCE, FOR_AGE = 0.5, 0.05, 0.05  # km; for each factor of e in the squared distance beyond that; a year


class Rule(NamedTuple):
    """Where and when a comparable must have sold."""

    km: float = np.inf
    area: int | None = None  # which of the register's areas it must share with the subject
    years: float = np.inf


@dataclass(frozen=True)
class Subject:
    keys: Keys
    traits: Traits  # of one row
    places: Array  # on the rulers
    day: float  # the valuation date


@dataclass(frozen=True)
class Choice:
    sales: Array  # the comparables, best first, and then the other sales to fit rates to
    costs: Array  # how much each one's difference, distance and age count against it
    count: int  # of comparables
    rule: Rule
    widened: Rule  # as far as that had to go
    widest: Rule  # and as far as it could have
    under_rule: int  # how many of them needed no widening


def choose(sales: Sales, subject: Subject, within: float | None) -> Choice:
    register, keys, rules = sales.register, subject.keys, _rules(sales, subject, within)
    end = int(sales.rows.days.searchsorted(subject.day, "right")) if sales.dated else len(sales)
    costs, chords = _costs(sales, subject, end)
    own = register.same(keys)
    costs[own[own < end]] = np.inf

    chosen, seen, widened, under_rule = list[int](), set[int](), rules[0], 0
    for rule in rules:
        start = int(sales.rows.days.searchsorted(_years_before(subject.day, rule.years))) if rule.years < np.inf else 0
        allowed = costs[start:] < np.inf
        if rule.km < np.inf:
            allowed &= chords[start:] <= (2 * EARTH_RADIUS * np.sin(min(rule.km / EARTH_RADIUS, np.pi) / 2)) ** 2
        if rule.area is not None:
            allowed &= register.keys.areas[rule.area, start:end] == keys.areas[rule.area]
        candidates = start + np.flatnonzero(allowed)
        for sale in candidates[_least(costs[candidates], RATE_SALES)].tolist():
            if len(chosen) < COUNT and sale not in seen:
                chosen.append(sale)
                seen.update([sale, *register.same(register.keys.at(sale)).tolist()])  # a property counts once
                widened, under_rule = rule, under_rule + (rule is rules[0])
        if len(chosen) == COUNT:
            break
    rest = _least(costs, RATE_SALES)
    found = np.array([*chosen, *rest[(rest[:, None] != chosen).all(axis=1) & (costs[rest] < np.inf)]], int)
    return Choice(found, costs[found], len(chosen), rules[0], widened, rules[-1], under_rule)


def _rules(sales: Sales, subject: Subject, within: float | None) -> list[Rule]:
    """The strictest first. Place gives way before time, but the last limit of place gives way last."""
    if within is not None:
        steps = [Rule(within)]
    elif sales.located and not np.isnan(subject.keys.places[0]):
        steps = [*map(Rule, RADII)]
    else:
        areas = [at for at in sales.register.neighbourhoods if subject.keys.areas[at] != BLANK]
        steps = [*(Rule(area=at) for at in areas), Rule()]
    first, *longer = (*YEARS, np.inf) if sales.dated else (np.inf,)
    rules = [step._replace(years=first) for step in steps]
    rules += [steps[-1]._replace(years=years) for years in longer[:-1]]
    last = steps[-1] if within is not None else Rule()
    return list(dict.fromkeys([*rules, *(last._replace(years=years) for years in (first, *longer))]))


def _years_before(day: float, years: float) -> float:
    """The same day of the calendar."""
    date = np.datetime64(int(day), "D")
    month = date.astype("datetime64[M]")
    return float((month - np.timedelta64(int(12 * years), "M") + (date - month)).astype(int))


def _costs(sales: Sales, subject: Subject, end: int) -> tuple[Array, Array]:
    """For the first `end` sales; and the square of the straight line to each, in km."""
    costs = sales.places[:end] @ (-2 * subject.places)
    costs += sales.squares[:end]
    costs += subject.places @ subject.places
    for levels, own, cost in zip(sales.traits.levels.T, subject.traits.levels, sales.mismatches, strict=True):
        costs += (levels[:end] != own) * cost
    if sales.dated:
        costs += ((subject.day - sales.rows.days[:end]) * (FOR_AGE / YEAR)).astype(np.float32)
    if not sales.located or np.isnan(subject.keys.places[0]):
        return costs, np.full(end, np.nan, np.float32)
    point = (in_space(subject.keys.places[None])[0] - sales.center).astype(np.float32)
    apart = sales.points[:, :end] - point[:, None]
    chords = np.einsum("ds,ds->s", apart, apart)
    costs += FOR_DISTANCE * np.log(1 + np.fmin(chords, EARTH_RADIUS**2) / NEAR**2)  # a sale with no place is far off
    return costs, chords


def _least(costs: Array, count: int) -> Array:
    """The places of the `count` least, in order. Of equals, the earlier comes first."""
    limit = np.partition(costs, count)[count] if len(costs) > count else np.inf
    found = np.flatnonzero(costs <= limit)
    return found[np.argsort(costs[found], kind="stable")[:count]]
