"""Cross-validation and backtests, in which every model is tested on the same rows."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.paired import Comparison, compare
from ridgepole.analysis.accuracy.validation import FoldErrors, HeldOut, ModelErrors, Validation
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.dataset import Dataset
from ridgepole.features.roles.prices import token_amount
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
    """A backtest if the settings name a time, and otherwise cross-validation."""
    opening = open_datasets(list(models.values()), request, settings, job.workers)
    with one_blas_thread(), opening as opened:
        datasets = dict(zip(models, opened, strict=True))
        # The fewest rows are those without token prices, on which no model is to be tested.
        tested = min(opened, key=lambda data: data.labelled.count)
        turns = backtest(tested, folds, every) if settings.time else cross_validation(tested, folds)
        found: dict[str, HeldOut] = {}
        for name, data in datasets.items():
            data.split_as(tested)
            share = job.share(1 / (len(models) - len(found)))
            found[name] = held_out_predictions(data, turns, tested, level, share)
            if np.isnan(found[name].predicted).any():
                raise RidgepoleError(
                    f"{name} gives no prediction for some rows, since their values overflow it."
                )
    notes = _notes(tested, turns, folds)
    with_tokens = [name for name in models if datasets[name].labelled.count > tested.labelled.count]
    if with_tokens:
        names = " and ".join(with_tokens)
        notes.append(
            f"Those token prices are in no test, but {names} trained on them, as in train."
        )
    compared = _compared_rows(tested, next(iter(found.values())).y)
    if len(found) > 1 and not compared.all():
        left_out = counted(int((~compared).sum()), "row")
        notes.append(f"The comparison leaves out {left_out} with no real {tested.schema.target}.")
    return Validation(
        tested.schema.target,
        "backtest" if settings.time else "cross-validation",
        level,
        {name: _errors(held_out, turns) for name, held_out in found.items()},
        _comparisons(found, compared, tested.schema.roles.price),
        _predictions(found, turns),
        tuple(notes),
    )


def _compared_rows(data: Dataset, y: Array) -> Array:
    """The rows on which models are compared. A token price has no ratio, so it is left out."""
    if data.relative or not data.schema.roles.price:
        return np.ones(len(y), bool)
    real = y > (token_amount(y) if data.settings.screen else 0)
    return real if real.any() else ~real


def _comparisons(found: Mapping[str, HeldOut], rows: Array, prices: bool) -> list[Comparison]:
    """The first model beside each of the others."""
    (name, first), *others = found.items()
    y = first.y[rows]
    return [
        compare(
            (name, other_name),
            y,
            first.predicted[rows],
            other.predicted[rows],
            prices=prices and bool((y > 0).all()),
            groups=other.key[rows],
            folds=other.turn[rows],
        )
        for other_name, other in others
    ]


def _errors(held_out: HeldOut, turns: list[Turn]) -> ModelErrors:
    by_turn = [FoldErrors.of(turn.name, held_out, at) for at, turn in enumerate(turns)]
    return ModelErrors(by_turn, FoldErrors.of("all", held_out))


def _predictions(found: Mapping[str, HeldOut], turns: list[Turn]) -> pl.DataFrame:
    first = next(iter(found.values()))
    names = pl.Series([turn.name for turn in turns])
    rows = {"row": first.position + 1, "fold": names[first.turn], "actual": first.y}
    return pl.DataFrame(rows | {name: held_out.predicted for name, held_out in found.items()})


def _notes(data: Dataset, turns: list[Turn], folds: int) -> list[str]:
    rows = data.labelled
    timed = bool(data.named.time)
    group = data.named.group
    notes = [*rows.table.notes, *data.columns.notes()]
    if len(turns) < folds:
        what = "periods with earlier rows to learn from" if timed else "rows or groups"
        notes.append(f"There are too few {what} for {folds} folds, so there are {len(turns)}.")
    if undated := int(np.isnan(data.places.order).sum()):
        notes.append(f"No fit or test has the {counted(undated, 'row')} with no time.")
    if timed and group:
        notes.append(f"Each fit leaves out the earlier rows of every {group} that it is tested on.")
    if not timed and data.splitter.note:
        notes.append(data.splitter.note)
    return notes + rows.usable.notes(rows.skipped)
