"""`auto`: ridge, `kernel` and `deep`, blended by their errors on rows that they did not train on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.features.matrix import Batch, InMemoryRows, Layout, Rows
from ridgepole.models.base import Fit, Job, Predictor, kernel_limit, sample_limit, shaped
from ridgepole.models.drift import with_drift
from ridgepole.models.least_squares.fit import fit_least_squares
from ridgepole.settings import Ridge

KERNEL_ROWS = 60_000  # beyond this, more rows cost the kernel more than they add to the blend
LEAST_SHARE = 0.05
NOISY = 0.06  # of the target's variance, left unexplained by the kernel
Fitter = Callable[[Rows, Job], Fit]


@dataclass(frozen=True)
class Blend:
    members: tuple[Predictor, ...]
    shares: Array

    def predict(self, batch: Batch, threads: int = 1) -> Array:
        total: Any = 0.0
        for member, share in zip(self.members, self.shares.tolist(), strict=True):
            total = total + share * member.predict(batch, threads)
        return total

    def fits(self, layout: Layout) -> bool:
        return shaped(self.shares, "float64", len(self.members) or -1) and all(m.fits(layout) for m in self.members)


def fit_auto(rows: Rows, job: Job, shares: dict[str, float] | None = None, ridge: Fitter | None = None) -> Fit:
    """Given `shares`, and the `ridge` that goes with them, nothing is chosen: only those members are fitted."""
    from ridgepole.models.kernel.fit import fit_kernel
    from ridgepole.models.network.deep import fit_deep

    batch = rows.sample(sample_limit(rows.layout))
    some = evenly(len(batch), min(KERNEL_ROWS, kernel_limit(rows.layout)))
    everything = InMemoryRows(batch, rows.layout, rows.validation)
    checked = batch[some] if rows.validation is None else rows.validation
    inner = replace(job, keep=None)
    fits = {"ridge": ridge(rows, inner) if ridge else fit_least_squares(Ridge(), rows, inner, checked)}
    fits["ridge"].details["rows"] = rows.count
    if batch.y.min() == batch.y.max() or fits["ridge"].held_out is None:
        shares = {"ridge": 1.0}

    def wanted(name: str) -> bool:
        if job.keep and not ridge:
            job.keep(_blend(fits, checked, shares))
        return name in (shares or [name]) and (ridge is not None or job.seconds_left() > 0)

    if wanted("kernel"):
        fits["kernel"] = with_drift(fit_kernel, replace(everything, batch=batch[some]), inner.share(0.4))
    if wanted("deep"):
        known = fits["kernel"].held_out if "kernel" in fits else None
        errors = np.zeros(1) if known is None else np.nan_to_num(known - checked.y)
        noisy = bool(np.mean(errors**2) > NOISY * checked.y.var())
        deep = fits["deep"] = with_drift(partial(fit_deep, noisy=noisy), everything, inner)
        if rows.validation is None and deep.held_out is not None:
            fits["deep"] = replace(deep, held_out=deep.held_out[some])
    return _blend(fits, checked, shares)


def _blend(fits: dict[str, Fit], checked: Batch, shares: dict[str, float] | None) -> Fit:
    held = {
        name: fit.held_out
        for name, fit in fits.items()
        if fit.held_out is not None and len(fit.held_out) == len(checked)
    }
    known = np.isfinite(sum(held.values(), np.zeros(len(checked))))
    weight = checked.relative_weight()
    errors = {name: ((values - checked.y) * np.sqrt(weight))[known] for name, values in held.items()}
    if shares is None:
        spread = {name: fit.details.get("disagreement", 0.0) for name, fit in fits.items()}
        shares = choose_shares(errors, spread) if known.sum() >= 3 else {"ridge": 1.0}
    members = [
        {
            "model": name,
            "share": shares.get(name, 0.0),
            "rmse": float(np.sqrt(np.mean(errors[name] ** 2))) if name in errors and known.any() else None,
            "rows": fit.details["rows"],
        }
        for name, fit in fits.items()
    ]
    blend = Blend(tuple(fits[name].predictor for name in shares), np.array(list(shares.values())))
    held_out: Any = sum(share * held[name] for name, share in shares.items()) if set(shares) <= set(held) else None

    def again(rows: Rows, job: Job) -> Fit:
        return fit_auto(rows, job, shares, fits["ridge"].again)

    return Fit(blend, checked, held_out, {"members": members}, again)


def choose_shares(errors: dict[str, Array], disagreement: dict[str, float]) -> dict[str, float]:
    """The mix with the least squared error, pulled toward equal shares by as much as the errors leave in doubt.

    A row's held-out error for an ensemble is one network's, which exceeds the ensemble's by their `disagreement`.
    """
    names = list(errors)
    residuals = np.array([errors[name] for name in names])
    rows = residuals.shape[1]
    products = residuals @ residuals.T / rows
    products -= np.diag([min(disagreement[name], 0.3 * products[i, i]) for i, name in enumerate(names)])
    if len(names) == 1 or not products[0, 0] > 0:
        return {"ridge": 1.0}
    pull = np.zeros_like(products)
    if len(names) == 3:  # ridge is pulled toward nothing, the other two toward each other
        best = residuals[1:].mean(axis=0)
        for direction in (np.array([0, 1, -1]), np.array([2, 0, 0])):
            apart = direction @ residuals - (2 * best if direction[0] else 0)
            pull += np.outer(direction, direction) * (apart * best).std() / np.sqrt(rows)
    candidates = []
    for size in range(1, len(names) + 1):
        for members in map(list, combinations(range(len(names)), size)):
            shares = np.zeros(len(names))
            shares[members] = np.linalg.pinv((products + pull)[np.ix_(members, members)]).sum(axis=1)
            if shares.sum() > 0 and (shares[members] >= LEAST_SHARE * shares.sum()).all():
                candidates.append(shares / shares.sum())
    shares = min(candidates, key=lambda shares: shares @ (products + pull) @ shares)
    if not _clearly_better(shares @ residuals, residuals[0]):  # only a line is safe beyond the training range
        return {"ridge": 1.0}
    return {name: float(share) for name, share in zip(names, shares, strict=True) if share}


def _clearly_better(blend: Array, line: Array) -> bool:
    """By over two standard errors, in squared errors or in absolute ones, which a few wild rows cannot swamp."""
    ratio = np.mean(blend**2) / np.mean(line**2)
    gains = (line**2 - blend**2, abs(line) - abs(blend))
    significant = any(gain.mean() > 2.3 * gain.std() / np.sqrt(len(gain)) for gain in gains)
    return bool(ratio < (0.997 if significant else 0.4))
