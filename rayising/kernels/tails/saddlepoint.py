"""Normal scores for sums of independent, bounded terms, which stay sound where a few rare events carry the sum.

Such a sum's cumulant generating function is at most that of a compound Poisson sum with the same jumps. Among the
laws of jumps that share three moments and an upper limit, the largest has two atoms, one of them at the limit. The
score is the signed root of twice that function's Legendre transform, after a continuity correction of half a jump.
It is the usual z for a sum of many small terms, and follows the Poisson tail for a count of rare coincidences.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import helper, kernel, reordered

_NEWTON_STEPS = 40
_SINGLE_ROWS = 1024
"""So many terms are added up in single precision."""


@helper
def _slope(tilt: float, jump: float) -> float:
    """The derivative in `tilt` of `_cumulant`."""
    return math.expm1(tilt * jump) / jump if abs(tilt * jump) > 1e-6 else tilt


@helper
def _cumulant(tilt: float, jump: float) -> float:
    """The cumulant generating function of a centred Poisson process with jumps of one size and a variance of 1."""
    return (_slope(tilt, jump) - tilt) / jump if abs(tilt * jump) > 1e-6 else tilt * tilt / 2


@kernel
def normal_score(total: float, variance: float, skew: float, square: float, limit: float) -> float:
    """The z of a sum with mean 0 whose terms are at most `limit` in size.

    `skew` and `square` are the sums of the terms' third and fourth moments, each over the sum of their variances.
    """
    excess = abs(total) - math.sqrt(square) / 2
    if not (excess > 0 and variance > 0):
        return 0.0
    mean_jump = skew if total > 0 else -skew
    spread = max(square - skew * skew, 1e-12 * limit * limit)
    room = max(limit - mean_jump, 1e-6 * limit)
    share = spread / (spread + room * room)
    other = mean_jump - spread / room
    wanted = excess / variance
    tilt = math.log1p(wanted * limit) / limit
    for _ in range(_NEWTON_STEPS):
        slope = share * _slope(tilt, limit) + (1 - share) * _slope(tilt, other)
        curvature = share * math.exp(tilt * limit) + (1 - share) * math.exp(tilt * other)
        step = min((wanted - slope) / curvature, 2 / limit)
        tilt = max(tilt + step, tilt / 2)
        if abs(step) < 1e-4 * tilt:
            break
    exponent = tilt * wanted - share * _cumulant(tilt, limit) - (1 - share) * _cumulant(tilt, other)
    return math.copysign(math.sqrt(2 * variance * max(exponent, 0.0)), total)


@reordered
def _product_moments(left: Array, right: Array) -> tuple[float, float, float, float]:
    """The sum of the products, and the sums of their second, third and fourth moments under independence.

    A residual r = y - p tells its own law: p (1 - p) is |r| (1 - |r|), and 1 - 2 p is 2 r - sign(r).
    """
    one = np.float32(1)
    three = np.float32(3)
    total = second = third = fourth = 0.0
    for start in range(0, len(left), _SINGLE_ROWS):
        own_total = own_second = own_third = own_fourth = np.float32(0)
        some = left[start : start + _SINGLE_ROWS]
        others = right[start : start + _SINGLE_ROWS]
        for row in range(len(some)):
            a = some[row]
            b = others[row]
            a_variance = abs(a) * (one - abs(a))
            b_variance = abs(b) * (one - abs(b))
            variance = a_variance * b_variance
            own_total += a * b
            own_second += variance
            own_third += variance * (a + a - np.copysign(one, a)) * (b + b - np.copysign(one, b))
            own_fourth += variance * (one - three * a_variance) * (one - three * b_variance)
        total += float(own_total)
        second += float(own_second)
        third += float(own_third)
        fourth += float(own_fourth)
    return total, second, third, fourth


@kernel
def add_product_moments(residuals: Array, left: Integers, right: Integers, sums: Floats) -> None:
    """For pairs of rows of `residuals` (series, samples), add the `_product_moments` to `sums` (4, pairs).

    The residuals are those of logistic regressions, with 0 for a sample that was not used.
    """
    for i in range(len(left)):
        for power, moment in enumerate(_product_moments(residuals[left[i]], residuals[right[i]])):
            sums[power, i] += moment


@kernel
def normal_scores(sums: Floats, variance: Floats, limit: Floats) -> Floats:
    """`normal_score` for some sums. `sums` (4, any) has each, and the sums of its terms' second to fourth moments."""
    scores = np.zeros(len(limit))
    for i in range(len(scores)):
        second = sums[1, i]
        if second > 1e-12:
            scores[i] = normal_score(sums[0, i], variance[i], sums[2, i] / second, sums[3, i] / second, limit[i])
    return scores
