"""Two threads that first import SciPy at once can deadlock, so no two do."""

import json
import subprocess
import sys

import pytest

PROGRAM = """
import json, sys, threading

importers = {}

class Watcher:
    def find_spec(self, name, path=None, target=None):
        importers.setdefault(name, threading.current_thread().name)

sys.meta_path.insert(0, Watcher())
import ridgepole as rp
rp.Runner(**json.loads(sys.argv[1])).train("boston", "MEDV")
print(json.dumps(importers))
"""
# The modules by which ridgepole, Numba and the rest of SciPy enter the packages that they share.
SHARED = [
    "linalg",
    "linalg.cython_blas",
    "linalg.cython_lapack",
    "sparse",
    "sparse.linalg",
    "sparse.csgraph",
]


@pytest.mark.parametrize(
    "settings",
    [{"threads": 2, "refit": False}, {"threads": 8, "increasing": ["RM"]}],
    ids=["members side by side", "the refit beside the fit"],
)
def test_scipy_is_loaded_before_threads_can_race_for_it(settings):
    importers = json.loads(
        subprocess.check_output([sys.executable, "-c", PROGRAM, json.dumps(settings)])
    )
    assert {part: importers[f"scipy.{part}"] for part in SHARED} == dict.fromkeys(
        SHARED, "MainThread"
    )
