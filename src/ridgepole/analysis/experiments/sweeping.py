"""Training and validation error along one setting, and what they show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.experiments.curves import Scene

SIDES = ("train", "validation", "test", "truth")
SIMPLEST = {"degree": 0, "hidden": 0, "alpha": -1}  # which end of the rising values that is, where one is
APART = 1.15  # a validation error this many times the training error has not met it
CLEARLY = 1.1  # an error this many times the best is worse, and not just unlucky


@dataclass(frozen=True)
class Step:
    """The RMSEs at one value. `failure` says why there are none."""

    value: Any
    train: float | None = None
    validation: float | None = None
    test: float | None = None
    truth: float | None = None
    failure: str | None = None
    standard_error: float = 0.0  # of `validation`, from the luck of which rows those are

    @property
    def label(self) -> str:
        value = self.value
        return "×".join(map(str, value)) if isinstance(value, tuple) else f"{value:.10g}"


@dataclass(frozen=True, repr=False)
class Sweep:
    over: str
    model: str
    target: str
    steps: list[Step]  # by rising value
    rows: dict[str, int]
    validated: str  # how the validation error was measured
    scene: Scene | None  # with one feature: the points, and each value's fitted curve
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Sweep(over={self.over!r}, best={self.best!r})"

    @property
    def setting(self) -> str:
        names = {"rows": "number of rows", "hidden": "hidden width", "learning-rate": "learning rate"}
        return names.get(self.over, self.over)

    @property
    def best_step(self) -> Step:
        """The simplest whose validation error is within one standard error of the lowest."""
        near = [s for s in self.steps if s.validation is not None and s.validation <= self._within_luck]
        return near[SIMPLEST[self.over]] if self.over in SIMPLEST else self.lowest_step

    @property
    def _within_luck(self) -> float:
        return (self.lowest_step.validation or 0) + self.lowest_step.standard_error

    @property
    def lowest_step(self) -> Step:
        """The lowest validation error; of those that are equal to rounding, the first."""
        errors = [np.inf if step.validation is None else step.validation for step in self.steps]
        least = min(errors) * (1 + 1e-9) + 1e-12 * max(step.train or 0 for step in self.steps)
        return next(step for step, error in zip(self.steps, errors, strict=True) if error <= least)

    @property
    def best(self) -> Any:
        return self.best_step.value

    @property
    def lowest(self) -> Any:
        return self.lowest_step.value

    @property
    def sides(self) -> list[str]:
        return [side for side in SIDES if getattr(self.best_step, side) is not None]

    def table(self) -> pl.DataFrame:
        values = [step.label if self.over == "hidden" else step.value for step in self.steps]
        errors = {f"{side}_rmse": [getattr(step, side) for step in self.steps] for side in self.sides}
        return pl.DataFrame({self.over: values} | errors, strict=False)

    def to_dict(self) -> dict[str, Any]:
        results = []
        for step in self.steps:
            errors = {side: getattr(step, side) for side in SIDES}
            sides = {side: None if e is None else {"mse": e * e, "rmse": e} for side, e in errors.items()}
            results.append(
                {"value": step.value, **sides, "standard_error": step.standard_error, "failure": step.failure}
            )
        found = {key: getattr(self, key) for key in ("over", "model", "target", "rows", "validated")}
        return found | {"results": results, "best": self.best, "lowest": self.lowest, "verdict": self.verdict}

    @property
    def verdict(self) -> str:
        best: Any = self.lowest_step
        limit = max(CLEARLY * best.validation, self._within_luck)
        sound = [at for at, s in enumerate(self.steps) if s.validation is not None and s.validation <= limit]
        # One that lies between two sound values was only unlucky.
        worse = [s for at, s in enumerate(self.steps) if s.failure or not sound[0] <= at <= sound[-1]]
        if self.over == "rows":
            last: Any = [step for step in self.steps if step.failure is None][-1]
            if last.validation > APART * last.train:
                return f"At {last.label} rows the model still overfits, so more rows should help."
            return f"At {last.label} rows the two errors have met, so more rows will not help this model much."
        # A value that is worse on the training rows too has failed to fit; any other has fitted noise.
        fitted = [step for step in worse if step.train is not None]
        faults = {"underfit": [s for s in fitted if s.train > best.train]}
        if self.over == "learning-rate":  # a rate that is too high fits badly by overshooting
            faults["overshoot"] = [s for s in faults["underfit"] if s.value > best.value]
            faults["underfit"] = [s for s in faults["underfit"] if s.value < best.value]
        faults["overfit"] = [s for s in fitted if s.train <= best.train]
        faults["fail"] = [s for s in worse if s.failure]
        said = [f"{fault}s at {', '.join(s.label for s in steps)}" for fault, steps in faults.items() if steps]
        found = f"The model {'; '.join(said)}." if said else "No value clearly underfits or overfits."
        if self.best_step is not best:
            simpler = self.best_step.label
            return f"{found} The error is lowest at {best.label}, but {simpler} is simpler and within a standard error."
        at_end = said and len(self.steps) > 2 and best in (self.steps[0], self.steps[-1]) and best.value != 0
        return f"{found} The best is at the end, so try beyond it." if at_end else found
