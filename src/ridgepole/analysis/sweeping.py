"""Training and validation error along one setting. Test rows are scored, and choose nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.curves import Scene, has_one_feature, scene_of
from ridgepole.analysis.synthetic import Function
from ridgepole.analysis.trial import Request, open_dataset, run_trial
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.features.dataset import Dataset
from ridgepole.features.split import LATEST_SHARE
from ridgepole.models.base import Job
from ridgepole.pipeline.applying import matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.settings import LEARNING_RATES, MLP, Model, Settings, require, require_whole
from ridgepole.workers import Workers, silent

SIDES = ("train", "validation", "test", "truth")
CROSS_ROWS = 2000  # with more rows, one fold is validation enough
CLEARLY = 1.1  # an error this many times the best is worse, and not just unlucky


@dataclass(frozen=True)
class Step:
    """The RMSEs at one value. `failure` says why there are none."""

    value: Any
    train: float | None = None
    validation: float | None = None
    test: float | None = None
    truth: float | None = None
    failure: str | None = None

    @property
    def label(self) -> str:
        value = self.value
        return "×".join(map(str, value)) if isinstance(value, tuple) else f"{value:.10g}"


@dataclass(frozen=True, repr=False)
class Sweep:
    over: str
    model: str
    target: str
    steps: list[Step]  # by rising value
    rows: dict[str, int]
    validated: str  # how the validation error was measured
    scene: Scene | None  # with one feature: the points, and each value's fitted curve
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Sweep(over={self.over!r}, best={self.best!r})"

    @property
    def setting(self) -> str:
        names = {"rows": "number of rows", "hidden": "hidden width", "learning-rate": "learning rate"}
        return names.get(self.over, self.over)

    @property
    def best_step(self) -> Step:
        """The lowest validation error; of those that are equal to rounding, the first."""
        errors = [np.inf if step.validation is None else step.validation for step in self.steps]
        least = min(errors) * (1 + 1e-9) + 1e-12 * max(step.train or 0 for step in self.steps)
        return next(step for step, error in zip(self.steps, errors, strict=True) if error <= least)

    @property
    def best(self) -> Any:
        return self.best_step.value

    @property
    def sides(self) -> list[str]:
        return [side for side in SIDES if getattr(self.best_step, side) is not None]

    def table(self) -> pl.DataFrame:
        values = [step.label if self.over == "hidden" else step.value for step in self.steps]
        errors = {f"{side}_rmse": [getattr(step, side) for step in self.steps] for side in self.sides}
        return pl.DataFrame({self.over: values} | errors, strict=False)

    def to_dict(self) -> dict[str, Any]:
        results = []
        for step in self.steps:
            errors = {side: getattr(step, side) for side in SIDES}
            sides = {side: None if e is None else {"mse": e * e, "rmse": e} for side, e in errors.items()}
            results.append({"value": step.value, **sides, "failure": step.failure})
        found = {key: getattr(self, key) for key in ("over", "model", "target", "rows", "validated")}
        return found | {"results": results, "best": self.best, "verdict": self.verdict}

    @property
    def verdict(self) -> str:
        best: Any = self.best_step
        worse = [s for s in self.steps if s.validation is None or s.validation > CLEARLY * best.validation]
        if self.over == "rows":
            last: Any = [step for step in self.steps if step.failure is None][-1]
            if last.validation > 1.15 * last.train:
                return f"At {last.label} rows the model still overfits, so more rows should help."
            return f"At {last.label} rows the two errors have met, so more rows will not help this model much."
        # A value that is worse on the training rows too has failed to fit; any other has fitted noise.
        fitted = [step for step in worse if step.train is not None]
        faults = {"underfit": [s for s in fitted if s.train > best.train]}
        if self.over == "learning-rate":  # a rate that is too high fits badly by overshooting
            faults["overshoot"] = [s for s in faults["underfit"] if s.value > best.value]
            faults["underfit"] = [s for s in faults["underfit"] if s.value < best.value]
        faults["overfit"] = [s for s in fitted if s.train <= best.train]
        faults["fail"] = [s for s in worse if s.failure]
        said = [f"{fault}s at {', '.join(s.label for s in steps)}" for fault, steps in faults.items() if steps]
        if not said:
            return "No value clearly underfits or overfits: each is within 10% of the best."
        at_end = len(self.steps) > 2 and best in (self.steps[0], self.steps[-1]) and best.value != 0
        return f"The model {'; '.join(said)}." + (" The best is at the end, so try beyond it." if at_end else "")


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
    if data.named.time:
        folds, how = [~data.cut(data.train, LATEST_SHARE).mask(places)], "the latest training rows"
    else:
        keys, rank = np.unique(places.key, return_inverse=True)
        count = min(10 if frame.height <= 100 else 5, len(keys))
        folds, how = [rank % count == k for k in range(count)], f"{count}-fold cross-validation"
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


def run_sweep(
    model: Model,
    settings: Settings,
    request: Request,
    over: str,
    values: Sequence[Any] | None,
    truth: str | Function | None,
    workers: Workers,
) -> Sweep:
    with open_dataset(request, settings, workers) as data:
        schema, sample, named = data.schema, data.labelled.sample, data.named

        def other(table: Any) -> pl.DataFrame:
            with matched(schema, table, request.options, workers, scored=True) as found:
                return found.labelled(schema.target).sample

        places = data.splitter.places(sample)
        train = sample.filter(data.train.mask(places))
        test = None if data.test is None else sample.filter(data.test.mask(places))
        test = test if request.test is None else other(request.test)
        validation = None if request.validation is None else other(request.validation)
        folds, how = _folds(data, train) if validation is None else ([], "the validation table")
        notes = [*data.labelled.table.notes, *data.roles.notes()]
        if sample.height < data.labelled.count:
            notes.append(f"The sweep uses a random {sample.height:,} of {data.labelled.count:,} rows.")

    # Every fit takes the columns as the whole table gave them, however few of its rows it sees.
    keys = [name for name in (named.weight, named.group, *named.time) if name]
    columns = list(dict.fromkeys([*schema.kinds, *keys, schema.target]))
    fixed = replace(settings, test_size=0, drop=(), categorical=schema.texts, numeric=schema.numbers)
    fixed = replace(fixed, weight=named.weight, group=named.group, time=named.time)
    job = Job(replace(workers, progress=silent), int(settings.seed))
    turn = np.random.default_rng(settings.seed).permutation(train.height)  # in which rows join a rows sweep

    def fit(value: Any, allowed: Array) -> tuple[Pipeline, float]:
        rows = np.sort(turn[allowed[turn]][: value if over == "rows" else None])
        asked = Request(train[columns][rows], schema.target)
        trial = run_trial(with_value(model, over, value), fixed, asked, {}, job)
        if job.stop.asked:
            raise KeyboardInterrupt
        return trial.tested, trial.kept.about["train"]["rmse"]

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
            steps.append(replace(step, failure=str(failure)))
            continue
        misses += [] if validation is None else [_misses(whole, validation, workers.threads)]
        step = replace(step, train=error, validation=_rms(np.concatenate(misses)))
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
