"""One damped Newton step for the likelihood, with the Hessian estimated from rows and never built.

The Hessian is the mean of the terms' covariance under the model and under the data. The data's half matters: it holds
the bursts that the model does not yet make, and a step that ignores them sets every spin firing.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from rayising.arrays import Floats, Integers
from rayising.fitting.terms import Rows, Terms
from rayising.kernels.bits.reorder import take_samples

_KEPT_ROWS = 4096
_CG_STEPS = 10
_DAMPING = 0.1
"""The share of each term's variance that is added to the Hessian's diagonal."""
_MOST_SPREAD = 0.5
_MOST_GAIN = 3.0
"""Limits on what one step does to the rows' exponents: the standard deviation of the change, and its largest value."""


class Direction(NamedTuple):
    """A full Newton step, and the largest multiple of it that is safe."""

    change: Floats
    limit: float


def newton_direction(
    terms: Terms,
    sides: tuple[Rows, Rows],
    gradient: Floats,
    variances: Floats,
    ridges: Floats,
    rng: np.random.Generator,
) -> Direction:
    """Solve by conjugate gradients, from rows of the model and of the data. All quantities are means over a row."""
    kept = [_unusual_rows(terms, side, rng) for side in sides]
    rows = Rows(
        np.hstack([take_samples(side.bits, index) for side, (index, _) in zip(sides, kept, strict=True)]),
        np.concatenate([side.strata[index] for side, (index, _) in zip(sides, kept, strict=True)]),
    )
    weights = np.concatenate([weights for _, weights in kept]) / 2
    totals = np.maximum(np.bincount(rows.strata, weights), 1e-300)
    damping = _DAMPING * variances + ridges

    def centred_exponents(vector: Floats) -> Floats:
        exponents = terms.exponents(rows, vector)
        return np.asarray(exponents - (np.bincount(rows.strata, weights * exponents) / totals)[rows.strata])

    def hessian_times(vector: Floats) -> Floats:
        return terms.sums(rows, weights * centred_exponents(vector)) + damping * vector

    shape = (terms.size, terms.size)
    hessian = LinearOperator(shape, hessian_times, dtype=float)
    jacobi = LinearOperator(shape, lambda residual: residual / (variances + damping), dtype=float)
    change = np.asarray(cg(hessian, gradient, rtol=0.03, maxiter=_CG_STEPS, M=jacobi)[0])
    spread = math.sqrt(max(float(gradient @ change), 0.0))
    gain = centred_exponents(change)[weights > 0].max()
    # In a large model the exponent is a sum of many separate parts, and each of those may change as much.
    parts = max(1.0, math.sqrt(terms.centres.shape[1] / 128))
    return Direction(change, parts / max(spread / _MOST_SPREAD, gain / _MOST_GAIN, 1e-9))


def _unusual_rows(terms: Terms, rows: Rows, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """An importance sample that keeps the rows far from the rates, with its weights. Weightless rows fill its words."""
    rates = terms.centres
    no_edges = Terms(np.empty(0, np.int64), np.empty(0, np.int64), rates)
    slopes = (1 - 2 * rates) / (rates * (1 - rates))
    squared_distances = no_edges.exponents(rows, slopes.ravel()) + (rates / (1 - rates)).sum(axis=1)[rows.strata]
    probabilities = squared_distances**2
    probabilities += 0.3 * probabilities.mean()
    for _ in range(5):
        probabilities = np.minimum(1, probabilities * _KEPT_ROWS / probabilities.sum())
    index = np.flatnonzero(np.diff(np.floor(np.cumsum(probabilities) + rng.random()), prepend=0))
    padding = (0, -len(index) % 64)
    return np.pad(index, padding), np.pad(1 / (probabilities[index] * len(probabilities)), padding)
