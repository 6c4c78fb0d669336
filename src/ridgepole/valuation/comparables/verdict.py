"""What a comparison found, and by which rules, in words."""

import numpy as np

from ridgepole.features.columns.coordinates import MILE
from ridgepole.features.encoders.dates import YEAR
from ridgepole.tables.words import counted, shortened, significant
from ridgepole.valuation.comparables.adjustments import FORECAST
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.comparables.selection import COUNT, Choice, Rule, Subject


def verdict(predicted: float, indicated: float | None, supported: bool | None, count: int, relative: bool) -> str:
    if indicated is None:
        return "Not checked: no sale meets the rules."
    if np.isnan(predicted):
        return "Not checked: there is no prediction."
    if supported is None:
        return f"Not checked: only {counted(count, 'comparable')}, which is too few to judge by."
    gap = abs(predicted - indicated)
    size = f"{gap / indicated:,.{int(gap < 0.01 * indicated)}%}" if relative else significant(gap, 3)
    side = "above" if predicted > indicated else "below"
    how = "over ten times" if relative and predicted > 10 * indicated else f"{size} {side}"
    said = f"the prediction is {how} the value that the comparables indicate."
    return f"Supported: {said}" if supported else f"Not supported: {said}"


def rules(sales: Sales, choice: Choice) -> str:
    when = ", sold on or before the valuation date" if sales.dated else ""
    limits = _limits(sales, choice.rule)
    return f"Other properties{when}, not flagged by screen{f', {limits}' if limits else ''}."


def widening(sales: Sales, choice: Choice) -> str | None:
    if choice.widened == choice.rule:
        return None
    found = f"Only {counted(choice.under_rule, 'other sale')}" if choice.under_rule else "No other sale"
    wider = _limits(sales, choice.widened, choice.rule)
    verb = "are" if choice.under_rule > 1 else "is"
    return f"{found} {verb} {_limits(sales, choice.rule)}, so the search was widened to sales {wider}."


def cautions(sales: Sales, subject: Subject, choice: Choice, dated: bool) -> list[str]:
    """`dated` is whether the subject has a valuation date of its own."""
    said, rows = [], sales.rows
    if choice.count < COUNT:
        fixed = ", and the distance given is never widened" if choice.widest.km < np.inf else ""
        said.append(f"Found {choice.count} of {COUNT} comparables: no more sales meet the rules{fixed}.")
    if sales.dated and not dated:
        latest = rows.date(subject.day)
        said.append(f"It has no date, so it is compared as of the latest sale, {latest}. --as-of gives it one.")
    if sales.located and np.isnan(subject.keys.places[0]):
        said.append("It has no coordinates, so distances are not known.")
    if choice.count and subject.day - (last := rows.days[choice.sales].max()) > FORECAST * YEAR:
        end = rows.date(last + FORECAST * YEAR)
        said.append(f"The sales end well before the valuation date, so prices are adjusted for time only to {end}.")
    return said


def _limits(sales: Sales, rule: Rule, before: Rule | None = None) -> str:
    """With the rule that it widens, a limit that has gone is named too."""
    said = []
    if rule.km < np.inf:
        said.append(f"within {significant(rule.km, 3)} km ({significant(rule.km / MILE, 3)} mi)")
    elif rule.area is not None:
        said.append(f"in the same {shortened(sales.register.areas[rule.area], 40)}")
    elif before and (before.km < np.inf or before.area is not None):
        said.append("anywhere")
    if rule.years < np.inf:
        said.append(f"from the last {rule.years:g} years")
    elif before and before.years < np.inf:
        said.append("from any earlier date")
    return " and ".join(said)
