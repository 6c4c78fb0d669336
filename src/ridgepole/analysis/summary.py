"""What training found, as plain values."""

from dataclasses import asdict, dataclass
from typing import Any

from ridgepole.analysis.coefficients import Coefficients, coefficients_of
from ridgepole.features.encoder import Encoder
from ridgepole.files import PathLike
from ridgepole.models.details import BlendDetails, MemberResult
from ridgepole.pipeline.records import Evaluation, Training
from ridgepole.pipeline.storage import describe, load
from ridgepole.settings import LeastSquares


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
        found |= training.details.to_dict()
        found |= {
            "holds_training_rows": training.details.rows_held > 0,
            "options": training.model.options(),
            "settings": training.settings.saved(),
            "notes": self.notes,
        }
        return found | (self.coefficients.to_dict() if self.coefficients else {})


def summary_of_file(path: PathLike) -> Summary:
    """Only a least-squares model is loaded whole, for its coefficients: the others would load Numba."""
    encoder, training = describe(path)
    return Summary(encoder, training, coefficients_of(load(path)) if isinstance(training.model, LeastSquares) else None)
