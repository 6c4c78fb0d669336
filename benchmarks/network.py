"""`mlp` beside scikit-learn and a plain NumPy loop, with the same network, batches and steps."""

import warnings

import numpy as np
from sklearn import clone
from sklearn.neural_network import MLPRegressor
from timing import best_times, heading, row, seconds

import ridgepole as rp

CASES = [
    (404, 13, (20,), "gd", 404, 5000),
    (20_000, 20, (100,), "adam", 200, 20),
    (50_000, 50, (256, 256), "adam", 256, 3),
]


def numpy_loop(x: np.ndarray, y: np.ndarray, width: int, epochs: int, rate: float) -> None:
    random = np.random.default_rng(0)
    w1, b1 = random.normal(0, (2 / x.shape[1]) ** 0.5, (x.shape[1], width)), np.zeros(width)
    w2, b2 = random.normal(0, (2 / width) ** 0.5, (width, 1)), np.zeros(1)
    for _ in range(epochs):
        hidden = np.maximum(x @ w1 + b1, 0)
        outer = 2 * (hidden @ w2 + b2 - y[:, None]) / len(y)
        inner = (outer @ w2.T) * (hidden > 0)
        w2 -= rate * hidden.T @ outer
        b2 -= rate * outer.sum(axis=0)
        w1 -= rate * (x.T @ inner)
        b1 -= rate * inner.sum(axis=0)


def compare(
    rows: int, columns: int, hidden: tuple[int, ...], optimizer: str, batch: int, epochs: int
) -> None:
    x = np.random.default_rng(0).normal(size=(rows, columns))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 2
    rate, solver = (0.01, "sgd") if optimizer == "gd" else (0.001, "adam")
    ours = rp.MLP(
        hidden, optimizer, learning_rate=rate, epochs=epochs, batch_size=batch, patience=0
    )
    peer = MLPRegressor(
        hidden_layer_sizes=hidden, solver=solver, batch_size=batch, learning_rate_init=rate
    )
    peer.set_params(max_iter=epochs, n_iter_no_change=epochs, momentum=0, alpha=0)
    tuned = clone(peer).set_params(shuffle=batch < rows)
    single = x.astype(np.float32), y.astype(np.float32)
    tasks = [
        lambda: rp.Runner(ours, test_size=0).train(x, target=y),
        lambda: peer.fit(x, y),
        lambda: tuned.fit(*single),
    ]
    tasks += [lambda: numpy_loop(x, y, hidden[0], epochs, rate)] * (optimizer == "gd")
    mine, *theirs = best_times(*tasks, repeats=4)
    work = f"{rows:,} × {columns}, hidden {' × '.join(map(str, hidden))}, "
    work += f"{optimizer}, batch {batch}, {epochs:,} epochs"
    row(
        work,
        seconds(mine),
        *(f"{other / mine:.1f}×" for other in theirs),
        *[""] * (3 - len(theirs)),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heading(
        "Work",
        "ridgepole",
        "Faster than scikit-learn",
        "In float32, with no needless shuffle",
        "Than a NumPy loop",
    )
    for case in CASES:
        compare(*case)
