"""Fitting a model at each value of one setting. Test rows are scored, and choose nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import comb
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.experiments.curves import has_one_feature, scene_of
from ridgepole.analysis.experiments.sweeping import Step, Sweep
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.features.batch import FOLDS
from ridgepole.features.dataset import Dataset
from ridgepole.features.split import LATEST_SHARE, fold_edges, folds_of
from ridgepole.models.base import Job
from ridgepole.pipeline.applying import matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.settings import LEARNING_RATES, MLP, Assisted, Model, Settings, require, require_whole
from ridgepole.training import train as training
from ridgepole.training.reading import Request, open_dataset
from ridgepole.workers import Workers, silent

CROSS_ROWS = 2000  # with more rows, one fold is validation enough
FEW_ROWS = 100  # up to here, a fifth of the rows is too much to train without


def with_value(model: Model, over: str, value: Any) -> Model:
    if over == "rows":
        require_whole("each number of rows", value, 2)
        return model
    change: Any = {over.replace("-", "_"): value}
    return replace(model, **change)


def in_order(model: Model, over: str, values: Iterable[Any]) -> list[Any]:
    """The distinct values, checked, and rising; layer widths rise with their sum."""
    found = []
    for value in values:
        value = value.item() if isinstance(value, np.generic) else value
        require("each value", value, value is not None, "a number")
        changed: Any = with_value(model, over, value)
        found.append(value if over != "hidden" else changed.hidden[0] if len(changed.hidden) == 1 else changed.hidden)
    require("values", found, bool(found), "one value or more")
    return sorted(dict.fromkeys(found), key=np.sum)


def default_values(over: str, model: Model, numbers: int, rows: int) -> list[Any]:
    if over == "degree":
        return [d for d in range(9) if d < 2 or comb(numbers + d, d) <= (1500 if d == 2 else 500)]
    if over == "rows":
        return sorted({max(round(rows / 2**k), min(rows, 5)) for k in range(6)})
    if over == "learning-rate":
        assert isinstance(model, MLP)
        return [float(f"{LEARNING_RATES[model.optimizer] * 10 ** (k / 2):.1g}") for k in range(-3, 4)]
    return [10.0**k for k in range(-6, 5)] if over == "alpha" else [2, 5, 10, 20, 50, 100]


def _folds(data: Dataset, frame: pl.DataFrame) -> tuple[list[Array], str]:
    """Masks of the rows to validate on. They keep groups together, as every split does."""
    places = data.splitter.places(frame)
    if data.named.group and data.is_one_group(data.train):
        raise RidgepoleError(
            f'The training rows are all one group by "{data.named.group}", so none can be set aside. '
            "Leave out --group, or pass --validation TABLE."
        )
    if data.named.time:
        folds, how = [~data.cut(data.train, LATEST_SHARE).mask(places)], "the latest training rows"
    else:
        fold = folds_of(places.key, fold_edges(places.key))
        count = min(FOLDS if frame.height <= FEW_ROWS else FOLDS // 2, int(fold.max()) + 1)
        folds, how = [fold % count == k for k in range(count)], f"{count}-fold cross-validation"
        if frame.height > CROSS_ROWS:
            folds, how = folds[:1], "a fifth of the training rows"
    if any(not fold.any() or (~fold).sum() < 2 for fold in folds):
        raise RidgepoleError(f"{frame.height} training rows are too few to set any aside. Pass --validation TABLE.")
    return folds, how


def _misses(pipeline: Pipeline, frame: pl.DataFrame, threads: int) -> Array:
    schema = pipeline.schema
    return pipeline.predict(schema.gather(frame), threads) - frame[schema.target].to_numpy()


def _rms(misses: Array) -> float:
    return float(np.hypot.reduce(abs(misses)) / np.sqrt(len(misses)))


def _standard_error(misses: Array) -> float:
    """Of their RMS: that of the mean square, carried through the square root."""
    size = _rms(misses)
    return (
        float(size * ((misses / size) ** 2).std(ddof=1) / np.sqrt(4 * len(misses))) if size and len(misses) > 1 else 0
    )


def run_sweep(
    model: Model,
    settings: Settings,
    request: Request,
    over: str,
    values: Sequence[Any] | None,
    truth: str | Function | None,
    workers: Workers,
) -> Sweep:
    with open_dataset(model, request, settings, workers) as data:
        schema, sample, named = data.schema, data.labelled.sample, data.named

        def other(table: Any) -> pl.DataFrame:
            with matched(schema, table, request.options, workers, scored=True, where=settings.where) as found:
                return found.labelled(schema.target, data.labelled.usable.token).sample

        places = data.splitter.places(sample)
        train = sample.filter(data.train.mask(places))
        test = None if data.test is None else sample.filter(data.test.mask(places))
        test = test if request.test is None else other(request.test)
        validation = None if request.validation is None else other(request.validation)
        folds, how = _folds(data, train) if validation is None else ([], "the validation table")
        notes = [*data.labelled.table.notes, *data.columns.notes(), *data.labelled.usable.notes(data.labelled.skipped)]
        if sample.height < data.labelled.count:
            notes.append(f"The sweep uses a random {sample.height:,} of {data.labelled.count:,} rows.")

    if isinstance(model, Assisted):
        model = replace(model, loss="relative" if data.relative else model.loss or "mse")
    # Every fit takes the columns as the whole table gave them, however few of its rows it sees.
    keys = [name for name in (named.weight, named.group, named.id, named.deed, *named.time, *named.coordinates) if name]
    columns = list(dict.fromkeys([*schema.kinds, *keys, schema.target]))
    fixed = replace(settings, test_size=0, drop=(), where=None, numeric=schema.numbers, text=schema.free)
    fixed = replace(fixed, categorical=[name for name in schema.categories if name not in schema.worded])
    fixed = replace(fixed, weight=named.weight, group=named.group, time=named.time, id=named.id, deed=named.deed)
    if schema.points:
        fixed = replace(fixed, coordinates=schema.points)
    job = Job(replace(workers, progress=silent), settings.seed)
    turn = np.random.default_rng(settings.seed).permutation(train.height)  # in which rows join a rows sweep

    def fit(value: Any, allowed: Array) -> tuple[Pipeline, float]:
        rows = np.sort(turn[allowed[turn]][: value if over == "rows" else None])
        asked = Request(train[columns][rows], schema.target)
        trained = training.train(with_value(model, over, value), fixed, asked, {}, job)
        if job.stop.asked:
            raise KeyboardInterrupt
        return trained.tested, _rms(trained.train_rows.predicted - trained.train_rows.y)

    values = values or default_values(over, model, len(schema.numbers) + len(schema.dates), train.height)
    if over == "rows" and max(values) > train.height:
        raise RidgepoleError(
            f"--values asks for {max(values):,} training rows, and there are {train.height:,}. "
            "Ask for fewer, or hold none out, with --test TABLE or --test-size 0."
        )
    if truth is not None and not has_one_feature(schema):
        raise UsageError(f"A true function needs one numeric feature, and there are {len(schema.kinds)}.")
    frames = {"training": train} | ({} if test is None else {"test": test})
    scene = scene_of(schema, frames, truth) if has_one_feature(schema) else None
    steps = []
    for done, value in enumerate(values):
        step = Step(value)
        workers.progress("Sweeping", done / len(values), f"{over} {step.label}")
        try:
            whole, error = fit(value, np.ones(train.height, bool))
            misses = [_misses(fit(value, ~fold)[0], train.filter(fold), workers.threads) for fold in folds]
        except RidgepoleError as failure:
            steps.append(replace(step, failure=failure.message))
            continue
        misses += [] if validation is None else [_misses(whole, validation, workers.threads)]
        every = np.concatenate(misses)
        step = replace(step, train=error, validation=_rms(every), standard_error=_standard_error(every))
        if test is not None:
            step = replace(step, test=_rms(_misses(whole, test, workers.threads)))
        if scene is not None:
            scene = scene.with_fit(step.label, whole)
            if scene.truth is not None:
                step = replace(step, truth=_rms(scene.fits[step.label] - scene.truth))
        steps.append(step)
    if all(step.failure for step in steps):
        raise RidgepoleError(f"No value could be fitted. At {steps[0].label}: {steps[0].failure}")
    notes += [f"{over} {step.label}: {step.failure}" for step in steps if step.failure]
    most = train.height - max((int(fold.sum()) for fold in folds), default=0)
    if over == "rows" and max(values) > most:
        notes.append(f"Validation sets rows aside, so its fits have at most about {most:,} rows.")
    counts = {"train": train.height, "test": 0 if test is None else test.height}
    return Sweep(over, model.name, schema.target, steps, counts, how, scene, tuple(notes))
