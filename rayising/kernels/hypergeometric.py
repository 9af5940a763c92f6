"""Exact tails of a 2 x 2 table: the overlap of two independent columns with a and b ones among k."""

import math

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.kernels.jit import helper, kernel

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(4096)])


@helper
def log_factorial(count: int) -> float:
    if count < len(_LOG_FACTORIALS):
        return float(_LOG_FACTORIALS[count])
    return (count + 0.5) * math.log(count) - count + 0.9189385332046727 + 1 / (12.0 * count)


@kernel
def log_pmf(both: int, a: int, b: int, k: int) -> float:
    margins = log_factorial(a) + log_factorial(k - a) + (log_factorial(b) + log_factorial(k - b)) - log_factorial(k)
    agreeing = log_factorial(both) + log_factorial(k - a - b + both)
    return margins - agreeing - (log_factorial(a - both) + log_factorial(b - both))


@kernel
def surprise(both: int, a: int, b: int, k: int) -> float:
    """Minus the log of Fisher's two-sided p-value: twice the tail on the observed side of the mean."""
    if float(both) * k < float(a) * b:
        both, b = a - both, k - b
    term = total = 1.0
    for count in range(both, min(a, b)):
        term *= float(a - count) * (b - count) / ((count + 1.0) * (k - a - b + count + 1))
        total += term
        if term < 1e-14 * total:
            break
    return max(0.0, -log_pmf(both, a, b, k) - math.log(2 * total))


@kernel
def familywise(levels: Floats, margins: Integers, repeats: Integers, k: int, budget: int) -> Floats:
    """For each rising level, the sum over pairs of P(Fisher's p <= level) under independence.

    `repeats[i]` columns have `margins[i]` of their rarer value, in rising order. Rare columns cannot reach small
    levels, which is what makes this less than Bonferroni. Pairs past `budget` steps count the whole level.
    """
    totals = np.zeros(len(levels))
    left = repeats.sum() * (repeats.sum() - 1) // 2
    for i, a in enumerate(margins):
        budget -= (len(margins) - i) * (a + len(levels))
        if budget < 0:
            break
        for j in range(i, len(margins)):
            n_pairs = repeats[i] * repeats[j] if j > i else repeats[i] * (repeats[i] - 1) // 2
            left -= n_pairs
            for b in (margins[j], k - margins[j]):
                both, tail = a, 0.0
                term = math.exp(log_pmf(both, a, b, k))
                for at, level in enumerate(levels):
                    while both > 0 and 2 * (tail + term) <= level * (1 + 1e-7 + 1e-13 * k):
                        both, tail = both - 1, tail + term
                        term = math.exp(log_pmf(both, a, b, k))
                    totals[at] += n_pairs * tail
    for at, level in enumerate(levels):
        totals[at] = max(level, totals[at] + left * level)
    return totals


@helper
def overlap_moments(both: float, a: float, b: float, k: float) -> tuple[float, float]:
    """An overlap less its mean, and its variance."""
    size = max(k, 2.0)
    scale = 1 / (size * (size - 1))
    return (both * k - a * b) * (size - 1) * scale, a * (k - a) * (b * (k - b)) * (size - 1) * scale * scale
