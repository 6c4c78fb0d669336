"""Finding the columns that name a property, a deed or a row, and do not describe it."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from ridgepole.arrays import Array, evenly
from ridgepole.features.roles.names import (
    CODE,
    COUNTER,
    OWN_ID,
    QUANTITY,
    is_price,
    label_of,
    named_as,
)
from ridgepole.features.roles.repeats import (
    Pairs,
    agree,
    can_be_codes,
    chance_of_agreeing,
    comparable,
    pairs_sharing,
    rows_per_value,
    value_counts,
    with_gaps,
)
from ridgepole.features.roles.texts import mixes_numbers

Identifier = Literal["id", "deed", "references"]  # the fields of `Roles`

# The rows for each value, below which a column tells rows apart and does not group them.
OWN_ID_ROWS = 20  # when it is named as the row's own id, since a parcel can sell many times
OTHER_ID_ROWS = 2  # when it is named as some other id
UNNAMED_ID_ROWS = 4  # when its repeats are resales or deeds
TEXT_ID_ROWS = 1.2  # when it is any other text

FEWEST_VALUES = 50  # to know an identifier by its values alone
FEWEST_REPEATS = 5  # to judge what the rows that share a value have in common
NEARLY_ALL = 0.9
SHORTEST, LONG = 6, 9  # digits of a number that may be an identifier, and that is likely to be
MOST_COMPARED = 20  # columns, in telling whether two rows are one property
# Numbers that are times: 20231231, with the time of day, and seconds or milliseconds since 1970.
_TIMES = ((19e6, 21e6), (19e10, 21e10), (19e12, 21e12), (6e8, 2.2e9), (6e11, 2.2e12))
_THREE_DIGITS = re.compile(r"\d\D*\d\D*\d")
_WORD = re.compile(r"[^\W\d_]{2}")


class IdentifierFinder:
    """Judges the columns of a frame that holds a `share` of a table's rows.

    `sale` names the columns that tell one sale from another: the price, and then the time. `place`
    names the coordinates, which neighbours may share.
    """

    def __init__(
        self, frame: pl.DataFrame, share: float, sale: Sequence[str], place: Sequence[str]
    ) -> None:
        self.frame = frame
        self.share = share
        self.sale = sale
        self.place = place

    def by_name(self, column: pl.Series) -> Identifier | None:
        """What a column that is named as an identifier names, if its values bear that out."""
        label = label_of(column.name)
        if label not in ("parcel", "deal", "id") or not can_be_codes(column):
            return None
        column = with_gaps(column)
        if not column.count():
            return None
        rows = rows_per_value(column.drop_nulls(), self.share)
        is_own = label == "parcel" or named_as(column.name, OWN_ID)
        if rows >= OWN_ID_ROWS:
            return None
        if label == "parcel" or (is_own and label == "id"):
            return "id"
        pairs = pairs_sharing(comparable(column))
        if self._are_deeds(column, pairs):
            return "deed"
        if label == "id" and rows < UNNAMED_ID_ROWS and self._are_resales(column, pairs):
            return "id"
        return "references" if is_own or rows < OTHER_ID_ROWS else None

    def by_values(self, column: pl.Series) -> Identifier | None:
        """What a column names, if its values show it to be an identifier under any name."""
        if column.dtype == pl.String:
            return self._text_by_values(column)
        return self._number_by_values(column) if column.dtype == pl.Float64 else None

    def _text_by_values(self, column: pl.Series) -> Identifier | None:
        cells = column.drop_nulls()
        if len(cells) < FEWEST_VALUES or not _look_like_codes(cells) or _has_other_job(column.name):
            return None
        column = with_gaps(column)
        rows = rows_per_value(column.drop_nulls(), self.share)
        if rows >= UNNAMED_ID_ROWS:
            return None
        pairs = pairs_sharing(comparable(column))
        if self._are_resales(column, pairs):
            return "id"
        if mixes_numbers(
            cells.head(10 * FEWEST_VALUES)
        ):  # such as 2100-2850, which measures something
            return None
        if self._are_deeds(column, pairs):
            return "deed"
        return "references" if rows < TEXT_ID_ROWS else None

    def _number_by_values(self, column: pl.Series) -> Identifier | None:
        """A long whole number is one if its repeats are resales, or if it was plainly assigned."""
        largest = column.max()
        if not isinstance(largest, float) or largest < 10 ** (SHORTEST - 1):
            return None
        values = column.drop_nulls().to_numpy()
        if len(values) < FEWEST_VALUES or not can_be_codes(column) or _has_other_job(column.name):
            return None
        digits = _usual_digits(values)
        rows = rows_per_value(column.drop_nulls(), self.share)
        if not digits or rows >= UNNAMED_ID_ROWS:
            return None
        # A parcel's number tells a little of its place, but a measurement tells much of its price.
        if self._correlation_with_price(column) > (0.5 if digits >= LONG else 0.25):
            return None
        pairs = pairs_sharing(comparable(column))
        if self._are_resales(column, pairs):
            return "id"
        if any(first <= values.min() and largest <= last for first, last in _TIMES):
            return None
        if self._are_deeds(column, pairs):
            return "deed"
        return "id" if rows < TEXT_ID_ROWS and _are_assigned(values) else None

    def _same_sale(self, pairs: Pairs) -> Array:
        """Whether each pair of rows has one price and one time."""
        same = np.ones(len(pairs[0]), bool)
        for name in self.sale:
            same &= agree(comparable(self.frame[name]), pairs) != 0
        return same

    def _same_property(self, column: pl.Series, pairs: Pairs) -> Array:
        """Whether each pair of rows agrees in most measurements that seldom agree by chance."""
        apart = {column.name, *self.sale, *self.place}
        numbers = [one for one in self.frame if one.dtype == pl.Float64 and one.name not in apart]
        compared = map(comparable, numbers[:MOST_COMPARED])
        telling = [one for one in compared if chance_of_agreeing(value_counts(one)) < 0.1]
        if not telling:
            return np.zeros(len(pairs[0]), bool)
        agreement = np.array([agree(one, pairs) for one in telling])
        return (agreement == 1).sum(axis=0) > (agreement == 0).sum(axis=0)

    def _are_resales(self, column: pl.Series, pairs: Pairs) -> bool:
        """Whether the rows that share a value are one property, sold more than once."""
        if len(pairs[0]) < FEWEST_REPEATS:
            return False
        resold = ~self._same_sale(pairs) if self.sale else np.ones(len(pairs[0]), bool)
        if resold.sum() < FEWEST_REPEATS:
            return False
        return bool(self._same_property(column, pairs)[resold].mean() >= NEARLY_ALL)

    def _are_deeds(self, column: pl.Series, pairs: Pairs) -> bool:
        """Whether the rows that share a value are different properties in one sale."""
        if len(pairs[0]) < FEWEST_REPEATS or not self.sale:
            return False
        different = ~self._same_property(column, pairs)
        same_sale = self._same_sale(pairs)
        return bool(same_sale.mean() >= NEARLY_ALL and different.sum() >= FEWEST_REPEATS)

    def _correlation_with_price(self, column: pl.Series) -> float:
        """The size of Spearman's correlation; 0 if the table has no price."""
        if not self.sale or self.frame[self.sale[0]].dtype != pl.Float64:
            return 0.0
        both = pl.DataFrame({"own": column, "price": self.frame[self.sale[0]]}).drop_nulls()
        return abs(both.select(pl.corr("own", "price", method="spearman")).item() or 0.0)


def _has_other_job(name: str) -> bool:
    is_place = label_of(name) in ("address", "area")
    return is_place or is_price(name) or named_as(name, QUANTITY, CODE, COUNTER)


def _look_like_codes(cells: pl.Series) -> bool:
    """Whether nearly every cell has several digits, and is no phrase such as "120 High Street"."""
    some = cells[evenly(len(cells), FEWEST_VALUES)].to_list()
    with_digits = filter(_THREE_DIGITS.search, some)
    codes = [cell for cell in with_digits if not (" " in cell and _WORD.search(cell))]
    return len(codes) >= NEARLY_ALL * len(some)


def _usual_digits(values: Array) -> int:
    """How many digits most of the values have; 0 if that varies, or if they are too few.

    A long code may have lost its leading zeros.
    """
    if values.min() < 0:
        return 0
    digits = np.floor(np.log10(np.maximum(values, 1))) + 1
    fewest, usual, most = np.quantile(digits, [0.05, 0.5, 0.95], method="lower")
    allowed = 2 if usual >= LONG else 0
    return int(usual) if usual >= SHORTEST and most - fewest <= allowed else 0


def _are_assigned(values: Array) -> bool:
    """Whether distinct numbers come in even steps, or in tight runs with wide gaps between them.

    The steps between measurements, or random numbers, are of every size around their mean.
    """
    steps = np.diff(np.unique(values))
    steps = steps[len(steps) // 10 : -len(steps) // 10]
    _, counts = np.unique(steps, return_counts=True)
    return bool(counts.max() > 0.75 * len(steps) or np.median(steps) < steps.mean() / 30)
