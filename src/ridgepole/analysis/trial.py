"""The main job: split, fit, test on the held-out rows, then refit on every row."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from ridgepole.analysis.metrics import Evaluation, Metric, Scored, score, score_split
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError, UsageError, suggestion
from ridgepole.features.dataset import Dataset, Side
from ridgepole.features.findings import findings, listed
from ridgepole.features.labelled import Labelled, named_partitions, target_values
from ridgepole.features.roles import name_columns
from ridgepole.features.split import Splitter
from ridgepole.files import PathLike
from ridgepole.models.base import Job
from ridgepole.pipeline.applying import Annotator, matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.fitting import fit_pipeline
from ridgepole.pipeline.storage import save
from ridgepole.settings import LEVEL, LeastSquares, Model, Settings
from ridgepole.tables import ReadOptions, Source, open_table, write_table
from ridgepole.tables.words import counted
from ridgepole.workers import Workers, one_blas_thread


@dataclass(frozen=True)
class Request:
    """The arguments of one `Runner.train`."""

    table: Any
    target: Any
    options: ReadOptions = field(default_factory=ReadOptions)
    test: Any = None
    validation: Any = None
    test_output: PathLike | None = None
    by: str | None = None


@dataclass(frozen=True)
class Trial:
    kept: Pipeline
    tested: Pipeline  # the one that `train_rows` and `test_rows` were scored by
    train_rows: Scored
    test_rows: Scored | None
    by: str | None  # the name in `test_rows.frame` of the column to group by
    notes: tuple[str, ...]  # what reading the table skipped or assumed; these may quote cells, so are not saved


@dataclass(frozen=True)
class OnSide:
    """Keeps a frame's rows that have a target and are on one side of the split."""

    splitter: Splitter
    side: Side
    rows: Callable[[pl.DataFrame], pl.DataFrame]

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = self.rows(frame)
        return frame.filter(self.side.mask(self.splitter.places(frame))) if self.side.cuts else frame


def target_column(source: Source, target: str | None) -> str:
    if target is None and not source.has_header:
        return source.names[-1]
    if target is not None and (own := source.find(target)):
        return own
    try:
        with source.read() as table:
            names = [name for name, kind in table.kinds.items() if kind == "number"]
    except RidgepoleError:
        names = source.names
    choices = f"Its numeric columns are: {listed(names, 100)}." if names else "It has no numeric column."
    if target is None:
        raise UsageError(f"Say which column of {source.name} to predict, with --target. {choices}")
    raise RidgepoleError(f'{source.name} has no column "{target}".{suggestion(target, source.names)} {choices}')


@contextmanager
def open_dataset(request: Request, settings: Settings, workers: Workers) -> Iterator[Dataset]:
    by_name = request.target is None or isinstance(request.target, str)
    source = open_table(request.table, request.options, expect=[request.target] if by_name and request.target else [])
    apart = None
    if by_name:
        target = target_column(source, request.target)
    else:
        given = next(iter(getattr(request.target, "columns", [getattr(request.target, "name", None)])), None)
        target = given if isinstance(given, str) and given else "y"
        apart = target_values(request.target, target)
        while source.find(target):
            target += " (target)"
    named = name_columns(source, target, settings)
    kinds = named.kinds(source)
    if request.by is not None and (request.test is None or source.find(request.by)):
        kinds.setdefault(source.require(request.by, "--by"), None)
    with source.read(kinds, workers) as table:
        rows = Labelled(
            table,
            named_partitions(table, {}, None if apart is None else apart.alias(target)),
            target,
            workers,
            named.weight,
        )
        yield Dataset(rows, named, settings, 0 if request.test is not None else settings.test_size)


def run_trial(model: Model, settings: Settings, request: Request, metrics: Mapping[str, Metric], job: Job) -> Trial:
    with one_blas_thread(), ExitStack() as stack:
        data = stack.enter_context(open_dataset(request, settings, job.workers))
        schema, table = data.schema, data.labelled.table

        def other(source: Any, by: str | None = None) -> Any:
            return stack.enter_context(matched(schema, source, request.options, job.workers, scored=True, by=by))

        # Read before training, so that a mistake in one of them is found at once.
        given = None if request.test is None else other(request.test, request.by)
        test_rows = data.labelled if given is None else given.labelled(schema.target)
        validation = None if request.validation is None else other(request.validation).labelled(schema.target).sample
        if validation is not None and settings.log_target and (validation[schema.target] <= 0).any():
            raise RidgepoleError("--log-target needs every target above 0, in the validation table too.")
        keep = None if settings.checkpoint is None else lambda pipeline: save(pipeline, settings.checkpoint)
        refit = settings.refit and data.test is not None

        rows = data.rows(data.train)
        noticed = findings(rows.prepare.encoder, rows.held)
        if not isinstance(model, LeastSquares):  # which has no best so far
            job.stop.defer()
        tested = fit_pipeline(model, data, rows, job.share(0.42 if refit else 0.93), validation, keep)
        job.stop.defer()
        del rows
        choose = None if data.test is None else OnSide(data.splitter, data.test, data.labelled.usable)
        sides = partial(_masks, data.splitter, [side for side in (data.train, data.test) if side])
        train, *held = score_split(tested, data.labelled, metrics, sides, data.test is not None)
        test = score(tested, test_rows, LEVEL, metrics) if given else next(iter(held), None)
        if request.test_output is not None:
            annotate = Annotator(tested, LEVEL, choose=choose or test_rows.usable)
            write_table(
                job.workers.map(annotate, test_rows.partitions, "Writing"),
                request.test_output,
                test_rows.table.source,
            )
        kept = tested
        if refit and not job.stop.asked:
            if keep:
                keep(tested)
            refitted = fit_pipeline(model, data, data.rows(data.every), job.share(0.93), validation)
            kept = tested if job.stop.asked else refitted

    counts = {"train": train[0].rows, "test": test[0].rows if test else 0}
    counts |= {"validation": validation.height} if validation is not None else {}
    story = {
        "table": {
            "name": table.source.path.name if table.source.path else table.source.name,
            "format": table.source.format,
            "rows": table.rows,
        },
        "split": counts,
        "train": train[0].to_dict(),
        "test": test and test[0].to_dict(),
        "refitted": kept is not tested,
        "interrupted": job.stop.asked,
        "notes": _notes(data, counts, given is not None) + noticed + _seen(test),
    }
    kept = replace(kept, about=kept.about | story)
    if keep:
        keep(kept)
    by = given.by if given else request.by and table.source.find(request.by)
    return Trial(kept, tested, train[1], test and test[1], by, tuple(table.notes))


def _masks(splitter: Splitter, sides: list[Side], frame: pl.DataFrame) -> list[Array]:
    places = splitter.places(frame)
    return [side.mask(places) for side in sides]


def _seen(test: tuple[Evaluation, Scored] | None) -> list[str]:
    if test is None or test[0].seen_share < 0.5:
        return []
    return ["Most of the test table's rows are also training rows, so its error is too good."]


def _notes(data: Dataset, counts: dict[str, int], given_test: bool) -> list[str]:
    rows, named, notes = data.labelled, data.named, data.roles.notes()
    if skipped := rows.table.rows - rows.count:
        notes.append(f"Skipped {counted(skipped, 'row')} with no target{' or no weight' * bool(named.weight)}.")
    if named.time and data.test:
        notes.append(f"The test rows are the latest by {', '.join(named.time)}.")
        if unused := rows.count - counts["train"] - counts["test"]:
            why = "have no time" + ", or are earlier rows of a tested group" * bool(named.group)
            notes.append(f"{unused:,} rows were left out of the tested fit: they {why}.")
    elif data.splitter.note and not given_test and data.test:
        notes.append(data.splitter.note)
    return notes
