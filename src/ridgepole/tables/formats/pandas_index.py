"""The index that pandas and Dask store beside a frame's columns, in Parquet and in Arrow.

It labels the rows, and often tells the order that they were once sorted in. No model sees the
index of a frame, so none may see it because the frame was saved.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

# These names survive a library, such as Polars, that drops pandas' metadata.
_NAMELESS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def index_columns(written: Sequence[Any], names: Sequence[str], metadata: str | None) -> set[str]:
    """Those of `names` that hold the index. `written` are the same columns' names as stored."""
    listed = _levels(metadata)
    return {
        name
        for name, stored in zip(names, map(str, written), strict=True)
        if stored in listed or _NAMELESS_INDEX.fullmatch(stored)
    }


def named_ranges(metadata: str | None, rows: int) -> dict[str, range]:
    """A named index that counts evenly, such as ids from 1 up. pandas stores only its ends."""
    ranges = {
        str(level["name"]): range(level["start"], level["stop"], level["step"])
        for level in _levels(metadata)
        if isinstance(level, dict) and level["name"] is not None
    }
    # The metadata is out of date if another library has since taken rows away.
    return {name: labels for name, labels in ranges.items() if len(labels) == rows}


def _levels(metadata: str | None) -> list[str | dict[str, Any]]:
    """Each level of the index: the name of its column, or the description of a range."""
    return json.loads(metadata or "{}").get("index_columns", [])
