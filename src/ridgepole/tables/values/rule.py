"""How one column is read."""

from dataclasses import dataclass

import polars as pl

from ridgepole.tables.dates.forms import family_of
from ridgepole.tables.dates.patterns import DATETIME
from ridgepole.tables.options import Kind, Wanted
from ridgepole.tables.tally import Tally

DTYPES: dict[Kind, pl.DataType] = {"number": pl.Float64(), "date": DATETIME, "text": pl.String()}
DOUBTFUL_MARKS = ("doubtful ,", "doubtful .")  # the traits of 1,234 and 1.234


@dataclass(frozen=True)
class Rule:
    """`decimal` and `forms` apply only to cells that can be read in several ways."""

    kind: Kind
    decimal: str = "."
    forms: tuple[str, ...] = ()  # see dates/forms.py
    truth: bool = False  # text that is all true and false, in any letter case
    stray_unit: str = ""  # numbers that have it, as "80 approx" does, are words

    @property
    def wanted(self) -> Wanted:
        """What to survey the column's cells as, so that this rule can convert them."""
        return "time part" if self.kind == "number" and self.forms else self.kind

    def reads_like(self, other: "Rule", tally: Tally) -> bool:
        """Whether the two rules give the same values for cells with this tally."""
        if (self.kind, self.truth) != (other.kind, other.truth):
            return False
        if self.kind == "date":
            differing = set(self.forms) ^ set(other.forms)
            return not any(f"open {family_of(form)}" in tally for form in differing)
        if self.decimal != other.decimal and any(trait in tally for trait in DOUBTFUL_MARKS):
            return False
        differing = {self.stray_unit} ^ {other.stray_unit}
        return not any(f"unit {unit}" in tally for unit in differing)
