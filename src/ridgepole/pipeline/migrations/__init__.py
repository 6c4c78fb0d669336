"""Opening a model file of an earlier format. Each step rewrites one format as the next."""

from collections.abc import Callable
from typing import Any

from ridgepole.arrays import Array
from ridgepole.pipeline.migrations.format_1 import from_format_1
from ridgepole.pipeline.migrations.format_2 import from_format_2

STEPS = (from_format_1, from_format_2)


def migrated(saved: Any, version: int, fetch: Callable[[str], Array]) -> Any:
    """A file's pipeline in today's format. `fetch` gives one of the file's arrays by its name."""
    if version < 1:
        raise ValueError(f"there is no format {version}")
    for step in STEPS[version - 1 :]:
        saved = step(saved, fetch)
    return saved
