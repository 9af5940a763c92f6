"""Exact tails for the mean of a sign, such as x_u x_v, against a known mean or against that of other draws."""

import math

import numpy as np

from rayising.arrays import Floats
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.tails.hypergeometric import log_factorial, neg_log_p

_ROUNDING = 1e-12
"""A probability that was worked out from a moment is not trusted below this."""


@helper
def _binomial_neg_log_p(ups: int, k: int, probability: float) -> float:
    """Minus the log of twice the tail on the observed side of the mean."""
    if ups < k * probability:
        ups = k - ups
        probability = 1 - probability
    probability = min(max(probability, _ROUNDING), 1 - _ROUNDING)
    odds = probability / (1 - probability)
    term = 1.0
    total = 1.0
    for count in range(ups, k):
        term *= odds * (k - count) / (count + 1)
        total += term
        if term < 1e-14 * total:
            break
    ways = log_factorial(k) - log_factorial(ups) - log_factorial(k - ups)
    return max(0.0, -(ways + ups * math.log(probability) + (k - ups) * math.log1p(-probability) + math.log(2 * total)))


@kernel
def moment_neg_log_ps(seen: Floats, expected: Floats, k: int, n_drawn: int, lead: int, floor: float) -> Floats:
    """-log p of each moment of k rows, in the cells with row <= column + lead; 0 where it cannot reach `floor`.

    With `n_drawn` 0 the expected moments are exact, and the test is binomial. Otherwise they come from that many
    draws, and the test is Fisher's. Most cells stop at -log p <= Pearson's chi-square + log(rows) / 2 + 1.
    """
    out = np.zeros(seen.shape)
    share = k / (k + n_drawn) if n_drawn else 0.0
    least = (floor - 0.5 * math.log(k + n_drawn) - 1) / (k * (1 - share))
    for u in range(len(seen)):
        for v in range(max(0, u - lead), seen.shape[1]):
            deviation = seen[u, v] - expected[u, v]
            if deviation * deviation < least * (1 - (expected[u, v] + share * deviation) ** 2):
                continue
            ups = round(k * (1 + seen[u, v]) / 2)
            probability = (1 + expected[u, v]) / 2
            if n_drawn:
                out[u, v] = neg_log_p(ups, k, ups + round(n_drawn * probability), k + n_drawn)
            else:
                out[u, v] = _binomial_neg_log_p(ups, k, probability)
    return out
