"""Whether two rows are one property.

An identifier settles it. So does an address, unless it is a whole building's. Failing both, two
rows are one property if they have the same description and nothing sets them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array, scramble
from ridgepole.features.columns.schema import Schema, level_key
from ridgepole.features.roles.areas import label_key
from ridgepole.valuation.comparables.codes import BLANK, Codes
from ridgepole.valuation.comparables.properties import Properties

MOST_SALES = 5  # of one property; an address that has more is a building's
CROWDED = 3.0  # rows for each value, on average, at which it names no single property any more
# Two geocoders' points for one address are nearer than this, and two towns' High Streets further.
SAME_ADDRESS = 0.3  # km
SAME_POINT = 0.01  # km, which allows for rounding
AREA_ROWS = 20  # that a typical sale's neighbourhood has at least; a smaller one is a street


class Keys(NamedTuple):
    """What tells some rows apart, coded as the sales are. The last axis of each is the rows."""

    identifiers: Array  # this and the next two have a row for each of their columns
    address: Array
    areas: Array
    description: Array  # a hash of the model's columns, without time and place
    places: Array
    days: Array
    prices: Array

    def at(self, rows: int | Array) -> "Keys":
        return Keys(*(part[..., rows] for part in self))


@dataclass(frozen=True)
class Register:
    """The sales, indexed by whatever can tell which property each is of."""

    schema: Schema
    sales: Properties
    codes: dict[str, Codes]  # of the identifiers, the address and the areas
    texts: dict[str, Codes]  # of the model's columns that describe a property
    stated_id: bool  # the user said which column identifies a property

    @staticmethod
    def of(schema: Schema, sales: Properties, stated_id: bool) -> "Register":
        roles = sales.roles
        labels = (*roles.identifiers, *roles.address, *roles.areas)
        codes = {name: Codes.of(sales.text(name), label_key) for name in labels}
        describing = [name for name in schema.texts if name not in (*schema.free, *schema.points)]
        columns = zip(describing, sales.raw.of(schema, describing), strict=True)
        texts = {name: Codes.of(text, level_key) for name, text in columns}
        return Register(schema, sales, codes, texts, stated_id)

    @property
    def areas(self) -> tuple[str, ...]:
        """The names of the areas, the finest first."""
        return self.sales.roles.areas

    @cached_property
    def address(self) -> list[str]:
        """The parts of the address. The first is its main line, which tells most rows apart."""
        return sorted(self.sales.roles.address, key=lambda name: -len(self.codes[name].known))

    @cached_property
    def neighbourhoods(self) -> list[int]:
        """The places among `areas` of those that are large enough to look for comparables in."""
        found = []
        for at, codes in enumerate(self.keys.areas):
            known = codes[codes != BLANK]
            sizes = np.bincount(known)
            if len(sizes) > 1 and np.median(sizes[known]) >= min(AREA_ROWS, len(known) / 10):
                found.append(at)
        return found

    @cached_property
    def keys(self) -> Keys:
        """The sales' own."""
        return self.keys_of(self.sales)

    def keys_of(self, rows: Properties) -> Keys:
        """The keys of any rows. A column that their table lacks is blank."""
        return Keys(
            identifiers=self._coded(rows, self.sales.roles.identifiers),
            address=self._coded(rows, self.address),
            areas=self._coded(rows, self.areas),
            description=self._description(rows),
            places=rows.places.T,
            days=rows.days,
            prices=rows.prices,
        )

    def _coded(self, rows: Properties, names: Sequence[str]) -> Array:
        coded = np.full((len(names), len(rows)), BLANK, np.int32)
        for at, name in enumerate(names):
            if rows is self.sales:
                coded[at] = self.codes[name].of_sales
            elif name in rows.cells:
                coded[at] = self.codes[name](rows.text(name))
        return coded

    def _description(self, rows: Properties) -> Array:
        set_apart = self.sales.roles.time_and_place
        numbers = zip(self.schema.kinds, rows.raw.numbers.T, strict=False)
        columns = [values for name, values in numbers if name not in set_apart]
        texts = rows.raw.of(self.schema, list(self.texts))
        for codes, text in zip(self.texts.values(), texts, strict=True):
            columns.append(codes.of_sales if rows is self.sales else codes(text))
        return _hashed(columns, len(rows))

    def same_property(self, row: Keys) -> Array:
        """The sales that are of this one row's property. Some may be listed twice."""
        sales = self.keys
        pairs = zip(sales.identifiers, row.identifiers, strict=True)
        found = [np.flatnonzero(codes == code) for codes, code in pairs if code >= 0]
        alike = np.flatnonzero(sales.description == row.description)
        if self._addresses_are_exact and row.address[0] != BLANK:
            there = self._at_address(row)
            found.append(there if len(there) <= MOST_SALES else np.intersect1d(there, alike))
            alike = alike[sales.address[0, alike] == BLANK]  # the address has settled the others
        if len(alike):
            found.append(self._indistinguishable(row, alike))
        return np.concatenate(found) if found else alike

    def _at_address(self, row: Keys) -> Array:
        """The sales that share the main line of its address, and that nothing else sets apart."""
        there = np.flatnonzero(self.keys.address[0] == row.address[0])
        theirs = self.keys.at(there)
        proven = self._proven_ids
        different = _differ(row.address, theirs.address)
        different |= _differ(row.identifiers[proven], theirs.identifiers[proven])
        km = self._distances(row, theirs)
        other_area = _differ(row.areas[:1], theirs.areas[:1])
        different |= np.where(np.isnan(km), other_area, km > SAME_ADDRESS)
        return there[~different]

    def _indistinguishable(self, row: Keys, alike: Array) -> Array:
        """Of the sales with its description, those in the same place that no label sets apart."""
        theirs = self.keys.at(alike)
        km = self._distances(row, theirs)
        different = _differ(row.identifiers[self._ids], theirs.identifiers[self._ids])
        different |= _differ(row.address, theirs.address)
        different |= _differ(row.areas, theirs.areas)
        different |= km > SAME_POINT
        if self._descriptions_are_exact or not np.isnan(km).all():
            return alike[~different]
        # Such a description, say three bedrooms in one postcode, fits many properties. Only the
        # sale itself can then be known. A gap on either side is no difference.
        different |= abs(theirs.days - row.days) > 0
        different |= abs(theirs.prices - row.prices) > 0
        same = alike[~different]
        return same if len(same) <= MOST_SALES else same[:0]

    def _distances(self, row: Keys, others: Keys) -> Array:
        return np.hypot(*self.sales.offsets(row.places, others.places.T).T)

    @cached_property
    def _ids(self) -> Array:
        """Which of the identifiers name a property, and not a deed or a listing."""
        roles = self.sales.roles
        return np.array([name in roles.id for name in roles.identifiers], bool)

    @cached_property
    def _proven_ids(self) -> Array:
        """Those that can overrule an address. One that never repeats may only number the rows."""
        repeats = [_rows_per_value(codes[codes != BLANK]) > 1 for codes in self.keys.identifiers]
        return self._ids & (np.array(repeats, bool) | self.stated_id)

    @cached_property
    def _addresses_are_exact(self) -> bool:
        """Whether an address names one property, as it does not in a table of streets alone."""
        address = self.keys.address
        known = (address != BLANK).any(axis=0)
        return known.any() and _rows_per_value(_hashed(address[:, known], known.sum())) < CROWDED

    @cached_property
    def _descriptions_are_exact(self) -> bool:
        keys = self.keys
        where = _hashed([*keys.places, *keys.address, *keys.areas], len(self.sales))
        return _rows_per_value(keys.description + where) < CROWDED


def _rows_per_value(values: Array) -> float:
    return len(values) / max(len(np.unique(values)), 1)


def _differ(own: Array, theirs: Array) -> Array:
    """For each of the (columns, rows) `theirs`: whether a cell that both sides have differs."""
    own = own[:, None]
    return ((theirs != own) & (theirs != BLANK) & (own != BLANK)).any(axis=0)


def _hashed(columns: Sequence[Array] | Array, rows: int) -> Array:
    """One number for each row, which is equal for rows that are equal in all these columns."""
    total = np.zeros(rows)
    for seed, column in enumerate(columns):
        # All gaps get the same bits, and so do 0.0 and -0.0.
        values = np.where(np.isnan(column), np.inf, column) + 0.0
        # Single precision forgives the last digits that a trip through a spreadsheet changes.
        with np.errstate(over="ignore"):
            bits = values.astype(np.float32).view(np.uint32)
        total += scramble(bits, seed)
    return total
