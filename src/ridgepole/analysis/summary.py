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
    # Levels of one or two rows: by column, those that have a number of their own; and in all,
    # those that have at most a sign.
    small_levels: dict[str, int]
    pooled_levels: int
    words: int  # and phrases, each of five rows or more


@dataclass(frozen=True)
class Summary:
    """How a model was trained and how well it did. It can be read without the model's weights."""

    encoder: Encoder
    training: Training
    coefficients: Coefficients | None = None
    # What reading the table skipped or assumed. A model file does not keep this.
    reading: tuple[str, ...] = ()

    @property
    def model(self) -> str:
        return self.training.model.name

    @property
    def notes(self) -> list[str]:
        outcome = self.training.outcome
        return [*self.reading, *(outcome.notes if outcome else ())]

    @property
    def members(self) -> tuple[MemberResult, ...]:
        """The models in a blend. Any other model has none."""
        details = self.training.details
        return details.members if isinstance(details, BlendDetails) else ()

    @property
    def contents(self) -> Contents:
        categories = {feature.name: levels for feature, levels in self.encoder.categories}
        small_levels = {
            name: int((levels.counts[: levels.own] < FEWEST_ROWS_HELD).sum())
            for name, levels in categories.items()
        }
        vocabularies = [
            vocabulary
            for encoder in self.encoder.encoders
            if isinstance(encoder, Words)
            for vocabulary in encoder.vocabularies
        ]
        # With fewer rows than sums, the sums can be solved for each row's hash.
        fingerprint = self.training.fingerprint
        solvable = fingerprint and len(fingerprint.sums) > fingerprint.rows
        return Contents(
            rows=self.training.details.rows_held,
            centres=self.training.details.centres,
            row_hashes=fingerprint.rows if fingerprint and solvable else 0,
            level_names=sum(len(levels.labels) for levels in categories.values()),
            small_levels={name: count for name, count in small_levels.items() if count},
            pooled_levels=sum(len(levels.labels) - levels.own for levels in categories.values()),
            words=sum(map(len, vocabularies)),
        )

    def evaluation(self, side: str) -> Evaluation | None:
        """The tested model's errors on "train" or "test". A checkpoint has neither."""
        return getattr(self.training.outcome, side, None)

    def to_dict(self) -> dict[str, Any]:
        training = self.training
        schema = self.encoder.schema
        return {
            "model": self.model,
            "target": schema.target,
            **self._outcome(),
            "trained_on": training.rows,
            "columns": dict(schema.kinds),
            "roles": schema.roles.to_dict(),
            "left_out": training.left_out,
            "loss": training.loss,
            "set_aside": training.set_aside,
            "trend": training.trend and asdict(training.trend),
            **training.details.to_dict(),
            "holds_training_rows": training.details.rows_held > 0,
            "holds": asdict(self.contents),
            "options": training.model.options(),
            "settings": training.settings.saved(),
            "notes": self.notes,
            **(self.coefficients.to_dict() if self.coefficients else {}),
        }

    def _outcome(self) -> dict[str, Any]:
        """What is known once training has ended. For a checkpoint, each value is None."""
        outcome = self.training.outcome
        if outcome is None:
            return dict.fromkeys(("rows", "train", "test", "refitted", "table"))
        rows = {"train": outcome.train.rows, "test": outcome.test.rows if outcome.test else 0}
        if outcome.validation_rows is not None:
            rows["validation"] = outcome.validation_rows
        return {
            "rows": rows,
            "train": outcome.train.to_dict(),
            "test": outcome.test.to_dict() if outcome.test else None,
            "refitted": outcome.refitted,
            "table": asdict(outcome.table),
        }


def summary_of_file(path: PathLike) -> Summary:
    """A model file's summary.

    Only a least-squares model is loaded whole, for its coefficients. The others would load Numba.
    """
    encoder, training = describe(path)
    if not isinstance(training.model, LeastSquares):
        return Summary(encoder, training)
    return Summary(encoder, training, coefficients_of(load(path)))
