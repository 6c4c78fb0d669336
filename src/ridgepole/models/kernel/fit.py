"""`kernel`: kernel ridge regression, validated by leaving rows out."""

import math
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Rows
from ridgepole.features.target import IDENTITY, TargetTransform
from ridgepole.models.base import Fit, Job, kernel_limit
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.kernel.leaves import ONE_LEAF
from ridgepole.models.kernel.parameters import KernelParameters
from ridgepole.models.kernel.predictor import KernelRidge
from ridgepole.models.kernel.problem import Arrangement, KernelProblem, KernelSolution
from ridgepole.models.recipes import KernelRecipe
from ridgepole.workers import Workers, load_scipy, one_blas_thread

load_scipy()  # for `cholesky`, before any limit is put on BLAS's threads

SEARCH_TIME = 0.5  # the share of the time that the search may take; the solves get the rest
ENOUGH_ROWS = 2000  # held out, to weigh a blend and to fix a 90% range's coverage to within a point
ROWS_PER_COLUMN = 60  # with fewer, the column weights fit the training rows' noise enough to matter


def fit_kernel(
    recipe: KernelRecipe,
    rows: Rows,
    job: Job,
    shared_inputs: TrainingInputs | None = None,
    shared_clusters: Array | None = None,
) -> Fit:
    """Fit each candidate transform of the target, and keep the best on held-out rows.

    One factorisation serves them all, so the choice is free. A blend passes what its other members
    have already learned from the same rows: their inputs, and an earlier kernel's clusters.
    """
    batch = rows.sample(kernel_limit(rows.layout))
    usual_inputs = shared_inputs or TrainingInputs.learn(batch, rows.layout)
    inputs = usual_inputs.with_directions(recipe.directions, job.seed)
    targets = rows.layout.target.candidates(batch.y)
    searched_on = targets.pop(min(recipe.target_rank, len(targets) - 1))
    targets.insert(0, searched_on)
    y = np.column_stack([target.forward(batch.y) for target in targets])
    # Rounded, or the search would magnify the last bits, which change with the target's units.
    y = y.astype(np.float32).astype(float)
    group = batch.fold if rows.options.folds_in_time else batch.group
    problem = KernelProblem(batch, inputs, y, recipe, group, shared_clusters)

    # Kernels that are compared must be validated alike, so this counts their usual inputs.
    columns = len(usual_inputs.transform.columns) + batch.codes.shape[1]
    few_rows = len(batch) < min(ROWS_PER_COLUMN * columns, 2 * ONE_LEAF)
    with one_blas_thread():
        solution = _cross_validate(problem, few_rows and rows.validation is None, job)

    best, target = _best_transform(targets, solution.left_out, batch)
    left_out = solution.left_out[:, best]
    predictor = KernelRidge(
        inputs.transform,
        solution.kernel,
        solution.planes,
        solution.columns,
        duals=solution.duals[..., best].copy(),
        means=solution.means[:, best].copy(),
        target=target,
    )
    if target.power != 1:
        predictor = _with_gain(predictor, batch, left_out if recipe.keep_rows else None, job)

    if rows.validation is None:
        validation = batch
        held_out = target.back(left_out)
    else:
        validation = rows.validation
        held_out = predictor.predict(validation, job.workers.threads)
    return Fit(predictor, solution.details, recipe, validation, held_out, clusters=solution.labels)


def _cross_validate(problem: KernelProblem, few_rows: bool, job: Job) -> KernelSolution:
    """Solve, with left-out predictions from fits that those rows' targets did not reach at all.

    Leaving a row out of a solve has a closed form, but its target has two other ways in. One is a
    target encoding, so each fifth of the rows that validates needs a solve of its own. The other
    is the column weights, which fit the noise of `few_rows`. Each half of those then takes
    weights that were learned on the other.
    """
    fifth = problem.batch.fold // 2
    first_half = fifth % 2 == 1
    divisible = first_half.any()  # one or two groups are too few to hold any out
    halves = [first_half, ~first_half] if few_rows and divisible else []
    nobody = np.zeros(len(fifth), bool)

    if not problem.inputs.encoders:
        if halves:
            return _solve_in_parts(problem, halves, halves, job)
        return _solve_once(problem, nobody, ~nobody, job)
    if not divisible:
        return _solve_once(problem, nobody, nobody, job)
    fifths_needed = math.ceil(ENOUGH_ROWS / (len(fifth) / 5))
    parts = [fifth == k for k in np.unique(fifth)[:fifths_needed]]
    if len(parts) == 1:
        return _solve_once(problem, parts[0], parts[0], job)
    return _solve_in_parts(problem, parts, halves, job)


def _solve_once(
    problem: KernelProblem, unsearched: Array, held_out: Array, job: Job
) -> KernelSolution:
    """Make one fit, which is both the model and the source of left-out predictions."""
    kernel = problem.search(unsearched, job.share(SEARCH_TIME))
    arrangement = problem.arrange(kernel, unsearched, job)
    return problem.solve(kernel, arrangement, held_out, job)


def _solve_in_parts(
    problem: KernelProblem, parts: list[Array], halves: list[Array], job: Job
) -> KernelSolution:
    """Make the model's fit, and one more for the left-out predictions of each of the `parts`.

    If there are `halves`, a part takes the column weights that were learned without its half.
    The searches run side by side, and then the solves do.
    """
    threads = Workers(job.workers.threads)
    nobody = np.zeros(len(problem.y), bool)
    prepare = partial(_prepare, problem, 1 + len(halves), 1 + len(parts), job)
    (kernel, arrangement), *without_half = threads.map(prepare, [nobody, *halves])
    assert arrangement is not None

    tasks = [(kernel, nobody)]
    for part in parts:
        part_kernel = kernel
        if halves:
            part_kernel, _ = without_half[0 if halves[0][part].all() else 1]
        tasks.append((part_kernel, part))
    alone = replace(job, workers=Workers(1))
    solution, *validations = threads.map(
        lambda task: problem.solve(task[0], arrangement, task[1], alone), tasks
    )
    left_out = reduce(np.fmax, [own.left_out for own in validations])  # each is NaN elsewhere
    return replace(solution, left_out=left_out)


def _prepare(
    problem: KernelProblem, searches: int, solves: int, job: Job, held_out: Array
) -> tuple[KernelParameters, Arrangement | None]:
    """Run one of the searches. The one on every row goes on to arrange them for all the solves.

    They can share that, since it only says which rows are near each other.
    """
    search_time = SEARCH_TIME / min(searches, 2)
    if held_out.any():
        alone = replace(job, workers=Workers(1))
        return problem.search(held_out, alone.share(search_time)), None
    kernel = problem.search(held_out, job.share(search_time))
    return kernel, problem.arrange(kernel, held_out, job.share(1 / solves))


def _best_transform(
    targets: list[TargetTransform], left_out: Array, batch: Batch
) -> tuple[int, TargetTransform]:
    """Find the transform with the least left-out error. Return its place, and it with its gain."""
    weight = batch.relative_weight()
    unbiased = []
    errors = []
    for target, values in zip(targets, left_out.T, strict=True):
        unbiased.append(target.unbiased(values, batch.y, batch.weight))
        errors.append(np.nansum(weight * (unbiased[-1].back(values) - batch.y) ** 2))
    best = int(np.argmin(errors))
    return best, unbiased[best]


def _with_gain(
    predictor: KernelRidge, batch: Batch, left_out: Array | None, job: Job
) -> KernelRidge:
    """Give it the gain that makes its predictions add up to the targets.

    A kernel that keeps its rows fits their noise too, so it also needs their `left_out` values.
    """
    fitted = replace(predictor, target=IDENTITY).predict(batch, job.workers.threads)
    if left_out is None:
        target = predictor.target.unbiased(fitted, batch.y, batch.weight)
    else:
        weight = batch.relative_weight()
        target = predictor.target.unbiased_on_all(fitted, batch.y, weight, left_out)
    return replace(predictor, target=target)
