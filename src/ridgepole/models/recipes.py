"""The ways in which one `deep` or `kernel` member may differ from another. The defaults are those models' own."""

from dataclasses import dataclass
from typing import Literal

from ridgepole.settings import Deep, Kernel

DirectionKind = Literal["principal", "rotated", "none"]  # which whitened directions are inputs
MANY_INPUTS = 2000


def effort_for(inputs: int) -> float:
    """The share of its usual steps that a member takes. With very many inputs, a few already fit every row."""
    return min(MANY_INPUTS / max(inputs, 1), 1.0)


@dataclass(frozen=True)
class DeepRecipe(Deep):
    length: float = 1.0  # of training, as a multiple of the usual steps
    directions: DirectionKind = "principal"
    target_rank: int = 0  # of the transform that is learned, among the target's candidates; or else the last
    networks: int = 0  # at least
    width: int = 0  # at least
    layers: int = 3
    embeds_numbers: bool = True  # without, a network is smoother
    knots: int = 48  # of an embedding: as many as the cosines that its shape is made of
    rate: float = 0.02
    embedding_rate: float = 4.0  # as a multiple of `rate`
    decay: float = 0.05
    batch: float = 1.0  # as a multiple of the usual rows


@dataclass(frozen=True)
class KernelRecipe(Kernel):
    length: float = 1.0  # of the search for column weights, as a multiple of the usual steps
    directions: DirectionKind = "principal"
    target_rank: int = 0  # of the transform that the search is on
    sample: int = 400  # rows in each of its steps
    prior_variance: float = 4.0  # of a log weight about its term's mean: loose, so that useless columns can fade
