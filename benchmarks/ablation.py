"""What each stage and each kind of input earns: the default's error with that one part off.

python benchmarks/ablation.py DATA SALES [--seeds 3] [--rows 6000] [--only PART ...] [--keep FILE]
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from protocol import FIRST_SALES, NEWER_SALES, TABLES, load, log_error, split, split_sales
from timing import heading, row

import ridgepole as rp
from ridgepole.models.blend.members import members_of

GROUPS = {"Seven newer": NEWER_SALES, "First ten": FIRST_SALES, "Tidy": TABLES}


class Part(NamedTuple):
    """A function of the package, and what stands in for it when the part is off.

    A table does not use the part, and is not fitted again, if the function finds nothing in it.
    """

    function: str
    off: Callable[..., Any] = lambda *_: None
    model: rp.Auto | rp.MLP = rp.Auto()

    def replaced_by(self, function: Callable[..., Any]) -> Any:
        return patch(f"ridgepole.{self.function}", staticmethod(function))


def members_but(name: str, *arguments: Any) -> tuple:
    return tuple(member for member in members_of(*arguments) if member.name != name)


PARTS = {
    "Screening": Part("models.stages.screen.ScreenStage.learn"),
    "Pairs": Part("models.stages.pairs.PairsStage.learn"),
    "The market": Part("models.stages.market.stage.MarketStage.learn"),
    "A choice of forecasts": Part("models.stages.market.forecast.methods_within", lambda *_: []),
    "Extrapolation": Part("models.stages.extrapolate.ExtrapolateStage.learn"),
    "The last correction": Part("models.stages.correct.CorrectStage.learn"),
    "The kernel": Part("models.blend.fit.members_of", partial(members_but, "kernel")),
    "The networks": Part("models.blend.fit.members_of", partial(members_but, "deep")),
    "Target encoding": Part("models.inputs.training.has_levels_to_encode"),
    "Joint encoding": Part("models.inputs.training.is_sparse"),
    "Words": Part("features.encoders.words.Words.learn"),
    "Topics": Part("models.inputs.training.learn_topics", lambda *_: ()),
    "Numbers in cells": Part("features.encoders.mixed.CellNumbers.learn"),
    "Whitened directions": Part("models.inputs.directions.Directions.learn"),
    "An mlp's trend": Part("models.stages.trend.TrendStage.learn", model=rp.MLP()),
}


def scorer(options: argparse.Namespace, table: str, seed: int) -> Callable[[Any], float]:
    """A function from a model to its test error on this table."""
    settings = {"test_size": 0, "seed": seed, "threads": 1}
    if table in TABLES:
        x, y = load(options.data, table)
        train, test = split(len(y), seed)
        train = train[: options.rows]

        def rmse(model: Any) -> float:
            runner = rp.Runner(model, **settings).train(x.iloc[train], y[train])
            return float(np.sqrt(np.mean((runner.predict(x.iloc[test]) - y[test]) ** 2)))

        return rmse

    known, scored, _ = split_sales(options.sales / f"{table}.csv.gz")
    known = known.sample(min(options.rows, len(known)), random_state=seed).sort_index()
    settings["time"] = "date" if "date" in known else None

    def error(model: Any) -> float:
        # An mlp takes every row as given, so it gets the help that the peers do.
        helped = {"log_target": True, "where": "price > 1000"} if model.name == "mlp" else {}
        runner = rp.Runner(model, **settings, **helped).train(known, "price")
        return log_error(runner.predict(scored), scored)

    return error


def with_everything(
    score: Callable[[Any], float], model: Any, names: list[str]
) -> tuple[float, set]:
    """The model's error, and which of these parts the table used."""
    used = set()

    def watched(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        if found := function(*arguments):
            used.add(name)
        return found

    with ExitStack() as stack:
        for name in names:
            function = resolve_name(f"ridgepole.{PARTS[name].function}")
            stack.enter_context(PARTS[name].replaced_by(partial(watched, name, function)))
        return score(model), used


def measure(options: argparse.Namespace, task: tuple[str, int]) -> list[dict]:
    """For one table and seed: the logarithm of each part's error when off, over that when on."""
    warnings.simplefilter("ignore")
    table, seed = task
    score = scorer(options, table, seed)
    found = []
    for model in dict.fromkeys(PARTS[name].model for name in options.only):
        if model.name == "mlp" and table in TABLES:  # which have no time
            continue
        names = [name for name in options.only if PARTS[name].model == model]
        whole, used = with_everything(score, model, names)
        for name in filter(used.__contains__, names):
            with PARTS[name].replaced_by(PARTS[name].off):
                change = np.log(score(model) / whole)
            found.append({"table": table, "seed": seed, "part": name, "change": change})
    return found


def results(options: argparse.Namespace) -> Iterator[dict]:
    """Those in the --keep file first. New ones are added to it, so that a run can be resumed."""
    kept = []
    if options.keep and options.keep.exists():
        kept = [json.loads(line) for line in options.keep.read_text("utf-8").splitlines()]
    yield from kept
    done = {(result["table"], result["seed"]) for result in kept}
    tables = [table for group in GROUPS.values() for table in group]
    tasks = [(t, seed) for seed in range(options.seeds) for t in tables if (t, seed) not in done]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for found in pool.map(partial(measure, options), tasks):
            if options.keep:
                with options.keep.open("a", encoding="utf-8") as stream:
                    stream.writelines(json.dumps(result) + "\n" for result in found)
            yield from found


def cell(changes: pd.DataFrame) -> str:
    """The mean change among the tables that use a part, its standard error, and their number."""
    if changes.empty:
        return ""
    by_table = changes.groupby("table")["change"]
    tables = by_table.ngroups
    noise = np.sqrt((by_table.var() / by_table.count()).sum()) / tables
    return f"{np.expm1(by_table.mean().mean()):+.1%} ± {100 * noise:.1f} ({tables})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sales", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=6000, help="the most training rows of a table")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--keep", type=Path, help="a file of the results so far")
    arguments = parser.parse_args()
    everything = pd.DataFrame(results(arguments))
    heading("Without", *GROUPS)
    for part in arguments.only:
        own = everything[everything["part"] == part]
        row(part, *(cell(own[own["table"].isin(list(group))]) for group in GROUPS.values()))
