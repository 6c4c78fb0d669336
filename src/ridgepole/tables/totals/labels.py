"""The words with which people label a total."""

import numpy as np
import polars as pl

from ridgepole.arrays import Array

SUM = (
    r"(grand |sub-?)?totals?|sum|(zwischen)?summe|(ins)?gesamt|totale|totaal|итого|всего"
    r"|[合总小]计|总和|合計"
)
STATISTIC = r"average|avg|mean|median|count|min(imum)?|max(imum)?|mittelwert|moyenne|平均值?|均值"
MOST_COLUMNS = 32  # that are searched

# The columns of `labels_of`.
MENTIONS_TOTAL = 0
IS_TOTAL = 1
IS_STATISTIC = 2

_ANY_LABEL = rf"(?i)(^|\PL)({SUM}|{STATISTIC}|all|overall)(\PL|$)|[合总小]计$"
_ENDING = r" ?(\(.*\))?:?$"  # as in "Total (EUR):"


def labels_of(frame: pl.DataFrame) -> Array:
    """(rows, 3): whether a cell mentions a total, is the word for one, or names a statistic.

    A word that data holds too, such as "All" or "Average", is a label only where it stands once.
    """
    texts = [column.alias("") for column in frame.get_columns() if column.dtype == pl.String]
    cells = pl.concat(texts[:MOST_COLUMNS] or [pl.Series(dtype=pl.String)])
    labels = np.zeros((frame.height, 3), bool)
    places = cells.str.contains(_ANY_LABEL).arg_true()
    if not len(places):
        return labels
    cells = cells.gather(places)
    once = cells.is_unique()
    mentions = cells.str.contains(f"(?i){SUM}") | (once & cells.str.contains(r"(?i)^(over)?all\b"))
    is_total = cells.str.contains(f"(?i)^({SUM}){_ENDING}")
    is_statistic = once & cells.str.contains(f"(?i)^({STATISTIC}){_ENDING}")
    found = np.column_stack([mentions, is_total, is_statistic])
    np.logical_or.at(labels, places.to_numpy() % frame.height, found)
    return labels
