"""What training skipped, assumed or noticed, in words for the summary.

These notes are saved with the model, so they name rows, and quote no row's values.
"""

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.dataset import Dataset
from ridgepole.features.encoding.outliers import outlying_rows, without_position
from ridgepole.features.splitting.sides import ROW
from ridgepole.models.base import Fit
from ridgepole.pipeline.applying import skipped_rows
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import NAMED_ROWS, Evaluation, SetAside
from ridgepole.tables.words import counted, listed

NO_SCREEN = Remedy(" ", Option("screen", False), " keeps them.")


def split_notes(data: Dataset, train: Evaluation, test: Evaluation | None) -> list[str]:
    """Which columns and rows were left out, and how the test rows were chosen."""
    rows = data.labelled
    named = data.named
    notes = data.columns.notes() + rows.usable.withheld().notes(rows.skipped)
    if data.test and test and named.time:
        notes.append(f"The test rows are the latest by {', '.join(data.schema.roles.order)}.")
        if unused := rows.count - train.rows - test.rows:
            or_grouped = ", or are earlier rows of a tested group" if named.group else ""
            notes.append(
                f"{unused:,} rows were left out of the tested fit: they have no time{or_grouped}."
            )
    elif data.test and data.splitter.note:
        notes.append(data.splitter.note)
    if named.group and data.is_one_group(data.train):
        notes.append(
            Message(
                f'The training rows all have one "{named.group}", so no fold of them could be '
                "held out to choose settings or calibrate ranges.",
                Remedy(" Leave out ", Option("group"), ", or name a column with more values."),
            )
        )
    if test and test.seen_share >= 0.5:
        notes.append(
            "Most of the test table's rows are also training rows, so its error is too good."
        )
    return notes


def screening_notes(data: Dataset, pipeline: Pipeline, fit: Fit) -> list[str]:
    """Which values and rows were not believed."""
    sample = data.labelled.sample
    notes: list[str] = []
    unplaced = without_position(data.schema, sample)
    if unplaced.any():
        what = "Coordinates that are 0, 0 or off the globe are read as missing"
        notes.append(Message(f"{what}: {_places(data, unplaced)}.", NO_SCREEN))
    numbers = {}
    for name, rows in outlying_rows(pipeline.encoder, sample).items():
        if name not in data.schema.dates:
            numbers[name] = rows
            continue
        dates = sample[name].filter(rows).dt.to_string("%Y-%m-%d").unique().sort().to_list()
        notes.append(
            f'Column "{name}": {listed(dates, 3)} is far from the other dates, '
            f"so it is read as missing: {_places(data, rows)}."
        )
    if numbers and data.assisted and data.settings.screen:
        rows = np.any(list(numbers.values()), axis=0)
        notes.append(
            f"Values of {listed(list(numbers))} that are far from all the others "
            f"do not stretch the fit: {_places(data, rows)}."
        )
    return notes + _doubt_notes(data, fit)


def _places(data: Dataset, rows: Array) -> str:
    """Where the first few of the sample's marked rows are in the table."""
    positions = data.labelled.sample[ROW].to_numpy()[rows]
    first = [data.labelled.table.place_within(row) for row in positions[:NAMED_ROWS]]
    return listed(first, NAMED_ROWS, len(positions))


def _doubt_notes(data: Dataset, fit: Fit) -> list[str]:
    if not fit.doubts or not len(fit.doubts.positions):
        return []
    count = len(fit.doubts.positions)
    place = data.labelled.table.place_within
    worst = [
        f"{place(row)} (too {'high' if too_high else 'low'})"
        for row, too_high in zip(
            fit.doubts.positions[:NAMED_ROWS], fit.doubts.too_high, strict=False
        )
    ]
    what = f"Set aside {counted(count, 'row')} whose {data.schema.target} {_why_doubted(data)}"
    return [Message(f"{what}: {listed(worst, NAMED_ROWS, count)}.", NO_SCREEN)]


def _why_doubted(data: Dataset) -> str:
    if data.relative:
        return "is far from what the other rows expect"
    return "alone would decide the fit"


def set_aside(data: Dataset, fit: Fit) -> tuple[SetAside, ...]:
    """The training table's rows that the model did not learn from."""
    skipped = skipped_rows(data.labelled.usable.withheld(), data.labelled.skipped)
    doubted = fit.doubts.positions if fit.doubts else np.zeros(0, int)
    reason = f"a {data.schema.target} that {_why_doubted(data)}"
    return (*skipped, *SetAside.of(reason, doubted))


def model_notes(pipeline: Pipeline, fit: Fit) -> list[str]:
    """What the model made of the table's words and categories."""
    encoder = pipeline.encoder
    schema = pipeline.schema
    with_words = {one.source for one in encoder.features if one.words or one.kind == "flag"}
    notes = []
    if worded := [name for name in schema.worded if name in with_words]:
        notes.append(f"Read for their words: {listed(worded)}.")
    if silent := [name for name in schema.free if name not in with_words]:
        notes.append(f"No word tells five rows from the others, so of no effect: {listed(silent)}.")
    if fit.pairs:
        names = [feature.source for feature, _ in encoder.categories]
        pairs = [f"{names[first]} with {names[second]}" for first, second in fit.pairs]
        notes.append(f"Categories that matter together: {listed(pairs)}.")
    return notes + _pooling_notes(pipeline)


def _pooling_notes(pipeline: Pipeline) -> list[str]:
    encoder = pipeline.encoder
    rare_levels = [
        f"{feature.name} ({len(levels.labels) - levels.own:,})"
        for feature, levels in encoder.categories
        if levels.own < len(levels.labels)
    ]
    lone_columns = encoder.lone_values.columns.tolist() if encoder.lone_values else []
    pooled = {
        "Levels of one or two rows": rare_levels,
        "Values that only one or two rows have": [encoder.numbers[j].name for j in lone_columns],
    }
    why = "so that the model cannot give back their targets"
    keeping = Remedy(" ", Option("keep_rows", True), " fits each by itself.")
    can_keep = "keep_rows" in pipeline.training.model.options()
    return [
        Message(f"{what} are pooled, {why}: {listed(names)}.", keeping if can_keep else "")
        for what, names in pooled.items()
        if names
    ]
