"""A pair's 2 x 2 tables within strata, and what is added up over them.

The rows are sorted by stratum, and stratum s takes words `starts[s]` to `starts[s + 1]`. A plane of observed cells may
be one row that stands for every spin.
"""

import math

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import popcount
from rayising.kernels.tails.hypergeometric import Table, overlap_moments
from rayising.kernels.tails.saddlepoint import normal_score


@helper
def _table(left: Words, left_seen: Words, right: Words, right_seen: Words, start: int, stop: int) -> Table:
    both = a = b = k = 0
    for at in range(start, stop):
        word = np.uint64(at)
        both += popcount(left[word] & right[word])
        a += popcount(left[word] & right_seen[word])
        b += popcount(left_seen[word] & right[word])
        k += popcount(left_seen[word] & right_seen[word])
    return both, a, b, k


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
def _z(left: Words, left_seen: Words, right: Words, right_seen: Words, starts: Integers) -> float:
    """The z of the summed overlap. Each is a sum of independent coins, whose moments follow from its cumulants."""
    total = second = third = fourth = 0.0
    for s in range(len(starts) - 1):
        both, a, b, k = _table(left, left_seen, right, right_seen, starts[s], starts[s + 1])
        deviation, variance = overlap_moments(float(both), float(a), float(b), float(k))
        if variance > 0:
            own_third, own_fourth = _higher_cumulants(float(a), float(b), float(k), variance)
            total += deviation
            second += variance
            third += own_third
            fourth += (variance + own_fourth) / 2
    return normal_score(total, second, third / second, fourth / second, 1.0) if second > 0 else 0.0


@kernel
def stratified_scores(
    rows: Words, rows_seen: Words, columns: Words, columns_seen: Words, starts: Integers, upper: bool, floor: float
) -> Floats:
    """(rows, columns): the |z| of the Cochran-Mantel-Haenszel test, or 0 where it is surely under `floor`.

    A saddlepoint z^2 is at most twice the plain one, as for a Poisson count of 0, so few pairs need it.
    """
    scores = np.zeros((len(rows), len(columns)))
    for u in range(len(rows)):
        left = rows[u]
        left_seen = rows_seen[min(u, len(rows_seen) - 1)]
        for v in range(u + 1 if upper else 0, len(columns)):
            right = columns[v]
            right_seen = columns_seen[min(v, len(columns_seen) - 1)]
            total = second = 0.0
            for s in range(len(starts) - 1):
                both, a, b, k = _table(left, left_seen, right, right_seen, starts[s], starts[s + 1])
                deviation, variance = overlap_moments(float(both), float(a), float(b), float(k))
                total += deviation
                second += variance
            if 2 * total * total > floor * floor * second:
                scores[u, v] = abs(_z(left, left_seen, right, right_seen, starts))
    return scores


@kernel
def pair_summaries(bits: Words, observed: Words, starts: Integers, u: Integers, v: Integers) -> Floats:
    """(6, pairs): the rows with both, only u, only v and neither; the correlation; and the common odds ratio."""
    found = np.zeros((6, len(u)))
    for i in range(len(u)):
        left_seen = observed[min(u[i], len(observed) - 1)]
        right_seen = observed[min(v[i], len(observed) - 1)]
        agreeing = differing = left_squares = right_squares = 0.0
        for s in range(len(starts) - 1):
            both, a, b, k = _table(bits[u[i]], left_seen, bits[v[i]], right_seen, starts[s], starts[s + 1])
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
