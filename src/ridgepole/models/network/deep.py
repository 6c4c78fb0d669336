"""`deep`: an ensemble of small networks with learned embeddings, trained by SOAP.

Each network validates on a different fold. That picks its best weights, and gives the fold's rows
their held-out predictions.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.batch import FOLDS, Batch, Rows
from ridgepole.features.target import GAIN_ROWS, TargetTransform
from ridgepole.models.base import Fit, Job, sample_limit
from ridgepole.models.details import DeepDetails
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.network.embedded import DeepEnsemble, EmbeddedInputs
from ridgepole.models.network.ensemble import Ensemble
from ridgepole.models.network.folds import (
    FoldTrainer,
    NetworkTask,
    TrainingHistory,
    final_weights,
    still_improving,
)
from ridgepole.models.network.schedule import NOISY, Schedule, schedule
from ridgepole.models.network.training import Examples
from ridgepole.models.recipes import DeepRecipe

DISAGREEMENT_ROWS = 1000  # give the networks' variance to within a few percent
STILL_LEARNING = 2.0  # times that variance, for networks that gain from their finishing steps too
# A step's time, roughly: it costs as much as this many more rows, at this much a row and weight.
STEP_ROWS = 128
SECONDS_A_WEIGHT = 7e-11


def fit_deep(
    recipe: DeepRecipe, rows: Rows, job: Job, shared_inputs: TrainingInputs | None = None
) -> Fit:
    """Prepare the rows, plan the networks, train them side by side, and put them together.

    A blend passes the `shared_inputs` that it has already learned from the same rows.
    """
    problem = DeepProblem.of(recipe, rows, job, shared_inputs)
    inputs = len(problem.embedded.transform.columns)
    planned = schedule(recipe, problem.count, inputs, rows.options.median, problem.pilot)
    trainer = problem.trainer(planned)
    tasks = _tasks(problem, trainer, planned.networks)

    histories = []
    for history in job.workers.map(trainer, tasks, "Training networks"):
        if history is None:
            continue
        histories.append(history)
        if job.keep:
            job.keep(_assemble(problem, trainer.ensemble, histories))
    return _assemble(problem, trainer.ensemble, histories)


@dataclass(frozen=True)
class DeepProblem:
    """The rows as the networks take them: the training rows, then any validation table's."""

    recipe: DeepRecipe
    job: Job
    embedded: EmbeddedInputs
    target: TargetTransform
    target_range: tuple[float, float]
    count: int  # of training rows
    batch: Batch
    data: Examples
    fold: Array  # of each row; FOLDS marks those of a validation table
    validation_folds: list[int]  # which the networks take in turn
    encoded: TrainingInputs | None  # if a target encoding must be learned again without each

    @staticmethod
    def of(
        recipe: DeepRecipe, rows: Rows, job: Job, shared_inputs: TrainingInputs | None
    ) -> "DeepProblem":
        training = rows.sample(sample_limit(rows.layout))
        usual_inputs = shared_inputs or TrainingInputs.learn(training, rows.layout)
        learned = usual_inputs.with_directions(recipe.directions, job.seed)
        embedded = EmbeddedInputs.learn(recipe, learned.transform, training, rows.layout)
        inputs = embedded(training, learned.transform.of(learned.numbers))
        candidates = rows.layout.target.candidates(training.y)
        target = candidates[min(recipe.target_rank, len(candidates) - 1)]

        if rows.validation is None:
            batch = training
            fold = training.fold
            validation_folds = np.unique(fold).tolist()
            if len(validation_folds) == 1:  # none can be spared, so this names one with no rows
                validation_folds = [-1]
        else:
            batch = Batch.join([training, rows.validation])
            inputs = np.concatenate([inputs, embedded(rows.validation)])
            fold = np.append(training.fold, np.full(len(rows.validation), FOLDS))
            validation_folds = [FOLDS]

        return DeepProblem(
            recipe,
            job,
            embedded,
            target,
            target_range=training.target_range(),
            count=len(training),
            batch=batch,
            data=Examples.of(inputs, target.forward(batch.y), batch),
            fold=fold,
            validation_folds=validation_folds,
            encoded=learned if learned.encoders and rows.validation is None else None,
        )

    @property
    def has_validation_table(self) -> bool:
        return self.validation_folds == [FOLDS]

    def trainer(self, planned: Schedule) -> FoldTrainer:
        return FoldTrainer(
            self.embedded.architecture((planned.width,) * self.recipe.layers),
            planned.plan,
            finishing=0.0 if self.has_validation_table else planned.finishing,  # never trained on
            data=self.data,
            fold=self.fold,
            seed=self.job.seed,
            stop=self.job.stop,
            encoded=self.encoded,
        )

    def pilot(self, planned: Schedule) -> float:
        """Train one network, and return its mean squared error on held-out rows."""
        history = self.trainer(planned)(NetworkTask(0, self.validation_folds[0], self.job.deadline))
        if history is None or not len(history.rows):
            return NOISY
        return history.least_loss()


def _tasks(problem: DeepProblem, trainer: FoldTrainer, networks: int) -> list[NetworkTask]:
    """Give each network a fold and a deadline. They train in waves, of one for each core."""
    cores = problem.job.workers.cores
    seconds = max(problem.job.seconds_left(), 0.0)
    waves = math.ceil(networks / cores)
    if not problem.recipe.networks:
        # Short of time, a few networks that get halfway do better than many that barely start.
        weights = trainer.ensemble.shape.starts[-1]
        plan = trainer.plan
        seconds_each = plan.steps * (plan.batch + STEP_ROWS) * weights * SECONDS_A_WEIGHT
        waves = int(np.clip(2 * seconds / seconds_each, 1, waves))

    now = time.time()
    folds = problem.validation_folds
    return [
        NetworkTask(n, folds[n % len(folds)], deadline=now + seconds * (n // cores + 1) / waves)
        for n in range(min(networks, waves * cores))
    ]


def _assemble(problem: DeepProblem, ensemble: Ensemble, histories: list[TrainingHistory]) -> Fit:
    """Make a fit of the networks that have finished so far."""
    batch = problem.batch
    outputs, most_networks = _held_out_outputs(ensemble, histories, len(batch))
    validated = DeepEnsemble(
        problem.embedded,
        ensemble.with_members(final_weights(histories)),
        problem.target.unbiased(outputs, batch.y, batch.weight),
        *problem.target_range,
    )
    predictor = validated
    if problem.target.power != 1:  # the final weights are of other steps, and need their own gain
        predictor = replace(validated, target=_with_gain(problem, validated.ensemble))

    # One network's error exceeds the ensemble's by the networks' variance.
    excess = _disagreement(problem, validated, histories) if most_networks == 1 else 0.0
    validation = slice(problem.count if problem.has_validation_table else 0, None)
    return Fit(
        predictor,
        DeepDetails(len(histories), rows=problem.count),
        problem.recipe,
        validation=batch[validation],
        held_out=validated.in_units(outputs[validation]),
        excess=excess,
    )


def _held_out_outputs(
    ensemble: Ensemble, histories: list[TrainingHistory], rows: int
) -> tuple[Array, int]:
    """Average, for each row, the networks that held it out. Also count the most that any row has.

    A row that none held out gets NaN.
    """
    sums = np.zeros(rows)
    counts = np.zeros(rows)
    for history in histories:
        # A fold's rows would flatter a check that they had picked, so the other folds pick it.
        judges = [other for other in histories if other.fold != history.fold] or [history]
        network = ensemble.with_members([history.best(judges)])
        sums[history.rows] += network.outputs(history.inputs)[0]
        counts[history.rows] += 1
    return np.divide(sums, counts, out=np.full(rows, np.nan), where=counts > 0), int(counts.max())


def _with_gain(problem: DeepProblem, ensemble: Ensemble) -> TargetTransform:
    """Return the transform under which the ensemble's predictions add up to the targets."""
    sample = evenly(problem.count, GAIN_ROWS)
    rows = problem.batch[: problem.count][sample]
    outputs = ensemble.mean(problem.data.inputs[: problem.count][sample])
    return problem.target.unbiased(outputs, rows.y, rows.weight)


def _disagreement(
    problem: DeepProblem, predictor: DeepEnsemble, histories: list[TrainingHistory]
) -> float:
    """Measure the variance among the networks' predictions, in the target's squared units."""
    sample = evenly(len(problem.batch), DISAGREEMENT_ROWS)
    at_best = predictor.ensemble.with_members([own.best(histories) for own in histories])
    variances = predictor.in_units(at_best.outputs(problem.data.inputs[sample])).var(axis=0)
    variance = float(np.average(variances, weights=problem.batch.relative_weight()[sample]))
    return STILL_LEARNING * variance if still_improving(histories) else variance
