"""What a trained model can say of itself, with no new table."""

import numpy as np
import polars as pl

from ridgepole.analysis.interpretation.coefficients import Coefficients, coefficients_of
from ridgepole.analysis.summary import Summary
from ridgepole.errors import RidgepoleError
from ridgepole.features.splitting.sides import ROW
from ridgepole.models.details import MLPDetails
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.runner.context import Context
from ridgepole.training.train import Trained


def summary(context: Context) -> Summary:
    pipeline = context.pipeline
    notes = context.trained.notes if context.trained else ()
    return Summary(pipeline.encoder, pipeline.training, coefficients_of(pipeline), notes)


def held_out_rows(trained: Trained | None) -> pl.DataFrame:
    if trained is None or trained.test_rows is None:
        raise RidgepoleError(
            "This Runner has no held-out rows: it was loaded from a file, or its test_size is 0."
        )
    frame = trained.test_rows.frame
    return frame[[name for name in frame.columns if name != ROW]]  # `drop` hangs after a fork


def coefficients(pipeline: Pipeline) -> Coefficients:
    """The terms of a least-squares model, of which the first is the intercept."""
    found = coefficients_of(pipeline)
    if found is None:
        raise RidgepoleError(
            "Only linear, ridge and polynomial models have coefficients, "
            f"and this is {pipeline.training.model.name}."
        )
    return found


def weights_by_name(pipeline: Pipeline) -> dict[str, float]:
    """Every coefficient but the intercept."""
    found = coefficients(pipeline)
    return dict(zip(found.names[1:], found.values[1:].tolist(), strict=True))


def loss_history(pipeline: Pipeline) -> pl.DataFrame:
    training = pipeline.training
    if not isinstance(training.details, MLPDetails):
        raise RidgepoleError(f"Only an mlp has a loss history, and this is {training.model.name}.")
    losses = training.details.history  # (epochs, 2)
    columns = {
        "epoch": np.arange(1, len(losses) + 1),
        "training": losses[:, 0],
        "validation": losses[:, 1],
    }
    return pl.DataFrame(columns, nan_to_null=True)
