"""The model file: a zip of JSON and .npy arrays. Loading builds only the classes listed here, and runs no code."""

import importlib
import io
import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ridgepole.errors import RidgepoleError
from ridgepole.features.columns import Raw, Text
from ridgepole.features.encoder import Encoder
from ridgepole.files import PathLike, atomic_write
from ridgepole.pipeline.fitted import Pipeline

FORMAT, VERSION = "ridgepole", 1
INDEX = "model.json"
DTYPES = ("float64", "float32", "int64")
# A class's name and its fields are part of the format. Changing either needs a new VERSION and a migration.
CLASSES = {
    "Pipeline": "pipeline.fitted",
    **dict.fromkeys(("Ranges", "Signs"), "pipeline.ranges"),
    **dict.fromkeys(("Encoder", "Levels"), "features.encoder"),
    "Schema": "features.columns",
    "Layout": "features.matrix",
    "Blend": "models.blend",
    **dict.fromkeys(("Drift", "Drifting"), "models.drift"),
    "Shaper": "models.inputs",
    "LevelValues": "models.levels",
    "TargetScale": "models.target",
    "Basis": "models.least_squares.basis",
    "Equation": "models.least_squares.predictor",
    "Ensemble": "models.network.ensemble",
    **dict.fromkeys(("Network", "ScaledInputs"), "models.network.mlp"),
    **dict.fromkeys(("DeepEnsemble", "EmbeddedInputs"), "models.network.deep"),
    "Metric": "models.kernel.weights",
    "KernelRidge": "models.kernel.fit",
}


def save(pipeline: Pipeline, path: PathLike) -> None:
    arrays: list[Any] = []

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(np.ascontiguousarray(value, value.dtype if value.dtype.kind == "f" else np.int64))
            return {"array": f"arrays/{len(arrays) - 1}.npy"}
        if is_dataclass(value):
            return {
                "class": type(value).__name__,
                "fields": {f.name: plain(getattr(value, f.name)) for f in fields(value)},
            }
        if isinstance(value, dict):
            return {"map": {key: plain(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        value = value.item() if isinstance(value, np.generic) else value
        return None if isinstance(value, float) and not math.isfinite(value) else value

    index = {"format": FORMAT, "version": VERSION, "pipeline": plain(pipeline)}
    # Entries are stored, not deflated, so that a file can never unpack to more than its own size.
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(index))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{number}.npy"), "w", force_zip64=array.nbytes > 2**30) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def is_model_file(path: PathLike) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as stream:
            return stream.read(30 + len(INDEX))[30:] == INDEX.encode() or os.fspath(path).endswith(".ridgepole")
    except OSError:
        return False


def load(path: PathLike) -> Pipeline:
    with _opened(path) as (reader, saved):
        pipeline: Pipeline = reader.build(saved)
        _check(pipeline)
        return pipeline


def describe(path: PathLike) -> tuple[Encoder, dict[str, Any]]:
    """A saved model's Encoder and its `about`, without loading the code that predicts."""
    with _opened(path) as (reader, saved):
        return reader.build(saved["fields"]["encoder"]), reader.build(saved["fields"]["about"])


@contextmanager
def blamed_on(path: PathLike) -> Iterator[None]:
    """A damaged file can fail in any way at all, and each means the same to its owner."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise RidgepoleError(f"Cannot read the model {path}: {error.strerror}.") from None
    except _Newer as newer:
        raise RidgepoleError(
            f"{path} was saved by a newer ridgepole (format version {newer}; this one reads up to {VERSION}). "
            "Upgrade ridgepole to open it."
        ) from None
    except Exception as error:
        if isinstance(error, _Foreign) or not is_model_file(path):
            raise RidgepoleError(f"{path} is not a ridgepole model file.") from None
        raise RidgepoleError(
            f"{path} is damaged, or is not a ridgepole model file ({error}). Restore it or train again."
        ) from None


class _Newer(Exception): ...


class _Foreign(Exception): ...


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple["_Reader", Any]]:
    with blamed_on(path), zipfile.ZipFile(path) as archive:
        reader = _Reader(archive, os.path.getsize(path))
        index = json.loads(reader.entry(INDEX)) if INDEX in archive.namelist() else None
        if not isinstance(index, dict) or index.get("format") != FORMAT:
            raise _Foreign
        if index["version"] > VERSION:
            raise _Newer(index["version"])
        yield reader, index["pipeline"]


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self.archive = archive
        self.allowance = 20 * size + 2**20  # room for a file that was zipped again with compression

    def entry(self, name: str) -> bytes:
        info = self.archive.getinfo(name)
        self.allowance -= info.file_size
        if self.allowance < 0 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it unpacks to far more than its size")
        with self.archive.open(info) as entry:
            return entry.read(info.file_size)

    def array(self, name: str) -> Any:
        stream = io.BytesIO(self.entry(name))
        np.lib.format.read_magic(stream)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.name not in DTYPES or fortran or max(shape, default=0) > self.allowance + len(stream.getvalue()):
            raise ValueError(f"{name} is not a plain array of numbers")
        return np.frombuffer(stream.read(), dtype).reshape(shape).astype(dtype.name)

    def build(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.build, value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return self.array(value["array"])
        if "map" in value:
            return {key: self.build(item) for key, item in value["map"].items()}
        kind = getattr(importlib.import_module(f"ridgepole.{CLASSES[value['class']]}"), value["class"])
        return kind(**{name: self.build(item) for name, item in value["fields"].items()})


def _check(pipeline: Pipeline) -> None:
    """Compiled code trusts its arrays' shapes, so they are checked before it runs; then one row is tried."""
    encoder, layout = pipeline.encoder, pipeline.layout
    row = Raw(encoder.fill[None], tuple(Text([None], np.zeros(1, int)) for _ in encoder.levels))
    sizes = (encoder.encode(row).numbers.shape[1], tuple(len(levels.labels) for levels in encoder.levels))
    names = len(encoder.schema.kinds) == len(encoder.fill) + len(encoder.levels)
    if sizes != (len(layout.center), layout.levels) or not names or not pipeline.predictor.fits(layout):
        raise ValueError("its parts do not fit together")
    pipeline.bounds(row, 0.5)
