"""What the verbs need of a trained Runner."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from ridgepole.analysis.accuracy.metrics import Metric
from ridgepole.files import PathLike, check_output
from ridgepole.pipeline.applying import Matched, matched
from ridgepole.pipeline.fitted import Pipeline
from ridgepole.runner.arguments import Date, Reading, keywords
from ridgepole.settings import Settings
from ridgepole.tables import ReadOptions, parse_date
from ridgepole.training.train import Trained
from ridgepole.workers import Progress, Workers, connect, core_count


@dataclass(frozen=True)
class Context:
    """A trained pipeline, and how its Runner was asked to run it."""

    pipeline: Pipeline
    settings: Settings
    progress: Progress
    metrics: Mapping[str, Metric]
    trained: Trained | None  # the rows and notes of training, which a model file does not keep
    protected: Sequence[str]  # the training tables and model files, which no output may replace

    @property
    def threads(self) -> int:
        return self.settings.threads or core_count()

    def workers(self) -> AbstractContextManager[Workers]:
        return connect(self.settings.threads, self.settings.scheduler, self.progress)

    def check_output(self, path: PathLike | None, *tables: Any) -> None:
        """Refuse a path that cannot be written, or that is one of `tables` or a protected file."""
        if path is not None:
            check_output(path, [*tables, *self.protected])

    @contextmanager
    def matched(
        self, table: Any, reading: Reading, as_of: Date = None, **how: Any
    ) -> Iterator[Matched]:
        """Read a table under the model's own column names. `how` is as for `applying.matched`."""
        options = keywords(ReadOptions, reading)
        forms = self.pipeline.schema.convention.all_forms
        moment = None if as_of is None else parse_date(as_of, options.date_format, forms)
        schema = self.pipeline.schema
        with (
            self.workers() as workers,
            matched(schema, table, options, workers, as_of=moment, **how) as rows,
        ):
            yield rows
