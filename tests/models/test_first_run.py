import os
import subprocess
import sys

PROGRAM = """
import ridgepole as rp
first, again = (rp.Runner(refit=False).train("boston", "MEDV").evaluate().mae for _ in range(2))
assert first == again  # though libraries were still loading during the first
print(first)
"""


def test_the_run_that_compiles_gives_the_same_model_as_one_from_the_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        float(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))
        for _ in range(2)
    )
    assert any(tmp_path.rglob("*.nbi"))
    assert first == second
