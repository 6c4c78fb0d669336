"""A table's roles, in plain words."""

import textwrap

from ridgepole.features.columns.clock import Clock
from ridgepole.features.columns.coordinates import Coordinates
from ridgepole.features.columns.roles import Roles
from ridgepole.report.text.layout import WIDTH
from ridgepole.tables.words import listed


def roles_lines(roles: Roles, target: str = "") -> list[str]:
    """A sentence for each role that some column has, wrapped as one paragraph."""
    sentences = []
    if roles.price:
        sentences.append(f"{target} is a price.")
    if roles.time:
        sentences.append(_time(roles.time, roles.price or not target))
    elif roles.order:
        sentences.append(f"Order of rows: {listed(roles.order)}.")
    if roles.id:
        sentences.append(f"Property: {listed(roles.id)}.")
    if roles.deed:
        sentences.append(f"Deed: {listed(roles.deed)}.")
    if roles.coordinates:
        sentences.append(_place(roles.coordinates))
    if roles.areas:
        sentences.append(f"Areas: {_areas(roles)}.")
    return textwrap.wrap(" ".join(sentences), WIDTH, break_on_hyphens=False, break_long_words=False)


def _time(clock: Clock, of_sales: bool) -> str:
    what = "Time of sale" if clock.of_sale and of_sales else "Time"
    how_finely = "" if clock.period in ("hour", "day") else f", by {clock.period}"
    return f"{what}: {listed(clock.columns)}{how_finely}."


def _place(coordinates: Coordinates) -> str:
    assumed = " (assumed)" if coordinates.unit_assumed else ""
    unit = coordinates.unit_name
    return f"Coordinates: {' and '.join(coordinates.columns)}, in {unit}{assumed}."


def _areas(roles: Roles) -> str:
    """Such as "postcode in district in county; ward in district"."""
    chains = []
    named = set()
    for area in roles.areas:
        if area in named:
            continue
        chain = [area]
        while chain[-1] not in named and chain[-1] in roles.within:
            named.add(chain[-1])
            chain.append(roles.within[chain[-1]])
        named.update(chain)
        chains.append(" in ".join(chain))
    return "; ".join(chains)
