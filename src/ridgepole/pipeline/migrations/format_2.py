"""A model file of format 2, rewritten as format 3. Its predictions stay as they were."""

from collections.abc import Callable
from typing import Any

from ridgepole.arrays import Array
from ridgepole.pipeline.migrations.predictors import renamed_predictor
from ridgepole.pipeline.migrations.roles import with_roles


def from_format_2(saved: Any, fetch: Callable[[str], Array]) -> dict[str, Any]:
    saved = with_roles(saved, fetch)
    saved = saved | {"predictor": renamed_predictor(saved["predictor"])}
    schema = with_date_forms(saved["encoder"]["schema"])
    return saved | {"encoder": saved["encoder"] | {"lone_values": None, "schema": schema}}


def with_date_forms(schema: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept the form of six-digit dates as a `date_format`, which still reads them."""
    return schema | {"convention": schema["convention"] | {"forms": {}, "periods": {}}}
