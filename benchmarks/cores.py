"""How many cores the default model would keep busy, on a machine that may have few. Linux only.

Training gets 16 threads. Each moment's work is then shared among as many of them as are ready to
run.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from made_up import houses
from timing import heading, row, seconds

import ridgepole as rp

THREADS, PAUSE = 16, 0.02


def watch(child: subprocess.Popen) -> tuple[float, float]:
    """Its seconds of processor time, and the seconds that those would last on THREADS cores."""
    process, work, lasting, before = Path(f"/proc/{child.pid}"), 0.0, 0.0, None
    with suppress(OSError):
        while child.poll() is None:
            used = sum(map(int, fields(process)[11:13])) / os.sysconf("SC_CLK_TCK")
            ready = 0
            for task in (process / "task").iterdir():
                with suppress(OSError):
                    ready += fields(task)[0] == "R"
            step, before = used - (before or used), used
            work, lasting = work + step, lasting + step / min(max(ready, 1), THREADS)
            time.sleep(PAUSE)
    return work, lasting


def fields(folder: Path) -> list[str]:
    return (folder / "stat").read_text().rpartition(")")[2].split()


if __name__ == "__main__" and sys.argv[1:]:
    table = houses(int(sys.argv[1]))
    rp.Runner().train(table[:300], "price")  # load the compiled code
    print(flush=True)
    rp.Runner(threads=THREADS).train(table, "price")
elif __name__ == "__main__":
    heading("Train, test and refit", "Processor time", f"On {THREADS} cores", "Cores busy")
    for rows in (20_000, 300_000):
        child = subprocess.Popen([sys.executable, __file__, str(rows)], stdout=subprocess.PIPE)
        child.stdout.readline()
        work, lasting = watch(child)
        row(f"{rows:,} rows", seconds(work), seconds(lasting), f"{work / lasting:.1f}")
