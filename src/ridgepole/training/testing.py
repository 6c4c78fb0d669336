"""Testing a fitted pipeline on the rows that it did not see."""

from collections.abc import Mapping
from dataclasses import dataclass

from ridgepole.analysis.accuracy.metrics import Metric, Scored, score, score_split
from ridgepole.errors import RidgepoleError
from ridgepole.files import PathLike
from ridgepole.pipeline.applying import Annotator
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation
from ridgepole.settings import LEVEL
from ridgepole.tables import write_table
from ridgepole.training.tables import Tables
from ridgepole.valuation.evidence.listing import for_a_report
from ridgepole.workers import Workers


@dataclass(frozen=True)
class Scores:
    """The errors on each side of the split, and a sample of its rows with their predictions."""

    train: Evaluation
    train_rows: Scored
    test: Evaluation | None = None
    test_rows: Scored | None = None


def score_both_sides(pipeline: Pipeline, tables: Tables, metrics: Mapping[str, Metric]) -> Scores:
    data = tables.data
    sides = score_split(pipeline, data.labelled, metrics, data.masks(), data.test is not None)
    (train, train_rows), *tests = sides
    if tables.test is not None:
        tests = [score(pipeline, tables.test, LEVEL, metrics)]

    # A report lists the worst of the test rows by name, or without any, of the training rows.
    table = (tables.test or data.labelled).table
    if not tests:
        return Scores(train, for_a_report(train_rows, table, pipeline))
    [(test, test_rows)] = tests
    return Scores(train, train_rows, test, for_a_report(test_rows, table, pipeline))


def write_test_rows(
    pipeline: Pipeline, tables: Tables, path: PathLike | None, workers: Workers
) -> RidgepoleError | None:
    """Writes them with their predictions. A failure is returned, so that the model is not lost."""
    if path is None:
        return None
    data = tables.data
    rows = tables.test or data.labelled
    choose = data.choose(data.test) if data.test else rows.usable
    frames = workers.map(Annotator(pipeline, LEVEL, choose=choose), rows.partitions, "Writing")
    try:
        write_table(frames, path, rows.table.source)
    except RidgepoleError as error:
        return error
    return None
