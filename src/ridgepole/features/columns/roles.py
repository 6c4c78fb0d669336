"""The one description of a table: which columns say when, what and where each row is.

It is decided once, by `features/roles/`, and stored with the model. Everything else reads it.
"""

from dataclasses import dataclass, field
from typing import Any

from ridgepole.features.columns.clock import Clock
from ridgepole.features.columns.coordinates import Coordinates


@dataclass(frozen=True)
class Roles:
    """A model's `time` is always among its features. The other columns need not be."""

    price: bool = False  # the target is a price, whose errors are ratios
    time: Clock | None = None  # None if the rows have no time on a calendar
    order: tuple[str, ...] = ()  # the user's time columns, coarsest first: splits follow them
    id: tuple[str, ...] = ()  # each names a property, which may have several rows; the best first
    deed: tuple[str, ...] = ()  # names one sale over several rows
    references: tuple[str, ...] = ()  # each names a row or a sale, such as a listing's number
    address: tuple[str, ...] = ()  # the parts of an address: street, number, flat
    areas: tuple[str, ...] = ()  # neighbourhoods, postcodes, towns; the finest first
    within: dict[str, str] = field(default_factory=dict)  # area → the next one that contains it
    coordinates: Coordinates | None = None

    @property
    def identifiers(self) -> tuple[str, ...]:
        """Every column that names something, and does not describe it."""
        return tuple(dict.fromkeys((*self.id, *self.deed, *self.references)))

    @property
    def time_and_place(self) -> tuple[str, ...]:
        """The columns that say when and where a row happened, and not what it is."""
        time = self.time.columns if self.time else ()
        place = self.coordinates.columns if self.coordinates else ()
        return (*time, *place)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that says when, where or which a row is."""
        return (*self.time_and_place, *self.identifiers, *self.address, *self.areas)

    def to_dict(self) -> dict[str, Any]:
        time = self.time
        coordinates = self.coordinates
        return {
            "id": list(self.id),
            "time": list(self.order or (time.columns if time else ())),
            "coordinates": list(coordinates.columns if coordinates else ()),
            "deed": list(self.deed),
            "references": list(self.references),
            "address": list(self.address),
            "areas": list(self.areas),
            "within": dict(self.within),
            "price": self.price,
            "period": time.period if time else None,
            "coordinate_unit": coordinates.unit if coordinates else None,
        }
