"""Each spin's logistic regression on the others, which is its whole conditional law if the data are pairwise.

The fits have Firth's correction. Without it they are too extreme, and their residuals are biased along exactly the
quadratic terms that the test looks at.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import expit, logit

from rayising.arrays import Array, Floats, Integers
from rayising.data.samples import Samples
from rayising.fitting.estimate import RIDGE
from rayising.fitting.terms import strata_of
from rayising.kernels.bits.packing import unpack

_MOST_ROUNDS = 30
_STEPS_PER_ROUND = 3
_TOLERANCE = 0.05
"""A step shorter than this many standard errors ends a fit."""


@dataclass(frozen=True)
class Patterns:
    """The distinct rows of complete data, which is all that the regressions need."""

    cells: Array
    """(patterns, n) bytes of 0 and 1."""
    strata: Array
    counts: Floats
    of_rows: Integers
    """Each row's pattern."""

    @classmethod
    def of(cls, data: Samples) -> Self:
        cells = unpack(data.bits, data.n_samples)
        strata = strata_of(data).astype(np.int32)
        keys = np.ascontiguousarray(np.hstack([np.packbits(cells, axis=1), strata[:, None].view(np.uint8)]))
        distinct = keys.view(f"V{keys.shape[1]}").ravel()
        _, first, of_rows, counts = np.unique(distinct, return_index=True, return_inverse=True, return_counts=True)
        return cls(cells[first], strata[first], counts.astype(float), of_rows)

    @property
    def n_spins(self) -> int:
        return int(self.cells.shape[1])

    def among(self, rows: Array) -> Self:
        """The patterns of the rows that this mask keeps."""
        kept, of_rows, counts = np.unique(self.of_rows[rows], return_inverse=True, return_counts=True)
        strata = np.unique(self.strata[kept], return_inverse=True)[1]
        return type(self)(self.cells[kept], strata, counts.astype(float), of_rows)


@dataclass(frozen=True)
class Regression:
    """One spin's fit. The arrays have an entry for each pattern."""

    predictors: Floats
    """The other spins, and then an indicator for each stratum."""
    counts: Floats
    probabilities: Floats
    residuals: Floats
    """For one row of the pattern, with Firth's correction, so that they sum to 0 against each predictor."""
    leverages: Floats
    """Of one row of the pattern."""
    whitened: Floats
    """The predictors in a basis in which their information is the identity."""

    @property
    def variances(self) -> Floats:
        """Of one row's outcome."""
        return self.probabilities * (1 - self.probabilities)

    def residualised(self, terms: Floats) -> Floats:
        """The part of each column of `terms` (patterns, terms) that the predictors cannot stand in for."""
        weighted = terms * (self.counts * self.variances)[:, None]
        return terms - self.whitened @ (self.whitened.T @ weighted)


def regress(patterns: Patterns, u: int) -> Regression:
    """Newton's method. The information and the leverages, which cost the most, serve for a few steps each."""
    counts = patterns.counts
    outcomes = patterns.cells[:, u]
    indicators = patterns.strata[:, None] == np.arange(patterns.strata.max() + 1)
    predictors = np.hstack([np.delete(patterns.cells, u, axis=1), indicators]).astype(float)
    ridges = np.where(np.arange(predictors.shape[1]) < patterns.n_spins - 1, RIDGE, 1e-6)
    coefficients = np.zeros(len(ridges))
    rates = (np.bincount(patterns.strata, counts * outcomes) + 0.5) / (np.bincount(patterns.strata, counts) + 1)
    coefficients[patterns.n_spins - 1 :] = logit(rates)
    log_odds = predictors @ coefficients
    for _ in range(_MOST_ROUNDS):
        probabilities = expit(log_odds)
        variances = probabilities * (1 - probabilities)
        scaled = predictors * np.sqrt(counts * variances)[:, None]
        factor = cholesky(scaled.T @ scaled + np.diag(ridges), check_finite=False)
        basis = solve_triangular(factor, np.eye(len(ridges)), check_finite=False)
        whitened = predictors @ basis
        leverages = variances * np.einsum("pj,pj->p", whitened, whitened)
        residuals = outcomes - probabilities + leverages * (0.5 - probabilities)
        score = basis.T @ (predictors.T @ (counts * residuals) - ridges * coefficients)
        if score @ score < _TOLERANCE**2 * len(score):
            break
        # Firth's correction is a plain fit in which each row gains `leverages` rows, half of them ones.
        trials = counts * (1 + leverages)
        ones = counts * (outcomes + leverages / 2)
        coefficients = _improved(predictors, trials, ones, ridges, basis, coefficients)
        log_odds = predictors @ coefficients
    return Regression(predictors, counts, probabilities, residuals, leverages, whitened)


def _improved(
    predictors: Floats, trials: Floats, ones: Floats, ridges: Floats, basis: Floats, coefficients: Floats
) -> Floats:
    """A few steps in the metric of `basis`, each as long as the curvature along it allows."""
    log_odds = predictors @ coefficients
    for _ in range(_STEPS_PER_ROUND):
        probabilities = expit(log_odds)
        gradient = predictors.T @ (ones - trials * probabilities) - ridges * coefficients
        step = basis @ (basis.T @ gradient)
        change = predictors @ step
        curvature = (trials * probabilities * (1 - probabilities)) @ change**2 + ridges @ step**2
        if not curvature > 0:
            break
        length = min(gradient @ step / curvature, 4 / abs(change).max())
        coefficients = coefficients + length * step
        log_odds = log_odds + length * change
    return coefficients
