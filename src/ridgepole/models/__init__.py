"""Arrays in, predictions out. Nothing here knows a file or a column's name."""

from functools import partial

from ridgepole.features.matrix import Rows
from ridgepole.models.base import Fit, Job
from ridgepole.models.blend import fit_blend
from ridgepole.models.drift import with_drift
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.settings import MLP, Deep, Kernel, Linear, Model, Polynomial, Ridge


def fit_model(model: Model, rows: Rows, job: Job) -> Fit:
    # Numba takes a while to load, so only the models that need it import it.
    match model:
        case Linear() | Ridge() | Polynomial(degree=0 | 1):
            return fit_least_squares(model, rows, job)
        case Polynomial():
            return with_drift(partial(fit_least_squares, model), rows, job)
        case MLP():
            from ridgepole.models.network.mlp import fit_mlp

            return with_drift(partial(fit_mlp, model), rows, job)
        case Deep():
            from ridgepole.models.network.deep import fit_deep

            return with_drift(fit_deep, rows, job)
        case Kernel():
            from ridgepole.models.kernel.fit import fit_kernel

            return with_drift(partial(fit_kernel, model), rows, job)
    return fit_blend(model, rows, job, fit_model)
