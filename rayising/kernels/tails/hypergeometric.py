"""Exact tails of 2 x 2 tables (both, a, b, k): the overlap of two independent columns with a and b ones among k."""

import math
from typing import TypeAlias

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.kernels.base.jit import helper, kernel

Table: TypeAlias = tuple[int, int, int, int]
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
def neg_log_p(both: int, a: int, b: int, k: int) -> float:
    """Minus the log of Fisher's two-sided p-value: twice the tail on the observed side of the mean."""
    if float(both) * k < float(a) * b:
        both = a - both
        b = k - b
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
                both = a
                tail = 0.0
                term = math.exp(log_pmf(both, a, b, k))
                for at, level in enumerate(levels):
                    while both > 0 and 2 * (tail + term) <= level * (1 + 1e-7 + 1e-13 * k):
                        both = both - 1
                        tail = tail + term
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


@helper
def pmf_ratio(both: int, a: int, b: int, k: int) -> float:
    """pmf(both + 1) / pmf(both): 0 at the top of the range, and infinite below its bottom."""
    return float(a - both) * (b - both) / ((both + 1.0) * (k - a - b + both + 1))


@kernel
def _tilted(peak: int, a: int, b: int, k: int, tilt: float, terms: Floats) -> tuple[int, int]:
    """pmf(peak + i) tilt^i / pmf(peak), written around the middle of `terms`; and the range of i that matters."""
    middle = len(terms) // 2
    low = 0
    high = 0
    terms[middle] = 1.0
    while terms[middle + high] > 1e-15 and high < middle:
        terms[middle + high + 1] = terms[middle + high] * (pmf_ratio(peak + high, a, b, k) * tilt)
        high += 1
    while terms[middle + low] > 1e-15 and -low < middle:
        terms[middle + low - 1] = terms[middle + low] * (1 / (pmf_ratio(peak + low - 1, a, b, k) * tilt))
        low -= 1
    return low, high


@kernel
def _steps_uphill(one: Table, two: Table) -> int:
    """How much overlap can move from `two` to `one` while each step makes the pair of tables likelier. By bisection."""
    x, a, b, k = one
    y, c, d, m = two
    low = 0
    high = min(min(a, b) - x, y - max(0, c + d - m))
    middle = 0
    while low < high:
        if pmf_ratio(x + middle, a, b, k) > pmf_ratio(y - middle - 1, c, d, m):
            low = middle + 1
        else:
            high = middle
        middle = min((low + high) // 2, 2 * low)
    return low


@kernel
def summed_neg_log_p(one: Table, two: Table) -> float:
    """Minus the log of twice the tail of the summed overlap, on its observed side of the mean.

    Both laws are tilted so that their peaks add up to the observed sum. Then few terms matter, and none overflows.
    """
    x, a, b, k = one
    y, c, d, m = two
    if x + y < float(a) * b / max(k, 1) + float(c) * d / max(m, 1):
        x = a - x
        b = k - b
        y = c - y
        d = m - d
    moved = _steps_uphill((x, a, b, k), (y, c, d, m))
    moved -= _steps_uphill((y - moved, c, d, m), (x + moved, a, b, k))
    x = x + moved
    y = y - moved
    rise = min(1.0, max(pmf_ratio(x, a, b, k), pmf_ratio(y, c, d, m)))
    total = 1.0
    if rise > 0:
        middle = 40 + int(3 * math.sqrt(max(k, m)))
        terms = np.empty((2, 2 * middle + 1))
        low, high = _tilted(x, a, b, k, 1 / rise, terms[0])
        bottom, top = _tilted(y, c, d, m, 1 / rise, terms[1])
        total = tail = 0.0
        for i in range(-top, high + 1):
            tail = tail * rise + (terms[1, middle - i] if -i >= bottom else 0.0)
            total += terms[0, middle + i] * tail if i >= low else 0.0
    return max(0.0, -log_pmf(x, a, b, k) - log_pmf(y, c, d, m) - math.log(2 * total))
