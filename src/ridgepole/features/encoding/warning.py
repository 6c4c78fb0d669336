"""Each row's warning: whatever about it training never saw."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.columns.schema import Raw
from ridgepole.features.encoders.categories import Categories
from ridgepole.features.encoding.encoder import Encoded, Encoder
from ridgepole.tables.words import quoted


def row_warnings(
    encoder: Encoder,
    raw: Raw,
    unread: Mapping[str, Array] = MappingProxyType({}),
    encoded: Encoded | None = None,
) -> list[str | None]:
    """A warning for each row, or None. `unread` has the cells, by column, that became gaps."""
    found = np.full(len(raw), "", object)  # each complaint begins with "; "
    names = encoder.measured_columns
    new_gaps = np.isnan(raw.numbers) & encoder.gapless
    for name, cells in unread.items():
        rows = np.flatnonzero(cells)
        noun = _wanted_in(encoder, name)
        complaints = [f"; {name} {quoted(cell)} is not a {noun}" for cell in cells[rows]]
        found[rows] += np.array(complaints, object)
        new_gaps[rows, names.index(name)] = False
    _add_marked(found, new_gaps, names, "is missing")
    measured = encoded.measured if encoded else encoder.measured(raw)
    _add_marked(found, encoder.usual.outside(measured), names, "is far outside the training range")
    knows_every_level = encoded is not None and not np.count_nonzero(encoded.batch.places < 0)
    for own in encoder.encoders:
        if knows_every_level and isinstance(own, Categories):
            continue
        for name, text, marks, complaint in own.unfamiliar(encoder.schema, raw):
            if np.count_nonzero(marks):
                odd = [text.values[at] for at in text.index[marks]]
                said = [f'"{cell}" {complaint}' if cell else "is missing" for cell in odd]
                found[marks] += np.array([f"; {name} {words}" for words in said], object)
    return [text[2:] or None for text in found]


def _wanted_in(encoder: Encoder, name: str) -> str:
    schema = encoder.schema
    if name in schema.dates:
        return "usable date"
    is_coordinate = schema.numbers.index(name) in schema.screened_places
    return "usable coordinate" if is_coordinate else "number"


def _add_marked(found: Array, marks: Array, names: list[str], complaint: str) -> None:
    """`marks` is (rows, numbers). Several numbers may have one name, which is then said once."""
    if not np.count_nonzero(marks):
        return
    for name in dict.fromkeys(names[j] for j in np.flatnonzero(marks.any(axis=0))):
        columns = [j for j in range(marks.shape[1]) if names[j] == name]
        found[marks[:, columns].any(axis=1)] += f"; {name} {complaint}"
