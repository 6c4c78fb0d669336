"""Training and validation error along one setting, and what they show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.curves import Scene

SIDES = ("train", "validation", "test", "truth")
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
        """The lowest validation error; of those that are equal to rounding, the first."""
        errors = [np.inf if step.validation is None else step.validation for step in self.steps]
        least = min(errors) * (1 + 1e-9) + 1e-12 * max(step.train or 0 for step in self.steps)
        return next(step for step, error in zip(self.steps, errors, strict=True) if error <= least)

    @property
    def best(self) -> Any:
        return self.best_step.value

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
            results.append({"value": step.value, **sides, "failure": step.failure})
        found = {key: getattr(self, key) for key in ("over", "model", "target", "rows", "validated")}
        return found | {"results": results, "best": self.best, "verdict": self.verdict}

    @property
    def verdict(self) -> str:
        best: Any = self.best_step
        worse = [s for s in self.steps if s.validation is None or s.validation > CLEARLY * best.validation]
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
        if not said:
            return "No value clearly underfits or overfits: each is within 10% of the best."
        at_end = len(self.steps) > 2 and best in (self.steps[0], self.steps[-1]) and best.value != 0
        return f"The model {'; '.join(said)}." + (" The best is at the end, so try beyond it." if at_end else "")
