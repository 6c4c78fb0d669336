"""Under `mse`, predictions add up, however long the target's tail is."""

import numpy as np
import polars as pl
import pytest
from samples import fit

import ridgepole as rp


def claims(rows, seed):
    """A log-normal target, and each row's true mean. With a category, few rows are held out."""
    random = np.random.default_rng(seed)
    x, kind = random.normal(size=(rows, 4)), random.integers(0, 12, rows)
    center = 0.7 * x[:, 0] + 0.35 * np.sin(2 * x[:, 1]) + 0.3 * np.cos(kind)
    y = np.exp(center + 1.5 * random.normal(size=rows))
    table = pl.DataFrame(x, list("abcd")).with_columns(y=y, kind=pl.Series([f"k{n}" for n in kind]))
    return table, np.exp(center + 1.5**2 / 2)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (rp.Kernel(), {}),
        (rp.Kernel(keep_rows=True), {}),
        (rp.Auto(), {}),
        (rp.Kernel(), {"log_target": True}),
        (rp.MLP(), {"log_target": True}),
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", [1, 2])
def test_new_rows_add_up_as_the_training_rows_did(model, settings, seed):
    table, means = claims(12_000, seed)
    new, new_means = claims(20_000, 99)
    luck = table["y"].sum() / means.sum()  # of the training rows, which no model can know
    predicted = fit(model, table, "y", **settings).predict(new)
    assert predicted.sum() == pytest.approx(luck * new_means.sum(), rel=0.03)
