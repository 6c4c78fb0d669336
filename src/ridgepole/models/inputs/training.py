"""Learning the inputs of `deep` and `kernel`, and the training rows' own values of them.

An encoding is learned from the target. So a training row gets the values that the other folds give
it, and a fit that holds some rows out has its encodings learned again without them.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.batch import Batch, Layout
from ridgepole.models.additive.terms import is_sparse
from ridgepole.models.inputs.directions import Directions
from ridgepole.models.inputs.joint_encoding import JointEncoder
from ridgepole.models.inputs.target_encoding import NO_ENCODING, TargetEncoder
from ridgepole.models.inputs.topics import learn_topics
from ridgepole.models.inputs.transform import InputTransform, scaled_numbers
from ridgepole.models.recipes import DirectionKind

FEWEST_LEVELS = 3  # to encode; two levels have no order to learn
REMEMBERED_CELLS = 500_000  # in an encoding that is kept for each fold; larger ones are not


def has_levels_to_encode(layout: Layout) -> bool:
    return layout.most_levels >= FEWEST_LEVELS


@dataclass(frozen=True)
class TrainingInputs:
    """An InputTransform, and what the training rows give it."""

    transform: InputTransform
    encoders: tuple[TargetEncoder | JointEncoder, ...]
    numbers: Array  # the table's, the topics, and then the encoders' out-of-fold values
    encoded: int = 0  # how many of those last there are
    remembered: dict[bytes, Array] = field(default_factory=dict)  # their values, by held-out rows

    def __getstate__(self) -> dict[str, Any]:
        """What is remembered stays behind: other threads add to it while this goes to a cluster."""
        return vars(self) | {"remembered": {}}

    @staticmethod
    def learn(batch: Batch, layout: Layout) -> "TrainingInputs":
        directions = Directions.learn(batch.numbers)
        has_levels = has_levels_to_encode(layout)
        jointly = is_sparse(layout)
        if not has_levels and not jointly:
            return TrainingInputs(
                InputTransform.learn(batch.numbers, directions), (), batch.numbers
            )

        # An encoding measures what a fit of the numbers leaves. Only the joint one follows curves.
        if jointly:
            scaled = scaled_numbers(batch.numbers)
        else:
            scaled = InputTransform.learn(batch.numbers).of(batch.numbers)[0]
        by_level = TargetEncoder.of(batch, scaled, layout, FEWEST_LEVELS)

        encoders: list[TargetEncoder | JointEncoder] = []
        out_of_fold = []
        encoding = NO_ENCODING
        joint = None
        if has_levels:
            encoding, values = by_level.learn()
            encoders.append(by_level)
            out_of_fold.append(values)
        if jointly:
            together = JointEncoder.of(by_level.batch, layout)
            joint, values = together.learn()
            encoders.append(together)
            out_of_fold.append(values)

        topics = learn_topics(batch, layout)
        numbers = np.hstack([batch.numbers, *(text(batch) for text in topics), *out_of_fold])
        encoded = sum(values.shape[1] for values in out_of_fold)
        transform = InputTransform.learn(numbers, directions, encoded)
        transform = replace(transform, encoding=encoding, joint=joint, topics=topics)
        return TrainingInputs(transform, tuple(encoders), numbers, encoded)

    def with_directions(self, kind: DirectionKind, seed: int) -> "TrainingInputs":
        """These inputs with their whitened directions kept, turned at random, or left out."""
        old = self.transform
        if kind == "principal" or old.directions is None:
            return self
        directions = old.directions.rotated(seed) if kind == "rotated" else None
        new = InputTransform.learn(self.numbers, directions, self.encoded)
        new = replace(new, encoding=old.encoding, joint=old.joint, topics=old.topics)
        return replace(self, transform=new)

    def without(self, held_out: Array) -> Array:
        """`numbers`, with no trace of these rows' targets."""
        if not self.encoders or not held_out.any():
            return self.numbers
        return np.hstack([self.numbers[:, : -self.encoded], self._encoded_without(held_out)])

    def bounded_without(self, held_out: Array) -> tuple[Array, Array]:
        """Only the transform's columns that `without` changes: their places and bounded values."""
        whole = self.transform
        among_encoded = whole.columns - (self.numbers.shape[1] - self.encoded)
        own = np.flatnonzero((among_encoded >= 0) & (among_encoded < self.encoded))
        part = InputTransform(
            NO_ENCODING,
            None,
            among_encoded[own],
            whole.center[own],
            whole.spread[own],
            whole.knots[own],
            whole.counts[own],
        )
        return own, part.of(self._encoded_without(held_out))[0]

    def _encoded_without(self, held_out: Array) -> Array:
        key = np.packbits(held_out).tobytes()
        if key in self.remembered:
            return self.remembered[key]
        values = np.hstack([encoder.learn(held_out)[1] for encoder in self.encoders])
        if values.size <= REMEMBERED_CELLS:
            self.remembered[key] = values
        return values
