"""`mlp`: one ReLU network, trained as the textbook says."""

import time
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from ridgepole.arrays import Array, scale_of
from ridgepole.errors import RidgepoleError
from ridgepole.features.batch import Batch, Layout, Rows
from ridgepole.features.target import IDENTITY, TargetTransform
from ridgepole.models.base import Fit, Job, Predictor, in_slices, sample_limit
from ridgepole.models.details import MLPDetails
from ridgepole.models.inputs.target_encoding import FEW_LEVELS, NO_ENCODING, TargetEncoder, TargetEncoding
from ridgepole.models.network.ensemble import Ensemble, examples
from ridgepole.models.network.training import Plan, Trainer, initial_parameters
from ridgepole.settings import LEARNING_RATES, LOSSES, MLP, OPTIMIZERS

MOST_WEIGHTS = 100_000_000
FEWEST_TO_CHECK = 30  # with fewer rows, a tenth of them is too few to stop on
HUBER_DELTA = 0.5  # standard deviations of the target: about the error of a fair model
BATCHES, BATCH_SIZES = 32, (32, 256)  # in an epoch, within sizes that are neither noisy nor wasteful
PATIENT_EPOCHS, PATIENT_STEPS = 10, 1000  # whichever is longer; a small table's epoch is only a few steps
SAVE_EVERY = 1.0  # seconds


@dataclass(frozen=True)
class ScaledInputs:
    """Scaled numbers, a 0/1 column for each common level, and values for categories with many levels."""

    center: Annotated[Array, "float64 numbers"]
    factor: Annotated[Array, "float64 numbers"]  # 0 for a constant column, which then has no effect
    categories: Annotated[Array, "int64 indicators"]  # with `codes`, the level that each 0/1 column marks
    codes: Annotated[Array, "int64 indicators"]
    encoding: TargetEncoding

    def __call__(self, batch: Batch, level_columns: Array | None = None) -> Array:
        scaled = batch.numbers - self.center
        scaled *= self.factor
        indicators = batch.codes[:, self.categories] == self.codes
        extra = self.encoding(batch) if level_columns is None else level_columns
        out = np.empty((len(batch), scaled.shape[1] + indicators.shape[1] + extra.shape[1]), np.float32)
        return np.concatenate([np.clip(scaled, -1e18, 1e18, out=scaled), indicators, extra], axis=1, out=out)


@dataclass(frozen=True)
class Network(Predictor):
    inputs: ScaledInputs
    ensemble: Ensemble
    target: TargetTransform

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        return in_slices(lambda rows: self.target.back(self.ensemble.mean(self.inputs(rows))), batch, threads)

    def rescaled(self, target: TargetTransform) -> "Network":
        """The same predictions from outputs on another scale. The last layer is linear, so it takes up the change."""
        members, unit = self.ensemble.members.copy(), target.spread or 1.0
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


def _learn_inputs(batch: Batch, layout: Layout, scale: str, held_out: Array) -> tuple[ScaledInputs, Array]:
    center, spread = scale_of(batch.numbers, scale)
    spread[len(spread) - layout.flags :] = spread[len(spread) - layout.flags :] > 0
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    indicators = [(c, code) for c, n in enumerate(layout.levels) if n > 1 for code in range(min(n, FEW_LEVELS))]
    encoding, out_of_fold = NO_ENCODING, None
    if layout.most_levels > FEW_LEVELS:
        standard = (batch.numbers - layout.center) / np.maximum(batch.numbers.std(axis=0), 1e-300)
        encoder = TargetEncoder.of(batch, standard, layout, FEW_LEVELS + 1)
        encoding, out_of_fold = encoder.learn()[0], encoder.learn(held_out)[1]
    categories, codes = np.array(indicators, np.int64).reshape(-1, 2).T.copy()
    inputs = ScaledInputs(center, factor, categories, codes, encoding)
    return inputs, inputs(batch, out_of_fold)


def _plan(model: MLP, rows: int, huber_delta: float) -> Plan:
    batch = (
        int(np.clip(2 ** round(np.log2(rows / BATCHES)), *BATCH_SIZES))
        if model.batch_size is None
        else model.batch_size
    )
    batch = min(int(batch) or rows, rows)
    per_epoch = -(-rows // batch)
    patience = max(PATIENT_EPOCHS, -(-PATIENT_STEPS // per_epoch)) if model.patience is None else int(model.patience)
    rate = float(model.learning_rate or LEARNING_RATES[model.optimizer])
    steps = min(per_epoch * int(model.epochs), 2**62)
    return Plan(
        OPTIMIZERS.index(model.optimizer),
        rate,
        batch,
        steps,
        per_epoch,
        patience,
        LOSSES.index(model.loss),
        huber_delta,
    )


def fit_mlp(model: MLP, rows: Rows, job: Job) -> Fit:
    layout = rows.layout
    indicators = sum(min(levels, FEW_LEVELS) for levels in layout.levels)
    batch = rows.sample(sample_limit(layout, indicators))
    stops = rows.validation is None and model.patience != 0 and len(batch) >= FEWEST_TO_CHECK and np.ptp(batch.fold)
    validating = batch.fold == batch.fold.max() if stops else np.zeros(len(batch), bool)
    scaled, inputs = _learn_inputs(batch, layout, rows.options.scale, validating)
    target = IDENTITY.scaled(batch.y, rows.options.scale)
    huber_delta = HUBER_DELTA * float(target.forward(batch.y).std()) or 1.0
    if rows.validation is not None:
        inputs = np.concatenate([inputs, scaled(rows.validation)])
        validating = np.arange(len(inputs)) >= len(batch)
        batch = Batch.join([batch, rows.validation])
    train, validation = np.flatnonzero(~validating), np.flatnonzero(validating)

    hidden: Any = model.hidden
    if sum(a * b for a, b in zip((inputs.shape[1], *hidden), (*hidden, 1), strict=True)) > MOST_WEIGHTS:
        raise RidgepoleError(f"That network has over {MOST_WEIGHTS:,} weights, the limit. Use a smaller --hidden.")
    ensemble = Ensemble(inputs.shape[1], hidden, relu=True)
    plan, random = _plan(model, len(train), huber_delta), np.random.default_rng(job.seed)
    data = examples(inputs, target.forward(batch.y), batch)
    start = initial_parameters(ensemble.shape, random)
    trainer = Trainer(ensemble.shape, plan, data, train, validation, start, int(random.integers(2**62)))
    unit = (target.spread or 1.0) ** (1 if model.loss == "mae" else 2)

    def best_so_far() -> Fit:
        history = np.full((len(trainer.training_losses), 2), np.nan)
        history[:, 0], history[: len(trainer.validation_losses), 1] = trainer.training_losses, trainer.validation_losses
        if trainer.diverged():
            scale_hint = ", or --scale standard" if rows.options.scale == "none" else ""
            raise RidgepoleError(
                f"Training diverged by epoch {max(len(history), 1)}: the learning rate {plan.rate:g} is too high. "
                f"Try --learning-rate {min(plan.rate / 10, LEARNING_RATES[model.optimizer]):g}{scale_hint}."
            )
        stopped_early = bool(plan.patience and trainer.best_round)
        kept, epoch = (trainer.best, trainer.best_round) if stopped_early else (trainer.run.parameters, len(history))
        network = Network(scaled, replace(ensemble, members=kept[None].copy()), target)
        if rows.options.scale == "minmax":  # whose center and spread would give away two rows' targets
            network = network.rescaled(IDENTITY.scaled(batch.y))
        details = MLPDetails(len(history), epoch, len(validation), history * unit, rows=len(train))
        fit = Fit(network, details, replace(model, epochs=max(epoch, 1), patience=0))
        if not len(validation):
            return fit
        return replace(
            fit, validation=batch[validation], held_out=target.back(network.ensemble.mean(inputs[validation]))
        )

    saved = -np.inf
    for _ in trainer.bursts():
        losses = trainer.training_losses
        remark = f"epoch {len(losses)}, loss {losses[-1] * unit:.5g}" if losses else ""
        job.workers.progress("Training", trainer.step / plan.steps, remark)
        if job.seconds_left() <= 0:
            break
        if job.keep and time.monotonic() - saved > SAVE_EVERY:
            job.keep(best_so_far())
            saved = time.monotonic()
    return best_so_far()
