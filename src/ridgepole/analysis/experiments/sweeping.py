"""Training and validation error along one setting, and what they show."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from ridgepole.analysis.experiments.curves import Scene

SIDES = ("train", "validation", "test", "truth")
# For each setting that has one, the end of its rising values at which the model is simplest.
SIMPLEST = {"degree": 0, "hidden": 0, "alpha": -1}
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
        if isinstance(self.value, tuple):  # the widths of hidden layers
            return "×".join(map(str, self.value))
        return f"{self.value:.10g}"

    def to_dict(self) -> dict[str, Any]:
        entry = {"value": self.value}
        for side in SIDES:
            rmse = getattr(self, side)
            entry[side] = None if rmse is None else {"mse": rmse * rmse, "rmse": rmse}
        return entry | {"standard_error": self.standard_error, "failure": self.failure}


@dataclass(frozen=True, repr=False)
class Sweep:
    """One model, fitted at each of several values of the setting `over`."""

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
        """The name of what was varied, in words."""
        names = {
            "rows": "number of rows",
            "hidden": "hidden width",
            "learning-rate": "learning rate",
        }
        return names.get(self.over, self.over)

    @property
    def best_step(self) -> Step:
        """The simplest whose validation error is within one standard error of the lowest."""
        if self.over not in SIMPLEST:
            return self.lowest_step
        near = self._at_most(self._within_one_standard_error)
        return self.steps[near[SIMPLEST[self.over]]]

    @property
    def lowest_step(self) -> Step:
        """The step with the lowest validation error; of those equal to rounding, the first."""
        lowest = min(step.validation for step in self.steps if step.validation is not None)
        scale = max(step.train or 0 for step in self.steps)
        return self.steps[self._at_most(lowest * (1 + 1e-9) + 1e-12 * scale)[0]]

    @property
    def _within_one_standard_error(self) -> float:
        return (self.lowest_step.validation or 0) + self.lowest_step.standard_error

    def _at_most(self, limit: float) -> list[int]:
        """The places of the steps whose validation error is no more than `limit`."""
        errors = (step.validation for step in self.steps)
        return [at for at, error in enumerate(errors) if error is not None and error <= limit]

    @property
    def best(self) -> Any:
        return self.best_step.value

    @property
    def lowest(self) -> Any:
        return self.lowest_step.value

    @property
    def sides(self) -> list[str]:
        """The kinds of error that were measured."""
        return [side for side in SIDES if getattr(self.best_step, side) is not None]

    def table(self) -> pl.DataFrame:
        values = [step.label if self.over == "hidden" else step.value for step in self.steps]
        errors = {
            f"{side}_rmse": [getattr(step, side) for step in self.steps] for side in self.sides
        }
        return pl.DataFrame({self.over: values} | errors, strict=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "over": self.over,
            "model": self.model,
            "target": self.target,
            "rows": self.rows,
            "validated": self.validated,
            "results": [step.to_dict() for step in self.steps],
            "best": self.best,
            "lowest": self.lowest,
            "verdict": self.verdict,
        }

    @property
    def verdict(self) -> str:
        """What the errors show, in a sentence or two."""
        if self.over == "rows":
            return self._learning_curve_verdict()
        faults = [
            f"{fault}s at {', '.join(step.label for step in steps)}"
            for fault, steps in self._faults().items()
            if steps
        ]
        verdict = "No value clearly underfits or overfits."
        if faults:
            verdict = f"The model {'; '.join(faults)}."

        lowest = self.lowest_step
        if self.best_step is not lowest:
            return (
                f"{verdict} The error is lowest at {lowest.label}, "
                f"but {self.best_step.label} is simpler and within a standard error."
            )
        at_an_end = len(self.steps) > 2 and lowest in (self.steps[0], self.steps[-1])
        if faults and at_an_end and lowest.value != 0:
            return f"{verdict} The best is at the end, so try beyond it."
        return verdict

    def _learning_curve_verdict(self) -> str:
        last: Any = [step for step in self.steps if step.failure is None][-1]
        if last.validation > APART * last.train:
            return f"At {last.label} rows the model still overfits, so more rows should help."
        return (
            f"At {last.label} rows the two errors have met, "
            "so more rows will not help this model much."
        )

    def _faults(self) -> dict[str, list[Step]]:
        """The steps that are clearly worse than the lowest, by what went wrong."""
        lowest: Any = self.lowest_step
        sound = self._at_most(max(CLEARLY * lowest.validation, self._within_one_standard_error))
        faults: dict[str, list[Step]] = {"underfit": [], "overshoot": [], "overfit": [], "fail": []}
        for at, step in enumerate(self.steps):
            if step.failure:
                faults["fail"].append(step)
            elif sound[0] <= at <= sound[-1]:
                continue  # a poor step between two sound ones was only unlucky
            elif step.train <= lowest.train:  # it fits the training rows, so it has fitted noise
                faults["overfit"].append(step)
            elif self.over == "learning-rate" and step.value > lowest.value:
                faults["overshoot"].append(step)
            else:
                faults["underfit"].append(step)
        return faults
