import numpy as np
import pytest
from samples import fit, rmse

import ridgepole as rp
from ridgepole.models.kernel.leaves import LeafSolver, route, split
from ridgepole.models.kernel.weights import HyperparameterSearch


def plain_kernel(kernel, features):
    gaps = abs(features[:, None, kernel.features] - features[None, :, kernel.features]).astype(float)
    gaps = np.minimum(gaps, kernel.caps) * kernel.weights
    terms = np.split(gaps, kernel.bounds[1:-1], axis=2)
    r = np.sqrt((terms[0] ** 2).sum(axis=2))
    shapes = [(1 + r) * np.exp(-r), *(np.exp(-term.sum(axis=2)) for term in terms[1:])]
    return sum(a * shape for a, shape in zip(kernel.amplitudes, shapes, strict=True))


@pytest.fixture
def case():
    random = np.random.default_rng(0)
    features = np.float32(np.column_stack([random.normal(size=(60, 4)), random.integers(0, 5, 60)]))
    search = HyperparameterSearch(features, 2)
    search.logs += 0.5 * random.normal(size=len(search.logs))
    return search, features, random.normal(size=60), random.uniform(0.5, 2, 60)


def test_the_likelihood_gradient_matches_finite_differences(case):
    search, features, y, weight = case
    found, start = search.gradient(features, y, weight), search.logs

    def likelihood(logs):
        search.logs = logs
        kernel = search.kernel()[0]
        matrix = plain_kernel(kernel, features) + np.diag(kernel.noise / weight)
        return -0.5 * (y @ np.linalg.solve(matrix, y) + np.linalg.slogdet(matrix)[1])

    expected = [(likelihood(start + step) - likelihood(start - step)) / 0.02 for step in 0.01 * np.eye(len(start))]
    np.testing.assert_allclose(found, expected, rtol=0.005, atol=0.005)


def test_left_out_predictions_equal_refitting_without_the_group(case):
    search, features, y, weight = case
    kernel, group = search.kernel()[0], np.random.default_rng(1).integers(0, 35, 60)
    mean, _, left_out = LeafSolver(kernel)((kernel.points(features), y[:, None], weight, group))
    matrix = plain_kernel(kernel, features)
    for row in range(60):
        rest = group != group[row]
        dual = np.linalg.solve(matrix[rest][:, rest] + np.diag(kernel.noise / weight[rest]), y[rest] - mean)
        assert left_out[row, 0] == pytest.approx(mean[0] + matrix[row, rest] @ dual, abs=2e-3)


def test_every_row_is_routed_to_a_leaf_that_holds_it():
    points = np.float32(np.random.default_rng(0).normal(size=(3000, 4)))
    planes, leaves = split(points, np.ones(4, bool), 11, 400)
    home = np.empty(3000, np.int64)
    route(points, planes, home)
    assert leaves.shape == (11, 400) and all(row in leaves[leaf] for row, leaf in enumerate(home))


def test_irrelevant_columns_are_learned_away_across_leaves():
    x = np.random.default_rng(0).uniform(-2, 2, (4500, 8))
    y = np.sin(3 * x[:, 0]) * x[:, 1]
    runner = fit(rp.Kernel(), x[:4000], y[:4000])
    assert runner.summary.to_dict()["leaves"] > 1
    assert rmse(runner.predict(x[4000:]), y[4000:]) < 0.02
