"""The blend, on made-up members whose errors are known."""

from dataclasses import dataclass

import numpy as np
import pytest

import ridgepole as rp
from ridgepole.features.batch import Batch, InMemoryRows, Layout
from ridgepole.models.base import Fit, Job, Predictor
from ridgepole.models.blend.fit import fit_blend
from ridgepole.models.blend.weights import choose_weights, weights_by_family
from ridgepole.models.details import Details


@dataclass(frozen=True)
class Column(Predictor):
    """Its predictions are one of the batch's columns."""

    column: int

    def predict(self, batch, threads=1):
        return batch.numbers[:, self.column]

    def fits(self, numbers, levels):
        return self.column < numbers


def blended(y, held_out):
    """The Fit of a line, a kernel and networks that gave these (rows, 3) held-out predictions."""
    batch = Batch(held_out, np.zeros((len(y), 0), np.int32), y, position=np.arange(len(y)))

    def fit_member(model, rows, job, shared):
        column = ["ridge", "kernel", "deep"].index(model.name)
        return Fit(Column(column), Details(rows=len(y)), model, batch, held_out[:, column])

    return fit_blend(rp.Auto(), InMemoryRows(batch, Layout(*np.zeros((3, 3)))), Job(), fit_member)


def members(random, rows, sizes, shared=0.0):
    y = random.uniform(0, 20, rows)
    return y, y[:, None] + shared * random.normal(size=(rows, 1)) + sizes * random.normal(
        size=(rows, 3)
    )


def errors(fit, y, predictions):
    """The blend's RMSE, and its best member's."""
    blend = fit.predictor.predict(Batch(predictions, np.zeros((len(y), 0), np.int32)))
    return np.sqrt(np.mean((blend - y) ** 2)), np.sqrt(
        np.mean((predictions - y[:, None]) ** 2, axis=0)
    ).min()


def test_it_is_seldom_worse_than_its_best_member():
    random, ratios = np.random.default_rng(0), []
    for _ in range(100):
        sizes, shared = np.exp(random.normal([0.5, -0.7, -0.7], 0.7)), random.uniform(0, 1)
        fit = blended(*members(random, 300, sizes, shared))
        ratios.append(np.divide(*errors(fit, *members(random, 5000, sizes, shared))))
    assert (
        np.mean(np.array(ratios) > 1.01) <= 0.05 and max(ratios) < 1.05 and np.mean(ratios) < 0.95
    )


@pytest.mark.parametrize("wild", [1e3, -1e12, 1e300])
def test_a_few_wild_held_out_predictions_hardly_move_the_weights(wild):
    y, held_out = members(np.random.default_rng(0), 500, np.array([3, 1, 0.5]))
    before = blended(y, held_out).predictor.weights
    held_out[:2, 2] = wild
    assert blended(y, held_out).predictor.weights == pytest.approx(before, abs=0.1)


@pytest.mark.parametrize("member", [1, 2])
def test_a_few_wild_predictions_on_new_rows_do_little_harm(member):
    random, sizes = np.random.default_rng(0), np.array([3, 1, 1])
    fit, (y, new) = blended(*members(random, 500, sizes)), members(random, 2000, sizes)
    new[:4, member] = [1e9, -1e9, np.inf, 1e4]
    blend, best = errors(fit, y, new)
    assert blend < 0.9 * best


def test_a_line_must_be_clearly_beaten_only_where_it_may_be_the_truth():
    noise, *own = np.random.default_rng(2).normal(size=(4, 200))
    close = noise + 0.25 * np.array(own)
    assert choose_weights(close, np.zeros(3), straight=True).tolist() == [1, 0, 0]
    assert (choose_weights(close, np.zeros(3), straight=False)[1:] > 0.2).all()


def test_an_excess_larger_than_what_two_members_differ_by_goes_to_the_better_one():
    shared, *own = np.random.default_rng(0).normal(size=(4, 5000))
    alike = shared + np.array(own) * [[9], [0.3], [0.2]]
    assert choose_weights(alike, np.array([0, 0, 0.3])).tolist() == [0, 0, 1]


def test_poor_relatives_do_not_hold_back_a_far_better_member():
    own = np.random.default_rng(0).normal(size=(7, 100)) * np.array([[500, 4, 1, 15, 15, 15, 15]]).T
    weights = weights_by_family(own, np.zeros(7), ["line", "kernel", *["deep"] * 5], straight=False)
    assert np.mean((weights @ own) ** 2) < 1.1 * np.mean(own[2] ** 2)


def test_a_family_counts_for_no_more_by_being_large():
    line, kernel, deep = np.random.default_rng(0).normal(size=(3, 5000))
    own, families = np.array([30 * line, kernel, *[deep] * 5]), ["line", "kernel", *["deep"] * 5]
    assert weights_by_family(own, np.zeros(7), families, straight=False)[1] == pytest.approx(
        0.5, abs=0.03
    )


def test_errors_that_are_known_to_be_overstated_count_for_less():
    own = np.random.default_rng(0).normal(size=(3, 50_000)) * [[30], [1], [1]]
    assert choose_weights(own, np.array([0, 0, 1 / 3])) == pytest.approx([0, 0.4, 0.6], abs=0.02)
