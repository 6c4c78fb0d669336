"""A model file of format 1, rewritten as format 2. Its predictions stay as they were."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.features.encoding.training_range import TrainingRange
from ridgepole.pipeline.fingerprint import Fingerprint
from ridgepole.pipeline.fitted import LARGEST
from ridgepole.tables import Convention

# For each class that format 1 named: the fields that it gains, and those that have new names.
_RECORDS: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
    "Equation": ({"kind": "least squares"}, {}),
    "Network": ({"kind": "network"}, {}),
    "DeepEnsemble": ({"kind": "network ensemble"}, {}),
    "KernelRidge": ({"kind": "kernel ridge"}, {"shaper": "transform", "metric": "kernel"}),
    "Blend": ({"kind": "blend", "limits": None}, {"shares": "weights"}),
    "Drifting": ({"kind": "with trend"}, {"drift": "trend"}),
    "Ranges": (
        {"logged": False, "holds_prediction": False, "strata": None},
        {"signs": "features", "positive": "never_negative"},
    ),
    "Shaper": ({"directions": None, "joint": None, "topics": []}, {"levels": "encoding"}),
    "Schema": (
        {"mixed": [], "worded": [], "free": [], "plausible": [], "convention": vars(Convention())},
        {},
    ),
    "ScaledInputs": ({}, {"levels": "encoding"}),
    "EmbeddedInputs": ({}, {"shaper": "transform"}),
}
_AS_TRAINED: dict[str, dict[str, Any]] = {
    "auto": {"keep_rows": True, "loss": "mse"},
    "kernel": {"keep_rows": True, "loss": "mse"},
    "deep": {"loss": "mse"},
}
_BUCKETS = (
    2**16
)  # format 1 kept whole hashes of a few rows; with this many buckets they still seldom meet


def from_format_1(saved: Any, fetch: Callable[[str], Array]) -> dict[str, Any]:
    old = _unwrapped(saved, fetch)
    about, gain = old["about"], old["log_gain"]
    marks = old["marks"]
    fingerprint = Fingerprint.of(marks, min(len(marks) / about["rows"], 1), _BUCKETS)
    return {
        "encoder": _encoder(old["encoder"]),
        "target": {
            "power": 1 if gain is None else 0,
            "center": 0,
            "spread": 1,
            "gain": 1 if gain is None else gain,
        },
        "predictor": old["predictor"],
        "intervals": old["ranges"]
        and old["ranges"] | {"independent": len(old["ranges"]["scores"])},
        "training": {
            "model": {
                "kind": about["model"],
                **about["options"],
                **_AS_TRAINED.get(about["model"], {}),
            },
            **{name: about[name] for name in ("settings", "rows", "left_out")},
            "target_mean": _number(about["target_mean"]),
            "details": _details(about["model"], about["details"], about["rows"]),
            "fingerprint": vars(fingerprint),
            "outcome": _outcome(about) if "table" in about else None,
            "loss": about["options"].get("loss", "mse"),
            "set_aside": 0,
            "trend": None,
            "profile": _profile(old["encoder"], about["rows"]),
        },
        "floor": -LARGEST,
        "token": None,
    }


def _unwrapped(value: Any, fetch: Callable[[str], Array]) -> Any:
    if isinstance(value, list):
        return [_unwrapped(item, fetch) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return fetch(value["array"])
    if "map" in value:
        return {key: _unwrapped(item, fetch) for key, item in value["map"].items()}
    added, renames = _RECORDS.get(value["class"], ({}, {}))
    record = added | {
        renames.get(name, name): _unwrapped(item, fetch) for name, item in value["fields"].items()
    }
    if value["class"] == "Basis":  # `intercept=0` was stored as it was given
        record["baseline"] = bool(record["baseline"])
    return record


def _number(value: float | None) -> float:
    """Format 1 wrote null for a number that was not finite."""
    return np.nan if value is None else value


def _encoder(old: dict[str, Any]) -> dict[str, Any]:
    schema = old["schema"]
    encoders = [
        ({"kind": "numbers"}, schema["numbers"]),
        ({"kind": "dates", "cycles": old["cycles"]}, schema["dates"]),
        ({"kind": "gap flags", "columns": old["flagged"]}, old["flagged"]),
        (
            {
                "kind": "categories",
                "levels": [c | {"own": len(c["labels"]), "pool": False} for c in old["levels"]],
            },
            schema["texts"],
        ),
    ]
    imputer = {"median": old["fill"]} | {
        name: old[name] for name in ("floor", "ceiling", "low", "high")
    }
    return {
        "schema": schema,
        "imputer": imputer,
        "encoders": [encoder for encoder, columns in encoders if len(columns)],
        "usual": vars(TrainingRange.between(old["low"], old["high"])),
        "examples": {},
    }


def _profile(old: dict[str, Any], rows: int) -> dict[str, Any]:
    """It kept only each number's range and median, and whether there were gaps."""
    gaps = np.where(np.isnan(old["low"]), 1.0, 0.0)
    gaps[np.array(old["flagged"], int)] = np.nan
    return {
        "quantiles": np.array([old["low"], old["fill"], old["high"]]),
        "gaps": gaps,
        "rows": rows,
    }


def _details(model: str, old: dict[str, Any], rows: int) -> dict[str, Any]:
    new: dict[str, Any] = {"rows": old.get("rows", rows), "rows_held": 0, "centres": 0}
    if model == "auto":
        members = [
            {"model": m["model"], "weight": m["share"], "rmse": m["rmse"], "rows": m["rows"]}
            for m in old["members"]
        ]
        held = sum(m["rows"] for m in members if m["model"] == "kernel" and m["weight"])
        return new | {"kind": "blend details", "members": members, "rows_held": held}
    if model == "kernel":
        return new | {
            "kind": "kernel ridge details",
            "leaves": old["leaves"],
            "rows_held": old["rows"],
        }
    if model == "deep":
        return new | {"kind": "network ensemble details", "networks": old["networks"]}
    if model == "mlp":
        kept = {name: old[name] for name in ("epochs", "best_epoch", "validation_rows", "history")}
        return new | {"kind": "network details", **kept}
    errors = None
    if "std_errors" in old:
        errors = {
            "classical": old["std_errors"],
            "robust": old["robust_std_errors"],
            "degrees_of_freedom": old["freedom"],
        }
    new |= {name: old.get(name) for name in ("alpha", "degree", "shrink")}
    return new | {
        "kind": "least squares details",
        "coefficients": old["weights"],
        "standard_errors": errors,
    }


def _outcome(about: dict[str, Any]) -> dict[str, Any]:
    def evaluation(old: dict[str, Any]) -> dict[str, Any]:
        errors = ("mse", "rmse", "mae")
        return old | {
            **{name: _number(old[name]) for name in errors},
            "baseline": old["baseline"] | {name: _number(old["baseline"][name]) for name in errors},
            "metrics": {name: _number(value) for name, value in old["metrics"].items()},
            **dict.fromkeys(
                (
                    "ratio_study",
                    "comparison",
                    "median_percent_error",
                    "within_10_percent",
                    "median_ratio",
                )
            ),
        }

    return {
        **{name: about[name] for name in ("table", "refitted", "interrupted", "notes")},
        "train": evaluation(about["train"]),
        "test": about["test"] and evaluation(about["test"]),
        "validation_rows": about["split"].get("validation"),
        "period": None,
        "market_levels": [],
        "set_aside": None,
    }
