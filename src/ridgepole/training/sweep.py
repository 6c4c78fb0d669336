"""Fitting a model at each value of one setting. Test rows are scored, and choose nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.experiments.curves import Scene, has_one_feature, scene_of
from ridgepole.analysis.experiments.sweeping import Step, Sweep
from ridgepole.analysis.experiments.synthetic import Function
from ridgepole.arrays import Array
from ridgepole.errors import Message, Option, Remedy, RidgepoleError, UsageError
from ridgepole.features.batch import FOLDS
from ridgepole.features.dataset import Dataset
from ridgepole.features.splitting.sides import LATEST_SHARE, fold_edges, folds_of
from ridgepole.models.base import Job
from ridgepole.pipeline.applying import matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.settings import (
    LEARNING_RATES,
    MLP,
    Assisted,
    Model,
    Settings,
    require,
    require_whole,
)
from ridgepole.training import train as training
from ridgepole.training.reading import Request, open_dataset
from ridgepole.workers import Workers, silent

CROSS_ROWS = 2000  # with more rows, one fold is validation enough
FEW_ROWS = 100  # up to here, a fifth of the rows is too much to train without


def with_value(model: Model, over: str, value: Any) -> Model:
    """The model with the swept setting at one value. The number of rows is none of its own."""
    if over == "rows":
        require_whole("each number of rows", value, 2)
        return model
    change: Any = {over.replace("-", "_"): value}
    return replace(model, **change)


def in_order(model: Model, over: str, values: Iterable[Any]) -> list[Any]:
    """The distinct values, checked, and rising. Layer widths rise with their sum."""
    found = []
    for value in values:
        value = value.item() if isinstance(value, np.generic) else value
        require("each value", value, value is not None, "a number")
        changed: Any = with_value(model, over, value)
        if over == "hidden":
            value = changed.hidden[0] if len(changed.hidden) == 1 else changed.hidden
        found.append(value)
    require("values", found, bool(found), "one value or more")
    return sorted(dict.fromkeys(found), key=np.sum)


def default_values(over: str, model: Model, numbers: int, rows: int) -> list[Any]:
    """The values to try for a table with this many numeric columns and training rows."""
    if over == "degree":
        return [degree for degree in range(9) if _is_quick_to_fit(degree, numbers)]
    if over == "rows":
        return sorted({max(round(rows / 2**halvings), min(rows, 5)) for halvings in range(6)})
    if over == "learning-rate":
        assert isinstance(model, MLP)
        rates = (LEARNING_RATES[model.optimizer] * 10 ** (step / 2) for step in range(-3, 4))
        return [float(f"{rate:.1g}") for rate in rates]
    if over == "alpha":
        return [10.0**power for power in range(-6, 5)]
    return [2, 5, 10, 20, 50, 100]


def _is_quick_to_fit(degree: int, numbers: int) -> bool:
    terms = comb(numbers + degree, degree)
    return degree < 2 or terms <= (1500 if degree == 2 else 500)


def run_sweep(
    model: Model,
    settings: Settings,
    request: Request,
    over: str,
    values: Sequence[Any] | None,
    truth: str | Function | None,
    workers: Workers,
) -> Sweep:
    """Fits the model at each value. `truth` is the function that made the data, if it is known."""
    with open_dataset(model, request, settings, workers) as data:
        rows = _SweptRows.of(data, request, workers)
    schema = data.schema
    if isinstance(model, Assisted):  # or else each fit would choose its own
        model = replace(model, loss="relative" if data.relative else model.loss or "mse")
    numbers = len(schema.numbers) + len(schema.dates)
    values = values or default_values(over, model, numbers, rows.train.height)
    if over == "rows":
        _require_enough_rows(max(values), rows.train.height)
    scene = _scene(data, rows, truth)

    fitter = _Fitter(model, over, data, rows, Job(replace(workers, progress=silent), settings.seed))
    steps = []
    for done, value in enumerate(values):
        workers.progress("Sweeping", done / len(values), f"{over} {Step(value).label}")
        try:
            step, pipeline = fitter.step(value)
        except RidgepoleError as failure:
            steps.append(Step(value, failure=failure.message))
            continue
        if scene is not None:
            scene = scene.with_fit(step.label, pipeline)
            if scene.truth is not None:
                step = replace(step, truth=_rms(scene.fits[step.label] - scene.truth))
        steps.append(step)
    if all(step.failure for step in steps):
        first = steps[0]
        raise RidgepoleError(f"No value could be fitted. At {first.label}: ", first.failure or "")

    notes = _notes(data, rows, over, steps)
    counts = {"train": rows.train.height, "test": 0 if rows.test is None else rows.test.height}
    return Sweep(over, model.name, schema.target, steps, counts, rows.method, scene, tuple(notes))


@dataclass(frozen=True)
class _SweptRows:
    """The rows that every step of a sweep shares."""

    train: pl.DataFrame
    test: pl.DataFrame | None
    validation: pl.DataFrame | None  # a table that was given for that
    folds: list[Array]  # or else masks of the training rows to validate on
    method: str  # of validation, in words

    @staticmethod
    def of(data: Dataset, request: Request, workers: Workers) -> "_SweptRows":
        def read(table: Any) -> pl.DataFrame:
            where = data.settings.where
            opening = matched(
                data.schema, table, request.options, workers, scored=True, where=where
            )
            with opening as found:
                return found.labelled(data.schema.target, data.labelled.usable.token).sample

        train = data.sample(data.train)
        test = data.sample(data.test) if data.test else None
        if request.test is not None:
            test = read(request.test)
        if request.validation is not None:
            return _SweptRows(train, test, read(request.validation), [], "the validation table")
        return _SweptRows(train, test, None, *_folds(data, train))


def _folds(data: Dataset, train: pl.DataFrame) -> tuple[list[Array], str]:
    """Masks of the rows to validate on, and what they are. They keep groups together."""
    use_a_table = Option("validation", shown="TABLE")
    if data.named.group and data.is_one_group(data.train):
        raise RidgepoleError(
            f'The training rows are all one group by "{data.named.group}", '
            "so none can be set aside.",
            Remedy(" Leave out ", Option("group"), ", or pass ", use_a_table, "."),
        )
    places = data.splitter.places(train)
    if data.named.time:
        folds = [~data.cut(data.train, LATEST_SHARE).mask(places)]
        method = "the latest training rows"
    else:
        fold = folds_of(places.key, fold_edges(places.key))
        count = min(FOLDS if train.height <= FEW_ROWS else FOLDS // 2, int(fold.max()) + 1)
        folds = [fold % count == number for number in range(count)]
        method = f"{count}-fold cross-validation"
        if train.height > CROSS_ROWS:
            folds = folds[:1]
            method = "a fifth of the training rows"
    if any(not fold.any() or (~fold).sum() < 2 for fold in folds):
        raise RidgepoleError(
            f"{train.height} training rows are too few to set any aside.",
            Remedy(" Pass ", use_a_table, "."),
        )
    return folds, method


class _Fitter:
    """Trains and scores the model at one value after another."""

    def __init__(self, model: Model, over: str, data: Dataset, rows: _SweptRows, job: Job) -> None:
        self.model = model
        self.over = over
        self.rows = rows
        self.job = job
        self.target = data.schema.target
        self.settings = _fixed_settings(data)
        named = data.named
        keys = [named.weight, named.group, named.id, named.deed, *named.time]
        self.columns = list(dict.fromkeys([*data.schema.kinds, *filter(None, keys), self.target]))
        # The order in which rows join a sweep over their number.
        self.queue = np.random.default_rng(data.settings.seed).permutation(rows.train.height)

    def step(self, value: Any) -> tuple[Step, Pipeline]:
        """The errors at one value, and the fit to all the training rows."""
        rows = self.rows
        whole, train_error = self._fit(value, np.ones(rows.train.height, bool))
        held_out = []
        for fold in rows.folds:
            without_fold, _ = self._fit(value, ~fold)
            held_out.append(self._residuals(without_fold, rows.train.filter(fold)))
        if rows.validation is not None:
            held_out.append(self._residuals(whole, rows.validation))
        residuals = np.concatenate(held_out)
        step = Step(
            value,
            train=train_error,
            validation=_rms(residuals),
            standard_error=_standard_error(residuals),
        )
        if rows.test is not None:
            step = replace(step, test=_rms(self._residuals(whole, rows.test)))
        return step, whole

    def _fit(self, value: Any, allowed: Array) -> tuple[Pipeline, float]:
        """A fit to the allowed training rows, and its error on them."""
        chosen = self.queue[allowed[self.queue]]
        if self.over == "rows":
            chosen = chosen[:value]
        request = Request(self.rows.train[self.columns][np.sort(chosen)], self.target)
        model = with_value(self.model, self.over, value)
        trained = training.train(model, self.settings, request, {}, self.job)
        if self.job.stop.asked:
            raise KeyboardInterrupt
        return trained.tested, _rms(trained.train_rows.predicted - trained.train_rows.y)

    def _residuals(self, pipeline: Pipeline, frame: pl.DataFrame) -> Array:
        predicted = pipeline.predict(pipeline.schema.gather(frame), self.job.workers.threads)
        return predicted - frame[self.target].to_numpy()


def _fixed_settings(data: Dataset) -> Settings:
    """Settings under which every fit takes the columns as the whole table gave them."""
    schema = data.schema
    named = data.named
    coordinates = schema.roles.coordinates if schema.points or schema.screened_places else None
    return replace(
        data.settings,
        test_size=0,
        drop=(),
        where=None,
        numeric=schema.numbers,
        text=schema.free,
        categorical=[name for name in schema.categories if name not in schema.worded],
        weight=named.weight,
        group=named.group,
        time=named.time,
        id=named.id,
        deed=named.deed,
        coordinates=coordinates.columns if coordinates else (),
        coordinate_unit=coordinates.unit if coordinates else None,
    )


def _require_enough_rows(wanted: int, rows: int) -> None:
    if wanted > rows:
        test = Option("test", shown="TABLE")
        raise RidgepoleError(
            Option("values"),
            f" asks for {wanted:,} training rows, and there are {rows:,}. Ask for fewer",
            Remedy(", or hold none out, with ", test, " or ", Option("test_size", 0)),
            ".",
        )


def _scene(data: Dataset, rows: _SweptRows, truth: str | Function | None) -> Scene | None:
    """The rows as dots to draw the fitted curves through, if there is only one feature."""
    schema = data.schema
    if has_one_feature(schema):
        frames = {"training": rows.train} | ({} if rows.test is None else {"test": rows.test})
        return scene_of(schema, frames, truth)
    if truth is not None:
        raise UsageError(
            f"A true function needs one numeric feature, and there are {len(schema.kinds)}."
        )
    return None


def _notes(data: Dataset, rows: _SweptRows, over: str, steps: list[Step]) -> list[str]:
    labelled = data.labelled
    notes = [*labelled.table.notes, *data.columns.notes(), *labelled.usable.notes(labelled.skipped)]
    sampled = labelled.sample.height
    if sampled < labelled.count:
        notes.append(f"The sweep uses a random {sampled:,} of {labelled.count:,} rows.")
    notes += [Message(f"{over} {step.label}: ", step.failure) for step in steps if step.failure]
    most = rows.train.height - max((int(fold.sum()) for fold in rows.folds), default=0)
    if over == "rows" and max(step.value for step in steps) > most:
        notes.append(f"Validation sets rows aside, so its fits have at most about {most:,} rows.")
    return notes


def _rms(residuals: Array) -> float:
    """The root of the mean square, computed so that no square overflows."""
    return float(np.hypot.reduce(abs(residuals)) / np.sqrt(len(residuals)))


def _standard_error(residuals: Array) -> float:
    """The standard error of the RMS: that of the mean square, carried through the square root."""
    size = _rms(residuals)
    if not size or len(residuals) < 2:
        return 0
    return float(size * ((residuals / size) ** 2).std(ddof=1) / np.sqrt(4 * len(residuals)))
