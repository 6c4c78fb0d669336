"""Arrays in, predictions out. Nothing here knows a file or a column's name."""

from functools import partial

from ridgepole.features.batch import Rows
from ridgepole.models.base import Fit, Job
from ridgepole.models.blend.fit import fit_blend
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.models.recipes import DeepRecipe, KernelRecipe
from ridgepole.models.stages.trend import with_trend
from ridgepole.settings import MLP, Assisted, Deep, Kernel, Linear, Model, Polynomial, Ridge
from ridgepole.workers import load_scipy


def fit_model(model: Model, rows: Rows, job: Job) -> Fit:
    # Numba takes a while to load, so only the models that need it import it.
    match model:
        case Assisted():
            load_scipy()
            from ridgepole.models.auto import fit_assisted

            return fit_assisted(partial(_fit_member, model), rows, job)
        case Linear() | Ridge() | Polynomial(degree=0 | 1):
            return _fit_as_given(model, rows, job)
    return with_trend(partial(_fit_as_given, model), rows, job)


def _fit_member(model: Model, rows: Rows, job: Job) -> Fit:
    if not (rows.layout.median and not rows.layout.relative and isinstance(model, Ridge | Deep | Kernel)):
        return _fit_as_given(model, rows, job)
    from ridgepole.models.stages.median import for_the_median

    return for_the_median(partial(_fit_as_given, model), rows, job, squares=not isinstance(model, Deep))


def _fit_as_given(model: Model, rows: Rows, job: Job) -> Fit:
    match model:
        case Linear() | Ridge() | Polynomial():
            return fit_least_squares(model, rows, job)
        case MLP():
            from ridgepole.models.network.mlp import fit_mlp

            return fit_mlp(model, rows, job)
        case Deep():
            from ridgepole.models.network.deep import fit_deep

            return fit_deep(model if isinstance(model, DeepRecipe) else DeepRecipe(), rows, job)
        case Kernel():
            from ridgepole.models.kernel.fit import fit_kernel

            return fit_kernel(model if isinstance(model, KernelRecipe) else KernelRecipe(model.keep_rows), rows, job)
    return fit_blend(model, rows, job, _fit_member)
