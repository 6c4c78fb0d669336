"""The verb that says why a row got its prediction."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any

from ridgepole.analysis.explanation import Explanation, explain
from ridgepole.forked import fork_safe
from ridgepole.runner.predicting import Date, Predicting
from ridgepole.settings import LEVEL, require_level, require_whole


class Explaining(Predicting):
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
        with (
            self._matched(rows, reading, as_of=as_of) as found,
            nullcontext() if comparables is None else self._matched(comparables, reading, scored=True) as sales,
        ):
            return explain(self.pipeline, found, level, sales, only)
