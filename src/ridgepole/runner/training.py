"""The verb that makes a model: train."""

import math
import time
from collections.abc import Mapping

from ridgepole.analysis.accuracy.metrics import Metric
from ridgepole.errors import Option, UsageError
from ridgepole.files import check_output
from ridgepole.interrupts import Stop
from ridgepole.models.base import Job
from ridgepole.runner.arguments import paths_among
from ridgepole.settings import Model, Settings
from ridgepole.training.reading import Request
from ridgepole.training.train import Trained, train
from ridgepole.workers import Progress, connect


def input_files(request: Request) -> list[str]:
    return paths_among(request.table, request.test, request.validation)


def check_outputs(request: Request, settings: Settings) -> None:
    """Find out, before the long work, whether the files that training writes can be written."""
    has_test_rows = request.test is not None or settings.test_size
    if request.test_output is not None and not has_test_rows:
        raise UsageError(
            "With ",
            Option("test_size", 0),
            " no rows are held out, so ",
            Option("test_output"),
            " has nothing to write.",
        )
    for path in (request.test_output, settings.checkpoint):
        if path is not None:
            check_output(path, input_files(request))


def deadline_of(settings: Settings) -> float:
    """The moment at which work that starts now reaches its time limit."""
    return time.time() + (settings.time_limit or math.inf)


def run_training(
    model: Model,
    settings: Settings,
    request: Request,
    metrics: Mapping[str, Metric],
    progress: Progress,
    deadline: float,
) -> Trained:
    """Train on the threads or the cluster that `settings` name, until done, late or interrupted."""
    with connect(settings.threads, settings.scheduler, progress) as workers, Stop() as stop:
        job = Job(workers, settings.seed, deadline, stop)
        return train(model, settings, request, metrics, job)


def raise_if_cut_short(trained: Trained) -> None:
    """Raise the interruption or error that training held back so as not to lose the model."""
    outcome = trained.kept.training.outcome
    if outcome and outcome.interrupted:
        raise KeyboardInterrupt
    if trained.failure:
        raise trained.failure
