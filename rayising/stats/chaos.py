"""A tail bound for sum over rows of sum_{u<v} g_uv d_u d_v, where |g| <= 1 and each non-zero d is a fair sign.

Expanding the exponential shows that no signs g give a larger moment generating function than all +1. For a row
with m non-zero spins that is E exp(t (S^2 - m) / 2), with S a sum of m signs. Chernoff's bound does the rest.
"""

import numpy as np
from scipy.special import gammaln

from rayising.arrays import Array, Floats

_EXACT_UP_TO = 48
_STEPS = np.geomspace(0.05, 50, 96)[:, None]


def chaos_tail(values: Array, rows_by_size: Array) -> Floats:
    """A bound on P(sum >= value) for each value, given `rows_by_size[m]` rows with m non-zero spins."""
    sizes = np.flatnonzero(rows_by_size[2:]) + 2
    if not len(sizes):
        return np.ones(len(values))
    rows = rows_by_size[sizes]
    tilts = _STEPS / np.sqrt(rows @ (sizes * (sizes - 1) / 2))
    small = sizes <= _EXACT_UP_TO
    log_mgf = _summed(tilts, sizes[small]) @ rows[small] + _gaussian(tilts, sizes[~small]) @ rows[~small]
    return np.asarray(np.exp(np.minimum(0.0, (log_mgf[:, None] - tilts * values).min(axis=0))))


def _summed(tilts: Floats, sizes: Array) -> Floats:
    m = sizes[:, None]
    ups = np.arange(sizes.max(initial=0) + 1)
    log_probabilities = gammaln(m + 1) - gammaln(ups + 1) - gammaln(np.maximum(m - ups + 1, 0)) - m * np.log(2)
    terms = log_probabilities + tilts[:, :, None] * ((2 * ups - m) ** 2 - m) / 2
    peak = terms.max(axis=2)
    return np.asarray(peak + np.log(np.exp(terms - peak[:, :, None]).sum(axis=2)))


def _gaussian(tilts: Floats, sizes: Array) -> Floats:
    """cosh x <= exp(x^2 / 2) gives a closed form while t m < 1; the largest value of the sum bounds it always."""
    x = tilts * sizes
    closed = np.where(x < 1, -0.5 * (np.log1p(-np.minimum(x, 1 - 1e-16)) + x), np.inf)
    return np.asarray(np.minimum(closed, x * (sizes - 1) / 2))
