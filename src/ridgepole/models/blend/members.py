"""What `auto` blends: its usual members, and the candidates that high effort adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ridgepole.features.batch import FOLDS, Layout
from ridgepole.models.base import kernel_limit
from ridgepole.models.recipes import DeepRecipe, KernelRecipe
from ridgepole.settings import Auto, Deep, Kernel, Model, Ridge

KERNEL_ROWS = 60_000  # beyond this, more rows cost the kernel more than they add to the blend
KERNEL_TIME = 0.4  # of a time limit; the networks make better use of the rest
MARGIN = 2.0  # times what the usual member of its kind took: with less time left, a candidate does not start

# By what each adds for its time, the best first. They err differently, which counts for more than size does.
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
    name: str
    model: Model
    most_rows: int | None = None
    time_share: float = 1.0  # of what is left when its turn comes
    least_seconds: float = -float("inf")  # that must be left then
    seed: int = 0  # added to the job's
    weight: float = 0.0  # once chosen


def members_of(model: Auto, layout: Layout) -> tuple[Member, ...]:
    """In the order of fitting. The first is the baseline, which stands alone unless the others beat it."""
    most_rows = min(KERNEL_ROWS, kernel_limit(layout))
    return (
        Member(Ridge.name, Ridge()),
        Member(Kernel.name, KernelRecipe(model.keep_rows), most_rows, KERNEL_TIME, least_seconds=0),
        Member(Deep.name, DeepRecipe(), least_seconds=0),
    )


def candidates(usual: Sequence[tuple[Member, float]]) -> Iterator[Member]:
    """Variations on the usual members, given with the seconds that each took."""
    by_kind: dict[type, Any] = {type(member.model): (member, seconds) for member, seconds in usual}
    for seed, (name, recipe) in enumerate(CANDIDATES.items(), 1):
        member, seconds = by_kind[type(recipe)]
        own = {"keep_rows": member.model.keep_rows} if isinstance(recipe, Kernel) else {"networks": FOLDS}
        model = replace(recipe, **own)
        yield replace(member, name=name, model=model, time_share=1.0, least_seconds=MARGIN * seconds, seed=seed)


def longer(member: Member, seconds: float, seed: int) -> Member:
    """It again, from another start and for twice the steps. With less time than it took, that cannot be better."""
    model: Any = member.model
    name = f"{member.name.partition(' #')[0]} #{seed}"
    return replace(member, name=name, model=replace(model, length=2 * model.length), least_seconds=seconds, seed=seed)
