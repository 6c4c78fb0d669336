"""The ways in which one `deep` or `kernel` member may differ from another. The defaults are those models' own."""

from dataclasses import dataclass
from typing import Literal

from ridgepole.settings import Deep, Kernel

Turn = Literal["principal", "rotated", "none"]  # which whitened directions are inputs


@dataclass(frozen=True)
class DeepRecipe(Deep):
    length: float = 1.0  # of training, as a multiple of the usual steps
    directions: Turn = "principal"
    width: int = 0  # at least
    layers: int = 3
    networks: int = 0  # at least
    knots: int = 48  # of an embedding: as many as the cosines that its shape is made of
    embeds_all: bool = False  # the directions get embeddings too
    other_power: bool = False  # learn the target's second likeliest transform
    rate: float = 0.02
    embedding_rate: float = 4.0  # as a multiple of `rate`
    decay: float = 0.05
    batch: int = 0
    delta: float = 0.0


@dataclass(frozen=True)
class KernelRecipe(Kernel):
    length: float = 1.0  # of the search for column weights, as a multiple of the usual steps
    directions: Turn = "principal"
    sample: int = 400  # rows in each of those steps
    prior_variance: float = 4.0  # of a log weight about its term's mean: loose enough for useless columns to fade
    other_power: bool = False  # search on the target's second likeliest transform
