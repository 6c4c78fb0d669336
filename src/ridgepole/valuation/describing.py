"""The roles of the columns in a table that is being valued or judged.

A model knows the roles in its training table. Another table may have more, and a valuer wants even
those that the model does not read: coordinates that were dropped, a date of sale, an address.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.arrays import Array, evenly
from ridgepole.features.columns.roles import Roles
from ridgepole.features.roles.find import complete_roles, with_unread_columns
from ridgepole.features.splitting.sides import ROW
from ridgepole.tables import Table, match_key
from ridgepole.tables.values.columns import unmixed

JUDGED_ROWS = 2000  # are enough to tell what a column is


def respelled(cells: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    """A table's cells, with these names for the columns that only spell them another way."""
    spellings = {match_key(name): name for name in names if name not in cells.columns}
    renames = {own: spellings.pop(match_key(own), own) for own in cells.columns}
    return cells.rename(renames)


def described(rows: Scored, table: Table, known: Roles, target: str) -> Scored:
    """Scored rows of an open table, with its roles, and with its columns of time and place."""
    source = table.source
    passed_over = {*map(source.find, rows.frame.columns), *source.unreadable, *source.index}
    unread = [name for name in source.names if name not in passed_over]
    has_new_columns = set(unread) - set(map(source.find, known.columns))
    if not has_new_columns and all(name in rows.frame for name in known.time_and_place):
        return replace(rows, roles=known)
    if not rows.frame.height:
        return rows

    def with_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        if not names:
            return frame
        cells = written_cells(table, names, frame[ROW].to_numpy())
        return with_unread_columns(frame, respelled(cells, known.columns), source.options)

    sample = with_columns(_judged_rows(rows.frame, table), unread)
    roles = complete_roles(known, sample.drop(ROW), target)
    missing = [source.require(name) for name in roles.time_and_place if name not in rows.frame]
    return replace(rows, frame=with_columns(rows.frame, missing), roles=roles)


def _judged_rows(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    """A sample of the rows, from as few of the table's partitions as give enough of them."""
    positions = frame[ROW].to_numpy()
    last_needed = np.sort(positions)[:JUDGED_ROWS][-1]
    ends = (part.start + part.rows for part in table.partitions)
    end = min(end for end in ends if end > last_needed)
    early = frame.filter(positions < end)
    return early[evenly(early.height, JUDGED_ROWS)]


def written_cells(table: Table, names: list[str], positions: Array) -> pl.DataFrame:
    """Some columns of the rows at these positions, as the table spells them.

    Only the partitions that hold those rows are read again.
    """
    ordered = np.unique(positions)
    frames = []
    for part in table.partitions:
        inside = ordered[(part.start <= ordered) & (ordered < part.start + part.rows)]
        if len(inside):
            frames.append(unmixed(part.untyped.load(names).frame[inside - part.start]))
    return pl.concat(frames, how="vertical_relaxed")[ordered.searchsorted(positions)][names]
