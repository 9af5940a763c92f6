"""The long-run variance of a series, from the lowest frequencies of its batch sums.

A series' sum is its cosine transform at frequency 0. Where the spectrum is flat, the transform at the next m
frequencies gives m more draws of the same variance, so their mean square estimates it with m degrees of freedom (the
equal-weighted cosine estimator). The band is chosen by Lepski's rule: the widest that no narrower one clearly exceeds.
"""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri, ndtri, stdtr

from rayising.arrays import Floats, Integers, frozen

MAX_FREQUENCIES = 128
_GRAM_FREQUENCIES = 64
_WALK_FREQUENCIES = 16
_WALK_RATIOS = np.append(0, np.geomspace(0.25, 4096, 29))
"""The values of b / a that `random_walk` tries."""
_WALK_SUM = np.pi**2 / 3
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

    def pooled(self, weights: Floats) -> Self:
        """One series that has the weighted sum of these series' spectra."""
        coefficients = np.sqrt(weights @ self.coefficients**2)
        return type(self)(self.residuals[:0], coefficients[None], self.bands, (weights @ self.power)[None])

    def gram(self, weights: Floats) -> Floats:
        """The products of the lowest frequencies, added up over the series with these weights."""
        lowest = self.coefficients[:, :_GRAM_FREQUENCIES]
        return np.asarray((lowest.T * weights) @ lowest)


def n_independent_series(gram: Floats, n_series: int, cumulant: int = 2) -> float:
    """The degrees of freedom of the chi-square law that a weighted sum of the series' squares is most like.

    That law has the sum's relative variance (Satterthwaite's rule) or, for the third `cumulant`, its skewness. The
    traces of powers of the series' covariance come from products of different frequencies, which are independent.
    """
    lengths = gram.diagonal()
    between = gram - np.diag(lengths)
    products = np.outer(lengths, lengths) - np.diag(lengths**2)
    if not (products.any() and between.any()):
        return 1.0
    by_variance = float(np.clip(products.sum() / (between**2).sum(), 1, n_series))
    if cumulant == 2 or np.count_nonzero(lengths) < 3:
        return by_variance
    roots = np.sqrt(products)
    third = (between @ between * between).sum() / (roots @ roots * roots).sum()
    return float(np.clip(1 / (by_variance**3 * max(third, 1e-12) ** 2), 1, by_variance))


class Estimate(NamedTuple):
    """Variances or design effects, each with its degrees of freedom."""

    value: Floats
    freedom: Floats

    def tail(self, z: Floats) -> Floats:
        """The two-sided p-values of statistics that have these variances."""
        return np.asarray(2 * stdtr(self.freedom, -abs(z) / np.sqrt(np.maximum(self.value, 1e-12))))


def plateau(power: Floats, bands: Integers, n_series: float, risk: float, narrowest: int = 1) -> Estimate:
    """The long-run variance for each row of `power` (any, bands), which is the mean of `n_series` independent series.

    A band counts as clearly above a wider one at level `risk`. Bias that is too small to be seen that way can still
    matter, so where the spectrum is not flat throughout, the estimate steps back to a band a quarter as wide.
    """
    wide = bands >= min(narrowest, bands[-1])
    power = power[:, wide]
    freedom = n_series * bands[wide].astype(float)
    least_mean = np.maximum.accumulate(power * freedom / chdtri(freedom, risk), axis=1)
    last = len(freedom) - 1
    widest = last - np.argmax((power >= least_mean)[:, ::-1], axis=1)
    chosen = np.where(widest == last, last, np.maximum(widest - 2, 0))
    variance = np.where(np.arange(last + 1) >= chosen[:, None], power, 0.0).max(axis=1)
    return Estimate(variance, freedom[chosen])


def random_walk(squares: Floats, n_series: float, risk: float) -> Estimate:
    """The variance of the sum if the series is a random walk under noise, or 0 where no walk shows at level `risk`.

    Such a series has no plateau: its spectrum is a + b / j^2 at frequency j. That is fitted by Whittle's likelihood
    to each row of `squares`, the squared coefficients (any, frequencies).
    """
    squares = squares[:, :_WALK_FREQUENCIES]
    walk = _WALK_RATIOS / np.arange(1, squares.shape[1] + 1)[:, None] ** 2
    noise = squares @ (1 / (1 + walk)) / squares.shape[1] + 1e-300
    deviance = n_series * (squares.shape[1] * np.log(noise) + np.log1p(walk).sum(axis=0))
    best = deviance.argmin(axis=1)
    shows = deviance[:, 0] - deviance.min(axis=1) > ndtri(risk) ** 2
    variance = np.take_along_axis(noise, best[:, None], axis=1)[:, 0] * (1 + _WALK_SUM * _WALK_RATIOS[best])
    # The information about log b, less what estimating a takes from it.
    share = walk / (1 + walk)
    information = (share**2).sum(axis=0) - (share * (1 - share)).sum(axis=0) ** 2 / ((1 - share) ** 2).sum(axis=0)
    return Estimate(np.where(shows, variance, 0.0), n_series * np.maximum(information[best], 1))
