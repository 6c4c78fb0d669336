"""The verb that says why a row got its prediction."""

from collections.abc import Iterable
from typing import Any

from ridgepole.analysis.comparables import Sales
from ridgepole.analysis.explanation import Explanation, explain
from ridgepole.forked import fork_safe
from ridgepole.runner.predicting import Date, Predicting
from ridgepole.settings import LEVEL, require_level, require_whole


class Explaining(Predicting):
    @fork_safe
    def comparables(self, table: Any, **reading: Any) -> Sales:
        """A table of sales, read, screened and prepared once, for `explain` to take in place of the table.

        It belongs to this model, and any number of threads may use it at once.
        """
        with self._matched(table, reading, scored=True) as found:
            return Sales.of(self.pipeline, found)

    @fork_safe
    def explain(
        self,
        rows: Any,
        comparables: Any = None,
        *,
        only: Iterable[int] = (),
        level: float = LEVEL,
        as_of: Date = None,
        **reading: Any,
    ) -> Explanation:
        """Each column's contribution to each row's prediction, in the target's units.

        `comparables` is a table with the target, whose five most similar rows are found for each row. `only`
        picks rows by their place, counting from 1.
        """
        require_level(level)
        only = list(only) if isinstance(only, Iterable) else [only]
        for place in only:
            require_whole("each row number", place, 1)
        with self._matched(rows, reading, as_of=as_of) as found:
            if comparables is not None and not isinstance(comparables, Sales):
                comparables = self.comparables(comparables, **reading)
            return explain(self.pipeline, found, level, comparables, only)
