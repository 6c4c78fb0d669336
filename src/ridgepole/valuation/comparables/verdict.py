"""What a comparison found, and by which rules, in words."""

import numpy as np

from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.columns.clock import YEAR
from ridgepole.features.columns.coordinates import MILE
from ridgepole.tables.words import counted, shortened, significant
from ridgepole.valuation.comparables.adjustments import FORECAST
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.comparables.selection import COUNT, SearchLimits, Selection, Subject


def verdict(
    predicted: float, indicated: float | None, supported: bool | None, count: int, relative: bool
) -> str:
    """Whether `count` comparables support the prediction, or why they cannot say."""
    if indicated is None:
        return "Not checked: no sale meets the rules."
    if np.isnan(predicted):
        return "Not checked: there is no prediction."
    if supported is None:
        return f"Not checked: only {counted(count, 'comparable')}, which is too few to judge by."
    finding = "Supported" if supported else "Not supported"
    gap = _gap(predicted, indicated, relative)
    return f"{finding}: the prediction is {gap} the value that the comparables indicate."


def _gap(predicted: float, indicated: float, relative: bool) -> str:
    gap = abs(predicted - indicated)
    side = "above" if predicted > indicated else "below"
    if not relative:
        return f"{significant(gap, 3)} {side}"
    if predicted > 10 * indicated:
        return "over ten times"
    decimals = 1 if gap < 0.01 * indicated else 0
    return f"{gap / indicated:,.{decimals}%} {side}"


def rules(sales: Sales, selection: Selection) -> str:
    """What a sale had to be, before any widening."""
    clauses = [
        "Other properties",
        "sold on or before the valuation date" if sales.dated else "",
        "not flagged by screen",
        _limits(sales, selection.usual),
    ]
    return ", ".join(filter(None, clauses)) + "."


def widening(sales: Sales, selection: Selection) -> str | None:
    """How far the search was widened, if it was."""
    if selection.needed == selection.usual:
        return None
    count = selection.within_usual
    found = f"Only {counted(count, 'other sale')}" if count else "No other sale"
    verb = "are" if count > 1 else "is"
    usual = _limits(sales, selection.usual)
    wider = _limits(sales, selection.needed, selection.usual)
    return f"{found} {verb} {usual}, so the search was widened to sales {wider}."


def cautions(sales: Sales, subject: Subject, selection: Selection, dated: bool) -> list[str]:
    """What weakens the comparison. A subject is `dated` if it has a valuation date of its own."""
    said = []
    if selection.count < COUNT:
        has_distance = selection.widest.km < np.inf
        fixed = ", and the distance given is never widened" if has_distance else ""
        said.append(
            f"Found {selection.count} of {COUNT} comparables: no more sales meet the rules{fixed}."
        )
    if sales.dated and not dated:
        latest = sales.rows.date(subject.day)
        said.append(
            Message(
                f"It has no date, so it is compared as of the latest sale, {latest}.",
                Remedy(" ", Option("as_of"), " gives it one."),
            )
        )
    if sales.located and not subject.located:
        said.append("It has no coordinates, so distances are not known.")
    if selection.count:
        end_of_forecast = sales.rows.days[selection.sales].max() + FORECAST * YEAR
        if subject.day > end_of_forecast:
            said.append(
                "The sales end well before the valuation date, so prices are adjusted for time "
                f"only to {sales.rows.date(end_of_forecast)}."
            )
    return said


def _limits(sales: Sales, limits: SearchLimits, before: SearchLimits | None = None) -> str:
    """Some limits in words. One that held `before` and has now gone is named too."""
    before = before or limits
    said = []
    if limits.km < np.inf:
        miles = limits.km / MILE
        said.append(f"within {significant(limits.km, 3)} km ({significant(miles, 3)} mi)")
    elif limits.area is not None:
        said.append(f"in the same {shortened(sales.register.areas[limits.area], 40)}")
    elif before.km < np.inf or before.area is not None:
        said.append("anywhere")
    if limits.years < np.inf:
        said.append(f"from the last {limits.years:g} years")
    elif before.years < np.inf:
        said.append("from any earlier date")
    return " and ".join(said)
