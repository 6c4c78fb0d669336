"""The roles of a model that was saved before format 3, which stored only its clock's names.

The table is gone, so they come from what the file says of its columns. Whatever needs their values
is found later, in the table of sales that the model is given.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from ridgepole.arrays import Array
from ridgepole.features.columns.clock import Clock
from ridgepole.features.columns.roles import Roles
from ridgepole.features.roles.assign import IDENTIFIER
from ridgepole.features.roles.names import OWN_ID, is_price, is_sale_date, label_of, named_as
from ridgepole.features.roles.place import find_coordinates
from ridgepole.pipeline.format import to_json


def with_roles(saved: dict[str, Any], fetch: Callable[[str], Array]) -> dict[str, Any]:
    encoder = saved["encoder"]
    schema = dict(encoder["schema"])
    clock = schema.pop("clock")
    training = saved["training"]

    def by_column(statistic: str) -> dict[str, float]:
        values = encoder["imputer"][statistic]
        values = values if isinstance(values, np.ndarray) else fetch(values)
        return dict(zip([*schema["numbers"], *schema["dates"]], values.tolist(), strict=True))

    asked = tuple(training["settings"].get("time") or ())
    time = None
    if clock:
        has_fractions = any(by_column(end)[clock[0]] % 1 > 0 for end in ("low", "high"))
        of_sale = bool(asked) or all(map(is_sale_date, clock))
        time = _clock(clock, clock[0] in schema["dates"], has_fractions, of_sale)
    medians = by_column("median")
    identifiers = [name for name, why in training["left_out"].items() if why == IDENTIFIER]
    ids = [name for name in identifiers if _names_a_property(name)]
    address = [name for name in identifiers if label_of(name) == "address"]
    is_positive = float(training["target_mean"]) > 0
    roles = Roles(
        price=training["loss"] == "relative" or (is_price(schema["target"]) and is_positive),
        time=time,
        order=(tuple(clock) or asked) if asked else (),
        id=tuple(ids),
        references=tuple(name for name in identifiers if name not in ids + address),
        address=tuple(address),
        areas=tuple(name for name in schema["texts"] if label_of(name) == "area"),
        coordinates=find_coordinates(
            pl.DataFrame({name: [medians[name]] for name in schema["numbers"]})
        ),
    )
    # Such a model learned from 0, 0 as from any other place, and must predict as it did.
    schema |= {"roles": to_json(roles, str), "points": [], "screens_coordinates": False}
    return saved | {"encoder": encoder | {"schema": schema}}


def _clock(columns: list[str], is_date: bool, has_fractions: bool, of_sale: bool) -> Clock:
    """It was one date, or else a year, a month and a day, in that order."""
    if is_date:
        return Clock((columns[0],), ("date",), "hour" if has_fractions else "day", of_sale)
    units = ("year", "month", "day")[: len(columns)]
    period = "month" if has_fractions and len(units) == 1 else units[-1]
    return Clock(tuple(columns[:3]), units, period, of_sale)


def _names_a_property(name: str) -> bool:
    label = label_of(name)
    return label == "parcel" or (label == "id" and named_as(name, OWN_ID))
