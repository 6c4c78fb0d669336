"""The verbs that judge a trained model: evaluate, report and index."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ridgepole.analysis.accuracy.baseline import Rival
from ridgepole.analysis.accuracy.metrics import MANY_SEEN, Metric, score
from ridgepole.analysis.drift import drift_notes
from ridgepole.analysis.interpretation.coefficients import coefficients_of
from ridgepole.analysis.summary import Summary
from ridgepole.arrays import Array
from ridgepole.errors import RidgepoleError, UsageError, suggestion
from ridgepole.features.split import ROW
from ridgepole.files import PathLike, check_output
from ridgepole.forked import fork_safe
from ridgepole.pipeline import storage
from ridgepole.pipeline.applying import skipped_rows
from ridgepole.pipeline.records import Evaluation
from ridgepole.report.formats import check_title
from ridgepole.report.pages.html import Report
from ridgepole.report.pages.model import render
from ridgepole.runner.arguments import keywords
from ridgepole.runner.explaining import Explaining
from ridgepole.settings import LEVEL, Settings, require, require_level
from ridgepole.standard import PROPERTY_CLASS
from ridgepole.tables import ReadOptions, match_key
from ridgepole.training.train import Trained
from ridgepole.valuation.evidence.evidence import Evidence
from ridgepole.valuation.evidence.listing import identified, token_of
from ridgepole.valuation.market.index import market_index
from ridgepole.valuation.ratios.study import StudyOptions
from ridgepole.workers import connect, core_count


class Evaluating(Explaining):
    metrics: dict[str, Metric]
    _trained: Trained | None

    @property
    def summary(self) -> Summary:
        """What training found. `print(runner)` shows it, and `summary.to_dict()` is what --json prints."""
        pipeline = self.pipeline
        return Summary(
            pipeline.encoder, pipeline.training, coefficients_of(pipeline), self._trained.notes if self._trained else ()
        )

    def evaluate(self, table: Any = None, target: Any = None, **how: Any) -> Evaluation:
        """Errors on a table or, without one, on the held-out rows.

        `against` pairs them with those of another Runner, a model's file or a column of existing values.
        `ratio_study` adds one; so do `by`, `trim` and `property_class`, which are as for `ridgepole.ratios`.
        `level` is that of the ranges, and `where` picks the table's rows.
        """
        found = self.evidence(table, target, **how)
        if found.errors is None or found.origin == "training":
            raise RidgepoleError("Training held no rows out. Pass evaluate a table, or train with a test_size above 0.")
        return found.errors

    @fork_safe
    def report(
        self,
        path: PathLike | None = None,
        table: Any = None,
        target: Any = None,
        *,
        title: str | None = None,
        **how: Any,
    ) -> Report:
        """One HTML page on the held-out rows, or on a table. Takes `evaluate`'s keywords.

        The result shows inline in a notebook, and is also written to `path` if that is given.
        """
        check_title(title)
        if path is not None:
            check_output(path, [table, *self._inputs, *self._files])
        page = render(self.evidence(table, target, **how), title)
        if path is not None:
            page.save(path)
        return page

    @fork_safe
    def index(self) -> pl.DataFrame:
        """The market index: `date`, the middle of each period; `index`; and `forecast`, true past the last sale.

        The first period is 100. For a target that can be negative it is 0, and the index is an amount.
        """
        return market_index(self.pipeline, self.settings.threads or core_count()).table()

    @fork_safe
    def evidence(
        self,
        table: Any = None,
        target: Any = None,
        *,
        level: float = LEVEL,
        ratio_study: bool = False,
        by: str | None = None,
        trim: bool = False,
        property_class: str | None = None,
        against: Any = None,
        **reading: Any,
    ) -> Evidence:
        """What `evaluate`, `report` and the figures are made from. Held-out rows go with the tested model."""
        require_level(level)
        options = StudyOptions(by, trim, PROPERTY_CLASS if property_class is None else property_class)
        ratio_study = bool(ratio_study or by or trim or property_class)
        rival = None if against is None else self._rival(against)
        if table is not None:
            found, by = self._on_table(table, target, level, by, rival, reading)
        elif level != LEVEL:
            raise UsageError(f"The held-out rows were scored at level {LEVEL}. Pass a table to use another.")
        else:
            keywords(ReadOptions, reading)
            found = self._on_own_rows()
            if rival:
                rival = rival if rival.pipeline else replace(rival, name=self._kept_column(found, rival.name))
                found = self._beside(found, rival, found.rows.frame.drop(ROW), None, {}, np.arange(len(found.rows.y)))
            by = self._kept_column(found, by) if by else self._trained.by if self._trained and ratio_study else None
        found = replace(found, threads=self.settings.threads or core_count())
        return found.with_ratio_study(replace(options, by=by)) if ratio_study else found

    def _on_table(
        self, table: Any, target: Any, level: float, by: str | None, rival: Rival | None, reading: Mapping[str, Any]
    ) -> tuple[Evidence, str | None]:
        pipeline, reading = self.pipeline, dict(reading)
        where = Settings(where=reading.pop("where", None)).where
        with self._matched(table, reading, scored=True, target=target, by=by, where=where, mapped=True) as rows:
            usable = rows.labelled(pipeline.schema.target, pipeline.token)
            errors, scored = score(pipeline, usable, level, self.metrics)
            scored = identified(scored, rows.table, token_of(pipeline), pipeline.training)
        notes, source = [*rows.table.notes, *usable.usable.notes(usable.skipped)], rows.table.source
        if errors.seen_share > MANY_SEEN:
            notes.append("The model was trained on this table, or on many of its rows, so these errors are too good.")
        notes += [*drift_notes(pipeline, scored.frame), *filter(None, [pipeline.shortfall(level)])]
        errors, name = replace(errors, notes=tuple(notes)), source.short_name
        skipped = tuple(skipped_rows(usable.usable, usable.skipped))
        found = Evidence(pipeline, self.summary, "table", errors, scored, table=name, skipped=skipped)
        if rival:  # the source, since a stream can be opened only once
            target = table[1] if isinstance(table, tuple) and len(table) == 2 and source.is_frame else target
            found = self._beside(found, rival, source, target, reading, scored.frame[ROW].to_numpy())
        return found, rows.by

    def _rival(self, against: Any) -> Rival:
        if isinstance(against, Evaluating):
            return Rival(f"the other model ({against.pipeline.training.model.name})", against.pipeline)
        require("against", against, isinstance(against, str | os.PathLike), "a Runner, a model's file or a column")
        name = os.fspath(against)
        if isinstance(against, str) and not (os.path.isfile(os.path.expanduser(name)) or name.endswith(".ridgepole")):
            return Rival(name)
        return Rival(os.path.basename(name), storage.load(name))

    def _beside(
        self, found: Evidence, rival: Rival, table: Any, target: Any, reading: Mapping[str, Any], positions: Array
    ) -> Evidence:
        with connect(self.settings.threads, self.settings.scheduler, self.progress) as workers:
            values, notes = rival.values(found.pipeline, table, target, keywords(ReadOptions, reading), workers)
        return found.beside(rival.name, values[positions], notes, existing=rival.pipeline is None)

    def _on_own_rows(self) -> Evidence:
        summary, trained = self.summary, self._trained
        origin, side = ("test", "test") if summary.evaluation("test") else ("training", "train")
        if trained is None:
            return Evidence(self.pipeline, summary, origin, summary.evaluation(side), None)
        rows = trained.test_rows or trained.train_rows
        found = Evidence(trained.tested, summary, origin, summary.evaluation(side), rows, trained.train_rows)
        return replace(found, kept=trained.kept, skipped=trained.untested)

    def _kept_column(self, found: Evidence, by: str) -> str:
        names = {match_key(name): name for name in found.rows.frame.columns if name != ROW}
        if by not in names.values() and match_key(by) not in names:
            raise RidgepoleError(
                f'The held-out rows have no column "{by}".{suggestion(by, names.values())} '
                f'For a column that the model does not read, pass by="{by}" to train.'
            )
        return by if by in names.values() else names[match_key(by)]
