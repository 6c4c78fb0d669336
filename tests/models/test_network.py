"""The compiled engine against a plain float64 NumPy network, and against finite differences."""

import signal

import numba
import numpy as np
import pytest
from samples import fit, homes, rmse

import ridgepole as rp
from ridgepole.interrupts import Stop
from ridgepole.models.network.ensemble import Ensemble
from ridgepole.models.network.folds import FoldTrainer, NetworkTask
from ridgepole.models.network.losses import HUBER, MSE
from ridgepole.models.network.optimisers import ADAM, GD, SOAP
from ridgepole.models.network.products import multiply, multiply_transposed
from ridgepole.models.network.schedule import schedule
from ridgepole.models.network.shape import EMBEDDING_WIDTH, make_shape
from ridgepole.models.network.training import Examples, Plan, Trainer, initial_parameters
from ridgepole.models.recipes import DeepRecipe

LOSSES = [lambda e: e**2, abs, lambda e: np.where(abs(e) < 1, e**2 / 2, abs(e) - 0.5)]


def matrices(shape, flat):
    return [
        flat[a:b].reshape(-1, n + 1)
        for a, b, n in zip(shape.starts, shape.starts[1:], shape.widths, strict=False)
    ]


def plain_forward(shape, flat, inputs):
    """Every layer's outputs."""
    knots = len(shape.series)
    embeddings = flat[: shape.starts[0]].reshape(shape.embedded, EMBEDDING_WIDTH, knots)
    looked_up = [
        np.interp(inputs[:, j], np.arange(knots), row @ shape.series if j < shape.smooth else row)
        for j in range(shape.embedded)
        for row in embeddings[j]
    ]
    layers = [np.column_stack([*looked_up, inputs[:, shape.embedded :]])]
    for w in matrices(shape, flat):
        z = layers[-1] @ w[:, :-1].T + w[:, -1]
        last = len(layers) == len(shape.widths) - 1
        layers.append(
            z if last else np.maximum(z, 0) if shape.relu else z * (1 + z / np.sqrt(1 + z * z)) / 2
        )
    return layers


def plain_gradient(shape, flat, inputs, y):
    layers, parts = plain_forward(shape, flat, inputs), []
    grad = 2 * (layers[-1] - y[:, None]) / len(y)
    for below, w in zip(layers[-2::-1], matrices(shape, flat)[::-1], strict=True):
        parts.insert(0, np.column_stack([grad.T @ below, grad.sum(axis=0)]).ravel())
        grad = grad @ w[:, :-1] * (below > 0)
    return np.concatenate(parts)


def example(shape, rows):
    random = np.random.default_rng(rows)
    inputs = random.normal(size=(rows, shape.widths[0] - shape.embedded * (EMBEDDING_WIDTH - 1)))
    inputs[:, : shape.embedded] = random.uniform(
        0, max(len(shape.series) - 1, 0), (rows, shape.embedded)
    )
    y = np.sin(inputs[:, -1]) + inputs[:, -2]
    return Examples(*(np.float32(part) for part in (inputs, y, np.ones(rows))))


def trained(shape, plan, data, start):
    trainer = Trainer(
        shape, plan, data, np.arange(len(data.y)), np.zeros(0, np.int64), start.copy(), 1
    )
    list(trainer.bursts())
    return trainer


@pytest.mark.parametrize("loss", range(3))
@pytest.mark.parametrize(
    ("shape", "rows"),
    [
        (make_shape(3, (7,), True), 21),
        (make_shape(4, (9, 5, 3), True), 600),
        (make_shape(2, (6, 7), False, 3, 2, 5), 70),
    ],
)
def test_gradients_match_finite_differences(shape, rows, loss):
    random = np.random.default_rng(0)
    data = example(shape, rows)._replace(weight=np.float32(random.uniform(0.5, 1.5, rows)))
    start = np.float32(random.normal(0, 0.5, shape.starts[-1]))
    trainer = trained(shape, Plan(GD, 1e-9, rows, 1, 1, loss=loss), data, start)

    def total(flat):
        return np.mean(
            data.weight * LOSSES[loss](plain_forward(shape, flat, data.inputs)[-1][:, 0] - data.y)
        )

    expected = [
        (total(start + step) - total(start - step)) / 2e-7 for step in 1e-7 * np.eye(len(start))
    ]
    np.testing.assert_allclose(trainer.run.gradient, expected, atol=2e-5, rtol=1e-4)
    assert trainer.training_losses[0] == pytest.approx(total(start.astype(float)), rel=1e-5)


@pytest.mark.parametrize(("optimizer", "rate"), [(GD, 0.05), (ADAM, 0.003)])
@pytest.mark.parametrize("rows", [101, 700])
def test_the_compiled_loop_matches_a_plain_loop(optimizer, rate, rows):
    shape = make_shape(5, (20, 9), True)
    data, start = example(shape, rows), initial_parameters(shape, np.random.default_rng(0))
    flat, mean, square = start.astype(float), 0, 0
    for step in range(1, 61):
        direction = plain_gradient(shape, flat, data.inputs, data.y)
        if optimizer == ADAM:
            mean, square = 0.9 * mean + 0.1 * direction, 0.999 * square + 0.001 * direction**2
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        flat -= rate * direction
    np.testing.assert_allclose(
        trained(shape, Plan(optimizer, rate, rows, 60, 1), data, start).best, flat, atol=2e-4
    )


def test_soap_keeps_orthonormal_eigenbases_and_beats_adam_on_correlated_inputs():
    shape = make_shape(6, (16, 16), False)
    data, start = example(shape, 256), initial_parameters(shape, np.random.default_rng(0))
    data = data._replace(inputs=np.float32(data.inputs.cumsum(axis=1).cumsum(axis=1) / 5))
    adam, soap = (
        trained(shape, Plan(kind, 0.01, 256, 240, 10, beta2=0.95, anneal=True), data, start)
        for kind in (ADAM, SOAP)
    )
    assert soap.training_losses[-1] < 0.7 * adam.training_losses[-1]
    basis = soap.state.sides[: 2 * 16 * 16].reshape(2, 16, 16)[1]
    np.testing.assert_allclose(basis @ basis.T, np.eye(16), atol=0.01)


def test_products_match_numpy_at_every_ragged_size():
    @numba.njit
    def both(a, b, c, out, out_transposed, columns):
        multiply(a.T, b, out, columns)
        multiply_transposed(b, c, out_transposed, columns)

    random = np.random.default_rng(0)
    for m, k, n, q in random.integers(1, 70, (150, 4)) // random.choice([1, 9], (150, 4)) + 1:
        a, b, c = (
            np.float32(random.normal(size=size)) for size in ((k, m), (k, n + 3), (q, n + 3))
        )
        out, out_transposed = np.full((m, n + 3), 7, np.float32), np.empty((k, q), np.float32)
        both(a, b, c, out, out_transposed, n)
        np.testing.assert_allclose(out[:, :n], a.T @ b[:, :n], atol=1e-4)
        np.testing.assert_allclose(out_transposed, b[:, :n] @ c[:, :n].T, atol=1e-4)
        assert (out[:, n:] == 7).all()


@pytest.mark.parametrize(
    ("unexplained", "steps", "loss"), [(0.001, 1000, HUBER), (0.03, 1000, MSE), (0.6, 500, MSE)]
)
def test_the_pilot_sets_how_networks_train_on_a_small_table(unexplained, steps, loss):
    found = schedule(DeepRecipe(), 1000, 5, False, lambda _: unexplained)
    assert (found.plan.steps, found.plan.loss) == (steps, loss)
    assert (found.plan.rate < DeepRecipe.rate) == (not found.finishing) == (unexplained > 0.3)


def test_a_network_learns_from_its_own_fold_only_after_predicting_it():
    x, fold = np.float32(np.random.default_rng(0).normal(size=(100, 3))), np.arange(100) % 10
    plan = Plan(SOAP, 0.02, 25, 200, 10, anneal=True)

    def history(y):
        data = Examples(x, y.astype(np.float32), np.ones(100, np.float32))
        train = FoldTrainer(Ensemble(3, (7,), False), plan, 0.2, data, fold, 0, Stop(), None)
        return train(NetworkTask(network=0, fold=4, deadline=np.inf))

    given = history(x[:, 0])
    changed = history(x[:, 0] + 5 * (fold == 4))
    np.testing.assert_array_equal(changed.parameters, given.parameters)
    assert not np.allclose(changed.finished, given.finished, atol=0.01)


def test_he_weights_and_zero_biases():
    shape = make_shape(200, (300,), True)
    first = matrices(shape, initial_parameters(shape, np.random.default_rng(0)))[0]
    assert first[:, :-1].var() == pytest.approx(2 / 200, rel=0.03) and not first[:, -1].any()


def test_the_textbook_recipe(data):
    rows = np.loadtxt(data / "boston" / "housing.csv")[np.random.RandomState(42).permutation(506)]
    model = rp.MLP(20, "gd", learning_rate=0.05, epochs=5000, batch_size=0, patience=0)
    runner = rp.Runner(model, scale="minmax").train(rows[:404], test=rows[404:])
    assert runner.evaluate().rmse == pytest.approx(4.39, abs=0.5)
    assert runner.history.height == 5000
    assert runner.history["training"][-1] == pytest.approx(
        runner.summary.evaluation("train").mse, rel=0.01
    )


def test_early_stopping_restores_the_best_weights():
    validation = homes(60, seed=1, noise=60)
    runner = rp.Runner(rp.MLP(patience=15), test_size=0).train(
        homes(60, noise=60), "price", validation=validation
    )
    losses = runner.history["validation"]
    assert len(losses) == losses.arg_min() + 1 + 15
    assert runner.evaluate(validation).mse == pytest.approx(losses.min(), rel=1e-4)


@pytest.mark.parametrize("loss", ["mae", "huber"])
def test_robust_losses_shrug_off_outliers(loss):
    dirty = rp.generate("line", 400, noise=0.2, outliers=0.15)
    clean = rp.generate("line", 200, noise=0, seed=1)
    robust, plain = (
        fit(rp.MLP(8, loss=kind), dirty, "y").evaluate(clean).rmse for kind in (loss, "mse")
    )
    assert robust < plain / 2


@pytest.mark.parametrize(
    "options",
    [{"optimizer": "gd"}, {}, {"optimizer": "gd", "epochs": 1, "batch_size": 0, "patience": 0}],
)
def test_divergence_is_an_error_that_suggests_a_rate(options):
    with pytest.raises(rp.RidgepoleError, match=r"diverged.*learning_rate=0\.0"):
        fit(rp.MLP(learning_rate=500, **options), homes())


def test_ctrl_c_and_checkpoints_keep_the_best_model_so_far(tmp_path, ctrl_c):
    def interrupt(stage, done, remark):
        if (tmp_path / "so-far").exists() and rp.Runner.load(tmp_path / "so-far").evaluate(
            homes()
        ).r2 > 0.95:
            signal.raise_signal(signal.SIGINT)

    runner = rp.Runner(
        rp.MLP(epochs=10**9, patience=10**9), progress=interrupt, checkpoint=tmp_path / "so-far"
    )
    with pytest.raises(KeyboardInterrupt):
        runner.train(homes(), "price")
    assert runner.evaluate().r2 > 0.95
    assert rmse(rp.Runner.load(tmp_path / "so-far").predict(homes()), runner.predict(homes())) == 0
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_ranges_come_from_the_errors_of_the_network_that_is_kept(scale):
    runner = fit(rp.MLP(16, epochs=200), homes(600), scale=scale)
    new = homes(500, seed=1)
    lower, upper = runner.predict_interval(new)
    # A 90% range of normal errors is 3.3 standard deviations wide.
    assert 2.3 < np.mean(upper - lower) / runner.evaluate(new).rmse < 4.5


@pytest.mark.parametrize("median", [False, True])
@pytest.mark.parametrize(("rows", "batch"), [(200, 50), (9000, 128), (10_000, 256), (10**6, 256)])
def test_smaller_tables_take_smaller_batches(rows, batch, median):
    assert schedule(DeepRecipe(), rows, 5, median, lambda _: 0.03).plan.batch == batch
