"""The model file: a zip of JSON and .npy arrays. Loading it runs no code."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError
from ridgepole.features.columns.schema import Raw
from ridgepole.features.encoding.encoder import Encoder
from ridgepole.features.encoding.warning import row_warnings
from ridgepole.files import PathLike, atomic_write
from ridgepole.models.details import LeastSquaresDetails
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.pipeline.format import from_json, to_json
from ridgepole.pipeline.migrations import migrated
from ridgepole.pipeline.records import Training

FORMAT, VERSION = "ridgepole", 3
INDEX = "model.json"
DTYPES = ("float64", "float32", "int64")
EXPANSION = 20  # times its size that a file may unpack to, in case it was zipped with compression


def save(pipeline: Pipeline, path: PathLike) -> None:
    arrays: dict[str, Array] = {}

    def store(array: Array) -> str:
        name = f"arrays/{len(arrays)}.npy"
        arrays[name] = np.ascontiguousarray(
            array, array.dtype if array.dtype.kind == "f" else np.int64
        )
        return name

    index = {"format": FORMAT, "version": VERSION, "pipeline": to_json(pipeline, store)}
    # Entries are stored, not deflated, so that a file can never unpack to more than its own size.
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(index))
        for name, array in arrays.items():
            with archive.open(
                zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30
            ) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def is_model_file(path: PathLike) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as stream:
            return stream.read(30 + len(INDEX))[30:] == INDEX.encode() or os.fspath(path).endswith(
                ".ridgepole"
            )
    except OSError:
        return False


def load(path: PathLike) -> Pipeline:
    with _opened(path) as (reader, saved):
        pipeline: Pipeline = from_json(Pipeline, saved, reader.array, "pipeline")
        _check(pipeline)
        return pipeline


def describe(path: PathLike) -> tuple[Encoder, Training]:
    """Two parts of a saved pipeline, without loading the code that predicts."""
    with _opened(path) as (reader, saved):
        encoder = from_json(Encoder, saved["encoder"], reader.array, "pipeline.encoder")
        _typical_row(encoder)
        return encoder, from_json(Training, saved["training"], reader.array, "pipeline.training")


@contextmanager
def _blamed_on(path: PathLike) -> Iterator[None]:
    """A damaged file can fail in any way at all, and each means the same to its owner."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise RidgepoleError(f"Cannot read the model {path}: {error.strerror}.") from None
    except _Newer as newer:
        raise RidgepoleError(
            f"{path} was saved by a newer ridgepole (format version {newer}; "
            f"this one reads up to {VERSION}). Upgrade ridgepole to open it."
        ) from None
    except Exception as error:
        if isinstance(error, _Foreign) or not is_model_file(path):
            raise RidgepoleError(f"{path} is not a ridgepole model file.") from None
        raise RidgepoleError(
            f"{path} is damaged, or is not a ridgepole model file ({error}). "
            "Restore it or train again."
        ) from None


class _Newer(Exception): ...


class _Foreign(Exception): ...


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple["_Reader", Any]]:
    path = os.path.expanduser(path)
    with _blamed_on(path), zipfile.ZipFile(path) as archive:
        reader = _Reader(archive, os.path.getsize(path))
        index = json.loads(reader.entry(INDEX)) if INDEX in archive.namelist() else None
        if not isinstance(index, dict) or index.get("format") != FORMAT:
            raise _Foreign
        if index["version"] > VERSION:
            raise _Newer(index["version"])
        yield reader, migrated(index["pipeline"], index["version"], reader.array)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self.archive = archive
        self.allowance = EXPANSION * size + 2**20

    def entry(self, name: str) -> bytes:
        info = self.archive.getinfo(name)
        self.allowance -= info.file_size
        if self.allowance < 0 or info.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            raise ValueError("it unpacks to far more than its size")
        with self.archive.open(info) as entry:
            return entry.read(info.file_size)

    def array(self, name: str) -> Any:
        stream = io.BytesIO(self.entry(name))
        np.lib.format.read_magic(stream)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        if (
            dtype.name not in DTYPES
            or fortran
            or max(shape, default=0) > self.allowance + len(stream.getvalue())
        ):
            raise ValueError(f"{name} is not a plain array of numbers")
        return np.frombuffer(stream.read(), dtype).reshape(shape).astype(dtype.name)


def _typical_row(encoder: Encoder) -> Raw:
    """Also checks that the encoder's parts agree with each other, by encoding it."""
    schema, row = encoder.schema, encoder.typical_row()
    batch, columns = encoder.encode(row), (*schema.numbers, *schema.dates, *schema.texts)
    if (
        (batch.numbers.shape[1], batch.codes.shape[1])
        != (len(encoder.numbers), len(encoder.levels))
        or len(encoder.levels) != len(schema.categories) + len(schema.mixed)
        or len(row_warnings(encoder, row)) != 1
        or not len(columns) == len(schema.kinds) == row.numbers.shape[1] + len(row.texts)
        or not {*schema.clock} <= {*schema.numbers, *schema.dates}
        or not {*columns} <= {*schema.table} - {schema.target}
    ):
        raise ValueError("its columns do not fit together")
    return row


def _check(pipeline: Pipeline) -> None:
    """Checks that the records agree with each other, which compiled code will trust."""
    encoder, details = pipeline.encoder, pipeline.training.details
    row = _typical_row(encoder)
    if not pipeline.predictor.fits(len(encoder.numbers), encoder.sizes):
        raise ValueError("its parts do not fit together")
    if isinstance(details, LeastSquaresDetails) and (equation := pipeline.equation):
        errors = details.standard_errors
        if len(details.coefficients) != len(equation.weights) or (
            errors and (len(errors.robust), len(equation.effects)) != (len(equation.weights), 0)
        ):
            raise ValueError("its coefficients do not fit its terms")
    if (profile := pipeline.training.profile) and profile.quantiles.shape[1] != len(
        encoder.measured_columns
    ):
        raise ValueError("its profile does not fit its columns")
    if np.isnan(pipeline.predict(row)).any():
        raise ValueError("it gives no prediction")
    pipeline.bounds(row, 0.5)
