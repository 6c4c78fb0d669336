"""What `auto` blends, and how one member is fitted."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from ridgepole.arrays import Array
from ridgepole.features.batch import FOLDS, InMemoryRows, Layout, Rows
from ridgepole.models.base import Fit, Job, kernel_limit
from ridgepole.models.blend.median import for_the_median
from ridgepole.models.inputs.training import TrainingInputs
from ridgepole.models.kernel.fit import fit_kernel
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.models.network.deep import fit_deep
from ridgepole.models.recipes import DeepRecipe, KernelRecipe
from ridgepole.settings import Auto, Deep, Kernel, Model, Ridge
from ridgepole.workers import Workers

KERNEL_ROWS = 60_000  # beyond this, more rows cost the kernel more than they add to the blend
KERNEL_TIME = 0.4  # of a time limit; the networks make better use of the rest
MARGIN = 2.0  # a candidate starts only if this many times its usual member's time is left

# What high effort adds, in order of what each gains for its time. They err differently, which
# counts for more than size does.
CANDIDATES: dict[str, DeepRecipe | KernelRecipe] = {
    "deep, smooth": DeepRecipe(length=2, layers=4, embeds_numbers=False, rate=0.03, decay=0.02),
    "kernel, thorough": KernelRecipe(length=1.5, sample=800, prior_variance=2),
    "deep, fine": DeepRecipe(
        length=2, directions="none", target_rank=1, width=47, knots=96, rate=0.01, embedding_rate=16
    ),
    "kernel, rotated": KernelRecipe(length=2, directions="rotated"),
    "deep, long": DeepRecipe(length=3),
    "kernel, plain": KernelRecipe(length=1.5, directions="none", target_rank=1, prior_variance=1),
    "deep, coarse": DeepRecipe(
        length=2,
        directions="none",
        target_rank=2,
        width=47,
        layers=4,
        knots=24,
        embedding_rate=40,
        decay=0.03,
        batch=0.5,
    ),
    "deep, five layers": DeepRecipe(length=2, width=47, layers=5, embedding_rate=2, decay=0.12),
}


@dataclass(frozen=True)
class Member:
    """A model that is to be fitted for a blend, and the terms on which it takes part."""

    name: str
    model: Model
    most_rows: int | None = None
    time_share: float = 1.0  # of what is left when its turn comes
    least_seconds: float = -math.inf  # that must be left then
    seed: int = 0  # added to the job's
    weight: float = 0.0  # once chosen


class FittedMember(NamedTuple):
    member: Member
    fit: Fit
    seconds: float


@dataclass(frozen=True)
class Shared:
    """What a member takes over from others that were fitted on the same rows."""

    inputs: TrainingInputs | None = None
    # An earlier kernel's. From two sets of centres, a row could be worked out by subtraction.
    clusters: Array | None = None


FitOne = Callable[[Model, Rows, Job, Shared], Fit]


def members_of(model: Auto, layout: Layout) -> tuple[Member, ...]:
    """The usual members. The first is the baseline, which stands alone unless it is beaten."""
    kernel_rows = min(KERNEL_ROWS, kernel_limit(layout))
    kernel = KernelRecipe(model.keep_rows)
    return (
        Member(Ridge.name, Ridge()),
        Member(Kernel.name, kernel, kernel_rows, KERNEL_TIME, least_seconds=0),
        Member(Deep.name, DeepRecipe(), least_seconds=0),
    )


def candidates(usual: Sequence[FittedMember]) -> Iterator[Member]:
    """The members that high effort adds, each a variation on the usual one of its kind."""
    by_kind = {type(fitted.member.model): fitted for fitted in usual}
    for seed, (name, recipe) in enumerate(CANDIDATES.items(), 1):
        member, _, seconds = by_kind[type(recipe)]
        model: Model
        if isinstance(recipe, KernelRecipe):
            model = replace(recipe, keep_rows=member.model.options()["keep_rows"])
        else:
            model = replace(recipe, networks=FOLDS)
        yield Member(name, model, member.most_rows, least_seconds=MARGIN * seconds, seed=seed)


def longer(fitted: FittedMember, seed: int) -> Member:
    """A member again, from another start and for twice the steps.

    With less time than it took before, that could not be better, so it would not start.
    """
    member = fitted.member
    recipe: Any = member.model
    return replace(
        member,
        name=f"{member.name.partition(' #')[0]} #{seed}",
        model=replace(recipe, length=2 * recipe.length),
        least_seconds=fitted.seconds,
        seed=seed,
    )


def fit_member(member: Member, rows: Rows, job: Job, shared: Shared, fit: FitOne) -> FittedMember:
    """Fits a member on its share of the rows and of the time."""
    started = time.perf_counter()
    job = replace(job.share(member.time_share), seed=job.seed + member.seed, keep=None)
    if member.most_rows and member.most_rows < rows.count:
        rows = InMemoryRows.sampled(rows, member.most_rows)
        shared = replace(shared, inputs=None)
    if job.workers.client is not None and isinstance(member.model, Kernel):
        # It goes to the cluster whole, or its search for column weights would stay here.
        task = partial(fit, member.model, rows, shared=shared)  # type: ignore[call-arg]
        [found] = job.workers.map(task, [replace(job, workers=Workers(1))])
    else:
        found = fit(member.model, rows, job, shared)
    return FittedMember(member, found, time.perf_counter() - started)


def fit_one(model: Model, rows: Rows, job: Job, shared: Shared) -> Fit:
    """Fits ridge, or a recipe for a kernel or for networks."""
    fit: Callable[[Rows, Job], Fit]
    if isinstance(model, DeepRecipe):
        fit = partial(fit_deep, model, shared_inputs=shared.inputs)
    elif isinstance(model, KernelRecipe):
        fit = partial(
            fit_kernel, model, shared_inputs=shared.inputs, shared_clusters=shared.clusters
        )
    else:
        assert isinstance(model, Ridge)
        fit = partial(fit_least_squares, model)
    if rows.options.loss == "mae":
        return for_the_median(fit, rows, job, squares=not isinstance(model, Deep))
    return fit(rows, job)
