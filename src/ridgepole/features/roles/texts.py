"""What a column of text has to give: levels, numbers or words."""

import re
from collections import Counter

import polars as pl

from ridgepole.arrays import evenly
from ridgepole.features.columns.cells import NUMBER, parts_of
from ridgepole.features.roles.names import CODE, OTHER_ID, OWN_ID, PROSE, spaced
from ridgepole.settings import FEWEST_ROWS_FOR_A_WORD

FREE_TEXT_ROWS = 2  # for each value, below which cells of several words are no category
SENTENCE = 5  # breaks between words; an address has fewer
LEVELS_FOR_WORDS = 30  # a model tells fewer apart without looking inside them
LOOKED_AT, COMMON_FORMS, MOSTLY = 2000, 20, 0.8  # mixed cells: of this many rows, this many forms must cover this share
NEARLY_ALL = 0.95  # of the cells, being bare numbers: the rest are then slips, however much they look like codes
# With a space, in Chinese, or a list such as a;b.
_SEVERAL_WORDS = r"\s|\p{Han}{2}|^\P{N}*\p{L}[^\p{L}\p{N}]+\p{L}\P{N}*$"
# What is left of a code, as "#b", "a#" and "#-#-#" are, or of a sentence. Their numbers measure nothing.
_CODE_FORM = re.compile(r"#[a-z]|[a-z]#|[a-z]+#[a-z#-]+|#(?:\W#){2,}|.{32,}")
_LABEL_FORM = re.compile(r"[^#]+#")  # "zone 4"; but among bare numbers, "about 80"


def text_gives(name: str, cells: pl.Series, repeats: bool, share: float, words: bool) -> set[str]:
    """Which of "levels", "numbers" and "words" a text column gives. It `repeats` if it could be a category."""
    whole, cells = {"levels"} if repeats else set(), cells.drop_nulls()
    if len(cells) < FEWEST_ROWS_FOR_A_WORD or (not repeats and _named_as(name, OWN_ID, OTHER_ID)):
        return whole
    some, levels = cells[evenly(len(cells), LOOKED_AT)], cells.n_unique()
    many = words and levels > min(LEVELS_FOR_WORDS, len(cells) / FREE_TEXT_ROWS)
    if not _named_as(name, OWN_ID, OTHER_ID, CODE, PROSE) and _mixes(some):
        return {"numbers", "words"} if many else {"numbers"}
    if not many:
        return whole
    if some.str.contains(_SEVERAL_WORDS).sum() < len(some) / 2:
        return whole | {"words"} if whole else whole  # a code's parts, such as a postcode's district
    seldom = 1 + (len(cells) / levels - 1) / share < FREE_TEXT_ROWS or is_wordy(some)
    return {"words"} if seldom else whole | {"words"}


def _named_as(name: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(spaced(name)) for pattern in patterns)


def is_wordy(cells: pl.Series) -> bool:
    return float(cells.head(1000).str.count_matches(r"\s+|\p{Han}{3}").mean()) >= SENTENCE  # type: ignore[arg-type]


def _mixes(cells: pl.Series) -> bool:
    """Whether most cells hold numbers, in a few forms, so that they differ mainly by those numbers."""
    if cells.str.contains("[0-9]").mean() < 0.5:  # type: ignore[operator]
        return False
    forms, values = Counter[str](), Counter[str]()
    for cell, count in cells.alias("cell").value_counts().iter_rows():
        forms[parts_of(cell)[1]] += count
        values[parts_of(cell)[1]] += 1
    del forms[""], values[""]
    common = sorted(forms, key=lambda form: (-forms[form], form))[:COMMON_FORMS]
    bare, others = forms.pop(NUMBER, 0), [form for form in common if form != NUMBER]
    total, patterns = bare + forms.total(), [_CODE_FORM] if bare > forms.total() else [_CODE_FORM, _LABEL_FORM]
    codes = sum(forms[form] for form in others if any(pattern.fullmatch(form) for pattern in patterns))
    if others and bare >= NEARLY_ALL * total and not cells.str.contains(r"^0\d+$").any():
        return True
    return (
        bare + sum(map(forms.__getitem__, others)) >= MOSTLY * total
        and sum(map(values.__getitem__, common)) >= 2 * len(common)
        and 2 * codes < sum(map(forms.__getitem__, others))
    )
