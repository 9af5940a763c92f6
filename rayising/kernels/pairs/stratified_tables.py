"""What is added up over a pair's 2 x 2 tables within strata. They come as (pairs, strata, 4) of (both, a, b, k)."""

import math

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.tails.hypergeometric import overlap_moments
from rayising.kernels.tails.saddlepoint import normal_score


@helper
def _higher_cumulants(a: float, b: float, k: float, variance: float) -> tuple[float, float]:
    """The third and fourth cumulants of a hypergeometric overlap whose variance is not 0."""
    third = variance * (k - 2 * a) * (k - 2 * b) / (k * (k - 2)) if k > 2 else 0.0
    if k < 4:
        return third, variance * (1 - 6 * variance)
    spreads = a * (k - a) * b * (k - b)
    excess = (k - 1) * k * k * (k * (k + 1) - 6 * a * (k - a) - 6 * b * (k - b)) + 6 * spreads * (5 * k - 6)
    return third, variance * variance * excess / (spreads * (k - 2) * (k - 3))


@kernel
def _z(tables: Integers) -> float:
    """The z of the summed overlap. Each is a sum of independent coins, whose moments follow from its cumulants."""
    total = second = third = fourth = 0.0
    for both, a, b, k in tables:
        deviation, variance = overlap_moments(float(both), float(a), float(b), float(k))
        if variance > 0:
            own_third, own_fourth = _higher_cumulants(float(a), float(b), float(k), variance)
            total += deviation
            second += variance
            third += own_third
            fourth += (variance + own_fourth) / 2
    return normal_score(total, second, third / second, fourth / second, 1.0) if second > 0 else 0.0


@kernel
def stratified_scores(tables: Integers) -> Floats:
    """Each pair's |z| in the Cochran-Mantel-Haenszel test, with a saddlepoint tail.

    Its square is at most twice the plain one, as for a Poisson count of 0.
    """
    scores = np.empty(len(tables))
    for i in range(len(tables)):
        scores[i] = abs(_z(tables[i]))
    return scores


@kernel
def pair_summaries(tables: Integers) -> Floats:
    """(6, pairs): the rows with both, only u, only v and neither; the correlation; and the common odds ratio."""
    found = np.zeros((6, len(tables)))
    for i in range(len(tables)):
        agreeing = differing = left_squares = right_squares = 0.0
        for both, a, b, k in tables[i]:
            if k:
                neither = k - a - b + both
                for cell, count in enumerate((both, a - both, b - both, neither)):
                    found[cell, i] += count
                agreeing += both / k * neither
                differing += (a - both) / k * (b - both)
                left_squares += a / k * (k - a)
                right_squares += b / k * (k - b)
        found[4, i] = min(max((agreeing - differing) / math.sqrt(left_squares * right_squares), -1.0), 1.0)
        found[5, i] = agreeing / differing
    return found
