"""The ways in which one `deep` or `kernel` member of a blend may differ from another.

The defaults are what those models use by themselves.
"""

from dataclasses import dataclass
from typing import Literal

from ridgepole.settings import Deep, Kernel

DirectionKind = Literal["principal", "rotated", "none"]  # which whitened directions are inputs
MANY_INPUTS = 2000  # with more than this, a few steps already fit every row


def effort_for(inputs: int) -> float:
    """Return the share of its usual steps that a member takes, given its number of inputs."""
    return min(MANY_INPUTS / max(inputs, 1), 1.0)


@dataclass(frozen=True)
class DeepRecipe(Deep):
    """The architecture and training of one ensemble of networks."""

    length: float = 1.0  # of training, as a multiple of the usual steps
    directions: DirectionKind = "principal"
    target_rank: int = 0  # which of the target's candidate transforms to learn, or the last of them
    networks: int = 0  # at least
    width: int = 0  # at least
    layers: int = 3
    embeds_numbers: bool = True  # without, a network is smoother
    knots: int = 48  # of an embedding: as many as the cosines that its shape is made of
    rate: float = 0.02  # of learning
    embedding_rate: float = 4.0  # as a multiple of `rate`
    decay: float = 0.05  # of the weights
    batch: float = 1.0  # as a multiple of the usual rows


@dataclass(frozen=True)
class KernelRecipe(Kernel):
    """The inputs of one kernel, and how it searches for its column weights."""

    length: float = 1.0  # of the search for column weights, as a multiple of the usual steps
    directions: DirectionKind = "principal"
    target_rank: int = 0  # which of the target's candidate transforms the search is on
    sample: int = 400  # rows in each of its steps
    # Of a log weight about its term's mean. It is loose, so that useless columns can fade.
    prior_variance: float = 4.0
