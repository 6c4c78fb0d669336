"""What a column of text has to give a model: levels, numbers or words."""

import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from ridgepole.arrays import evenly
from ridgepole.features.columns.cells import NUMBER, parts_of
from ridgepole.features.roles.names import CODE, OTHER_ID, OWN_ID, PROSE, named_as
from ridgepole.features.roles.repeats import rows_per_value
from ridgepole.settings import FEWEST_ROWS_FOR_A_WORD

ROWS = 2000  # that are looked at
FREE_TEXT_ROWS = 2  # for each value, below which cells of several words are no category
SENTENCE = 5  # breaks between words; an address has fewer
LEVELS_FOR_WORDS = 30  # a model tells fewer apart without looking inside them
# A cell's form is what is left when each number becomes "#". Numbers are read from a column if this
# many forms cover this share of its cells.
COMMON_FORMS = 20
MOSTLY = 0.8
NEARLY_ALL = 0.95  # of the cells being bare numbers makes the rest slips, however they look
# Words with a space between, Chinese, or a list such as a;b.
_SEVERAL_WORDS = r"\s|\p{Han}{2}|^\P{N}*\p{L}[^\p{L}\p{N}]+\p{L}\P{N}*$"
# The form of a code, such as "#b", "a#" or "#-#-#", or of a sentence. Its numbers measure nothing.
_CODE_FORM = re.compile(r"#[a-z]|[a-z]#|[a-z]+#[a-z#-]+|#(?:\W#){2,}|.{32,}")
_LABEL_FORM = re.compile(r"[^#]+#")  # "zone 4"; but among bare numbers, "about 80"


class TextUse(NamedTuple):
    """What a model takes from a text column. With none of these, it leaves the column out."""

    levels: bool = False
    numbers: bool = False
    words: bool = False


def text_use(column: pl.Series, repeats: bool, share: float, reads_words: bool) -> TextUse:
    """What to take from a column, in a sample of this `share` of the table's rows.

    It `repeats` if it could be a category. Only some models read words unasked.
    """
    cells = column.drop_nulls()
    is_identifier = not repeats and named_as(column.name, OWN_ID, OTHER_ID)
    if len(cells) < FEWEST_ROWS_FOR_A_WORD or is_identifier:
        return TextUse(levels=repeats)
    some = cells[evenly(len(cells), ROWS)]
    words = reads_words and cells.n_unique() > min(LEVELS_FOR_WORDS, len(cells) / FREE_TEXT_ROWS)
    if not named_as(column.name, OWN_ID, OTHER_ID, CODE, PROSE) and mixes_numbers(some):
        return TextUse(numbers=True, words=words)
    if not words:
        return TextUse(levels=repeats)
    if some.str.contains(_SEVERAL_WORDS).sum() < len(some) / 2:
        # A code that repeats has parts worth reading, such as a postcode's district.
        return TextUse(levels=repeats, words=repeats)
    is_free_text = rows_per_value(cells, share) < FREE_TEXT_ROWS or is_wordy(some)
    return TextUse(levels=repeats and not is_free_text, words=True)


def is_wordy(cells: pl.Series) -> bool:
    """Whether the cells are as long as sentences, on average."""
    breaks = cells.head(1000).str.count_matches(r"\s+|\p{Han}{3}")
    return bool(breaks.to_numpy().mean() >= SENTENCE)


def mixes_numbers(cells: pl.Series) -> bool:
    """Whether most cells hold numbers in a few forms, and so differ mainly by those numbers."""
    if cells.str.contains("[0-9]").sum() < len(cells) / 2:
        return False
    rows = Counter[str]()  # of each form
    distinct = Counter[str]()  # cells of each form
    for cell, count in cells.alias("cell").value_counts().iter_rows():
        form = parts_of(cell).form
        if form:
            rows[form] += count
            distinct[form] += 1
    common = sorted(rows, key=lambda form: (-rows[form], form))[:COMMON_FORMS]
    worded = [form for form in common if form != NUMBER]
    total = rows.total()
    bare = rows[NUMBER]
    has_leading_zeros = cells.str.contains(r"^0\d+$").any()
    if worded and bare >= NEARLY_ALL * total and not has_leading_zeros:
        return True
    patterns = [_CODE_FORM] if bare > total / 2 else [_CODE_FORM, _LABEL_FORM]
    codes = [form for form in worded if any(pattern.fullmatch(form) for pattern in patterns)]
    worded_rows = sum(rows[form] for form in worded)
    forms_cover_it = bare + worded_rows >= MOSTLY * total
    numbers_vary = sum(distinct[form] for form in common) >= 2 * len(common)
    mostly_codes = sum(rows[form] for form in codes) >= worded_rows / 2
    return forms_cover_it and numbers_vary and not mostly_codes
