import numpy as np
import pytest
from samples import fit, rmse

import ridgepole as rp
from ridgepole.models.kernel.centres import centres, clusters
from ridgepole.models.kernel.leaves import route, split
from ridgepole.models.kernel.search import MarginalLikelihood
from ridgepole.models.kernel.solve import Leaf, solve_leaf
from ridgepole.workers import Workers


def plain_kernel(kernel, features):
    gaps = abs(features[:, None, kernel.features] - features[None, :, kernel.features]).astype(
        float
    )
    gaps = np.minimum(gaps, kernel.caps) * kernel.weights
    terms = np.split(gaps, kernel.bounds[1:-1], axis=2)
    r = np.sqrt((terms[0] ** 2).sum(axis=2))
    shapes = [(1 + r) * np.exp(-r), *(np.exp(-term.sum(axis=2)) for term in terms[1:])]
    return sum(a * shape for a, shape in zip(kernel.amplitudes, shapes, strict=True))


@pytest.fixture
def case():
    random = np.random.default_rng(0)
    features = np.float32(np.column_stack([random.normal(size=(60, 4)), random.integers(0, 5, 60)]))
    search = MarginalLikelihood(features, 2)
    search.logs += 0.5 * random.normal(size=len(search.logs))
    return search, features, random.normal(size=60), random.uniform(0.5, 2, 60)


def test_the_likelihood_gradient_matches_finite_differences(case):
    search, features, y, weight = case
    found, start = search.gradient(features, y, weight), search.logs

    def likelihood(logs):
        search.logs = logs
        kernel = search.kernel()
        matrix = plain_kernel(kernel, features) + np.diag(kernel.noise / weight)
        return -0.5 * (y @ np.linalg.solve(matrix, y) + np.linalg.slogdet(matrix)[1])

    expected = [
        (likelihood(start + step) - likelihood(start - step)) / 0.02
        for step in 0.01 * np.eye(len(start))
    ]
    np.testing.assert_allclose(found, expected, rtol=0.005, atol=0.005)


@pytest.mark.parametrize("with_centres", [False, True])
def test_a_leaf_and_its_left_out_predictions_equal_plain_solves(case, with_centres):
    search, features, y, weight = case
    kernel, group = search.kernel(), np.random.default_rng(1).integers(0, 35, 60)
    centres = np.float32(features[:20] + np.array([0.1, -0.2, 0.3, 0.1, 0]))
    wanted = group % 3 > 0
    leaf = Leaf(
        kernel.points(features),
        y[:, None],
        weight,
        group,
        wanted,
        kernel.points(centres) if with_centres else None,
    )
    mean, dual, left_out = solve_leaf(kernel, leaf)
    every = plain_kernel(kernel, np.vstack([features, centres]))
    matrix, design = every[:60, :60], every[:60, 60:] if with_centres else every[:60, :60]
    if with_centres:  # the Nyström approximation
        matrix = design @ np.linalg.solve(every[60:, 60:], design.T)

    def predicted(rest):
        covariance = matrix[rest][:, rest] + np.diag(kernel.noise / weight[rest])
        return mean[0] + matrix[:, rest] @ np.linalg.solve(covariance, y[rest] - mean)

    np.testing.assert_allclose(mean + design @ dual[:, 0], predicted(group >= 0), atol=2e-3)
    expected = [predicted(group != group[row])[row] for row in np.flatnonzero(wanted)]
    np.testing.assert_allclose(left_out[:, 0], expected, atol=2e-3)


@pytest.mark.parametrize("rows", [2, 3, 4, 5, 31, 60])
def test_a_centre_is_the_mean_of_three_to_five_distinct_rows(case, rows):
    search, features, _, _ = case
    kernel, thrice = search.kernel(), np.tile(np.arange(rows), 3)
    labels = clusters(
        kernel, kernel.points(features[thrice]), thrice / rows, [np.arange(3 * rows)], Workers()
    )
    assert (labels.reshape(3, rows) == labels[:rows]).all()
    numbers, codes = centres(
        labels, features[thrice, :4].astype(float), features[thrice, 4:].astype(int)
    )
    assert len(numbers) == rows // 3
    for label, (mean, code) in enumerate(zip(numbers, codes, strict=True)):
        members = features[:rows][labels[:rows] == label]
        assert 3 <= len(members) <= 5 and code[0] == np.quantile(members[:, 4], 0.5, method="lower")
        np.testing.assert_allclose(mean, members[:, :4].mean(axis=0), atol=1e-6)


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
