"""What training found, as plain values."""

from dataclasses import dataclass
from typing import Any

from ridgepole.analysis.coefficients import Coefficients, coefficients_of
from ridgepole.analysis.metrics import Evaluation
from ridgepole.features.encoder import Encoder
from ridgepole.files import PathLike
from ridgepole.pipeline.storage import describe, load

_SHOWN = (
    "alpha",
    "degree",
    "shrink",
    "epochs",
    "best_epoch",
    "validation_rows",
    "networks",
    "leaves",
    "members",
)


@dataclass(frozen=True)
class Summary:
    encoder: Encoder
    about: dict[str, Any]  # a Pipeline's
    coefficients: Coefficients | None = None
    reading: tuple[str, ...] = ()  # what reading the table skipped or assumed; not kept in a model file

    @property
    def model(self) -> str:
        return str(self.about["model"])

    @property
    def details(self) -> dict[str, Any]:
        return dict(self.about["details"])

    @property
    def notes(self) -> list[str]:
        return [*self.reading, *self.about.get("notes", ())]

    @property
    def holds_rows(self) -> bool:
        """Whether the model needs its training rows' features in order to predict."""
        members = self.details.get("members", ())
        return self.model == "kernel" or any(m["model"] == "kernel" and m["share"] for m in members)

    def evaluation(self, side: str) -> Evaluation | None:
        """Of the tested model, on "train" or "test". A checkpoint from the middle of training has neither."""
        return Evaluation(**self.about[side]) if self.about.get(side) else None

    def to_dict(self) -> dict[str, Any]:
        about, schema = self.about, self.encoder.schema
        found = {"model": self.model, "target": schema.target, "rows": about.get("split")}
        found |= {key: about.get(key) for key in ("train", "test", "refitted", "table")}
        found |= {"trained_on": about["rows"], "columns": dict(schema.kinds), "left_out": about["left_out"]}
        found |= {key: self.details[key] for key in _SHOWN if key in self.details}
        found |= {
            "holds_training_rows": self.holds_rows,
            "options": about["options"],
            "settings": about["settings"],
            "notes": self.notes,
        }
        return found | (self.coefficients.to_dict() if self.coefficients else {})


def summary_of_file(path: PathLike) -> Summary:
    """Only a least-squares model is loaded whole, for its coefficients: the others would load Numba."""
    encoder, about = describe(path)
    return Summary(encoder, about, coefficients_of(load(path)) if "intercept" in about.get("options", ()) else None)
