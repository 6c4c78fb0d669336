"""Whether two rows are one property: by an identifier, by an address, or else by their place and description."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgepole.arrays import Array, scramble
from ridgepole.features.columns.coordinates import offsets
from ridgepole.features.columns.schema import Schema, level_key
from ridgepole.features.roles.areas import label_key
from ridgepole.features.roles.identifiers import OTHER_ID_ROWS, OWN_ID_ROWS
from ridgepole.features.roles.names import OWN_ID, Label, spaced
from ridgepole.tables import match_key
from ridgepole.valuation.comparables.codes import BLANK, Codes
from ridgepole.valuation.comparables.properties import Properties, rows_per_value

MOST_SALES = 5  # of one property; an address that has more is a building's
CROWDED = 3.0  # rows for each value, on average, at which a column names buildings or types and no longer properties
SAME_SPOT = 0.3  # km: two geocoders' points for one address are nearer than this, and two towns' High Streets further
AREA_ROWS = 20  # that the neighbourhood of a typical sale has at least; a smaller one is a street or a building


class Keys(NamedTuple):
    """What tells some rows apart, coded as the sales are. The last axis of each is the rows."""

    ids: Array
    address: Array  # a row for each of its columns
    areas: Array
    description: Array
    places: Array
    days: Array
    prices: Array

    def at(self, rows: int | Array) -> "Keys":
        return Keys(*(part[..., rows] for part in self))


@dataclass(frozen=True)
class Register:
    """The sales' labels."""

    schema: Schema
    sales: Properties
    codes: dict[str, Codes]
    labels: dict[str, Label]  # those that do their job in this table
    texts: dict[str, Codes]  # of the model's columns that describe a property

    @staticmethod
    def of(schema: Schema, sales: Properties) -> "Register":
        codes = {name: Codes.of(sales.text(name), label_key) for name in sales.labels}
        labels = dict[str, Label]()
        for name, label in sales.labels.items():
            crowd = rows_per_value(codes[name].of_sales[codes[name].of_sales != BLANK])
            own = label != "id" or bool(OWN_ID.fullmatch(spaced(name)))
            if crowd and (
                label in ("address", "area") or crowd < (OWN_ID_ROWS if own else OTHER_ID_ROWS)
            ):
                labels[name] = (
                    "parcel" if label == "id" and own and crowd > 1 else label
                )  # no sale's id repeats
        described = [name for name in schema.texts if name not in schema.free]
        texts = zip(described, sales.raw.of(schema, described), strict=True)
        return Register(
            schema, sales, codes, labels, {name: Codes.of(text, level_key) for name, text in texts}
        )

    def named(self, *labels: Label) -> list[str]:
        return [name for name, label in self.labels.items() if label in labels]

    @cached_property
    def ids(self) -> list[str]:
        return self.named("parcel", "id", "deal")

    @cached_property
    def areas(self) -> list[str]:
        """The finest first."""
        return sorted(self.named("area"), key=lambda name: -len(self.codes[name].known))

    @cached_property
    def neighbourhoods(self) -> list[int]:
        """Those of `areas` that are large enough to look for comparables in."""
        found = []
        for at, codes in enumerate(self.keys.areas):
            known = codes[codes != BLANK]
            sizes = np.bincount(known)
            found += (
                [at]
                if len(sizes) > 1 and np.median(sizes[known]) >= min(AREA_ROWS, len(known) / 10)
                else []
            )
        return found

    @cached_property
    def keys(self) -> Keys:
        return self.keys_of(self.sales)

    def keys_of(self, rows: Properties) -> Keys:
        """A label that these rows' table lacks is blank."""
        schema, theirs = self.schema, {match_key(name): name for name in rows.cells.columns}

        def coded(names: Sequence[str]) -> Array:
            found = np.full((len(names), len(rows)), BLANK, np.int32)
            for codes, name in zip(found, names, strict=True):
                if rows is self.sales:
                    codes[:] = self.codes[name].of_sales
                elif own := theirs.get(match_key(name)):
                    codes[:] = self.codes[name](rows.text(own))
            return found

        timeless = (*self.sales.clock, *self.sales.coordinates)
        columns = [
            v
            for name, v in zip(schema.kinds, rows.raw.numbers.T, strict=False)
            if name not in timeless
        ]
        texts = zip(self.texts.values(), rows.raw.of(schema, list(self.texts)), strict=True)
        columns += [codes.of_sales if rows is self.sales else codes(text) for codes, text in texts]
        parts = coded(self.ids), coded(self.named("address")), coded(self.areas)
        return Keys(*parts, _hashed(columns, len(rows)), rows.places.T, rows.days, rows.prices)

    @cached_property
    def _kinds(self) -> Array:
        return np.array([self.labels[name] for name in self.ids], str)

    @cached_property
    def _main_line(self) -> int:
        """The part of the address that tells most rows apart."""
        return int(np.argmax([len(self.codes[name].known) for name in self.named("address")]))

    @cached_property
    def _addresses_are_exact(self) -> bool:
        keys = self.keys
        known = (keys.address != BLANK).any(axis=0)
        return (
            bool(known.any())
            and rows_per_value(_hashed(keys.address[:, known], known.sum())) < CROWDED
        )

    @cached_property
    def _descriptions_are_exact(self) -> bool:
        keys = self.keys
        whole = keys.description + _hashed(
            [*keys.places, *keys.address, *keys.areas], len(self.sales)
        )
        return rows_per_value(whole) < CROWDED

    def same_property(self, row: Keys) -> Array:
        """The sales that are of this one row's property."""
        sales = self.keys
        found = [
            np.flatnonzero(codes == code)
            for codes, code in zip(sales.ids, row.ids, strict=True)
            if code >= 0
        ]
        alike = np.flatnonzero(sales.description == row.description)
        addressed = self._addresses_are_exact and row.address[self._main_line] != BLANK
        if addressed:
            there = np.flatnonzero(sales.address[self._main_line] == row.address[self._main_line])
            there = self._at_address(row, there)
            found.append(there if len(there) <= MOST_SALES else np.intersect1d(there, alike))
            alike = alike[sales.address[self._main_line, alike] == BLANK]
        if len(alike):
            found.append(self._undistinguished(row, alike))
        return np.concatenate(found) if found else alike

    def _at_address(self, row: Keys, there: Array) -> Array:
        """Of the sales that share the main line of its address, those that nothing else sets apart."""
        theirs, parcels = self.keys.at(there), self._kinds == "parcel"
        other = _differ(row.address, theirs.address) | _differ(
            row.ids[parcels], theirs.ids[parcels]
        )
        apart = np.hypot(*offsets(row.places, theirs.places.T).T) if len(there) else np.zeros(0)
        elsewhere = _differ(row.areas[:1], theirs.areas[:1])
        return there[~other & ~np.where(np.isnan(apart), elsewhere, apart > SAME_SPOT)]

    def _undistinguished(self, row: Keys, alike: Array) -> Array:
        """Of the sales with its description, those in the same place that no label sets apart."""
        theirs, lasting = self.keys.at(alike), self._kinds != "deal"
        other = _differ(row.ids[lasting], theirs.ids[lasting])
        other |= _differ(row.address, theirs.address) | _differ(row.areas, theirs.areas)
        other |= (abs(theirs.places - row.places[:, None]) > 1e-4).any(axis=0)  # about 10 m
        if self._descriptions_are_exact or not np.isnan(row.places + theirs.places.T).all():
            return alike[~other]
        # Such a description, say three bedrooms in one postcode, fits many: only the sale itself can be known.
        other |= (abs(theirs.days - row.days) > 0) | (abs(theirs.prices - row.prices) > 0)
        return alike[~other] if (~other).sum() <= MOST_SALES else alike[:0]


def _differ(own: Array, theirs: Array) -> Array:
    """For each of (columns, rows): whether any cell that both have is different."""
    return ((theirs != own[:, None]) & (theirs != BLANK) & (own != BLANK)[:, None]).any(axis=0)


def _hashed(columns: Sequence[Array] | Array, rows: int) -> Array:
    """Single precision forgives the last digits that a trip through a spreadsheet changes."""
    total = np.zeros(rows)
    for seed, column in enumerate(columns):
        with np.errstate(over="ignore"):
            total += scramble(
                (np.where(np.isnan(column), np.inf, column) + 0.0).astype("f4").view("u4"), seed
            )
    return total
