"""The verb that studies any column of values against prices: ratios."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.errors import RidgepoleError, UsageError
from ridgepole.features.labelled import named_partitions
from ridgepole.features.roles.names import is_sale_date
from ridgepole.features.where import Where
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.pipeline.applying import coordinates, unmet
from ridgepole.report.formats import check_title
from ridgepole.report.pages.sections import render_study
from ridgepole.runner.arguments import keywords
from ridgepole.settings import Settings, require
from ridgepole.standard import PROPERTY_CLASS
from ridgepole.tables import Kind, ReadOptions, Source, Table, open_table
from ridgepole.valuation.evidence.listing import identified
from ridgepole.valuation.ratios.study import RatioStudy, StudyOptions, ratio_study, real_sales
from ridgepole.workers import Progress, Workers, connect, silent


@fork_safe
def ratios(
    table: Any,
    value: str,
    price: str,
    *,
    by: str | None = None,
    trim: bool = False,
    property_class: str | None = None,
    where: str | None = None,
    categorical: str | Sequence[str] = (),
    screen: bool = True,
    report: PathLike | None = None,
    title: str | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> RatioStudy:
    """The IAAO ratio study of a column of values, such as assessments, against a column of sale prices.

    `by` adds a study for each value of a column, or each fifth of a measurement that is not `categorical`. `trim`
    leaves out outlying ratios. `property_class` sets the COD that is accepted, such as "commercial" or
    "residential-rural". Without `screen`, token prices above 0 count. `report` is a page to write.
    """
    options = StudyOptions(by, trim, PROPERTY_CLASS if property_class is None else property_class)
    settings = Settings(where=where, screen=screen, categorical=categorical)
    for name, column in (("value", value), ("price", price)):
        require(name, column, isinstance(column, str), "a column's name")
    check_title(title, report is not None)
    if report is not None:
        check_output(report, [table])

    source = open_table(table, keywords(ReadOptions, reading), expect=[value, price])
    value, price = source.require(value, "--value"), source.require(price, "--price")
    if value == price:
        raise UsageError(
            f'--value and --price are both "{price}". Name the values and the prices that they are to meet.'
        )
    by = None if by is None else source.require(by, "--by")
    codes = tuple(source.require(name, "--categorical") for name in settings.categorical)
    condition = None if settings.where is None else Where.of(settings.where, source)
    kinds: dict[str, Kind | None] = dict.fromkeys(
        [*(condition.columns.values() if condition else ()), *filter(None, [by])]
    )
    kinds |= {value: "number", price: "number"}
    token = None if settings.screen else 0.0
    with connect(None, None, progress or silent) as workers, _read(source, kinds, price, workers, bool(report)) as read:
        frames = (partition.frame() for partition in named_partitions(read, {}))
        frame = pl.concat(map(condition, frames) if condition else frames)
        values, unknown = frame[value].to_numpy(), np.full(frame.height, np.nan)
        # A roll has 0 for a property that it has not valued.
        rows = Scored(frame, frame[price].to_numpy(), np.where(values > 0, values, np.nan), unknown, unknown)
        skipped = unmet(condition, read.rows - frame.height)
        if not frame.height:
            raise RidgepoleError(f"{source.name} has no row{f' that meets --where {where}' if skipped else 's'}.")
        study = ratio_study(rows, frame.height, replace(options, by=by), token, (value, price), codes)
        notes = [*read.notes, *(f"The ratio study leaves out {one}." for one in skipped), *study.notes]
        study = replace(study, set_aside=(*skipped, *study.set_aside), notes=tuple(notes))
        if report is not None:
            sales = identified(real_sales(rows, token)[0], read, 0.0, level=study.median_ratio)
            render_study(study, sales, source.short_name, value, price, title, read.notes).save(report)
    return study


def _read(source: Source, kinds: dict[str, Kind | None], price: str, workers: Workers, for_a_page: bool) -> Table:
    """A page also wants the coordinates and the date of sale, but does without a date that cannot be read."""
    if for_a_page:
        kinds = coordinates(source) | kinds
        try:
            return source.read(dict.fromkeys(filter(is_sale_date, source.names)) | kinds, workers, target=price)
        except RidgepoleError:
            pass
    return source.read(kinds, workers, target=price)
