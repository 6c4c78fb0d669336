"""Learning a kernel's column weights, by climbing the marginal likelihood of small samples.

The marginal likelihood is the probability of the targets, if they were drawn from a Gaussian
process with this kernel. It rewards a close fit and charges for flexibility, so it needs no
validation rows.
"""

import numpy as np

from ridgepole.arrays import Array, evenly
from ridgepole.models.base import Job
from ridgepole.models.kernel.cholesky import inverse_from_root
from ridgepole.models.kernel.parameters import KernelParameters
from ridgepole.models.kernel.similarity import TERMS, gram_backward
from ridgepole.models.recipes import KernelRecipe, effort_for
from ridgepole.models.vectors import in_blocks

STEPS = 36  # of Adam
RATE = 0.45
# How far Adam's two averages move at each step. So few steps need a short memory.
MEAN_RATE = 0.2
SQUARE_RATE = 0.05

NEIGHBOURS = 0.6  # the share of a local sample that is one row's neighbours
POOL = 30_000  # rows that are searched for them

# Logarithms, for a target of unit variance. Two rows start about a unit apart in the first two
# terms, and the third is short-range. The surface starts mostly smooth, with little noise.
START_DISTANCES = (-0.5, -0.5, 1.5)
START_AMPLITUDES = (0, -2, -3)
START_NOISE = -3

NEGLIGIBLE = 0.05  # the share of the noise that pruned columns may add up to
NOISE_FLOOR = 2e-6  # of the amplitudes: above the rounding of float32 kernel values


class MarginalLikelihood:
    """The objective of the search, as a function of one vector of logarithms.

    `logs` has the column weights of each term in turn, then the amplitudes, and last the noise.
    The `features` are `numbers` bounded values, as many ranks, and then category codes.
    """

    def __init__(self, features: Array, numbers: int) -> None:
        every = np.arange(features.shape[1])
        bounded, ranks, codes = np.split(every, [numbers, 2 * numbers])
        codes = codes[features[:, codes].any(axis=0)]  # a category with one level has no effect
        by_term = [np.append(kind, codes) for kind in (bounded, bounded, ranks)]
        self.term_width = numbers + len(codes)
        self.feature = np.concatenate(by_term)  # behind each weight
        self.term = np.arange(TERMS).repeat(self.term_width)  # that each weight is in
        self.is_code = every >= 2 * numbers

        deviations = features[evenly(len(features), 2000)].std(axis=0)
        self.spread = np.where(self.is_code, 0.5, deviations)  # of each feature
        spreads = [self.spread[own] for own in by_term]
        distances = [np.linalg.norm(spreads[0]), spreads[1].sum(), spreads[2].sum()]  # unweighted
        log_weights = np.array(START_DISTANCES) - np.log(np.maximum(distances, 0.1))
        self.logs = np.concatenate([log_weights[self.term], START_AMPLITUDES, [START_NOISE]])

    def kernel(self) -> KernelParameters:
        """Return the kernel as it stands, with every column."""
        return self._kernel_of(self._in_pairs(np.ones(len(self.term), bool)))

    def pruned_kernel(self) -> KernelParameters:
        """Return it without the columns that, even together, move it far less than noise does."""
        weights, amplitudes, noise = self._values()
        gaps = weights * self.spread[self.feature]
        effects = amplitudes[self.term] * np.where(self.term == 0, gaps**2, gaps)
        least = NEGLIGIBLE * noise / max(self.term_width, 10)
        return self._kernel_of(self._in_pairs(effects >= least))

    def gradient(self, features: Array, y: Array, weight: Array) -> Array:
        """Return the log likelihood's gradient by `logs`: ½ tr((ααᵀ − K⁻¹) dK), with α = K⁻¹y."""
        columns = self._in_pairs(np.ones(len(self.term), bool))
        kernel = self._kernel_of(columns)
        points = kernel.points(features)
        root = kernel.inverse_root(points, weight)
        dual = (root @ y.astype(root.dtype)) @ root
        inverse = inverse_from_root(root)
        upstream = np.subtract(np.outer(dual, dual), inverse, out=inverse)

        # The diagonal depends only on the amplitudes and the noise. The rest counts twice.
        is_weight = np.concatenate(columns) >= 0
        by_weight = np.zeros(len(is_weight))
        by_amplitude = 0.5 * upstream.trace() * kernel.amplitudes.astype(float)
        upstream = upstream.astype(np.float32, copy=False)
        gram_backward(kernel.packed, points, in_blocks(points.T), upstream, by_weight, by_amplitude)
        by_noise = 0.5 * np.exp(self.logs[-1]) * (upstream.diagonal() / weight).sum()
        return np.concatenate([by_weight[is_weight], by_amplitude, [by_noise]])

    def prior_gradient(self, variance: float) -> Array:
        """Return the gradient of a prior that ties each term's log weights to their mean."""
        log_weights = self.logs[: len(self.term)]
        means = np.bincount(self.term, log_weights) / self.term_width
        return np.append((means[self.term] - log_weights) / variance, np.zeros(TERMS + 1))

    def _values(self) -> tuple[Array, Array, float]:
        """Return the weights, the amplitudes and the noise."""
        values = np.exp(self.logs)
        return values[: len(self.term)], values[len(self.term) : -1], values[-1]

    def _in_pairs(self, kept: Array) -> list[Array]:
        """List the places of each term's `kept` weights, padded with -1 to an even number."""
        by_term = [np.flatnonzero(kept & (self.term == term)) for term in range(TERMS)]
        return [np.append(own, -1) if len(own) % 2 else own for own in by_term]

    def _kernel_of(self, columns: list[Array]) -> KernelParameters:
        weights, amplitudes, noise = self._values()
        places = np.concatenate(columns)
        features = self.feature[places]
        return KernelParameters(
            features,
            bounds=np.cumsum([0, *map(len, columns)]),
            weights=np.where(places >= 0, weights[places], 0).astype(np.float32),
            caps=np.where(self.is_code[features], 1, 1e6).astype(np.float32),
            amplitudes=amplitudes.astype(np.float32),
            noise=float(noise + NOISE_FLOOR * amplitudes.sum()),
        )


def learn_parameters(
    recipe: KernelRecipe, features: Array, numbers: int, y: Array, weight: Array, job: Job
) -> KernelParameters:
    """Climb the likelihood by Adam, on a new sample of rows at each step, until time runs out."""
    likelihood = MarginalLikelihood(features, numbers)
    random = np.random.default_rng(job.seed)
    mean = np.zeros_like(likelihood.logs)
    square = np.zeros_like(likelihood.logs)
    steps = round(recipe.length * effort_for(numbers) * STEPS) if likelihood.term_width else 0
    for step in range(1, steps + 1):
        if job.seconds_left() <= 0:
            break
        rows = random.choice(len(y), min(recipe.sample, len(y)), replace=False)
        if len(y) > 2 * recipe.sample and step % 2 == 0:
            rows = _mostly_neighbours(rows, likelihood.kernel(), features, random)
        gradient = likelihood.gradient(features[rows], y[rows], weight[rows])
        gradient += likelihood.prior_gradient(recipe.prior_variance)

        mean += MEAN_RATE * (gradient - mean)
        square += SQUARE_RATE * (gradient**2 - square)
        size = np.sqrt(square / (1 - (1 - SQUARE_RATE) ** step)) + 1e-8
        rate = RATE * min(1, 2 * (1 - (step - 1) / steps))  # it falls over the second half
        likelihood.logs += rate * mean / (1 - (1 - MEAN_RATE) ** step) / size
        job.workers.progress("Learning column weights", step / steps, "")
    return likelihood.pruned_kernel()


def _mostly_neighbours(
    rows: Array, kernel: KernelParameters, features: Array, random: np.random.Generator
) -> Array:
    """Replace most of a random sample by the neighbours of one row.

    Random rows lie far apart. A neighbourhood shows the short range, at which a leaf predicts.
    """
    pool = random.choice(len(features), min(len(features), POOL), replace=False)
    points = kernel.points(features[pool])
    distance = np.minimum(abs(points - points[0]), kernel.packed.caps).sum(axis=1)
    count = int(NEIGHBOURS * len(rows))
    neighbours = pool[np.argpartition(distance, count)[:count]]
    return np.union1d(rows[: len(rows) - count], neighbours)
