"""`deep`'s predictor: networks whose inputs are partly looked up in learned embeddings."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Layout
from ridgepole.features.target import TargetTransform
from ridgepole.models.inputs.sharing import Transforming
from ridgepole.models.inputs.transform import InputTransform
from ridgepole.models.network.ensemble import Ensemble
from ridgepole.models.recipes import DeepRecipe

MOST_EMBEDDED = 100  # numbers; beyond that, embeddings cost more than the layers and only add noise
FEWEST_FOR_A_SLOT = 5  # rows that a level needs in order to have learned values of its own


@dataclass(frozen=True)
class EmbeddedInputs:
    """Prepares each embedded column's place in its embedding, and then every number, bounded.

    A number's place is its rank, stretched over the knots. Each of a category's commonest levels
    has a knot of its own, which is called a slot, and the other levels share knot 0.
    """

    transform: InputTransform
    smooth: Annotated[Array, "int64 smooth"]  # the numbers with an embedding
    categories: Annotated[Array, "int64 categories"]  # the categories with one
    slots: Annotated[Array, "int64 categories"]  # how many slots each of those has
    knots: int

    @staticmethod
    def learn(
        recipe: DeepRecipe, transform: InputTransform, batch: Batch, layout: Layout
    ) -> "EmbeddedInputs":
        """Embed the table's own numbers of over two values, and categories with common levels."""
        smooth = np.flatnonzero((transform.counts > 2) & (transform.columns < len(layout.center)))
        if len(smooth) > MOST_EMBEDDED or not recipe.embeds_numbers:
            smooth = smooth[:0]
        common = [(np.bincount(codes) >= FEWEST_FOR_A_SLOT).sum() for codes in batch.codes.T]
        slots = np.minimum(np.array(common, np.int64), recipe.knots - 1)
        categories = np.flatnonzero((slots > 0) & (np.array(layout.levels) > 1))
        return EmbeddedInputs(transform, smooth, categories, slots[categories], recipe.knots)

    def __call__(self, batch: Batch, shapes: Array | None = None) -> Array:
        """Return (rows, inputs) float32. `shapes` is the transform's result, if that is known."""
        bounded, ranks = self.transform(batch) if shapes is None else shapes
        number_places = ranks[:, self.smooth] * np.float32(self.knots - 1)
        codes = batch.codes[:, self.categories]
        level_places = (codes + 1) * (codes < self.slots)
        parts = [number_places, level_places, bounded]
        inputs = np.concatenate(parts, axis=1, dtype=np.float32, casting="unsafe")
        return np.ascontiguousarray(inputs)

    def architecture(self, hidden: tuple[int, ...]) -> Ensemble:
        """Return an ensemble, with no members yet, that takes these inputs."""
        return Ensemble(
            plain=len(self.transform.columns),
            hidden=hidden,
            relu=False,
            embedded=len(self.smooth) + len(self.categories),
            smooth=len(self.smooth),
            knots=self.knots,
        )


@dataclass(frozen=True)
class DeepEnsemble(Transforming):
    """Predicts the mean of several networks' outputs, kept within the target's training range."""

    inputs: EmbeddedInputs
    ensemble: Ensemble
    target: TargetTransform
    low: float
    high: float

    @property
    def input_transform(self) -> InputTransform:
        return self.inputs.transform

    def from_inputs(self, batch: Batch, shapes: Array) -> Array:
        return self.in_units(self.ensemble.mean(self.inputs(batch, shapes)))

    def in_units(self, outputs: Array) -> Array:
        """Turn networks' outputs into predictions."""
        return np.minimum(np.maximum(self.target.back(outputs), self.low), self.high)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        inputs = self.inputs
        columns = len(inputs.smooth) + len(inputs.categories) + len(inputs.transform.columns)
        return (
            inputs.transform.fits(numbers, levels)
            and inputs.knots == self.ensemble.knots
            and self.ensemble.takes(columns)
        )
