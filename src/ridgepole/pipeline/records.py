"""How a pipeline was trained, and what that found. All of it goes into the model file."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypedDict

from ridgepole.arrays import Array
from ridgepole.features.encoding.profile import Profile
from ridgepole.features.roles.assign import IDENTIFIER
from ridgepole.models.details import Details
from ridgepole.pipeline.fingerprint import Fingerprint
from ridgepole.settings import Model, Settings
from ridgepole.tables.words import counted, listed

NAMED_ROWS = 5


class Baseline(TypedDict):
    mse: float
    rmse: float
    mae: float
    r2: float | None


@dataclass(frozen=True)
class Evaluation:
    rows: int
    mse: float
    rmse: float
    mae: float
    r2: float | None  # None where the targets are all the same, as for a single row
    rmse_error: float | None  # the standard error of `rmse`, from the luck of which rows these are
    coverage: float | None  # the share of rows inside their ranges
    level: float
    baseline: Baseline  # the same errors for always guessing the training mean
    metrics: dict[str, float] = field(default_factory=dict)  # the user's own
    ratio_study: Any = None  # added for one answer, and never stored
    seen_share: float = 0.0  # about how many of these rows the model was trained on, as a share
    notes: tuple[str, ...] = ()
    # Under the relative loss, with r = prediction / price: the median of 100 |r − 1|, the share of
    # rows for which that is within 10, and the median of r.
    median_percent_error: float | None = None
    within_10_percent: float | None = None
    median_ratio: float | None = None
    comparison: Any = None  # with another model or a column of values; never stored either

    def to_dict(self) -> dict[str, Any]:
        added = {"ratio_study": self.ratio_study, "comparison": self.comparison}
        found = asdict(replace(self, **dict.fromkeys(added)))  # type: ignore[arg-type]
        found = {key: value for key, value in found.items() if key not in added}
        return found | {key: value.to_dict() for key, value in added.items() if value}


@dataclass(frozen=True)
class SetAside:
    """Rows that were not used, for one reason. It holds their places, and none of their values."""

    reason: str  # follows "rows with"
    rows: int
    first: tuple[int, ...] = ()  # a few of them, counted from 1

    @staticmethod
    def of(reason: str, positions: Array) -> "list[SetAside]":
        """One, or none if there are no `positions`."""
        first = tuple((positions[:NAMED_ROWS] + 1).tolist())
        return [SetAside(reason, len(positions), first)] if first else []

    @property
    def named(self) -> str:
        rows = listed([str(row) for row in self.first], NAMED_ROWS, self.rows)
        return f"{'row' if self.rows == 1 else 'rows'} {rows}" if self.first else ""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"first": list(self.first)}

    def __str__(self) -> str:
        return f"{counted(self.rows, 'row')} with {self.reason}" + (
            f" ({self.named})" if self.first else ""
        )


@dataclass(frozen=True)
class TableRead:
    name: str
    format: str
    rows: int


@dataclass(frozen=True)
class Outcome:
    """What is known once training has ended. The errors are the tested model's."""

    table: TableRead
    train: Evaluation
    test: Evaluation | None
    validation_rows: int | None  # of a table given for that
    refitted: bool
    interrupted: bool
    notes: tuple[str, ...]
    period: tuple[float, float] | None = (
        None  # of a clock of several columns: the first and last day, since 1970
    )
    market_levels: tuple[
        float, ...
    ] = ()  # the mean prediction for the same rows in each period of the market index
    set_aside: tuple[SetAside, ...] | None = None  # a file of format 1 did not record them


@dataclass(frozen=True)
class Trend:
    """How the market is carried on past the last training row."""

    forecast: str
    slope: float  # in a year, or in one unit of a time that is no date
    relative: bool  # the slope is a share, and not an amount


@dataclass(frozen=True)
class Training:
    model: Model
    settings: Settings
    rows: int
    target_mean: float
    left_out: dict[str, str]  # each column, and why
    details: Details
    fingerprint: Fingerprint | None = None
    outcome: Outcome | None = None  # a checkpoint from the middle of training has none
    loss: str = "mse"
    set_aside: int = 0  # rows
    trend: Trend | None = None
    profile: Profile | None = None

    @property
    def identifiers(self) -> list[str]:
        """The columns that were left out as such."""
        return [name for name, why in self.left_out.items() if why == IDENTIFIER]

    @property
    def logged(self) -> bool:
        """Whether the model learned the target's logarithm."""
        return self.settings.log_target or self.loss == "relative"
