"""Ridge regression in which some weights may not be negative, solved from Gram matrices."""

from dataclasses import dataclass

import numpy as np

from ridgepole.arrays import Array

# Ridge penalties, for each unit of the noise's variance.
FREE_PENALTY = 1.0
CURVE_PENALTY = 8.0
PRODUCT_PENALTIES = (10.0, 50.0, 250.0, 1250.0)  # one is chosen by cross-validation


@dataclass(frozen=True)
class NonNegativeRidge:
    """The columns are a constant and other free terms; then curves; then products; and last y."""

    grams: Array  # (folds, columns, columns)
    free: int  # how many terms may have either sign
    curves: int
    noise: float

    def weights(self) -> Array:
        """(ramps, folds + 1): each ramp's weight without each fold, and then with all."""
        penalty = min(PRODUCT_PENALTIES, key=self._validation_error)
        whole = self.grams.sum(axis=0)
        fits = [self._solve(whole - left_out, penalty) for left_out in (*self.grams, 0)]
        return np.array(fits)[:, self.free : -1].T

    def _validation_error(self, penalty: float) -> float:
        """The squared error on each half of the folds, of a fit on the other."""
        even = self.grams[::2].sum(axis=0)
        odd = self.grams[1::2].sum(axis=0)
        error = 0.0
        for training, validation in ((even, odd), (odd, even)):
            fit = self._solve(training, penalty)
            error += fit @ validation @ fit
        return error

    def _solve(self, gram: Array, product_penalty: float) -> Array:
        """Every term's weight, and then −1 for y, so that the columns times this are the errors."""
        from scipy.linalg import solve_triangular
        from scipy.optimize import nnls

        free = self.free
        products = len(gram) - free - self.curves - 1
        penalties = self.noise * np.repeat(
            [1e-6, FREE_PENALTY, CURVE_PENALTY, product_penalty, 1],
            [1, free - 1, self.curves, products, 1],
        )
        root = np.linalg.cholesky(gram + np.diag(penalties)).T
        # The R factor's rows below the free terms are what is left once those are fitted.
        ramps = np.zeros(0)
        if self.curves:
            ramps, _ = nnls(root[free:-1, free:-1], root[free:-1, -1], maxiter=50 * len(root))
        rest = np.append(ramps, -1)
        return np.append(solve_triangular(root[:free, :free], -root[:free, free:] @ rest), rest)
