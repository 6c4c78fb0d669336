"""`deep`: an ensemble of small networks with learned embeddings, trained by SOAP."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import FOLDS, Batch, Layout, Rows
from ridgepole.interrupts import Stop
from ridgepole.models.base import Fit, Job, in_slices, sample_limit, shaped
from ridgepole.models.inputs import Shaper, learn_shaper
from ridgepole.models.network.ensemble import Ensemble, examples
from ridgepole.models.network.optimisers import SOAP
from ridgepole.models.network.training import Examples, Plan, Trainer, initial_parameters
from ridgepole.models.target import TargetScale, likely_power, target_scale

CHECKS = 20  # times that a member looks at its validation rows
MOST_EMBEDDED = 100  # numeric columns
KNOTS = 48
FEWEST_FOR_A_SLOT = 5  # rows of a level
MANY_ROWS = 250_000


@dataclass(frozen=True)
class EmbeddedInputs:
    """Each embedded column's place in its table, then every number, bounded."""

    shaper: Shaper
    smooth: Array  # the numbers with a table
    categories: Array  # the categories with a table
    slots: Array  # how many of each one's levels have a place of their own; the others share place 0
    knots: int

    def __call__(self, batch: Batch, shapes: Array | None = None) -> Array:
        bounded, ranks = self.shaper(batch) if shapes is None else shapes
        codes = batch.codes[:, self.categories]
        places = [ranks[:, self.smooth] * np.float32(self.knots - 1), (codes + 1) * (codes < self.slots)]
        return np.ascontiguousarray(np.concatenate([*places, bounded], axis=1, dtype=np.float32, casting="unsafe"))


@dataclass(frozen=True)
class DeepEnsemble:
    inputs: EmbeddedInputs
    ensemble: Ensemble
    target: TargetScale
    low: float  # the training target's range, which predictions keep to
    high: float

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(lambda rows: self.in_units(self.ensemble.mean(self.inputs(rows))), batch, threads)

    def in_units(self, outputs: Array) -> Array:
        return np.minimum(np.maximum(self.target.back(outputs), self.low), self.high)

    def fits(self, layout: Layout) -> bool:
        inputs = self.inputs
        return (
            inputs.shaper.fits(layout)
            and shaped(inputs.slots, "int64", len(inputs.categories))
            and self.ensemble.takes(len(inputs.smooth) + len(inputs.categories) + len(inputs.shaper.columns))
        )


@dataclass(frozen=True)
class _Member:
    """Trains one member, wherever it is sent."""

    ensemble: Ensemble
    plan: Plan
    data: Examples
    fold: Array  # FOLDS marks the rows of a validation table
    seed: int
    stop: Stop

    def __call__(self, task: tuple[int, int, float]) -> tuple[Array, Array, Array] | None:
        """Its weights, the rows that it checked on and its outputs for them; None if time ran out first."""
        member, fold, deadline = task
        if member and (self.stop.asked or time.time() >= deadline):
            return None
        random, shape = np.random.default_rng([self.seed, member]), self.ensemble.shape
        rows, checks = (
            np.flatnonzero((self.fold != fold) & (self.fold < FOLDS)),
            np.flatnonzero(self.fold == fold),
        )
        batches = -(-len(rows) // self.plan.batch)
        plan = self.plan._replace(batch=-(-len(rows) // batches))  # no small, noisy last batch
        start = initial_parameters(shape, random)
        trainer = Trainer(shape, plan, self.data, rows, checks[:5000], start, int(random.integers(2**62)))
        for seconds in trainer.bursts():
            if self.stop.asked or trainer.step == trainer.plan.steps:
                break
            affordable = trainer.step + max(deadline - time.time(), 0) / seconds
            steps = max(int(min(plan.steps, affordable)), trainer.step + 1)  # the rate still has to reach zero
            trainer.plan = plan._replace(steps=steps, round=max(min(plan.round, steps // 5), 1))
        outputs = replace(self.ensemble, members=trainer.best[None]).outputs(self.data.inputs[checks])[0]
        return trainer.best, checks, outputs


def _recipe(rows: int, noisy: bool) -> tuple[int, int, Plan]:
    """The number of members, their width, and how each is trained.

    Narrow networks with many steps beat wide ones with few in the same time, until rows are very many. A small
    table needs many epochs only if its target is sharp, and every fold needs a member only if rows are few.
    """
    batch = max(1, min(256, rows // 2))
    width, epochs = (32, 27) if rows < MANY_ROWS else (64, 9)
    steps = int(np.clip(epochs * rows / batch, 400 if noisy else 1000, 30_000))
    members = FOLDS if rows < 250 else 8 if steps < 600 else 6
    plan = Plan(SOAP, 0.01, batch, steps, steps // CHECKS, beta2=0.95, anneal=True, decay=0.05, embedding_rate=4.0)
    return members, width, plan


def _learn_inputs(batch: Batch, layout: Layout) -> tuple[EmbeddedInputs, Array]:
    shaper, shapes = learn_shaper(batch, layout)
    smooth = np.flatnonzero((shaper.counts > 2) & (shaper.columns < len(layout.center)))
    if len(smooth) > MOST_EMBEDDED:
        smooth = smooth[:0]
    common = [int((np.bincount(codes) >= FEWEST_FOR_A_SLOT).sum()) for codes in batch.codes.T]
    slots = np.minimum(np.array(common, np.int64), KNOTS - 1)
    categories = np.flatnonzero((slots > 0) & (np.array(layout.levels) > 1))
    inputs = EmbeddedInputs(shaper, smooth, categories, slots[categories], KNOTS)
    return inputs, inputs(batch, shapes)


def fit_deep(rows: Rows, job: Job, noisy: bool = False) -> Fit:
    """`noisy` says that much of the target is known to be beyond any model."""
    batch = rows.sample(sample_limit(rows.layout))
    count, fold = len(batch), batch.fold
    embedded, inputs = _learn_inputs(batch, rows.layout)
    target = target_scale(batch.y, power=likely_power(batch.y))
    low, high = float(batch.y.min()), float(batch.y.max())
    folds = np.unique(fold).tolist()
    if rows.validation is not None:
        inputs = np.concatenate([inputs, embedded(rows.validation)])
        fold, folds = np.append(fold, np.full(len(rows.validation), FOLDS)), [FOLDS]
        batch = Batch.join([batch, rows.validation])
    elif len(folds) == 1:
        folds = [-1]
    members, width, plan = _recipe(count, noisy)
    embeddings = len(embedded.smooth) + len(embedded.categories)
    ensemble = Ensemble(
        inputs.shape[1] - embeddings,
        (width,) * 3,
        False,
        embeddings,
        len(embedded.smooth),
        embedded.knots,
    )
    member = _Member(ensemble, plan, examples(inputs, target.forward(batch.y), batch), fold, job.seed, job.stop)

    # Short of time, a few members that finish do better than many that barely start.
    threads, left = job.workers.threads, max(job.seconds_left(), 0.0)
    guess = plan.steps * (plan.batch + 128) * ensemble.shape.starts[-1] * 7e-11
    waves = int(np.clip(2 * left / guess, 1, -(-members // threads)))
    now = time.time()
    tasks = [
        (m, folds[m % len(folds)], now + left * (m // threads + 1) / waves)
        for m in range(min(members, waves * threads))
    ]
    trained: list[Array] = []
    sums, counts = np.zeros((2, len(batch)))

    def best_so_far() -> Fit:
        seen = np.flatnonzero(counts)
        outputs = sums[seen] / counts[seen]
        deep = DeepEnsemble(
            embedded,
            replace(ensemble, members=np.array(trained)),
            target.unbiased(outputs, batch.y[seen]),
            low,
            high,
        )
        each = deep.in_units(deep.ensemble.outputs(inputs[evenly(len(inputs), 1000)]))
        details = {
            "rows": count,
            "networks": len(trained),
            "disagreement": each.var(axis=0).mean() * (counts.max() == 1),
        }
        held_out = np.full(len(batch), np.nan)
        held_out[seen] = deep.in_units(outputs)
        checked = slice(0 if rows.validation is None else count, None)
        return Fit(deep, batch[checked], held_out[checked], details, fit_deep)

    for result in job.workers.map(member, tasks, "Training networks"):
        if result is not None:
            parameters, checks, outputs = result
            trained.append(parameters)
            sums[checks] += outputs
            counts[checks] += 1
            if job.keep:
                job.keep(best_so_far())
    return best_so_far()
