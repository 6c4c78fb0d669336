"""What training skipped, assumed or noticed, in words for the summary."""

from typing import Any

import numpy as np

from ridgepole.errors import Message, Option, Remedy
from ridgepole.features.dataset import Dataset
from ridgepole.features.encoding.outliers import wild_values, without_position
from ridgepole.features.findings import listed
from ridgepole.features.split import ROW
from ridgepole.models.base import Fit
from ridgepole.pipeline.applying import skipped_rows
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import NAMED_ROWS, Evaluation, SetAside
from ridgepole.tables.words import counted

MOSTLY = 0.5


def split_notes(data: Dataset, train: Evaluation, test: Evaluation | None) -> list[str]:
    rows, named, notes = data.labelled, data.named, data.columns.notes()
    notes += rows.usable.withheld().notes(rows.skipped)
    if data.test and test and named.time:
        notes.append(f"The test rows are the latest by {', '.join(named.time)}.")
        if unused := rows.count - train.rows - test.rows:
            why = "have no time, or are earlier rows of a tested group" if named.group else "have no time"
            notes.append(f"{unused:,} rows were left out of the tested fit: they {why}.")
    elif data.test and data.splitter.note:
        notes.append(data.splitter.note)
    if named.group and data.is_one_group(data.train):
        notes.append(
            f'The training rows all have one "{named.group}", so no fold of them could be held out '
            "to choose settings or calibrate ranges. Leave out --group, or name a column with more values."
        )
    if test and test.seen_share >= MOSTLY:
        notes.append("Most of the test table's rows are also training rows, so its error is too good.")
    return notes


def screening_notes(data: Dataset, pipeline: Pipeline, fit: Fit) -> list[str]:
    """They are saved with the model, so they name rows, and quote no row's values."""
    schema, sample, notes = data.schema, data.labelled.sample, list[str]()
    positions, place = sample[ROW].to_numpy(), data.labelled.table.place_within

    def where(rows: Any) -> str:
        return listed([place(row) for row in positions[rows][:NAMED_ROWS]], NAMED_ROWS, int(rows.sum()))

    unplaced = without_position(schema, sample)
    if unplaced.any():
        notes.append(
            Message(
                f"Coordinates that are 0, 0 or off the globe are read as missing: {where(unplaced)}.",
                Remedy(" ", Option("screen", False), " keeps them."),
            )
        )
    wild = wild_values(pipeline.encoder, sample)
    for name in filter(wild.__contains__, schema.dates):
        dates = listed(
            sample[name].filter(rows := wild.pop(name)).dt.to_string("%Y-%m-%d").unique().sort().to_list(), 3
        )
        notes.append(f'Column "{name}": {dates} is far from the other dates, so it is read as missing: {where(rows)}.')
    if wild and data.assisted and data.settings.screen:
        rows = np.any(list(wild.values()), axis=0)
        notes.append(
            f"Values of {listed(list(wild))} that are far from all the others do not stretch the fit: {where(rows)}."
        )
    if fit.doubts and (count := len(fit.doubts.positions)):
        worst = zip(fit.doubts.positions[:NAMED_ROWS], fit.doubts.too_high, strict=False)
        named = listed([f"{place(row)} (too {'high' if high else 'low'})" for row, high in worst], NAMED_ROWS, count)
        why = _why_doubted(data)
        notes.append(f"Set aside {counted(count, 'row')} whose {schema.target} {why}: {named}. --no-screen keeps them.")
    return notes


def _why_doubted(data: Dataset) -> str:
    return "is far from what the other rows expect" if data.relative else "alone would decide the fit"


def set_aside(data: Dataset, fit: Fit) -> tuple[SetAside, ...]:
    """The training table's rows that the model did not learn from."""
    doubted = fit.doubts.positions if fit.doubts else np.zeros(0, int)
    skipped = skipped_rows(data.labelled.usable.withheld(), data.labelled.skipped)
    return (*skipped, *SetAside.of(f"a {data.schema.target} that {_why_doubted(data)}", doubted))


def model_notes(pipeline: Pipeline, fit: Fit) -> list[str]:
    categories, notes = pipeline.encoder.categories, []
    sources = {feature.source for feature in pipeline.encoder.features if feature.words or feature.kind == "flag"}
    if worded := [name for name in pipeline.schema.worded if name in sources]:
        notes.append(f"Read for their words: {listed(worded)}.")
    if silent := [name for name in pipeline.schema.free if name not in sources]:
        notes.append(f"No word tells five rows from the others, so of no effect: {listed(silent)}.")
    if fit.pairs:
        pairs = [" with ".join(categories[j][0].source for j in pair) for pair in fit.pairs]
        notes.append(f"Categories that matter together: {listed(pairs)}.")
    rare = {feature.name: len(levels.labels) - levels.own for feature, levels in categories}
    way = " --keep-rows fits each by itself." if "keep_rows" in pipeline.training.model.options() else ""
    why = "so that the model cannot give back their targets"
    if found := [f"{name} ({count:,})" for name, count in rare.items() if count]:
        notes.append(f"Levels of one or two rows are pooled, {why}: {listed(found)}.{way}")
    if lone := pipeline.encoder.lone_values:
        names = [pipeline.encoder.numbers[column].name for column in lone.columns]
        notes.append(f"Values that only one or two rows have are pooled, {why}: {listed(names)}.{way}")
    return notes
