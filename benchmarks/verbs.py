"""Every command and Python verb, for every model, on a small and a large made-up table, beside CatBoost.

python benchmarks/verbs.py [start] [predict] [python] [commands] [growth]
"""

import sys
import tempfile
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from streaming import PEER
from timing import RIDGEPOLE, best_times, heading, process, row, seconds

import ridgepole as rp
from ridgepole.settings import MODELS
from ridgepole.tables.opening import BOSTON

SIZES = (500, 20_000)


def houses(rows: int, seed: int = 0, text: bool = True) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x, town = random.normal(size=(rows, 12)), random.integers(0, 25, rows)
    log_price = (
        12 + 0.3 * x[:, 0] + 0.2 * np.sin(2 * x[:, 1]) * x[:, 2] + 0.03 * x.sum(axis=1) + 0.2 * np.cos(town) * text
    )
    frame = pd.DataFrame(x.round(4)).add_prefix("measure ")
    frame = frame.assign(town=[f"town {n}" for n in town]) if text else frame
    return frame.assign(price=np.exp(log_price + 0.1 * random.normal(size=rows)).round())


def start() -> None:
    heading("Whole process", "Time", "Peak memory")
    commands = {
        "`ridgepole --help`": (RIDGEPOLE, "--help"),
        "Boston to a tested ridge model": (RIDGEPOLE, "train", BOSTON, "--target", "MEDV", "--model", "ridge"),
        "The same with pandas and scikit-learn": (sys.executable, "-c", PEER, BOSTON, "MEDV"),
        "`ridgepole demo`": (RIDGEPOLE, "demo"),
    }
    for name, command in commands.items():
        time, peak = min(process(*command) for _ in range(7))
        row(name, seconds(time), f"{peak:.0f} MB")


def predict() -> None:
    heading("Default model, trained on", "Given", "Rows", "ridgepole", "CatBoost", "Ratio")
    for rows in SIZES:
        for kind in ("array", "pandas, numbers", "pandas, with text"):
            x, new = houses(rows, 0, "text" in kind), houses(20_000, 1, "text" in kind).drop(columns="price")
            y = x.pop("price")
            x, new = (x.to_numpy(), new.to_numpy()) if kind == "array" else (x, new)
            peer = CatBoostRegressor(verbose=0, cat_features=["town"] * ("text" in kind), allow_writing_files=False)
            models = rp.Runner(test_size=0).train(x, y), peer.fit(x, y)
            for count, repeats in ((1, 300), (20_000, 7)):
                ours, theirs = best_times(*(partial(m.predict, new[:count]) for m in models), repeats=repeats)
                row(f"{rows:,} rows", kind, f"{count:,}", seconds(ours), seconds(theirs), f"{ours / theirs:.1f}")


def python() -> None:
    heading(
        "Python", "Rows", "train", "evaluate", "predict", "predict_interval", "explain a row", "report", "save", "load"
    )
    for rows in SIZES:
        table, new = houses(rows), houses(rows, 1)
        for name, kind in MODELS.items():
            runner = rp.Runner(kind())
            verbs = [partial(runner.train, table, "price")]
            verbs += [partial(verb, new) for verb in (runner.evaluate, runner.predict, runner.predict_interval)]
            verbs += [partial(runner.explain, new[:1]), partial(runner.report, "page.html")]
            verbs += [partial(runner.save, "model"), partial(rp.Runner.load, "model")]
            row(name, f"{rows:,}", *map(seconds, best_times(*verbs, repeats=2)))


def commands() -> None:
    def timed(*words: object) -> str:
        time, peak = process(RIDGEPOLE, *words)
        return f"{time:.1f} s, {peak:.0f} MB"

    heading("Command", "Rows", "train", "evaluate", "evaluate --report", "predict", "explain a row", "inspect MODEL")
    for rows in SIZES:
        houses(rows).to_csv(f"{rows}.csv", index=False)
        for name in MODELS:
            using = ("model", f"{rows}.csv")
            cells = [timed("train", using[1], "--target", "price", "--model", name, "-o", "model")]
            cells += [timed("evaluate", *using), timed("evaluate", *using, "--report", "page.html")]
            cells += [timed("predict", *using), timed("explain", *using, "--rows", 1), timed("inspect", "model")]
            row(name, f"{rows:,}", *cells)
    heading("Rows", "inspect TABLE", "sweep --over alpha", "generate")
    for rows in SIZES:
        sweep = timed("sweep", f"{rows}.csv", "--target", "price", "--over", "alpha")
        row(f"{rows:,}", timed("inspect", f"{rows}.csv"), sweep, timed("generate", "sine", "--rows", rows))


def growth() -> None:
    heading("train", "2,000 rows", "20,000", "200,000", "Worst growth for 10× the rows")
    tables = [houses(rows) for rows in (2000, 20_000, 200_000)]
    for name, kind in MODELS.items():
        train = partial(rp.Runner(kind(), test_size=0).train, target="price")
        train(tables[0])
        times = np.array(best_times(*(partial(train, table) for table in tables), repeats=1))
        row(name, *map(seconds, times), f"{max(times[1:] / times[:-1]):.1f}×")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, predict, python, commands, growth)}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
