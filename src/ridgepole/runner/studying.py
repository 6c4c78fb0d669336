"""The verb that studies any column of values against prices: ratios."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.metrics import Scored
from ridgepole.errors import Message, Option, RidgepoleError, UsageError
from ridgepole.features.columns.roles import Roles
from ridgepole.features.labelled import named_partitions
from ridgepole.features.where import Where
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.pipeline.applying import unmet
from ridgepole.pipeline.records import SetAside
from ridgepole.report.formats import check_title
from ridgepole.report.pages.study import render_study
from ridgepole.runner.arguments import keywords
from ridgepole.settings import Settings, require
from ridgepole.standard import PROPERTY_CLASS
from ridgepole.tables import Kind, ReadOptions, Source, Table, open_table
from ridgepole.tables.words import counted
from ridgepole.valuation.describing import described
from ridgepole.valuation.evidence.listing import identified
from ridgepole.valuation.ratios.exclusions import real_sales
from ridgepole.valuation.ratios.study import RatioStudy, StudyOptions, ratio_study
from ridgepole.workers import Progress, connect, silent

Kinds = dict[str, Kind | None]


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
    """The IAAO ratio study of a column of values, such as assessments, against one of sale prices.

    `by` adds a study for each value of a column, or each fifth of a measurement that is not
    `categorical`. `trim` leaves out outlying ratios. `property_class` sets the COD that is
    accepted, such as "commercial" or "residential-rural". Without `screen`, token prices above 0
    count. `report` is a page to write.
    """
    options = StudyOptions(by, trim, PROPERTY_CLASS if property_class is None else property_class)
    settings = Settings(where=where, screen=screen, categorical=categorical)
    require("value", value, isinstance(value, str), "a column's name")
    require("price", price, isinstance(price, str), "a column's name")
    check_title(title, report is not None)
    if report is not None:
        check_output(report, [table])

    source = open_table(table, keywords(ReadOptions, reading), expect=[value, price])
    value, price = _value_and_price(source, value, price)
    if by is not None:
        options = replace(options, by=source.require(by, Option("by")))
    codes = tuple(source.require(name, Option("categorical")) for name in settings.categorical)
    condition = None if where is None else Where.of(where, source)
    kinds = _kinds_to_read(value, price, options.by, condition)
    token = None if settings.screen else 0.0  # None has the study find the largest token price

    with (
        connect(None, None, progress or silent) as workers,
        source.read(kinds, workers, target=price) as read,
    ):
        frame = _rows_that_meet(condition, read)
        rows = _as_scored(frame, value, price)
        study = ratio_study(rows, frame.height, options, token, (value, price), codes)
        skipped = unmet(condition, read.rows - frame.height)
        study = _with_notes(study, read.notes, skipped)
        if report is not None:
            real, *_ = real_sales(rows, token)
            sales = described(real, read, Roles(), price)
            sales = identified(sales, read, 0.0, aim=study.median_ratio)
            page = render_study(study, sales, source.short_name, value, price, title, read.notes)
            page.save(report)
    return study


def _value_and_price(source: Source, value: str, price: str) -> tuple[str, str]:
    """The table's own names for the two columns."""
    value = source.require(value, Option("value"))
    price = source.require(price, Option("price"))
    if value == price:
        raise UsageError(
            Option("value"),
            " and ",
            Option("price"),
            f' are both "{price}". Name the values and the prices that they are to meet.',
        )
    return value, price


def _kinds_to_read(value: str, price: str, by: str | None, condition: Where | None) -> Kinds:
    """The columns that a study needs, each with its kind, or with None if the reader decides."""
    kinds: Kinds = dict.fromkeys(condition.columns.values() if condition else ())
    if by:
        kinds[by] = None
    kinds[value] = "number"
    kinds[price] = "number"
    return kinds


def _rows_that_meet(condition: Where | None, table: Table) -> pl.DataFrame:
    frames = (partition.frame() for partition in named_partitions(table, {}))
    frame = pl.concat(map(condition, frames) if condition else frames)
    if frame.height:
        return frame
    name = table.source.name
    if condition and table.rows:
        where = Option("where", condition.condition, shown=condition.condition)
        raise RidgepoleError(f"{name} has no row that meets ", where, ".")
    raise RidgepoleError(f"{name} has no rows.")


def _as_scored(frame: pl.DataFrame, value: str, price: str) -> Scored:
    """The values as if they were a model's predictions of the prices, with no ranges."""
    values = frame[value].to_numpy()
    values = np.where(values > 0, values, np.nan)  # a roll has 0 for what it has not valued
    no_bound = np.full(frame.height, np.nan)
    return Scored(frame, frame[price].to_numpy(), values, no_bound, no_bound)


def _with_notes(study: RatioStudy, of_reading: list[str], skipped: list[SetAside]) -> RatioStudy:
    """The study, which also tells what happened to the table before it began."""
    of_skipping = [
        Message(f"The ratio study leaves out {counted(one.rows, 'row')} with ", one.reason, ".")
        for one in skipped
    ]
    notes = (*of_reading, *of_skipping, *study.notes)
    return replace(study, set_aside=(*skipped, *study.set_aside), notes=notes)
