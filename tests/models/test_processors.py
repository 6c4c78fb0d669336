"""A model gives the same answers with another vector width, however it travels there."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import ridgepole as rp
from ridgepole.estimators import RidgepoleRegressor
from ridgepole.models import compiled

# LLVM builds vectors of any width from whatever registers it has, so any machine can play another.
ELSEWHERE = """
import json, pickle, sys
from ridgepole.models import compiled
compiled.LANES = int(sys.argv[1])
import ridgepole as rp

with open("here.pickle", "rb") as stream:
    models, rows = pickle.load(stream)
models.append(rp.Runner.load("here.ridgepole"))
print(json.dumps([model.predict(rows).tolist() for model in models]))
with open("there.pickle", "wb") as stream:
    pickle.dump(models, stream)
"""


def test_models_that_have_predicted_travel_to_another_vector_width_and_back(tmp_path):
    table = rp.read_table("boston")
    rows = table.drop("MEDV").head(40)
    models = [
        rp.Runner(model, test_size=0).train(table, "MEDV") for model in (rp.Auto(), rp.Kernel())
    ]
    models.append(RidgepoleRegressor().fit(table.drop("MEDV"), table["MEDV"]))
    expected = [model.predict(rows) for model in (*models, models[0])]
    (tmp_path / "here.pickle").write_bytes(pickle.dumps((models, rows)))
    models[0].save(tmp_path / "here.ridgepole")

    other_width = {8: 16, 16: 8}[compiled.LANES]
    there = subprocess.check_output(
        [sys.executable, "-c", ELSEWHERE, str(other_width)], cwd=tmp_path
    )
    np.testing.assert_allclose(json.loads(there), expected, rtol=1e-6)
    returned = pickle.loads((tmp_path / "there.pickle").read_bytes())
    np.testing.assert_array_equal([model.predict(rows) for model in returned], expected)


@pytest.mark.parametrize(
    ("features", "lanes"), [("+avx2,+fma", 8), ("+avx2,-avx512f", 8), ("+avx2,+avx512f", 16)]
)
def test_the_width_is_that_of_the_processor_that_numba_compiles_for(features, lanes):
    program = "from ridgepole.models.compiled import LANES; print(LANES)"
    environment = os.environ | {"NUMBA_CPU_FEATURES": features}
    assert int(subprocess.check_output([sys.executable, "-c", program], env=environment)) == lanes
