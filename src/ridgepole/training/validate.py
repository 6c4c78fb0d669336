"""Cross-validation and backtests: every model is fitted for the same turns, and tested on the same rows."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.paired import compare
from ridgepole.analysis.accuracy.validation import FoldErrors, HeldOut, ModelErrors, Validation
from ridgepole.errors import RidgepoleError
from ridgepole.features.dataset import Dataset
from ridgepole.features.roles.names import is_price
from ridgepole.models.base import Job
from ridgepole.settings import Model, Settings
from ridgepole.tables.words import counted
from ridgepole.training.folds import Turn, backtest, cross_validation, held_out_predictions
from ridgepole.training.reading import Request, open_datasets
from ridgepole.workers import one_blas_thread


def run_validation(
    models: Mapping[str, Model],
    settings: Settings,
    request: Request,
    folds: int,
    every: str | None,
    level: float,
    job: Job,
) -> Validation:
    with one_blas_thread(), open_datasets(list(models.values()), request, settings, job.workers) as datasets:
        tested = min(datasets, key=lambda data: data.labelled.count)  # no model is tested on another's token prices
        turns = backtest(tested, folds, every) if settings.time else cross_validation(tested, folds)
        found: dict[str, HeldOut] = {}
        for name, data in zip(models, datasets, strict=True):
            data.split_as(tested)
            found[name] = held_out_predictions(data, turns, tested, level, job.share(1 / (len(models) - len(found))))
            if np.isnan(found[name].predicted).any():
                raise RidgepoleError(f"{name} gives no prediction for some rows, since their values overflow it.")
    (name, first), *others = found.items()
    target = tested.schema.target
    prices = bool(tested.relative or (is_price(target) and first.y.min() > 0))
    comparisons = [
        compare((name, other), first.y, first.predicted, own.predicted, prices=prices, groups=own.key, folds=own.turn)
        for other, own in others
    ]
    errors = {
        model: ModelErrors([FoldErrors.of(t.name, own, at) for at, t in enumerate(turns)], FoldErrors.of("all", own))
        for model, own in found.items()
    }
    rows = {"row": first.position + 1, "fold": pl.Series([turn.name for turn in turns])[first.turn], "actual": first.y}
    predictions = pl.DataFrame(rows | {model: own.predicted for model, own in found.items()})
    notes = _notes(tested, turns, folds)
    if fed := [
        model for model, data in zip(models, datasets, strict=True) if data.labelled.count > tested.labelled.count
    ]:
        notes.append(f"Those token prices are in no test, but {' and '.join(fed)} trained on them, as in train.")
    method = "backtest" if settings.time else "cross-validation"
    return Validation(target, method, level, errors, comparisons, predictions, tuple(notes))


def _notes(data: Dataset, turns: list[Turn], folds: int) -> list[str]:
    rows, notes = data.labelled, list[str]()
    if len(turns) < folds:
        why = "periods with earlier rows to learn from" if data.named.time else "rows or groups"
        notes.append(f"There are too few {why} for {folds} folds, so there are {len(turns)}.")
    if data.named.time and (undated := int(np.isnan(data.places.order).sum())):
        notes.append(f"No fit or test has the {counted(undated, 'row')} with no time.")
    if data.named.time and data.named.group:
        notes.append(f"Each fit leaves out the earlier rows of every {data.named.group} that it is tested on.")
    elif not data.named.time and data.splitter.note:
        notes.append(data.splitter.note)
    return [*rows.table.notes, *data.roles.notes(), *notes, *rows.usable.notes(rows.skipped)]
