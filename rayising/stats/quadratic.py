"""Inner products of two estimated vectors, such as a squared length, without the bias that their noise gives.

Products of different folds of the rows have no such bias: they make a U-statistic. Its variance has a part that is
there even if the vectors are 0, and a part in proportion to the true product, as in a noncentral chi-square law.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtr

from rayising.arrays import Array, Floats

FEWEST_FOLDS = 5
_FEWEST_ORDERED_FOLDS = 8
_SLIGHT_MEMORY = 0.1
_MOST_MEMORY = 0.3
"""Correlations of neighbouring folds: one that needs no longer folds, and one past which no length will do."""
_TINY = 1e-300


class Folded(NamedTuple):
    """An estimated vector, and what each fold adds to it beyond its share: (folds, length), with a sum of 0."""

    value: Array
    influences: Array

    @classmethod
    def of_parts(cls, parts: Array, shares: Floats) -> Self:
        """From the folds' terms of a sum."""
        value = parts.sum(axis=0)
        return cls(value, parts - np.outer(shares.astype(parts.dtype), value))

    def minus(self, other: "Folded") -> "Folded":
        return Folded(self.value - other.value, self.influences - other.influences)

    def times(self, factors: Array | float) -> "Folded":
        return Folded(self.value * factors, self.influences * factors)


def products(left: Folded, right: Folded) -> Floats:
    """(folds + 1, folds + 1): all inner products, the values' in place 0. They add up over parts of the vectors."""
    found = np.empty((len(left.influences) + 1,) * 2)
    found[0, 0] = left.value @ right.value
    found[0, 1:] = found[1:, 0] = (left.influences @ right.value + right.influences @ left.value) / 2
    between = left.influences @ right.influences.T
    found[1:, 1:] = (between + between.T) / 2
    return found


@dataclass(frozen=True)
class Quadratic:
    """An unbiased `estimate` of a product t that cannot be negative. Its variance is `noise` + 4 `unit` t."""

    estimate: float
    noise: float
    unit: float
    noise_freedom: float = math.inf
    unit_freedom: float = math.inf
    bias: float = 0.0
    """What the plain product exceeds it by."""

    @classmethod
    def of(cls, inner: Floats, shares: Floats, *, ordered: bool) -> Self:
        """From `products`. If the folds are `ordered`, neighbours are kept apart, and joined while memory shows."""
        unknown = cls(float(inner[0, 0]), math.inf, 0.0)
        there = np.append(True, shares > 0)
        inner = inner[np.ix_(there, there)]
        shares = shares[shares > 0]
        if len(shares) < FEWEST_FOLDS:
            return unknown
        if not ordered or len(shares) < _FEWEST_ORDERED_FOLDS:
            return cls._of_folds(inner, shares, gap=0)
        while True:
            found = cls._of_folds(inner, shares, gap=1)
            near, next_near = (_memory(inner, shares, found, lag) for lag in (1, 2))
            if near.correlation < _SLIGHT_MEMORY and next_near.z < 2:
                return found
            if len(shares) < 2 * _FEWEST_ORDERED_FOLDS:
                return unknown if near.correlation > _MOST_MEMORY and near.z > 2 else found
            joining = np.equal.outer(np.arange((len(shares) + 3) // 2), (np.arange(len(inner)) + 1) // 2).astype(float)
            inner = joining @ inner @ joining.T
            shares = joining[1:, 1:] @ shares

    @classmethod
    def _of_folds(cls, inner: Floats, shares: Floats, gap: int) -> Self:
        """Folds that are more than `gap` apart are independent."""
        places = np.arange(len(shares))
        weights = np.outer(shares, shares) * (abs(places[:, None] - places) > gap)
        between = inner[1:, 1:] / np.outer(shares, shares)
        bias = -float((weights * between).sum() / weights.sum())
        # What is left after a term for each fold is the product of two folds' noise.
        margins = np.linalg.solve(weights + np.diag(weights.sum(axis=1)), (weights * between).sum(axis=1))
        n_left = np.count_nonzero(weights) / 2 - len(shares)
        noise = float((weights * (between - margins[:, None] - margins) ** 2).sum() / n_left / weights.sum())
        slopes = 2 * inner[0, 1:]
        concentration = float(shares @ shares)
        linear = float(slopes @ slopes + 2 * gap * (slopes[1:] @ slopes[:-1]).clip(0)) / (1 - concentration)
        unit = max(linear, 2 * noise) / (4 * max(inner[0, 0], bias, math.sqrt(noise / 2), _TINY))
        freedom = (1 / concentration - 1) / (1 + gap / 2)
        n_terms = max(2 * bias**2 / (noise + _TINY), 1)
        noise_freedom = 1 / (1 / n_left + 4 / (n_terms * freedom))
        return cls(float(inner[0, 0]) - bias, noise, float(unit), noise_freedom, freedom, bias)

    def variance(self, truth: float, rows_factor: float = 1.0) -> float:
        """With `rows_factor` times as many rows."""
        return self.noise / rows_factor**2 + 4 * self.unit * truth / rows_factor

    def above(self, truth: float) -> float:
        """The p-value of the hypothesis that the product is at most `truth`."""
        return self._tail(truth, +1)

    def below(self, truth: float) -> float:
        """The p-value of the hypothesis that the product is at least `truth`."""
        return self._tail(truth, -1)

    def _tail(self, truth: float, side: int) -> float:
        """The skewness is taken out by Wilson and Hilferty's cube root, and the variance's own error by Student's t."""
        if math.isinf(self.noise):
            return 1.0
        variance = self.variance(truth) + 1e-40
        skewness = np.clip((4 * self.noise * self.unit + 24 * self.unit**2 * truth) / variance**1.5, 1e-6, 8**0.5)
        z = 6 / skewness * (np.cbrt(1 + skewness * (self.estimate - truth) / (2 * variance**0.5)) - 1) + skewness / 6
        share = self.noise / variance
        freedom = 1 / (share**2 / self.noise_freedom + (1 - share) ** 2 / self.unit_freedom + 1e-12)
        return float(stdtr(freedom, -side * z))

    def low(self, risk: float) -> float:
        """A lower limit that is too high with this probability."""
        if self.above(0.0) >= risk:
            return 0.0
        limit = 2 * abs(self.estimate) + 10 * (self.noise**0.5 + self.unit) + 1e-12
        return float(brentq(lambda truth: self.above(truth) - risk, 0, limit, xtol=1e-9 * limit))

    def raised(self, amount: float) -> Self:
        return replace(self, estimate=self.estimate + amount)

    def widened(self, variance: float) -> Self:
        return replace(self, noise=self.noise + variance)

    def floored(self) -> Self:
        """With an estimate below 0 taken as 0, so that luck cannot shrink an upper limit to nothing."""
        return replace(self, estimate=max(self.estimate, 0.0))

    def high(self, risk: float) -> float:
        """An upper limit that is too low with at most this probability."""
        if math.isinf(self.noise):
            return math.inf
        floored = self.floored()
        if floored.below(floored.estimate) <= risk:
            return floored.estimate
        limit = floored.estimate + self.noise**0.5 + self.unit + 1e-12
        while floored.below(limit) > risk:
            limit *= 2
        return float(brentq(lambda truth: floored.below(truth) - risk, floored.estimate, limit, xtol=1e-9 * limit))


class _Memory(NamedTuple):
    correlation: float
    z: float


def _memory(inner: Floats, shares: Floats, found: Quadratic, lag: int) -> _Memory:
    """How far the products of folds that are `lag` apart exceed those of distant ones."""
    weight = shares[lag:] @ shares[:-lag]
    excess = inner[1:, 1:].diagonal(lag).sum() + weight * found.bias
    correlation = excess / max(inner[1:, 1:].trace() + (shares @ shares) * found.bias, _TINY)
    return _Memory(float(correlation), float(excess / math.sqrt(found.noise * weight / 2 + _TINY)))
