"""The tables of one run of training: the main one, and any that are only tested or validated on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import polars as pl

from ridgepole.errors import Message, Option, RidgepoleError
from ridgepole.features.dataset import Dataset
from ridgepole.features.labelled import Labelled
from ridgepole.features.prepared import TableRows
from ridgepole.features.splitting.sides import Side
from ridgepole.pipeline.applying import matched, skipped_rows
from ridgepole.pipeline.records import SetAside
from ridgepole.settings import Model, Settings
from ridgepole.training.reading import Request, open_dataset
from ridgepole.workers import Workers


@dataclass(frozen=True)
class Tables:
    data: Dataset
    test: Labelled | None  # a table that was given to test on, in place of held-out rows
    validation: pl.DataFrame | None  # and one to choose settings and calibrate on
    by: str | None  # what the test rows call the column that a ratio study groups by

    def rows(self, side: Side) -> TableRows:
        """One side of the split, encoded. With a validation table, folds are not in time."""
        return self.data.rows(side, self.data.in_blocks and self.validation is None)

    def test_notes(self) -> list[str]:
        if self.test is None:
            return []
        skipped = self.test.usable.withheld().notes(self.test.skipped)
        return [Message("In the test table: ", note) for note in skipped]

    def untested(self) -> tuple[SetAside, ...]:
        """The rows of the test table that were skipped."""
        return () if self.test is None else tuple(skipped_rows(self.test.usable, self.test.skipped))


@contextmanager
def open_tables(
    model: Model, settings: Settings, request: Request, workers: Workers
) -> Iterator[Tables]:
    """All are read before any fit, so that a mistake in one is found at once."""
    with open_dataset(model, request, settings, workers) as data, ExitStack() as stack:
        target = data.schema.target
        token = data.labelled.usable.token
        open_other = partial(
            matched,
            data.schema,
            options=request.options,
            workers=workers,
            scored=True,
            where=settings.where,
        )

        if request.test is None:
            test = None
            by = request.by and data.labelled.table.source.find(request.by)
        else:
            given = stack.enter_context(open_other(request.test, by=request.by))
            test = given.labelled(target, token)
            by = given.by

        validation = None
        if request.validation is not None:
            given = stack.enter_context(open_other(request.validation))
            validation = given.labelled(target, token).sample
            if settings.log_target and (validation[target] <= 0).any():
                raise RidgepoleError(
                    Option("log_target", True),
                    " needs every target above 0, in the validation table too.",
                )
        yield Tables(data, test, validation, by)
