"""What training found, as plain values."""

from dataclasses import asdict, dataclass
from typing import Any

from ridgepole.analysis.interpretation.coefficients import Coefficients, coefficients_of
from ridgepole.features.encoders.words import Words
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.files import PathLike
from ridgepole.models.details import BlendDetails, MemberResult
from ridgepole.pipeline.records import Evaluation, Training
from ridgepole.pipeline.storage import describe, load
from ridgepole.settings import FEWEST_ROWS_HELD, LeastSquares


@dataclass(frozen=True)
class Contents:
    """What a model holds that could tell of particular rows."""

    rows: int  # whose features it stores
    centres: int
    row_hashes: int
    level_names: int
    small_levels: dict[str, int]  # by column: levels of one or two rows that have a number of their own
    pooled_levels: int  # and those that have at most a sign
    words: int  # and phrases, each of five rows or more


@dataclass(frozen=True)
class Summary:
    encoder: Encoder
    training: Training
    coefficients: Coefficients | None = None
    reading: tuple[str, ...] = ()  # what reading the table skipped or assumed; not kept in a model file

    @property
    def model(self) -> str:
        return self.training.model.name

    @property
    def notes(self) -> list[str]:
        return [*self.reading, *(self.training.outcome.notes if self.training.outcome else ())]

    @property
    def members(self) -> tuple[MemberResult, ...]:
        return self.training.details.members if isinstance(self.training.details, BlendDetails) else ()

    @property
    def contents(self) -> Contents:
        details, fingerprint = self.training.details, self.training.fingerprint
        levels = {feature.name: own for feature, own in self.encoder.categories}
        small = {name: int((own.counts[: own.own] < FEWEST_ROWS_HELD).sum()) for name, own in levels.items()}
        return Contents(
            details.rows_held,
            details.centres,
            fingerprint.rows if fingerprint and len(fingerprint.sums) > fingerprint.rows else 0,
            sum(len(own.labels) for own in levels.values()),
            {name: count for name, count in small.items() if count},
            sum(len(own.labels) - own.own for own in levels.values()),
            sum(len(own) for e in self.encoder.encoders if isinstance(e, Words) for own in e.vocabularies),
        )

    def evaluation(self, side: str) -> Evaluation | None:
        """Of the tested model, on "train" or "test". A checkpoint from the middle of training has neither."""
        return getattr(self.training.outcome, side, None)

    def to_dict(self) -> dict[str, Any]:
        training, outcome, schema = self.training, self.training.outcome, self.encoder.schema
        found: dict[str, Any] = {"model": self.model, "target": schema.target}
        found |= dict.fromkeys(("rows", "train", "test", "refitted", "table"))
        if outcome:
            found["rows"] = {"train": outcome.train.rows, "test": outcome.test.rows if outcome.test else 0}
            if outcome.validation_rows is not None:
                found["rows"]["validation"] = outcome.validation_rows
            found |= {"train": outcome.train.to_dict(), "test": outcome.test.to_dict() if outcome.test else None}
            found |= {"refitted": outcome.refitted, "table": asdict(outcome.table)}
        found |= {"trained_on": training.rows, "columns": dict(schema.kinds), "left_out": training.left_out}
        found["roles"] = schema.roles.to_dict()
        found |= {"loss": training.loss, "set_aside": training.set_aside}
        found |= {"trend": training.trend and asdict(training.trend), **training.details.to_dict()}
        found |= {
            "holds_training_rows": training.details.rows_held > 0,
            "holds": asdict(self.contents),
            "options": training.model.options(),
            "settings": training.settings.saved(),
            "notes": self.notes,
        }
        return found | (self.coefficients.to_dict() if self.coefficients else {})


def summary_of_file(path: PathLike) -> Summary:
    """Only a least-squares model is loaded whole, for its coefficients: the others would load Numba."""
    encoder, training = describe(path)
    return Summary(encoder, training, coefficients_of(load(path)) if isinstance(training.model, LeastSquares) else None)
