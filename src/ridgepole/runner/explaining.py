"""The verbs that say why a row got its prediction, and whether comparable sales support it."""

from collections.abc import Iterable
from typing import Any

from ridgepole.errors import UsageError
from ridgepole.features.roles.coordinates import kilometres
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.report.formats import check_title
from ridgepole.report.pages.appeal import appeal_sheets
from ridgepole.runner.arguments import keywords
from ridgepole.runner.predicting import Date, Predicting
from ridgepole.settings import LEVEL, require_level, require_whole
from ridgepole.tables import ReadOptions, parse_date
from ridgepole.training.screen import flagged_rows
from ridgepole.valuation.comparables.sales import Sales
from ridgepole.valuation.explanation import Explanation, explain


class Explaining(Predicting):
    @fork_safe
    def comparables(self, table: Any, **reading: Any) -> Sales:
        """A table of sales, read, screened and prepared once, for `explain` to take in place of the table.

        It belongs to this model, and any number of threads may use it at once.
        """
        with self._matched(table, reading, scored=True) as found:
            return Sales.of(self.pipeline, found, flagged_rows(self.pipeline, found))

    @fork_safe
    def explain(
        self,
        rows: Any,
        comparables: Any = None,
        *,
        only: Iterable[int] = (),
        level: float = LEVEL,
        as_of: Date = None,
        within: str | None = None,
        report: PathLike | None = None,
        title: str | None = None,
        **reading: Any,
    ) -> Explanation:
        """Each column's contribution to each row's prediction, in the target's units.

        `comparables` is a table of sales, or what `Runner.comparables` made of one. Each prediction is checked
        against five of them, none further off than `within`, such as "1.5km". `only` picks rows by their place,
        counting from 1. `report` receives an appeal sheet for each row, headed by `title`.
        """
        require_level(level)
        only = list(only) if isinstance(only, Iterable) else [only]
        for place in only:
            require_whole("each row number", place, 1)
        check_title(title)
        km = None if within is None else kilometres(within)
        if within is not None and comparables is None:
            raise UsageError("--within limits the distance to a comparable, so it goes with --comparables TABLE.")
        if title is not None and report is None:
            raise UsageError("--title heads the appeal sheet, so it goes with --report PAGE.html.")
        if report is not None:
            table = comparables.path if isinstance(comparables, Sales) else comparables
            check_output(report, [rows, table, *self._inputs, *self._files])
        moment = None if as_of is None else parse_date(as_of, keywords(ReadOptions, reading).date_format)
        sales = None if comparables is None else self._prepared(comparables, reading)
        if sales and sales.dated and sales.rows.clock[0] not in self.pipeline.schema.kinds:
            as_of = None  # the date then concerns only the comparables
        with self._matched(rows, reading, as_of=as_of) as subjects:
            found = explain(self.pipeline, subjects, level, sales, only, moment, km)
        if report is not None:
            appeal_sheets(found, title).save(report)
        return found

    def _prepared(self, comparables: Any, reading: dict[str, Any]) -> Sales:
        if not isinstance(comparables, Sales):
            return self.comparables(comparables, **reading)
        if comparables.register.schema != self.pipeline.schema:
            raise UsageError("These comparables were prepared for another model. Call comparables(table) on this one.")
        return comparables
