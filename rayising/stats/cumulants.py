"""Exact null cumulants of sums over all pairs, in time linear in the spins, and the tail that they imply.

The null permutes each column, so a pair's overlap is hypergeometric and any two pairs are independent.
Only a pair with itself, and triangles, add to the third cumulant.
"""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from rayising.arrays import Floats

MAX_SKEWNESS = 1.0
"""Past this the three-cumulant tail has been seen to fail, and Cantelli's inequality is used."""


class Shape(NamedTuple):
    """The variance and skewness of a statistic whose mean is 0."""

    variance: float
    skewness: float

    def tail(self, value: float) -> float:
        """P(statistic >= value), from the chi-square law with this variance and skewness."""
        if not self.variance > 1e-12:
            return 1.0
        z = value / math.sqrt(self.variance)
        if abs(self.skewness) > MAX_SKEWNESS:
            return 1 / (1 + max(z, 0.0) ** 2)
        if self.skewness < 1e-4:
            return float(ndtr(-z))
        freedom = 8 / self.skewness**2
        return float(chdtrc(freedom, max(0.0, freedom + z * math.sqrt(2 * freedom))))


def _shape(second: float, third: float) -> Shape:
    return Shape(second, third / second**1.5 if second > 1e-12 else 0.0)


def _pairs(x: Floats, y: Floats) -> float:
    """The sum over u < v of x_u y_v, symmetrised."""
    return float(x.sum() * y.sum() - (x * y).sum()) / 2


def _triples(x: Floats) -> float:
    return float(x.sum() ** 3 - 3 * x.sum() * (x**2).sum() + 2 * (x**3).sum()) / 6


def squares_shape(rates: Floats, weights: Floats, k: int) -> Shape:
    """Of the sum of w_u w_v k (r^2 - 1 / (k - 1)), for k >= 6 and rates strictly between 0 and 1."""
    lopsided = (1 - 2 * rates) ** 2 / (rates * (1 - rates))
    first = lopsided / (k - 2)
    second = (k - 2) / (k - 1) - lopsided / (k - 2)
    parts = (weights**2 * first, k - 1.0), (weights**2 * second, k * (k - 3) / 2)
    variance = sum(_pairs(x, x) / size for x, size in parts)
    powers = [weights**3 * lopsided**i for i in range(3)]
    alone = sum(_third_moment(k)[i][j] * _pairs(powers[i], powers[j]) for i in range(3) for j in range(3))
    triangles = 6 * sum(_triples(x) / size**2 for x, size in parts)
    return _shape(variance * float(k) ** 2, (alone + triangles) * float(k) ** 3)


def sum_shape(rates: Floats, k: int, sign: float) -> Shape:
    """Of `sign` times the sum of (overlap - its mean), with every pair leaning the way of that tail.

    Rare ones and rare zeros lean opposite ways. Left to cancel, they would pass a few coincidences off as normal.
    """
    spread = k * rates * (1 - rates)
    lean = spread * abs(1 - 2 * rates)
    third = _pairs(lean, lean) * k / ((k - 1) * (k - 2)) + sign * 6 * _triples(spread) / (k - 1) ** 2
    return _shape(_pairs(spread, spread) / (k - 1), third)


@lru_cache(64)
def _third_moment(k: int) -> list[list[float]]:
    """The third central moment of r^2 as a quadratic in each spin's t = (k - 2a)^2 / (a (k - a)).

    Its nine coefficients are interpolated, in exact fractions, from the tables with a, b in 1, 2, 3.
    """
    counts = (1, 2, 3)
    nodes = [Fraction((k - 2 * a) ** 2, a * (k - a)) for a in counts]
    basis = []
    for node in nodes:
        x, y = (other for other in nodes if other != node)
        basis.append([coefficient / ((node - x) * (node - y)) for coefficient in (x * y, -x - y, 1)])

    def moment(a: int, b: int) -> Fraction:
        total = Fraction()
        for both in range(min(a, b) + 1):
            probability = Fraction(math.comb(a, both) * math.comb(k - a, b - both), math.comb(k, b))
            total += (
                probability * (Fraction((k * both - a * b) ** 2, a * (k - a) * b * (k - b)) - Fraction(1, k - 1)) ** 3
            )
        return total

    lagrange = np.array(basis)
    exact = lagrange.T @ np.array([[moment(a, b) for b in counts] for a in counts]) @ lagrange
    return [[float(coefficient) for coefficient in row] for row in exact]
