"""A model file of format 2, rewritten as format 3. Its predictions stay as they were."""

from collections.abc import Callable
from typing import Any

from ridgepole.arrays import Array
from ridgepole.pipeline.migrations.predictors import renamed_predictor


def from_format_2(saved: Any, fetch: Callable[[str], Array]) -> dict[str, Any]:
    saved = saved | {"predictor": renamed_predictor(saved["predictor"])}
    return saved | {"encoder": saved["encoder"] | {"lone_values": None}}
