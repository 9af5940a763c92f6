"""The long-run variance of a series, from the lowest frequencies of its batch sums.

A series' sum is its cosine transform at frequency 0. Where the spectrum is flat, the transform at the next m
frequencies gives m more draws of the same variance, so their mean square estimates it with m degrees of freedom (the
equal-weighted cosine estimator). The band is chosen by Lepski's rule: the widest that no narrower one clearly exceeds.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri, fdtri

from rayising.arrays import Array, Floats, Integers, frozen

MAX_FREQUENCIES = 128
_GRAM_FREQUENCIES = 16
_RANDOM_WALK = np.pi**2 / 3
"""The variance of a random walk's sum, over that of its transform at the first frequency."""


@lru_cache(maxsize=8)
def cosines(n_batches: int, n_frequencies: int) -> Floats:
    """(batches, frequencies): cosines of mean square 1, from the first frequency up."""
    angles = np.pi * np.outer(np.arange(n_batches) + 0.5, np.arange(1, n_frequencies + 1)) / n_batches
    return frozen(np.sqrt(2) * np.cos(angles))


class Spectra(NamedTuple):
    """The low frequencies of some series. Each coefficient has the variance of the series' sum, if that is flat."""

    residuals: Floats
    """(series, batches): the batch sums less their means."""
    coefficients: Floats
    """(series, frequencies)."""
    bands: Integers
    """How many of the lowest frequencies each band holds: powers of two, and then all."""
    power: Floats
    """(series, bands): the mean square in each band."""

    @classmethod
    def of(cls, residuals: Floats, most: int = MAX_FREQUENCIES) -> Self:
        """From batch sums (series, batches) less their means. There are at least two batches."""
        n_batches = residuals.shape[1]
        coefficients = residuals @ cosines(n_batches, min(most, n_batches - 1))
        bands = 2 ** np.arange(min(most, n_batches // 2).bit_length())
        bands = bands[bands < n_batches - 1]
        in_bands = np.cumsum(coefficients**2, axis=1)[:, bands - 1] / bands
        in_all = np.einsum("sb,sb->s", residuals, residuals) * n_batches / (n_batches - 1)
        return cls(residuals, coefficients, np.append(bands, n_batches - 1), np.column_stack([in_bands, in_all]))

    def gram(self, weights: Floats) -> Floats:
        """The products of the lowest frequencies, added up over the series with these weights."""
        lowest = self.coefficients[:, :_GRAM_FREQUENCIES]
        return np.asarray((lowest.T * weights) @ lowest)


def n_independent_series(gram: Floats, n_series: int) -> float:
    """How many independent series would vary as a weighted sum of these does, by Satterthwaite's rule.

    Two frequencies of m independent series are random directions in m dimensions, whose squared cosine is 1 / m.
    """
    lengths = np.sqrt(gram.diagonal())
    if len(gram) < 2 or not lengths.all():
        return 1.0
    squared_cosines = (gram / np.outer(lengths, lengths))[np.triu_indices(len(gram), 1)] ** 2
    return float(np.clip(1 / (squared_cosines.mean() + 1e-12), 1, n_series))


class LongRun(NamedTuple):
    variance: Floats
    n_frequencies: Integers
    """How many frequencies each estimate rests on."""


def long_run_variance(power: Floats, bands: Integers, n_series: float, *, risk: float, may_drift: bool) -> LongRun:
    """For each row of `power` (any, bands), which is the mean over `n_series` independent series.

    A band counts as clearly above a wider one at level `risk`. Bias that is too small to be seen that way can still
    matter, so where the spectrum is not flat throughout, the estimate steps back to a band a quarter as wide.

    With `may_drift`, a spectrum that still rises at the first frequency is continued as that of a random walk.
    """
    freedom = n_series * bands
    least_mean = np.maximum.accumulate(power * freedom / chdtri(freedom, risk), axis=1)
    flat = power >= least_mean
    widest = len(bands) - 1 - np.argmax(flat[:, ::-1], axis=1)
    chosen = np.where(widest == len(bands) - 1, widest, np.maximum(widest - 2, 0))
    wide_enough = np.arange(len(bands)) >= chosen[:, None]
    variance = np.where(wide_enough, power, 0.0).max(axis=1)
    n_frequencies = bands[chosen]
    if may_drift and len(bands) > 4:
        excess = _excess_at_first_frequency(power, n_series, risk)
        variance = np.maximum(variance, np.where(excess > 0, power[:, 0] + (_RANDOM_WALK - 1) * excess, 0.0))
        n_frequencies = np.where(excess > 0, 1, n_frequencies)
    return LongRun(variance, n_frequencies)


def _excess_at_first_frequency(power: Floats, n_series: float, risk: float) -> Array:
    """How far the first frequency lies above the third to the eighth, or 0 if that could be chance."""
    later = (8 * power[:, 3] - 2 * power[:, 1]) / 6
    clear = power[:, 0] > later * fdtri(n_series, 6 * n_series, 1 - risk)
    return np.where(clear, power[:, 0] - later, 0.0)
