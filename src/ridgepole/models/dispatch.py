"""Which function fits each kind of model.

Numba takes a while to load, so only the models that need it import it.
"""

from functools import partial

from ridgepole.features.batch import Rows
from ridgepole.models.base import Fit, Job
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.models.stages.driver import fit_in_stages
from ridgepole.models.stages.trend import TrendStage
from ridgepole.settings import MLP, Assisted, Linear, Model, Polynomial, Ridge
from ridgepole.workers import load_scipy


def fit_model(model: Model, rows: Rows, job: Job) -> Fit:
    match model:
        case Linear() | Ridge() | Polynomial(degree=0 | 1):  # a line carries its own trend on
            return fit_least_squares(model, rows, job)
        case Polynomial():
            return fit_in_stages([TrendStage], partial(fit_least_squares, model), rows, job)
        case MLP():
            from ridgepole.models.network.mlp import fit_mlp

            return fit_in_stages([TrendStage], partial(fit_mlp, model), rows, job)
        case Assisted():
            load_scipy()
            from ridgepole.models.auto import fit_auto

            return fit_auto(model, rows, job)
    raise TypeError(f"{model!r} is no model")
