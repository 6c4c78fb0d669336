"""Every command and verb, for every model, on a small and a large table, beside CatBoost.

python benchmarks/verbs.py [start] [predict] [files] [valuing] [python] [commands] [growth]
"""

import os
import sys
import tempfile
from contextlib import chdir
from functools import partial
from unittest.mock import patch

import numpy as np
from catboost import CatBoostRegressor
from made_up import houses, sales
from streaming import PEER
from timing import RIDGEPOLE, best_times, heading, process, row, seconds

import ridgepole as rp
from ridgepole.settings import MODELS
from ridgepole.tables.opening import BOSTON

SIZES, BATCH = (500, 20_000), 30_000
SCRIPT = """
import sys, pandas as pd
from catboost import CatBoostRegressor
model, table = CatBoostRegressor().load_model("model.cbm"), pd.read_csv(sys.argv[1])
table.assign(prediction=model.predict(table[model.feature_names_])).to_csv("out.csv", index=False)
"""


def start() -> None:
    heading("Whole process", "Time", "Peak memory")
    commands = {
        "`ridgepole --help`": (RIDGEPOLE, "--help"),
        "Boston to a tested ridge model": (
            RIDGEPOLE,
            "train",
            BOSTON,
            "--target",
            "MEDV",
            "--model",
            "ridge",
        ),
        "The same with pandas and scikit-learn": (sys.executable, "-c", PEER, BOSTON, "MEDV"),
        "`ridgepole demo`": (RIDGEPOLE, "demo"),
    }
    for name, command in commands.items():
        time, peak = min(process(*command) for _ in range(7))
        row(name, seconds(time), f"{peak:.0f} MB")
    with patch.dict(os.environ, NUMBA_CACHE_DIR=os.path.abspath("empty")):
        time, peak = process(RIDGEPOLE, "demo")
    row("The same on first use, which compiles", seconds(time), f"{peak:.0f} MB")


def predict() -> None:
    heading("Default model, trained on", "Given", "Rows", "ridgepole", "CatBoost", "Ratio")
    for rows in SIZES:
        for kind in ("array", "pandas, numbers", "pandas, with text"):
            x, new = (
                houses(rows, 0, "text" in kind),
                houses(BATCH, 1, "text" in kind).drop(columns="price"),
            )
            y = x.pop("price")
            x, new = (x.to_numpy(), new.to_numpy()) if kind == "array" else (x, new)
            peer = CatBoostRegressor(
                verbose=0, cat_features=["town"] * ("text" in kind), allow_writing_files=False
            )
            models = rp.Runner(test_size=0).train(x, y), peer.fit(x, y)
            for count, repeats in ((1, 300), (BATCH, 15)):
                ours, theirs = best_times(
                    *(partial(m.predict, new[:count]) for m in models), repeats=repeats
                )
                row(
                    f"{rows:,} rows",
                    kind,
                    f"{count:,}",
                    seconds(ours),
                    seconds(theirs),
                    f"{ours / theirs:.1f}",
                )


def files() -> None:
    heading("`predict`, file to file", "ridgepole", "pandas and CatBoost", "Faster by")
    x = houses(SIZES[-1])
    rp.Runner(test_size=0).train(x, "price").save("model")
    y = x.pop("price")
    CatBoostRegressor(verbose=0, cat_features=["town"], allow_writing_files=False).fit(
        x, y
    ).save_model("model.cbm")
    for rows, repeats in ((20, 9), (1_000_000, 3)):
        houses(rows, 1).drop(columns="price").to_csv("new.csv", index=False)
        commands = (
            (RIDGEPOLE, "predict", "model", "new.csv", "-o", "out.csv"),
            (sys.executable, "-c", SCRIPT, "new.csv"),
        )
        ours, theirs = np.min(
            [[process(*command)[0] for command in commands] for _ in range(repeats)], axis=0
        )
        row(f"{rows:,} rows", seconds(ours), seconds(theirs), f"{theirs / ours:.2f}×")


def valuing() -> None:
    fitting = "sales.csv --target price --drop assessed"
    commands = {
        "train --time": f"train {fitting} --time date -o model",
        "screen": f"screen {fitting} -o out.csv",
        "validate": f"validate {fitting}",
        "validate --time": f"validate {fitting} --time date",
        "index --plot": "index model --plot index.png",
        "ratios --by --report": (
            "ratios sales.csv --value assessed --price price --by estate --report page.html"
        ),
        "evaluate --against": "evaluate model sales.csv --against assessed",
        "evaluate --report": "evaluate model sales.csv --report page.html",
        "predict --quantiles --as-of": (
            "predict model sales.csv --quantiles 0.1,0.9 --as-of 2025-01-01 -o out.csv"
        ),
        "explain --comparables --report": (
            "explain model sales.csv --rows 1 --comparables sales.csv --report page.html"
        ),
    }
    sizes, times = (1000, 100_000, 1_000_000), dict[str, list[str]]()
    for rows in sizes:
        sales(rows).to_csv("sales.csv", index=False)
        for name, line in commands.items():
            skipped = rows == sizes[-1] and name.startswith(
                "validate"
            )  # five fits, as at the size before
            times.setdefault(name, []).append(
                "" if skipped else seconds(process(RIDGEPOLE, *line.split())[0])
            )
    heading("Whole process", *(f"{rows:,} sales" for rows in sizes))
    for name, own in times.items():
        row(f"`{name}`", *own)


def python() -> None:
    heading(
        "Python",
        "Rows",
        "train",
        "evaluate",
        "predict",
        "predict_interval",
        "explain a row",
        "report",
        "save",
        "load",
    )
    for rows in SIZES:
        table, new = houses(rows), houses(rows, 1)
        for name, kind in MODELS.items():
            runner = rp.Runner(kind())
            verbs = [partial(runner.train, table, "price")]
            verbs += [
                partial(verb, new)
                for verb in (runner.evaluate, runner.predict, runner.predict_interval)
            ]
            verbs += [partial(runner.explain, new[:1]), partial(runner.report, "page.html")]
            verbs += [partial(runner.save, "model"), partial(rp.Runner.load, "model")]
            row(name, f"{rows:,}", *map(seconds, best_times(*verbs, repeats=2)))


def commands() -> None:
    def timed(*words: object) -> str:
        time, peak = process(RIDGEPOLE, *words)
        return f"{time:.1f} s, {peak:.0f} MB"

    heading(
        "Command",
        "Rows",
        "train",
        "evaluate",
        "evaluate --report",
        "predict",
        "explain a row",
        "inspect MODEL",
    )
    for rows in SIZES:
        houses(rows).to_csv(f"{rows}.csv", index=False)
        for name in MODELS:
            using = ("model", f"{rows}.csv")
            cells = [timed("train", using[1], "--target", "price", "--model", name, "-o", "model")]
            cells += [timed("evaluate", *using), timed("evaluate", *using, "--report", "page.html")]
            cells += [
                timed("predict", *using),
                timed("explain", *using, "--rows", 1),
                timed("inspect", "model"),
            ]
            row(name, f"{rows:,}", *cells)
    heading("Rows", "inspect TABLE", "sweep --over alpha", "generate")
    for rows in SIZES:
        sweep = timed("sweep", f"{rows}.csv", "--target", "price", "--over", "alpha")
        row(
            f"{rows:,}",
            timed("inspect", f"{rows}.csv"),
            sweep,
            timed("generate", "sine", "--rows", rows),
        )


def growth() -> None:
    heading("train", "2,000 rows", "20,000", "200,000", "Worst growth for 10× the rows")
    tables = [houses(rows) for rows in (2000, 20_000, 200_000)]
    for name, kind in MODELS.items():
        train = partial(rp.Runner(kind(), test_size=0).train, target="price")
        train(tables[0])
        times = np.array(best_times(*(partial(train, table) for table in tables), repeats=1))
        row(name, *map(seconds, times), f"{max(times[1:] / times[:-1]):.1f}×")
    heading("auto, on 30,000 sales", "Least", "Ten times that", "And again", "Worst growth")
    train = partial(rp.Runner(test_size=0).train, target="price")
    for name, key, least in (("100 levels", "estates", 100), ("4 words of text", "words", 4)):
        tables = [sales(30_000, **{key: least * 10**power}) for power in range(3)]
        times = np.array(best_times(*(partial(train, table) for table in tables), repeats=1))
        row(f"From {name}", *map(seconds, times), f"{max(times[1:] / times[:-1]):.1f}×")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (start, predict, files, valuing, python, commands, growth)
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
