"""`ridgepole serve` beside a FastAPI app that gives CatBoost a pandas frame, a row at a time.

python benchmarks/serving.py DATA SALES [--only NAME ...] [--requests 100000] [--keep FOLDER]

Both run on uvicorn with the same settings and one worker. The peer gives a prediction only, and has
the quicker of FastAPI's two kinds of handler. Its trees are CatBoost's default 1,000, on a
sample of the rows, to save time.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

import pandas as pd
import psutil
import uvloop
from catboost import CatBoostRegressor
from timing import best_times, heading, row, seconds

TABLES = {  # the folder, the file and the target
    "king_2015": ("sales", "king_2015.csv.gz", "price"),
    "melbourne": ("sales", "melbourne.csv.gz", "price"),
    "beijing": ("sales", "beijing.csv.gz", "price"),
    "ames": ("data", "tables/ames.csv", "SalePrice"),
}
CONNECTIONS, TURNS, TURN_SECONDS, ASKED_ROWS, PEER_ROWS, LARGE_ROWS = (
    50,
    3,
    0.7,
    2000,
    1000,
    150_000,
)


def features(frame: pd.DataFrame, texts: list[str]) -> pd.DataFrame:
    if "date" in frame:
        frame["date"] = pd.to_datetime(frame["date"]).astype("int64")
    return frame.fillna(dict.fromkeys(texts, "NA")) if texts else frame


def run_peer(path: str, port: str) -> None:
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Asked(BaseModel):
        rows: list[dict]

    app, model = FastAPI(), CatBoostRegressor().load_model(path)
    texts = [model.feature_names_[j] for j in model.get_cat_feature_indices()]

    @app.post("/predict")
    async def predict(asked: Asked):
        rows = [
            {name: "NA" if v is None and name in texts else v for name, v in own.items()}
            for own in asked.rows
        ]
        return {
            "rows": [
                {"prediction": value}
                for value in model.predict(features(pd.DataFrame(rows), [])).tolist()
            ]
        }

    uvicorn.run(
        app, port=int(port), access_log=False, log_level="warning", server_header=False, ws="none"
    )


def trained(name: str, table: pd.DataFrame, target: str, folder: Path) -> tuple[Path, Path]:
    import ridgepole as rp

    own, peer = folder / f"{name}.ridgepole", folder / f"{name}.cbm"
    if not own.exists():
        rp.Runner(test_size=0, time="date" if "date" in table else None).train(table, target).save(
            own
        )
    if not peer.exists():
        texts = [
            own for own in table if own != "date" and not pd.api.types.is_numeric_dtype(table[own])
        ]
        some = table.sample(PEER_ROWS, random_state=0)
        model = CatBoostRegressor(verbose=0, cat_features=texts, allow_writing_files=False)
        model.fit(features(some.drop(columns=target), texts), some[target]).save_model(str(peer))
    return own, peer


@contextmanager
def server(*command: object) -> Iterator[tuple[int, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with psutil.Popen(
        [sys.executable, *map(str, command), str(port)], stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None:
                with suppress(OSError):
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/openapi.json").close()
                    break
                time.sleep(0.1)
            yield port, process
        finally:
            process.terminate()


def request(rows: list[dict]) -> bytes:
    body = json.dumps({"rows": rows}).encode()
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\n"
    head += b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


async def load(
    port: int, requests: Iterator[bytes], connections: int, more
) -> tuple[list[float], int]:
    """Each answer's latency, and the number of errors. A connection asks while there is `more`."""
    latencies, errors = [], 0

    async def client() -> None:
        nonlocal errors
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while more(len(latencies)):
            started = time.perf_counter()
            writer.write(next(requests))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(
                int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0])
            )
            latencies.append(time.perf_counter() - started)
            errors += not (
                head.startswith(b"HTTP/1.1 200") and body.startswith(b'{"rows":[{"prediction":')
            )
        writer.close()

    await asyncio.gather(*(client() for _ in range(connections)))
    return latencies, errors


def turn(
    port: int, process: psutil.Process, requests: Iterator[bytes], connections: int
) -> tuple[float, ...]:
    """Requests a second, the median latency, and the server's processor time for a request."""
    started, used = time.perf_counter(), sum(process.cpu_times()[:2])
    times, errors = uvloop.run(
        load(port, requests, connections, lambda _: time.perf_counter() < started + TURN_SECONDS)
    )
    assert not errors, f"{errors} errors"
    return (
        len(times) / (time.perf_counter() - started),
        median(times),
        (sum(process.cpu_times()[:2]) - used) / len(times),
    )


def compare(name: str, own: Path, peer: Path, rows: list[dict]) -> None:
    requests = cycle([request([one]) for one in rows])
    with (
        server("-m", "ridgepole", "serve", own, "--port") as ours,
        server(__file__, "peer", peer) as theirs,
    ):
        for connections in (1, CONNECTIONS):
            turns = [
                [turn(*side, requests, connections) for side in (ours, theirs)]
                for _ in range(TURNS)
            ]
            mine, other = (
                [median(figures) for figures in zip(*side, strict=True)]
                for side in zip(*turns, strict=True)
            )
            forms = ("{:,.0f}".format, seconds, seconds)
            figures = (
                f"{show(a)} / {show(b)} = {a / b:.2f}"
                for show, a, b in zip(forms, mine, other, strict=True)
            )
            row(name, connections, *figures)


def endure(own: Path, rows: list[dict], count: int) -> None:
    requests, large = (
        cycle([request([one]) for one in rows]),
        request(rows * (LARGE_ROWS // len(rows))),
    )

    async def beside_a_large_one(port: int) -> tuple[float, list[float]]:
        sending = asyncio.create_task(
            asyncio.to_thread(uvloop.run, load(port, iter([large]), 1, lambda n: not n))
        )
        small, errors = await load(port, requests, 1, lambda _: not sending.done())
        (spent,), failed = await sending
        assert not errors and not failed
        return spent, small

    with server("-m", "ridgepole", "serve", own, "--port") as (port, process):
        memory, errors = [], 0
        for _ in range(10):
            errors += uvloop.run(
                load(port, requests, CONNECTIONS, lambda done: done < count // 10)
            )[1]
            memory.append(process.memory_info().rss / 1e6)
        heading("Requests", "Connections", "Errors", "MB after each tenth")
        row(f"{count:,}", CONNECTIONS, errors, ", ".join(f"{size:.1f}" for size in memory))
        heading(
            "Large request",
            "Its time",
            "Single rows meanwhile",
            "Median",
            "99th percentile",
            "Longest",
        )
        for which in ("first", "next"):
            spent, small = uvloop.run(beside_a_large_one(port))
            times = map(seconds, (median(small), quantiles(small, n=100)[-1], max(small)))
            row(
                f"The {which}: {LARGE_ROWS:,} rows, {len(large) / 1e6:.0f} MB",
                seconds(spent),
                len(small),
                *times,
            )


def short_path(name: str, own: Path, rows: list[dict]) -> None:
    import ridgepole as rp

    runner = rp.Runner.load(own)
    tasks = [
        lambda: [runner.predict([one]) for one in rows[:50]],
        lambda: [runner.predict_table([one]) for one in rows[:50]],
        lambda: [
            runner.predict_table([one], header=True) for one in rows[:50]
        ],  # any option calls the reader
    ]
    row(name, *(seconds(spent / 50) for spent in best_times(*tasks, repeats=3)))


def main(arguments: argparse.Namespace, folder: Path) -> None:
    found = {}
    for name in arguments.only:
        place, file, target = TABLES[name]
        table = pd.read_csv(getattr(arguments, place) / file, low_memory=False)
        rows = json.loads(
            table.drop(columns=target).sample(ASKED_ROWS, random_state=1).to_json(orient="records")
        )
        found[name] = *trained(name, table, target, folder), rows
    print(f"Each figure is ridgepole's / the peer's, on {os.cpu_count()} cores.")
    heading(
        "Table", "Connections", "Requests a second", "Median latency", "Processor time a request"
    )
    for name, (own, peer, rows) in found.items():
        compare(name, own, peer, rows)
    heading("One row of", "predict", "predict_table", "predict_table through the reader")
    for name, (own, _, rows) in found.items():
        short_path(name, own, rows)
    if arguments.requests:
        own, _, rows = found[arguments.only[0]]
        endure(own, rows, arguments.requests)


if __name__ == "__main__" and sys.argv[1:2] == ["peer"]:
    run_peer(*sys.argv[2:])
elif __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sales", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument(
        "--requests",
        type=int,
        default=100_000,
        help="of the long run, on the first table; 0 skips it",
    )
    parser.add_argument("--keep", type=Path, help="a folder that keeps the models for the next run")
    with tempfile.TemporaryDirectory() as scratch:
        given = parser.parse_args()
        main(given, given.keep or Path(scratch))
