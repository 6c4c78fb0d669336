"""Cells as text, sorted into groups that differ only in their digits.

Python then looks at one cell of each shape, and Polars applies the finding to the rest.
"""

import numpy as np
import polars as pl

from ridgepole.tables.values.columns import cell_text, is_mixed
from ridgepole.tables.words import ERROR_CELLS, LOOKALIKES, MISSING_WORDS, SPACES

TRUTH = {"true": 1.0, "false": 0.0}
INFINITE = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")}
_SPECIAL = sorted(MISSING_WORDS | INFINITE | set(TRUTH))
FEW_CELLS = 1000  # with fewer, sorting cells in two passes saves no time


def nameless(cells: pl.Series) -> pl.Series:
    """Polars takes a name such as "*" or "^a$" for a pattern, even within one Series."""
    return cells.alias("")


def as_text(cells: pl.Series) -> pl.Series:
    """Any column as stripped text, with null for blank and error cells, and 98178.0 as "98178"."""
    dtype = cells.dtype
    if is_mixed(dtype):
        return as_text(nameless(cells.struct.field("text")))
    if dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Datetime):
        return cells.cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        texts = [None if value is None else cell_text(value) for value in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    cell = pl.first().cast(pl.String).str.strip_chars(SPACES)
    return cells.to_frame().select(pl.when(~cell.is_in(["", *ERROR_CELLS])).then(cell)).to_series()


def filled_in(cells: pl.Series, rows: np.ndarray) -> np.ndarray:
    """The text of each marked row's cell, if that is more than a word for no value; else None."""
    texts = as_text(nameless(cells).filter(rows))
    missing = plain_forms(texts).str.to_lowercase().is_in(MISSING_WORDS).fill_null(False)
    found = np.full(len(cells), None, object)
    found[rows] = texts.set(missing, None).to_list()
    return found


def plain_forms(cells: pl.Series) -> pl.Series:
    """`plain_form`, for a whole column."""
    if cells.str.len_bytes().sum() == cells.str.len_chars().sum():
        return cells
    return cells.str.normalize("NFKC").str.replace_many(LOOKALIKES)


def _shapes(plain: pl.Series) -> pl.Series:
    """Digits become 9, after a 0 if the first of them is 0. Mere words all share one shape."""
    cell = pl.col("cell")
    lower = cell.str.to_lowercase()
    digits = cell.str.replace_many(list("012345678"), ["9"] * 9)
    zero = pl.when(cell.str.contains(r"^[^0-9]*0")).then(pl.lit("0")).otherwise(pl.lit(""))
    shape = (
        pl.when(cell.is_null())
        .then(pl.lit(""))
        .when(lower.is_in(_SPECIAL))
        .then(lower)
        .when(cell.str.contains(r"^[A-Z]$|^(?:[!-~]*?[A-Za-z][0-9]){3}[!-~]*$"))
        .then(pl.lit("code"))
        .when(cell.str.contains(r"^[^0-9]{0,24}[0-9].{0,63}$"))
        .then(zero + digits)
        .otherwise(pl.lit("word"))
    )
    return plain.to_frame("cell").select(shape).to_series()


def distinct(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The first row of each distinct text, and for every row its text's index among those."""
    cells = cells.fill_null("")
    firsts = cells.arg_unique()
    return firsts, cells.cast(pl.Enum(cells.gather(firsts))).to_physical().cast(pl.UInt32)


def by_shape(plain: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
    """The distinct shapes, the first row of each, and for every row its shape's index."""
    if len(plain) < FEW_CELLS:
        shapes = _shapes(plain)
        firsts, group = distinct(shapes)
        return shapes.gather(firsts), firsts, group
    rough_firsts, rough = distinct(_masked(plain))
    shapes = _shapes(plain.gather(rough_firsts))
    firsts, group = distinct(shapes)
    return shapes.gather(firsts), rough_firsts.gather(firsts), group.gather(rough)


def _masked(plain: pl.Series) -> pl.Series:
    """A quick first sorting, on all cells' bytes at once: digits become 9, but not a leading 0."""
    text = np.frombuffer(plain.fill_null("").str.join("\0").cast(pl.Binary).item(), np.uint8)
    digit = text - np.uint8(ord("0")) < 10
    change = digit & (text != ord("0"))
    change[1:] |= digit[1:] & digit[:-1]
    masked = text + (np.uint8(ord("9")) - text) * change
    cells = pl.Series([masked.tobytes()]).cast(pl.String).str.split("\0").explode()
    return cells if len(cells) == len(plain) else plain
