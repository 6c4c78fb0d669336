"""Format 2's predictors, with the names that format 3 gives their fields."""

from typing import Any


def renamed_predictor(record: dict[str, Any]) -> dict[str, Any]:
    """A predictor, and those that it wraps."""
    record = dict(record)
    if "inner" in record:
        record["inner"] = renamed_predictor(record["inner"])
    if record["kind"] == "extrapolating":
        ranges = dict(record.pop("reach"))
        ranges["partners"] = ranges.pop("twins")
        record["ranges"] = ranges
    return record
