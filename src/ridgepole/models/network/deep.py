"""`deep`: an ensemble of small networks with learned embeddings, trained by SOAP."""

import time
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import FOLDS, Batch, Layout, Rows
from ridgepole.features.target import GAIN_ROWS, TargetTransform
from ridgepole.models.base import Fit, Job, sample_limit
from ridgepole.models.details import DeepDetails
from ridgepole.models.inputs.sharing import Transforming
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.inputs.transform import InputTransform
from ridgepole.models.network.course import CHECK_ROWS, Course, CourseRunner, final_weights, still_improving
from ridgepole.models.network.ensemble import Ensemble, examples
from ridgepole.models.network.schedule import NOISY, Schedule, schedule
from ridgepole.models.recipes import DeepRecipe

DISAGREEMENT_ROWS = 1000  # give the members' variance to within a few percent
STILL_LEARNING = 2.0  # times that variance, for networks that then gain from more steps and from every row
MOST_EMBEDDED = 100  # numeric columns; beyond that, embeddings cost more than the layers and only add noise
FEWEST_FOR_A_SLOT = 5  # rows of a level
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
class DeepEnsemble(Transforming):
    inputs: EmbeddedInputs
    ensemble: Ensemble
    target: TargetTransform
    low: float  # the training target's range, which predictions keep to
    high: float

    @property
    def input_transform(self) -> InputTransform:
        return self.inputs.transform

    def from_inputs(self, batch: Batch, shapes: Array) -> Array:
        return self.in_units(self.ensemble.mean(self.inputs(batch, shapes)))

    def in_units(self, outputs: Array) -> Array:
        return np.minimum(np.maximum(self.target.back(outputs), self.low), self.high)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        inputs = self.inputs
        return (
            inputs.transform.fits(numbers, levels)
            and inputs.knots == self.ensemble.knots
            and self.ensemble.takes(len(inputs.smooth) + len(inputs.categories) + len(inputs.transform.columns))
        )


def _embedded(recipe: DeepRecipe, transform: InputTransform, batch: Batch, layout: Layout) -> EmbeddedInputs:
    smooth = np.flatnonzero((transform.counts > 2) & (transform.columns < len(layout.center)))
    if len(smooth) > MOST_EMBEDDED or not recipe.embeds_numbers:
        smooth = smooth[:0]
    common = [int((np.bincount(codes) >= FEWEST_FOR_A_SLOT).sum()) for codes in batch.codes.T]
    slots = np.minimum(np.array(common, np.int64), recipe.knots - 1)
    categories = np.flatnonzero((slots > 0) & (np.array(layout.levels) > 1))
    return EmbeddedInputs(transform, smooth, categories, slots[categories], recipe.knots)


def fit_deep(recipe: DeepRecipe, rows: Rows, job: Job, shared_inputs: TrainingInputs | None = None) -> Fit:
    batch = rows.sample(sample_limit(rows.layout))
    count, fold = len(batch), batch.fold
    learned = (shared_inputs or TrainingInputs.learn(batch, rows.layout)).with_directions(recipe.directions, job.seed)
    embedded = _embedded(recipe, learned.transform, batch, rows.layout)
    inputs = embedded(batch, learned.transform.of(learned.numbers))
    target = rows.layout.target.candidates(batch.y)[: 1 + recipe.target_rank][-1]
    low, high = batch.target_range()
    folds = np.unique(fold).tolist()
    if rows.validation is not None:
        inputs = np.concatenate([inputs, embedded(rows.validation)])
        fold, folds = np.append(fold, np.full(len(rows.validation), FOLDS)), [FOLDS]
        batch = Batch.join([batch, rows.validation])
    elif len(folds) == 1:
        folds = [-1]
    embeddings, smooth = len(embedded.smooth) + len(embedded.categories), len(embedded.smooth)
    nested = learned if learned.encoders and rows.validation is None else None
    data = examples(inputs, target.forward(batch.y), batch)

    def trainer(asked: Schedule) -> CourseRunner:
        hidden = (asked.width,) * recipe.layers
        ensemble = Ensemble(inputs.shape[1] - embeddings, hidden, False, embeddings, smooth, embedded.knots)
        finishing = asked.finishing if rows.validation is None else 0.0
        return CourseRunner(ensemble, asked.plan, finishing, data, fold, job.seed, job.stop, nested)

    def pilot(asked: Schedule) -> float:
        course = trainer(asked)((0, folds[0], job.deadline))
        return course.losses.min() / min(len(course.rows), CHECK_ROWS) if course and len(course.rows) else NOISY

    chosen = schedule(recipe, count, len(learned.transform.columns), rows.options.median, pilot)
    member, members, plan = trainer(chosen), chosen.networks, chosen.plan
    ensemble = member.ensemble

    # Short of time, a few members that finish do better than many that barely start, unless all are asked for.
    threads, left = job.workers.cores, max(job.seconds_left(), 0.0)
    guess = plan.steps * (plan.batch + STEP_ROWS) * ensemble.shape.starts[-1] * SECONDS_A_WEIGHT
    most = -(-members // threads)
    waves = most if recipe.networks else int(np.clip(2 * left / guess, 1, most))
    now = time.time()
    tasks = [
        (m, folds[m % len(folds)], now + left * (m // threads + 1) / waves)
        for m in range(min(members, waves * threads))
    ]
    courses: list[Course] = []

    def best_so_far() -> Fit:
        sums, counts = np.zeros((2, len(batch)))
        for course in courses:  # its rows would flatter a check that they had picked, so the other folds pick
            judges = [other for other in courses if other.fold != course.fold] or [course]
            sums[course.rows] += replace(ensemble, members=course.best(judges)[None]).outputs(course.inputs)[0]
            counts[course.rows] += 1
        outputs = np.divide(sums, counts, out=np.full(len(batch), np.nan), where=counts > 0)
        trained = replace(ensemble, members=final_weights(courses))
        checked = deep = DeepEnsemble(embedded, trained, target.unbiased(outputs, batch.y, batch.weight), low, high)
        if target.power != 1:  # the final weights are of other steps, so they need a gain of their own
            rows_seen = batch[:count][some := evenly(count, GAIN_ROWS)]
            gained = target.unbiased(trained.mean(inputs[:count][some]), rows_seen.y, rows_seen.weight)
            deep = replace(deep, target=gained)
        # A row's held-out error is one network's, which exceeds the ensemble's by their disagreement.
        some = evenly(len(inputs), DISAGREEMENT_ROWS)
        apart = replace(ensemble, members=np.array([course.best(courses) for course in courses]))
        variances = checked.in_units(apart.outputs(inputs[some])).var(axis=0)
        disagreement = float(np.average(variances, weights=batch.relative_weight()[some])) if counts.max() == 1 else 0.0
        disagreement *= STILL_LEARNING if still_improving(courses) else 1
        own = slice(0 if rows.validation is None else count, None)
        return Fit(
            deep,
            DeepDetails(len(courses), rows=count),
            recipe,
            batch[own],
            checked.in_units(outputs[own]),
            disagreement,
        )

    for course in filter(None, job.workers.map(member, tasks, "Training networks")):
        courses.append(course)
        if job.keep:
            job.keep(best_so_far())
    return best_so_far()
