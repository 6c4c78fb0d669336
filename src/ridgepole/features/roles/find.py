"""Deciding a table's `Roles`: from the options, then from the values, with names as a hint."""

from dataclasses import replace
from typing import Any

import polars as pl

from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.features.columns.coordinates import Coordinates
from ridgepole.features.columns.roles import Roles
from ridgepole.features.roles.areas import find_address, find_areas
from ridgepole.features.roles.identifiers import Identifier, IdentifierFinder
from ridgepole.features.roles.named import Named
from ridgepole.features.roles.names import is_day_of_sale, is_price, label_of
from ridgepole.features.roles.place import coordinates_of, find_coordinates
from ridgepole.features.roles.prices import holds_prices
from ridgepole.features.roles.time import clock_of, coarsest_first, find_clock
from ridgepole.tables import Kind, ReadOptions, open_table


def find_roles(frame: pl.DataFrame, named: Named, share: float = 1.0) -> Roles:
    """The roles of a typed frame's columns. It holds this `share` of its table's rows.

    The frame need not have the target.
    """
    target = frame.get_column(named.target, default=None)
    others = frame.drop(named.target, strict=False)
    features = others.drop(named.never_features, strict=False)
    if named.time:
        time = clock_of(features, [name for name in named.time if name in features])
    else:
        time = find_clock(features)
    order = coarsest_first(frame, named.time)
    times = order or (time.columns if time else ())
    others = others.drop(times)
    coordinates = _coordinates(others, named)
    places = coordinates.columns if coordinates else ()

    # Without a target, the table's first price tells one sale from another just as well.
    prices = [named.target] if target is not None else list(filter(is_price, others.columns))[:1]
    finder = IdentifierFinder(frame, share, [*prices, *times], places)
    labels = pl.DataFrame([column for column in others.drop(places) if _may_be_label(column)])
    identifiers = _identifiers(labels, named, finder)
    labels = labels.drop(identifiers)
    address = find_address(labels)
    unlabelled = [name for name in labels.columns if name not in address]
    areas, within = find_areas(frame, unlabelled, coordinates)

    def identifying(kind: Identifier) -> tuple[str, ...]:
        return tuple(name for name in identifiers if identifiers[name] == kind)

    return Roles(
        price=target is not None and holds_prices(named.target, target.to_numpy()),
        time=time,
        order=order,
        id=(named.id,) if named.id else identifying("id"),
        deed=(named.deed,) if named.deed else identifying("deed"),
        references=identifying("references"),
        address=address,
        areas=areas,
        within=within,
        coordinates=coordinates,
    )


def _may_be_label(column: pl.Series) -> bool:
    """A quick look, which rules out most measurements by the fraction in their first value."""
    first = column.first()
    return not (isinstance(first, float) and first % 1 > 0)


def _coordinates(frame: pl.DataFrame, named: Named) -> Coordinates | None:
    if named.coordinates:
        return coordinates_of(frame, named.coordinates, named.coordinate_unit)
    free = frame.drop([name for name in (named.id, named.deed) if name], strict=False)
    found = find_coordinates(free, named.coordinate_unit)
    if named.coordinate_unit and not found:
        raise RidgepoleError(
            Option("coordinate_unit"),
            " is for coordinates, and none were found.",
            Remedy(" Name them with ", Option("coordinates", shown="COL,COL"), "."),
        )
    return found


def _identifiers(
    frame: pl.DataFrame, named: Named, finder: IdentifierFinder
) -> dict[str, Identifier]:
    """What each identifier names. Those that are named as a parcel's number come first."""
    stated: dict[str | None, Identifier] = {named.deed: "deed", named.id: "id"}
    found: dict[str, Identifier] = {}
    for column in sorted(frame, key=lambda column: label_of(column.name) != "parcel"):
        kind = stated.get(column.name) or finder.by_name(column)
        if kind is None and column.name not in named.features:
            kind = finder.by_values(column)
        if kind is None:
            continue
        is_outranked = column.name not in stated and {"id": named.id, "deed": named.deed}.get(kind)
        # Beside a parcel's number, an id that never repeats is the row's own.
        names_a_row = kind == "id" and "id" in found.values() and _is_rows_own(column)
        is_reference = is_outranked or (names_a_row and column.name not in stated)
        found[column.name] = "references" if is_reference else kind
    return found


def _is_rows_own(column: pl.Series) -> bool:
    return label_of(column.name) != "parcel" and column.drop_nulls().n_unique() == column.count()


def complete_roles(known: Roles, frame: pl.DataFrame, target: str) -> Roles:
    """The roles of a new table of sales: a model's `known` ones, and any that it has besides.

    `frame` is typed, and has the model's own names for the columns that the model knew.
    """
    present = set(frame.columns)
    has_others = present - {target, *known.columns}
    found = find_roles(frame, Named(target)) if has_others else Roles()
    coordinates = known.coordinates
    if not (coordinates and present.issuperset(coordinates.columns)):
        coordinates = found.coordinates
    time = known.time
    if not (time and present.issuperset(time.columns)):
        time = found.time if found.time and found.time.of_sale else None
    lists = ("id", "deed", "references", "address", "areas")
    taken = {name for role in lists for name in getattr(known, role)}
    taken |= {*(time.columns if time else ()), *(coordinates.columns if coordinates else ())}
    merged: dict[str, Any] = {}
    for role in lists:
        own = [name for name in getattr(known, role) if name in present]
        merged[role] = (*own, *(name for name in getattr(found, role) if name not in taken))
    merged["areas"] = tuple(sorted(merged["areas"], key=lambda name: -frame[name].n_unique()))
    nested = (found.within | known.within).items()
    within = {inner: outer for inner, outer in nested if {inner, outer} <= {*merged["areas"]}}
    return replace(known, time=time, coordinates=coordinates, within=within, **merged)


def with_unread_columns(
    typed: pl.DataFrame, cells: pl.DataFrame, options: ReadOptions
) -> pl.DataFrame:
    """A typed frame, and beside it every other column of the same rows' `cells`, typed too.

    Nothing needs those columns, so their faults stop nothing: one that cannot be read stays text.
    """
    added = [
        _typed_alone(column, options)
        for column in cells
        if column.name not in typed and not column.dtype.is_nested() and column.dtype != pl.Binary
    ]
    return pl.DataFrame([*typed.get_columns(), *added])


def _typed_alone(cells: pl.Series, options: ReadOptions) -> pl.Series:
    kind: Kind | None = "date" if is_day_of_sale(cells.name) else None
    stated = ReadOptions(decimal=options.decimal, date_format=options.date_format)
    try:
        source = open_table(cells.alias("cells").to_frame(), stated)
        with source.read({"cells": kind}, predicting=True) as table:
            typed = pl.concat([part.frame() for part in table.partitions])
    except RidgepoleError:
        return cells.cast(pl.String, strict=False)
    return typed.to_series().alias(cells.name)
