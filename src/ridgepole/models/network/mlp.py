"""`mlp`: one ReLU network, trained as the textbook says."""

import math
import time
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array, scale_of
from ridgepole.errors import Option, Remedy, RidgepoleError
from ridgepole.features.batch import Batch, Layout, Rows
from ridgepole.features.target import IDENTITY, TargetTransform
from ridgepole.models.base import Fit, Job, Predictor, in_slices, sample_limit
from ridgepole.models.details import MLPDetails
from ridgepole.models.inputs.target_encoding import (
    FEW_LEVELS,
    NO_ENCODING,
    TargetEncoder,
    TargetEncoding,
)
from ridgepole.models.network.ensemble import Ensemble
from ridgepole.models.network.training import Examples, Plan, Trainer, initial_parameters
from ridgepole.settings import LEARNING_RATES, LOSSES, MLP, OPTIMIZERS

MOST_WEIGHTS = 100_000_000
FEWEST_TO_CHECK = 30  # with fewer rows, a tenth of them is too few to stop on
HUBER_DELTA = 0.5  # standard deviations of the target: about the error of a fair model
BATCHES = 32  # in an epoch, by default
BATCH_SIZES = (32, 256)  # but within sizes that are neither noisy nor wasteful
# The default patience is the longer of these, since a small table's epoch is only a few steps.
PATIENT_EPOCHS = 10
PATIENT_STEPS = 1000


@dataclass(frozen=True)
class ScaledInputs:
    """Prepares scaled numbers, a 0/1 column for each common level, and large categories' values."""

    center: Annotated[Array, "float64 numbers"]
    factor: Annotated[Array, "float64 numbers"]  # 0 for a constant column, which then has no effect
    categories: Annotated[Array, "int64 indicators"]  # the category that each 0/1 column is of
    codes: Annotated[Array, "int64 indicators"]  # and the level that it marks
    encoding: TargetEncoding

    def __call__(self, batch: Batch, encoded: Array | None = None) -> Array:
        """Return (rows, inputs) float32. Training rows bring their own out-of-fold `encoded`."""
        scaled = batch.numbers - self.center
        scaled *= self.factor
        np.clip(scaled, -1e18, 1e18, out=scaled)  # so that float32 can square them
        indicators = batch.codes[:, self.categories] == self.codes
        if encoded is None:
            encoded = self.encoding(batch)
        width = scaled.shape[1] + indicators.shape[1] + encoded.shape[1]
        out = np.empty((len(batch), width), np.float32)
        return np.concatenate([scaled, indicators, encoded], axis=1, out=out)


@dataclass(frozen=True)
class Network(Predictor):
    """A trained `mlp`: an ensemble of one."""

    inputs: ScaledInputs
    ensemble: Ensemble
    target: TargetTransform

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(self._predict, batch, threads)

    def _predict(self, batch: Batch) -> Array:
        return self.target.back(self.ensemble.mean(self.inputs(batch)))

    def rescaled(self, target: TargetTransform) -> "Network":
        """Return a network that makes the same predictions from outputs on another scale.

        The last layer is linear, so it can take up the change.
        """
        members = self.ensemble.members.copy()
        unit = target.spread or 1.0
        last_layer = members[:, self.ensemble.shape.starts[-2] :]
        last_layer *= self.target.spread / unit
        last_layer[:, -1] += (self.target.center - target.center) / unit
        return Network(self.inputs, replace(self.ensemble, members=members), target)

    def fits(self, numbers: int, levels: tuple[int, ...]) -> bool:
        inputs = self.inputs
        return (
            len(inputs.center) == numbers
            and self.ensemble.embedded == 0
            and self.ensemble.takes(numbers + len(inputs.codes) + len(inputs.encoding.starts))
        )


def fit_mlp(model: MLP, rows: Rows, job: Job, seconds_between_saves: float = 1.0) -> Fit:
    """Train to the last epoch, or until patience or time runs out."""
    training = _start_training(model, rows, job)
    trainer = training.trainer
    saved = -math.inf
    for _ in trainer.bursts():
        job.workers.progress("Training", trainer.step / trainer.plan.steps, training.remark())
        if job.seconds_left() <= 0:
            break
        if job.keep and time.monotonic() - saved > seconds_between_saves:
            job.keep(training.best_so_far())
            saved = time.monotonic()
    return training.best_so_far()


@dataclass(frozen=True)
class _MLPTraining:
    """A network in training, with all that it takes to make a fit of it at any moment."""

    model: MLP
    scale: str  # standard, minmax or none
    untrained: Network
    trainer: Trainer
    batch: Batch  # the training rows, then any validation table's
    validation: Array  # the numbers of the rows that validate

    @property
    def loss_unit(self) -> float:
        """What turns a loss on the scaled target into one in the target's own units."""
        spread = self.untrained.target.spread or 1.0
        return spread if self.model.loss == "mae" else spread**2

    def remark(self) -> str:
        losses = self.trainer.training_losses
        return f"epoch {len(losses)}, loss {losses[-1] * self.loss_unit:.5g}" if losses else ""

    def best_so_far(self) -> Fit:
        trainer = self.trainer
        if trainer.diverged():
            raise self._divergence()
        epochs = len(trainer.training_losses)
        if trainer.plan.patience and trainer.best_round:
            best_epoch = trainer.best_round
            network = self._network(trainer.best)
        else:
            best_epoch = epochs
            network = self._network(trainer.run.parameters)

        details = MLPDetails(
            epochs, best_epoch, len(self.validation), self._history(), rows=len(trainer.run.order)
        )
        chosen = replace(self.model, epochs=max(best_epoch, 1), patience=0)
        if not len(self.validation):
            return Fit(network, details, chosen)
        held_out = network.target.back(network.ensemble.mean(trainer.validation.inputs))
        return Fit(network, details, chosen, self.batch[self.validation], held_out)

    def _network(self, parameters: Array) -> Network:
        ensemble = self.untrained.ensemble.with_members([parameters])
        network = replace(self.untrained, ensemble=ensemble)
        if self.scale == "minmax":  # whose center and spread would give away two rows' targets
            return network.rescaled(IDENTITY.scaled(self.batch.y))
        return network

    def _history(self) -> Array:
        """Return each epoch's training loss, and its validation loss or NaN."""
        trainer = self.trainer
        history = np.full((len(trainer.training_losses), 2), np.nan)
        history[:, 0] = trainer.training_losses
        history[: len(trainer.validation_losses), 1] = trainer.validation_losses
        return history * self.loss_unit

    def _divergence(self) -> RidgepoleError:
        epoch = max(len(self.trainer.training_losses), 1)
        rate = self.trainer.plan.rate
        safer = min(rate / 10, LEARNING_RATES[self.model.optimizer])
        scaling = Remedy(", or ", Option("scale", "standard")) if self.scale == "none" else ""
        return RidgepoleError(
            f"Training diverged by epoch {epoch}: the learning rate {rate:g} is too high.",
            Remedy(" Try ", Option("learning_rate", float(f"{safer:g}")), scaling, "."),
        )


def _start_training(model: MLP, rows: Rows, job: Job) -> _MLPTraining:
    """Set validation rows aside, scale the inputs and the target, and draw the first weights."""
    layout = rows.layout
    scale = rows.options.scale
    indicators = sum(min(levels, FEW_LEVELS) for levels in layout.levels)
    batch = rows.sample(sample_limit(layout, indicators))
    validating = np.zeros(len(batch), bool)
    can_spare_a_fold = len(batch) >= FEWEST_TO_CHECK and np.ptp(batch.fold) > 0
    if rows.validation is None and model.patience != 0 and can_spare_a_fold:
        validating = batch.fold == batch.fold.max()

    scaled, inputs = _learn_inputs(batch, layout, scale, validating)
    target = IDENTITY.scaled(batch.y, scale)
    huber_delta = HUBER_DELTA * float(target.forward(batch.y).std()) or 1.0
    if rows.validation is not None:
        inputs = np.concatenate([inputs, scaled(rows.validation)])
        validating = np.arange(len(inputs)) >= len(batch)
        batch = Batch.join([batch, rows.validation])
    train = np.flatnonzero(~validating)
    validation = np.flatnonzero(validating)

    ensemble = _architecture(model, inputs.shape[1])
    random = np.random.default_rng(job.seed)
    trainer = Trainer(
        ensemble.shape,
        _plan(model, len(train), huber_delta),
        Examples.of(inputs, target.forward(batch.y), batch),
        train,
        validation,
        parameters=initial_parameters(ensemble.shape, random),
        seed=int(random.integers(2**62)),
    )
    return _MLPTraining(model, scale, Network(scaled, ensemble, target), trainer, batch, validation)


def _learn_inputs(
    batch: Batch, layout: Layout, scale: str, held_out: Array
) -> tuple[ScaledInputs, Array]:
    """Learn how to prepare inputs, and prepare these rows' with no trace of `held_out` targets."""
    center, spread = scale_of(batch.numbers, scale)
    flags = slice(len(spread) - layout.flags, None)  # marks of a gap, which keep a step of 1
    spread[flags] = spread[flags] > 0
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)

    indicators = [
        (category, code)
        for category, levels in enumerate(layout.levels)
        if levels > 1
        for code in range(min(levels, FEW_LEVELS))
    ]
    categories, codes = np.array(indicators, np.int64).reshape(-1, 2).T.copy()

    encoding = NO_ENCODING
    out_of_fold = None
    if layout.most_levels > FEW_LEVELS:
        standard = (batch.numbers - layout.center) / np.maximum(batch.numbers.std(axis=0), 1e-300)
        encoder = TargetEncoder.of(batch, standard, layout, FEW_LEVELS + 1)
        encoding, _ = encoder.learn()
        _, out_of_fold = encoder.learn(held_out)
    inputs = ScaledInputs(center, factor, categories, codes, encoding)
    return inputs, inputs(batch, out_of_fold)


def _architecture(model: MLP, inputs: int) -> Ensemble:
    hidden: Any = model.hidden
    weights = sum(below * above for below, above in pairwise((inputs, *hidden, 1)))
    if weights > MOST_WEIGHTS:
        raise RidgepoleError(
            f"That network has over {MOST_WEIGHTS:,} weights, the limit.",
            Remedy(" Use a smaller ", Option("hidden"), "."),
        )
    return Ensemble(inputs, hidden, relu=True)


def _plan(model: MLP, rows: int, huber_delta: float) -> Plan:
    """Turn the user's settings into a plan, with defaults that suit this many rows."""
    batch = model.batch_size
    if batch is None:
        batch = np.clip(2 ** round(np.log2(rows / BATCHES)), *BATCH_SIZES)
    batch = min(int(batch) or rows, rows)  # 0 means every row
    steps_an_epoch = math.ceil(rows / batch)
    patience = model.patience
    if patience is None:
        patience = max(PATIENT_EPOCHS, math.ceil(PATIENT_STEPS / steps_an_epoch))
    return Plan(
        optimizer=OPTIMIZERS.index(model.optimizer),
        rate=float(model.learning_rate or LEARNING_RATES[model.optimizer]),
        batch=batch,
        steps=min(steps_an_epoch * int(model.epochs), 2**62),  # compiled code counts in int64
        round=steps_an_epoch,
        patience=int(patience),
        loss=LOSSES.index(model.loss),
        huber_delta=huber_delta,
    )
