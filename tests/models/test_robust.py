import numpy as np
import pytest

from ridgepole.models.robust import huber_weights, robust_deviation


def test_the_deviation_ignores_outliers():
    residuals = np.random.default_rng(0).normal(0, 3, 10_000)
    residuals[:10] = 1e9
    assert robust_deviation(residuals) == pytest.approx(3, rel=0.05)


def test_a_weighted_residual_pulls_no_harder_than_delta():
    residuals = np.array([-50, -1, 0, 2, 3, 1e6])
    pulls = residuals * huber_weights(residuals, deviations=2.0)
    np.testing.assert_allclose(pulls, np.clip(residuals, -2 * 1.345, 2 * 1.345))


def test_no_weight_is_zero_and_an_exact_fit_keeps_every_row():
    assert 1 / huber_weights(np.array([1, -1, 1e300])).min() < np.finfo(np.float32).max
    assert huber_weights(np.array([0, 0, 0, 5.0])).tolist() == [1, 1, 1, 1]
