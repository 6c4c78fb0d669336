"""What training skipped, assumed or noticed, in words for the summary."""

from ridgepole.features.dataset import Dataset
from ridgepole.features.findings import listed
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.records import Evaluation
from ridgepole.tables.words import counted

MOSTLY = 0.5


def split_notes(data: Dataset, train: Evaluation, test: Evaluation | None) -> list[str]:
    rows, named, notes = data.labelled, data.named, data.roles.notes()
    if skipped := rows.table.rows - rows.count:
        notes.append(f"Skipped {counted(skipped, 'row')} with no target{' or no weight' if named.weight else ''}.")
    if data.test and test and named.time:
        notes.append(f"The test rows are the latest by {', '.join(named.time)}.")
        if unused := rows.count - train.rows - test.rows:
            why = "have no time, or are earlier rows of a tested group" if named.group else "have no time"
            notes.append(f"{unused:,} rows were left out of the tested fit: they {why}.")
    elif data.test and data.splitter.note:
        notes.append(data.splitter.note)
    if test and test.seen_share >= MOSTLY:
        notes.append("Most of the test table's rows are also training rows, so its error is too good.")
    return notes


def rare_level_notes(pipeline: Pipeline) -> list[str]:
    rare = {f.name: len(f.levels.labels) - f.levels.own for f in pipeline.encoder.features if f.levels}
    if not (found := [f"{name} ({count:,})" for name, count in rare.items() if count]):
        return []
    note = f"Levels of one or two rows are pooled, so that the model cannot give back their targets: {listed(found)}."
    return [f"{note} --keep-rows fits each by itself." if "keep_rows" in pipeline.training.model.options() else note]
