"""Design effects: how many times the variance of a sum over the rows exceeds what independent rows would give.

The sums that tests use are those of products of two factors, such as two centred spins or two residuals. A test that
was made for independent rows holds for dependent ones once its counts are divided by the design effect (Rao and Scott
1981), and its normal tail has become that of Student's t.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import ndtri_exp, stdtrit

from rayising.arrays import Array, Floats, Integers
from rayising.data.folding import fold_chunks
from rayising.data.ranges import strip_depth
from rayising.engine.run import Summary
from rayising.kernels.statistics.batch_sums import add_product_sums
from rayising.kernels.statistics.deviations import DAMPING
from rayising.scan.labelled import Segments
from rayising.stats.batches import WINDOW_BATCHES, Batches
from rayising.stats.long_run import Estimate, Spectra, n_independent_series, plateau, random_walk

Factors: TypeAlias = Callable[[range], Array]
"""For a range of rows that starts at a multiple of 64, a float32 array (factors, rows). It must pickle."""

Drift: TypeAlias = Literal["removed", "possible", "seen"]
"""Whether the series may wander without bound. In products of spins that were centred within windows, they do not."""

_OUTLIER = 30
_FEWEST_FOR_DRIFT = 8
_CHUNK_CELLS = 2**21
_UNIT_PRODUCTS = 2**28
_MAX_UNITS = 16
_FEWEST_SLOW = 32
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
    depth = _CHUNK_CELLS // (max(left.max(), right.max()) + 1)
    unit = partial(_sum_products, batches, factors, left.astype(np.int64), right.astype(np.int64))
    n_units = min(len(left) * n_samples // _UNIT_PRODUCTS, _MAX_UNITS)
    return ProductSums(**fold_chunks(unit, range(0, n_samples, strip_depth(int(depth))), n_units, "batch sums"))


def _sum_products(batches: Batches, factors: Factors, left: Integers, right: Integers, chunks: list[range]) -> Summary:
    sums = ProductSums(np.zeros((len(left), batches.n_batches)), np.zeros(len(left)))
    for rows in chunks:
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
    n_effective: float
    """The number of equal batches that these are worth."""

    @classmethod
    def of(cls, batches: Batches) -> Self:
        """For a plain sum over the rows."""
        weights = batches.sizes / len(batches.of_row)
        return cls(weights, weights, batches.ordered, float(1 / (weights @ weights)))

    def spectra(self, by_batch: Floats) -> Spectra:
        """Those of the jackknife's residuals, which do not let a large batch hide its own deviation."""
        residuals = by_batch - np.outer(by_batch.sum(axis=1), self.weights)
        return Spectra.of(residuals * (1 - 1 / len(self.weights)) / np.maximum(1 - self.leverages, 1e-9))

    def long_run(self, spectra: Spectra, n_series: float, risk: float, drift: Drift) -> tuple[Estimate, bool]:
        """The variance of each series' sum, and whether any of them was taken for a random walk."""
        most_freedom = n_series * max(self.n_effective - 1, 0.5)
        if not self.ordered:
            return Estimate(spectra.power[:, -1], np.full(len(spectra.power), most_freedom)), False
        # Within windows, each window's sum is one more draw.
        narrowest = len(self.weights) // WINDOW_BATCHES if drift == "removed" else 1
        variance, freedom = plateau(spectra.power, spectra.bands, n_series, risk, narrowest)
        walks = np.zeros(len(variance), bool)
        if drift != "removed" and len(self.weights) > _FEWEST_FOR_DRIFT:
            walk = random_walk(spectra.coefficients**2, n_series, 0.5 if drift == "seen" else risk)
            walks = walk.value > variance
            variance = np.where(walks, walk.value, variance)
            freedom = np.where(walks, walk.freedom, freedom)
        return Estimate(variance, np.minimum(freedom, most_freedom)), bool(walks.any())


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
    drift: Drift

    @classmethod
    def of(
        cls,
        sums: ProductSums,
        shares: BatchShares,
        *,
        may_drift: bool = False,
        drift_seen: bool = False,
        least: Floats | float = 1.0,
        n_rows: float,
    ) -> Self:
        """`n_rows` is the number of rows that the sums have in effect, and `least` a floor for each series.

        Say `may_drift` if the null fixes the mean of a series, as in the identity test. Otherwise the factors must be
        centred `within_windows`. Say `drift_seen` if other series of the same rows were found to drift.
        """
        drift: Drift = "seen" if drift_seen else "possible" if may_drift else "removed"
        row_variance = np.maximum(sums.squares - sums.total**2 / n_rows, 1e-6 * sums.squares + 1e-12)
        by_batch = sums.by_batch if len(shares.weights) > 1 else np.hstack([sums.by_batch / 2] * 2)
        if shares.n_effective <= 1 + 1e-9:
            unknown = Estimate(np.full(len(by_batch), float(n_rows)), np.ones(len(by_batch)))
            return cls(unknown, unknown, Spectra.of(by_batch), shares, drift)
        spectra = shares.spectra(by_batch)
        own, _ = shares.long_run(spectra, 1, _OWN_RISK, "possible" if drift_seen else drift)
        own = own._replace(value=np.maximum(own.value / row_variance, least))
        # A series that hardly varies says little, so it counts for less than one.
        weights = 1 / (row_variance + DAMPING)
        # A lone series that is one step, as is the column that a file is sorted by, says nothing of the rest.
        weights[own.value > max(_OUTLIER * float(np.median(own.value)), n_rows / 2)] = 0
        n_series = n_independent_series(spectra.gram(weights), len(weights))
        pool = spectra.pooled(weights / (weights @ row_variance))
        pooled, walks = shares.long_run(pool, n_series, _POOLED_RISK, drift)
        if may_drift:
            # Memory that comes in a few bursts is known no better than their number allows.
            n_bursts = n_series * row_variance.mean() / (pooled.value + 1e-12)
            excess = np.maximum(1 - 1 / (pooled.value + 1e-12), 0)
            pooled = pooled._replace(freedom=1 / (1 / pooled.freedom + excess**2 / np.maximum(n_bursts, 1)))
        pooled = Estimate(*(np.full(len(weights), part[0]) for part in pooled))
        return cls(own, pooled, spectra, shares, "seen" if walks else drift)

    @property
    def value(self) -> Floats:
        """Each series' design effect."""
        return np.asarray(np.maximum(self.own.value, self.pooled.value))

    def tail(self, z: Floats) -> Floats:
        """The two-sided p-values of sums that would have these z-scores if the rows were independent."""
        return np.asarray(np.maximum(self.own.tail(z), self.pooled.tail(z)))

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
    power = Spectra.of(residuals, max(1, len(shares.weights) // 4, _FEWEST_SLOW)).coefficients ** 2 / (
        factors.squares[:, None] + 1e-12
    )
    return np.asarray(np.maximum((power[left] * power[right] - 1).sum(axis=1), 0) / n_rows)
