"""Design effects: how many times the variance of a sum over the rows exceeds what independent rows would give.

The sums that tests use are those of products of two factors, such as two centred spins or two residuals. A test that
was made for independent rows holds for dependent ones once its counts are divided by the design effect (Rao and Scott
1981), and its normal tail has become that of Student's t.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import ndtri_exp, stdtr, stdtrit

from rayising.arrays import Array, Floats, Integers
from rayising.engine.run import Summary, add, fold
from rayising.kernels.statistics.batch_sums import add_product_sums
from rayising.scan.labelled import Segments
from rayising.stats.batches import Batches
from rayising.stats.long_run import Spectra, long_run_variance, n_independent_series

Factors: TypeAlias = Callable[[range], Array]
"""For a range of rows that starts at a multiple of 64, a float32 array (factors, rows). It must pickle."""

_CHUNK_CELLS = 2**21
_UNIT_PRODUCTS = 2**28
_MAX_UNITS = 16
_SLOW_FREQUENCIES = 32
_OWN_RISK = 0.01
_POOLED_RISK = 0.05
"""Levels at which a spectrum counts as rising. Narrowing the band costs one series more than it costs a pool."""


class ProductSums(NamedTuple):
    """For each series, its sums over the batches, (series, batches), and its sum of squares over the rows."""

    by_batch: Floats
    squares: Floats

    @property
    def total(self) -> Floats:
        return np.asarray(self.by_batch.sum(axis=1))

    def split(self, *counts: int) -> list["ProductSums"]:
        """The series in consecutive groups of these sizes, and then the rest."""
        at = np.cumsum(counts)
        return [
            ProductSums(*parts) for parts in zip(np.split(self.by_batch, at), np.split(self.squares, at), strict=True)
        ]


def product_sums(batches: Batches, factors: Factors, left: Integers, right: Integers) -> ProductSums:
    """The sums of the series factors[left[f]] * factors[right[f]], in one pass over the rows."""
    n_samples = len(batches.of_row)
    n_factors = max(left.max(), right.max()) + 1
    starts = range(0, n_samples, max(1, _CHUNK_CELLS // n_factors // 512) * 512)
    n_units = min(_MAX_UNITS, len(starts), 1 + len(left) * n_samples // _UNIT_PRODUCTS)
    unit = partial(_sum_products, batches, factors, left.astype(np.int64), right.astype(np.int64), starts, n_units)
    return ProductSums(**fold(unit, add, n_units, "batch sums"))


def _sum_products(
    batches: Batches, factors: Factors, left: Integers, right: Integers, starts: range, n_units: int, index: int
) -> Summary:
    sums = ProductSums(np.zeros((len(left), batches.n_batches)), np.zeros(len(left)))
    for start in starts[index * len(starts) // n_units : (index + 1) * len(starts) // n_units]:
        rows = range(start, min(start + starts.step, starts.stop))
        segments = Segments.of(batches.of_row[rows.start : rows.stop])
        values = factors(rows) if segments.order is None else factors(rows)[:, segments.order]
        add_product_sums(np.ascontiguousarray(values, np.float32), left, right, segments.ends, segments.labels, *sums)
    return sums._asdict()


@dataclass(frozen=True)
class BatchShares:
    """Each batch's part in a sum, which says what its residual is, and how many batches really count."""

    weights: Floats
    """The batch's share of the sum, on average. They add up to 1."""
    leverages: Floats
    """How far the batch pulls the mean that it is compared with."""
    ordered: bool

    @classmethod
    def of(cls, batches: Batches) -> Self:
        """For a plain sum over the rows."""
        weights = batches.sizes / len(batches.of_row)
        return cls(weights, weights, batches.ordered)

    @property
    def n_effective(self) -> float:
        """The number of equal batches that these are worth. It is 1 if a mean rests on a single batch."""
        return 1.0 if self.leverages.max() > 1 - 1e-9 else float(1 / (self.weights @ self.weights))

    def spectra(self, by_batch: Floats) -> Spectra:
        """Those of the jackknife's residuals, which do not let a large batch hide its own deviation."""
        residuals = by_batch - np.outer(by_batch.sum(axis=1), self.weights)
        return Spectra.of(residuals * (1 - 1 / len(self.weights)) / np.maximum(1 - self.leverages, 1e-9))

    def long_run(self, power: Floats, bands: Integers, n_series: float, risk: float, may_drift: bool) -> "Estimate":
        if not self.ordered:
            return Estimate(power[:, -1], np.full(len(power), n_series * max(self.n_effective - 1, 0.5)))
        variance, n_frequencies = long_run_variance(power, bands, n_series, risk=risk, may_drift=may_drift)
        return Estimate(variance, n_series * np.minimum(n_frequencies, max(self.n_effective - 1, 0.5)))


class Estimate(NamedTuple):
    """Variances or design effects, each with its degrees of freedom."""

    value: Floats
    freedom: Floats

    def tail(self, z: Floats) -> Floats:
        """The two-sided p-values of z-scores whose variance is `value`."""
        return np.asarray(2 * stdtr(self.freedom, -abs(z) / np.sqrt(np.maximum(self.value, 1e-12))))


@dataclass(frozen=True)
class DesignEffects:
    """Two estimates for each of some series, of which the less favourable counts.

    Its `own` sees a series that is slower than the rest. The `pooled` one has more degrees of freedom, and sees memory
    that one series shows too seldom, as with rare bursts.
    """

    own: Estimate
    pooled: Estimate
    spectra: Spectra
    shares: BatchShares
    may_drift: bool

    @classmethod
    def of(
        cls,
        sums: ProductSums,
        shares: BatchShares,
        *,
        may_drift: bool = False,
        least: Floats | float = 1.0,
        n_rows: float,
    ) -> Self:
        """`n_rows` is the number of rows that the sums have in effect, and `least` a floor for each series.

        Say `may_drift` if the null fixes the mean of a series, as in the identity test. A product of centred spins
        needs none, but needs `bartlett_floor`. Shares of a single batch give design effects of `n_rows`.
        """
        row_variance = np.maximum(sums.squares - sums.total**2 / n_rows, 1e-6 * sums.squares + 1e-12)
        by_batch = sums.by_batch if len(shares.weights) > 1 else np.hstack([sums.by_batch / 2] * 2)
        if shares.n_effective <= 1:
            unknown = Estimate(np.full(len(by_batch), float(n_rows)), np.ones(len(by_batch)))
            return cls(unknown, unknown, Spectra.of(by_batch), shares, may_drift)
        spectra = shares.spectra(by_batch)
        own = shares.long_run(spectra.power / row_variance[:, None], spectra.bands, 1, _OWN_RISK, may_drift)
        # A series that hardly varies says little, so it counts for less than one.
        weights = 1 / (row_variance + 0.5)
        pooled_power = (weights @ spectra.power / (weights @ row_variance))[None]
        n_series = n_independent_series(spectra.gram(weights), len(weights))
        pooled = shares.long_run(pooled_power, spectra.bands, n_series, _POOLED_RISK, may_drift)
        own = own._replace(value=np.maximum(own.value, least))
        return cls(own, Estimate(*(np.full(len(weights), part[0]) for part in pooled)), spectra, shares, may_drift)

    @property
    def value(self) -> Floats:
        """Each series' design effect."""
        return np.asarray(np.maximum(self.own.value, self.pooled.value))

    def tail(self, z: Floats) -> Floats:
        """The two-sided p-values of sums that would have these z-scores if the rows were independent.

        With b batches none is below 2^(1 - b), the probability that all of them lean the same way.
        """
        tails = np.maximum(self.own.tail(z), self.pooled.tail(z))
        return np.asarray(np.maximum(tails, 2.0 ** (1 - self.shares.n_effective)))

    def corrected(self, neg_log_ps: Floats) -> Floats:
        """The p-values of two-sided tests that gave these values of -log p as if the rows were independent."""
        return self.tail(-ndtri_exp(-np.clip(neg_log_ps, 0, 1e12) - np.log(2)))

    def error_factors(self) -> Floats:
        """What to multiply standard errors by, so that 1.96 of them still give a 95% interval."""
        widths = [np.sqrt(each.value) * stdtrit(each.freedom, 0.975) for each in (self.own, self.pooled)]
        return np.asarray(np.maximum(*widths) / 1.959964)


class Deviations(NamedTuple):
    """Some counts less their means under the null, their variances for independent rows, and their design effects."""

    deviation: Floats
    variance: Floats
    effects: DesignEffects


def bartlett_floor(factors: ProductSums, shares: BatchShares, left: Integers, right: Integers, n_rows: int) -> Floats:
    """What the slow parts of two centred factors add to the design effect of their product, by Bartlett's formula.

    The product alone cannot show it: two series that each change once, at about the same time, have a steady product.
    `factors` holds the sums of the factors themselves.
    """
    if len(shares.weights) < 2:
        return np.zeros(len(left))
    residuals = factors.by_batch - np.outer(factors.total, shares.weights)
    power = Spectra.of(residuals, _SLOW_FREQUENCIES).coefficients ** 2 / (factors.squares[:, None] + 1e-12)
    return np.asarray(np.maximum((power[left] * power[right] - 1).sum(axis=1), 0) / n_rows)
