"""`deep`: an ensemble of small networks with learned embeddings, trained by SOAP."""

import time
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import FOLDS, Batch, Layout, Rows
from ridgepole.features.target import TargetTransform
from ridgepole.interrupts import Stop
from ridgepole.models.base import Fit, Job, Predictor, in_slices, sample_limit
from ridgepole.models.details import DeepDetails
from ridgepole.models.inputs import InputTransform, TrainingInputs
from ridgepole.models.network.ensemble import Ensemble, examples
from ridgepole.models.network.losses import HUBER
from ridgepole.models.network.optimisers import SOAP
from ridgepole.models.network.training import Examples, Plan, Trainer, initial_parameters
from ridgepole.settings import Deep

CHECKS, CHECK_ROWS = 20, 5000  # times that a member looks at its validation rows, and how many of them
FEWEST_CHECKS = 5  # when time is short
DISAGREEMENT_ROWS = 1000  # give the members' variance to within a few percent
MOST_EMBEDDED = 100  # numeric columns; beyond that, embeddings cost more than the layers and only add noise
KNOTS = 48  # of an embedding: as many as the cosines that its shape is made of
FEWEST_FOR_A_SLOT = 5  # rows of a level
# The rest were tuned together on the benchmark's tables, for the least error in a fixed time.
BATCH, LAYERS = 256, 3
NARROW, WIDE = (32, 27), (64, 9)  # width and epochs. Narrow networks with many steps win in the same time
MANY_ROWS = 250_000  # from here, the wide ones do
FEWEST_STEPS, FEWEST_NOISY_STEPS, MOST_STEPS = 1000, 400, 30_000  # only a sharp target repays many epochs
MEMBERS, QUICK_MEMBERS, QUICK_STEPS = 6, 8, 600  # short runs differ more, and cost less
FEW_ROWS = 250  # under this, every fold gets a member, since ranges need every held-out row
RATE, BETA2, WEIGHT_DECAY, EMBEDDING_RATE = 0.01, 0.95, 0.05, 4.0
MEDIAN_EPOCHS = 18  # prices are noisy, and more only fit that
MEDIAN_WIDTH = 48  # for at least as many inputs, as long texts give; fewer epochs pay for it
MEDIAN_DELTA = 0.05  # standard deviations of the target, at which the loss turns from squared to absolute
STEP_ROWS, SECONDS_A_WEIGHT = 128, 7e-11  # a step's time, roughly: it costs this many more rows, at this much a row


@dataclass(frozen=True)
class EmbeddedInputs:
    """Each embedded column's place in its embedding, then every number, bounded."""

    transform: InputTransform
    smooth: Annotated[Array, "int64 smooth"]  # the numbers with an embedding
    categories: Annotated[Array, "int64 categories"]  # the categories with one
    slots: Annotated[Array, "int64 categories"]  # each one's levels with a place of their own; others share place 0
    knots: int

    def __call__(self, batch: Batch, shapes: Array | None = None) -> Array:
        bounded, ranks = self.transform(batch) if shapes is None else shapes
        codes = batch.codes[:, self.categories]
        places = [ranks[:, self.smooth] * np.float32(self.knots - 1), (codes + 1) * (codes < self.slots)]
        return np.ascontiguousarray(np.concatenate([*places, bounded], axis=1, dtype=np.float32, casting="unsafe"))


@dataclass(frozen=True)
class DeepEnsemble(Predictor):
    inputs: EmbeddedInputs
    ensemble: Ensemble
    target: TargetTransform
    low: float  # the training target's range, which predictions keep to
    high: float

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(lambda rows: self.in_units(self.ensemble.mean(self.inputs(rows))), batch, threads)

    def in_units(self, outputs: Array) -> Array:
        return np.minimum(np.maximum(self.target.back(outputs), self.low), self.high)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        inputs = self.inputs
        return (
            inputs.transform.fits(numbers, levels)
            and inputs.knots == self.ensemble.knots
            and self.ensemble.takes(len(inputs.smooth) + len(inputs.categories) + len(inputs.transform.columns))
        )


@dataclass(frozen=True)
class _Course:
    """One network's training, seen at CHECKS even steps."""

    fold: int
    parameters: Array  # (CHECKS, parameters)
    losses: Array  # (CHECKS,) summed over its validation rows
    rows: Array  # those rows
    inputs: Array  # and its inputs for them


@dataclass(frozen=True)
class _Member:
    """Trains one member, wherever it is sent."""

    ensemble: Ensemble
    plan: Plan
    data: Examples
    fold: Array  # FOLDS marks the rows of a validation table
    seed: int
    stop: Stop
    nested: TrainingInputs | None  # where there is a target encoding, which must not see the member's fold

    def __call__(self, task: tuple[int, int, float]) -> _Course | None:
        """None if time ran out first."""
        member, fold, deadline = task
        if member and (self.stop.asked or time.time() >= deadline):
            return None
        random, shape, own = np.random.default_rng([self.seed, member]), self.ensemble.shape, self.fold == fold
        data = self.data
        if self.nested:
            data, (columns, values) = data._replace(inputs=data.inputs.copy()), self.nested.bounded_without(own)
            data.inputs[:, shape.embedded + columns] = values
        rows, validation = np.flatnonzero(~own), np.flatnonzero(own)
        batches = -(-len(rows) // self.plan.batch)
        plan = self.plan._replace(batch=-(-len(rows) // batches))  # no small, noisy last batch
        start = initial_parameters(shape, random)
        trainer = Trainer(shape, plan, data, rows, validation[:CHECK_ROWS], start, int(random.integers(2**62)))
        kept = list[Array]()
        for seconds in trainer.bursts():
            if len(trainer.validation_losses) > len(kept):
                kept.append(trainer.run.parameters.copy())
            if self.stop.asked or trainer.step == trainer.plan.steps:
                break
            affordable = trainer.step + max(deadline - time.time(), 0) / seconds
            steps = max(int(min(plan.steps, affordable)), trainer.step + 1)  # the rate still has to reach zero
            trainer.plan = plan._replace(steps=steps, round=max(min(plan.round, steps // FEWEST_CHECKS), 1))
        kept, losses = kept or [trainer.run.parameters], np.array(trainer.validation_losses or [0.0])
        even = (np.arange(1, CHECKS + 1) * len(kept) - 1) // CHECKS
        losses = np.nan_to_num(losses[even], nan=np.inf) * len(trainer.validation.y)
        return _Course(fold, np.array(kept)[even], losses, validation, data.inputs[validation])


def _best(course: _Course, judges: list[_Course]) -> Array:
    """Its weights at the check where the judges' validation loss was least."""
    return course.parameters[np.argmin(sum(judge.losses for judge in judges))]


def _recipe(rows: int, noisy: bool, median: bool) -> tuple[int, int, Plan]:
    """The number of members, their width, and how each is trained."""
    batch = max(1, min(BATCH, rows // 2))
    width, epochs = NARROW if rows < MANY_ROWS else WIDE
    epochs = min(epochs, MEDIAN_EPOCHS) if median else epochs
    steps = int(np.clip(epochs * rows / batch, FEWEST_NOISY_STEPS if noisy else FEWEST_STEPS, MOST_STEPS))
    members = FOLDS if rows < FEW_ROWS else QUICK_MEMBERS if steps < QUICK_STEPS else MEMBERS
    plan = Plan(SOAP, RATE, batch, steps, steps // CHECKS, beta2=BETA2, anneal=True)
    plan = plan._replace(loss=HUBER, huber_delta=MEDIAN_DELTA) if median else plan
    return members, width, plan._replace(decay=WEIGHT_DECAY, embedding_rate=EMBEDDING_RATE)


def _embedded(transform: InputTransform, batch: Batch, layout: Layout) -> EmbeddedInputs:
    smooth = np.flatnonzero((transform.counts > 2) & (transform.columns < len(layout.center)))
    if len(smooth) > MOST_EMBEDDED:
        smooth = smooth[:0]
    common = [int((np.bincount(codes) >= FEWEST_FOR_A_SLOT).sum()) for codes in batch.codes.T]
    slots = np.minimum(np.array(common, np.int64), KNOTS - 1)
    categories = np.flatnonzero((slots > 0) & (np.array(layout.levels) > 1))
    return EmbeddedInputs(transform, smooth, categories, slots[categories], KNOTS)


def fit_deep(rows: Rows, job: Job) -> Fit:
    batch = rows.sample(sample_limit(rows.layout))
    count, fold, learned = len(batch), batch.fold, TrainingInputs.learn(batch, rows.layout, job)
    embedded = _embedded(learned.transform, batch, rows.layout)
    inputs = embedded(batch, learned.transform.of(learned.numbers))
    target = rows.layout.target.candidates(batch.y)[0]
    low, high = float(batch.y.min()), float(batch.y.max())
    folds = np.unique(fold).tolist()
    if rows.validation is not None:
        inputs = np.concatenate([inputs, embedded(rows.validation)])
        fold, folds = np.append(fold, np.full(len(rows.validation), FOLDS)), [FOLDS]
        batch = Batch.join([batch, rows.validation])
    elif len(folds) == 1:
        folds = [-1]
    members, width, plan = _recipe(count, job.noisy, rows.layout.median)
    if rows.layout.median and len(learned.transform.columns) >= MEDIAN_WIDTH:
        width = max(width, MEDIAN_WIDTH)
    embeddings = len(embedded.smooth) + len(embedded.categories)
    ensemble = Ensemble(
        inputs.shape[1] - embeddings, (width,) * LAYERS, False, embeddings, len(embedded.smooth), embedded.knots
    )
    nested = learned if learned.encoders and rows.validation is None else None
    member = _Member(ensemble, plan, examples(inputs, target.forward(batch.y), batch), fold, job.seed, job.stop, nested)

    # Short of time, a few members that finish do better than many that barely start.
    threads, left = job.workers.threads, max(job.seconds_left(), 0.0)
    guess = plan.steps * (plan.batch + STEP_ROWS) * ensemble.shape.starts[-1] * SECONDS_A_WEIGHT
    waves = int(np.clip(2 * left / guess, 1, -(-members // threads)))
    now = time.time()
    tasks = [
        (m, folds[m % len(folds)], now + left * (m // threads + 1) / waves)
        for m in range(min(members, waves * threads))
    ]
    courses: list[_Course] = []

    def best_so_far() -> Fit:
        sums, counts = np.zeros((2, len(batch)))
        for course in courses:  # its rows would flatter a check that they had picked, so the other folds pick
            judges = [other for other in courses if other.fold != course.fold] or [course]
            sums[course.rows] += replace(ensemble, members=_best(course, judges)[None]).outputs(course.inputs)[0]
            counts[course.rows] += 1
        outputs = np.divide(sums, counts, out=np.full(len(batch), np.nan), where=counts > 0)
        trained = replace(ensemble, members=np.array([_best(course, [course]) for course in courses]))
        deep = DeepEnsemble(embedded, trained, target.unbiased(outputs, batch.y, batch.weight), low, high)
        # A row's held-out error is one network's, which exceeds the ensemble's by their disagreement.
        some = evenly(len(inputs), DISAGREEMENT_ROWS)
        variances = deep.in_units(trained.outputs(inputs[some])).var(axis=0)
        disagreement = float(np.average(variances, weights=batch.relative_weight()[some])) if counts.max() == 1 else 0.0
        own = slice(0 if rows.validation is None else count, None)
        return Fit(
            deep, DeepDetails(len(courses), rows=count), Deep(), batch[own], deep.in_units(outputs[own]), disagreement
        )

    for course in filter(None, job.workers.map(member, tasks, "Training networks")):
        courses.append(course)
        if job.keep:
            job.keep(best_so_far())
    return best_so_far()
