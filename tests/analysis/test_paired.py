import numpy as np
import pytest
from scipy.stats import ttest_rel

from ridgepole.analysis.paired import compare


def test_it_is_the_paired_t_interval():
    random = np.random.default_rng(0)
    y, hard = random.normal(100, 10, 300), 10 * random.standard_t(3, 300)
    a, b = y + hard, y + 1.06 * hard + random.normal(0, 0.5, 300)
    found = compare(("a", "b"), y, a, b)
    assert found.differences["mae"].interval == pytest.approx(ttest_rel(abs(a - y), abs(b - y)).confidence_interval())
    rmse = [np.sqrt(np.mean((values - y) ** 2)) for values in (a, b)]
    assert found.differences["rmse"].difference == pytest.approx(rmse[0] - rmse[1])
    assert found.better == compare(("b", "a"), y, b, a).better == "a" and "a is clearly better than b" in found.verdict
    assert found.closer == pytest.approx((abs(a - y) < abs(b - y)).mean())


@pytest.mark.parametrize(("rows", "size"), [(20, 1), (400, 1), (400, 20)])
def test_equals_are_told_apart_one_time_in_twenty(rows, size):
    random, groups, called = np.random.default_rng(0), np.arange(rows) // size, 0
    for _ in range(400):
        a, b = 100 + random.normal(size=(2, rows // size))[:, groups] + random.normal(0, 0.2, (2, rows))
        called += compare(("a", "b"), np.full(rows, 100), a, b, prices=True, groups=groups).better is not None
    assert 8 <= called <= 34


def test_one_lucky_period_is_no_verdict():
    folds = np.arange(5000) % 5
    y, a, b = np.zeros(5000), np.ones(5000), np.where(folds == 0, 2.0, 0.95)
    assert compare(("a", "b"), y, a, b).better == "a" and compare(("a", "b"), y, a, b, folds=folds).better is None


def test_one_row_decides_nothing():
    assert "too few" in compare(("a", "b"), np.ones(1), np.ones(1), np.zeros(1)).verdict
