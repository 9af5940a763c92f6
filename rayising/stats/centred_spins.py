"""Spins less their strata's means, as factors for `design_effect`, and the design effects of their products."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.ranges import strip_depth, strips
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.kernels.bits.packing import unpack
from rayising.scan.labelled import Segments
from rayising.stats.batches import Batches, within_windows
from rayising.stats.design_effect import (
    BatchShares,
    DesignEffects,
    Deviations,
    ProductSums,
    bartlett_floor,
    product_sums,
)

MAX_SERIES = 4096
"""The most pairs whose batch sums are held at once."""
_STRIP_BITS = 2**26


@dataclass(frozen=True)
class CentredSpins:
    """Some spins of a source, each as 0 or 1 less its rate in the row's stratum, and as 0 where it is missing."""

    data: Source
    strata: Array
    rates: Array
    """(spins, strata), as float32."""

    @classmethod
    def of(cls, source: Source, spins: Integers) -> Self:
        data = source if len(spins) == source.n_spins else take_spins(source, spins)
        strata = np.zeros(data.n_samples, np.int8) if data.strata is None else data.strata
        ones, total = np.zeros((2, data.n_spins, data.design.n_strata), np.int64)
        for rows, block in strips(data, strip_depth(_STRIP_BITS // data.n_spins)):
            segments = Segments.of(strata[rows.start : rows.stop])
            segments.add_counts(block.bits, ones)
            if block.observed is None:
                segments.add_sizes(total)
            else:
                segments.add_counts(block.observed, total)
        return cls(data, strata, (ones / np.maximum(total, 1)).astype(np.float32))

    def read(self, rows: range) -> tuple[Array, Array, Array | None]:
        """The centred cells (spins, rows), their rates, which broadcast to them, and 1 where a cell is observed."""
        bits, observed, n_rows = self.data.block(range(self.data.n_spins), rows)
        rates = self.rates if self.rates.shape[1] == 1 else self.rates[:, self.strata[rows.start : rows.stop]]
        centred = unpack(bits, n_rows).T - rates
        if observed is None:
            return centred, rates, None
        seen = unpack(observed, n_rows).T
        return centred * seen, rates, seen

    def with_variances(self, rows: range) -> Array:
        """Factors: the centred spins, their variances, and a row of ones."""
        centred, rates, seen = self.read(rows)
        n_spins = len(centred)
        factors = np.ones((2 * n_spins + 1, len(rows)), np.float32)
        factors[:n_spins] = centred
        factors[n_spins:-1] = rates * (1 - rates) if seen is None else rates * (1 - rates) * seen
        return factors


def spins_of(*ends: Integers) -> tuple[Integers, list[Integers]]:
    """The distinct spins among these lists, rising, and each list as places among them."""
    spins = np.unique(np.concatenate(ends))
    return spins, [np.searchsorted(spins, each) for each in ends]


def covariances(data: Source, batches: Batches, u: Integers, v: Integers) -> Deviations:
    """The pairs' overlaps less their means. There is at least one pair, and about MAX_SERIES at most."""
    spins, (left, right) = spins_of(u, v)
    n_spins = len(spins)
    sums = product_sums(
        batches,
        CentredSpins.of(data, spins).with_variances,
        np.concatenate([left, left + n_spins, np.arange(n_spins)]),
        np.concatenate([right, right + n_spins, np.full(n_spins, 2 * n_spins)]),
    )
    products, variances, factors = sums.split(len(u), len(u))
    shares = BatchShares.of(batches)
    least = 1 + bartlett_floor(factors, shares, left, right, data.n_samples)
    effects = DesignEffects.of(products, shares, least=least, n_rows=data.n_samples)
    # Each stratum's means take up one row.
    n_free = max(data.n_samples - data.design.n_strata, 1)
    return Deviations(products.total, variances.total * data.n_samples / n_free, effects)


def corrected_pair_tests(
    data: Source, batches: Batches, u: Integers, v: Integers, neg_log_ps: Floats
) -> tuple[Floats, dict[str, Any]]:
    """The p-values of tests of these pairs that took the rows as independent, and the fields of their `Evidence`."""
    pvalues = np.ones(len(u))
    design_effects = np.ones(len(u))
    for start in range(0, len(u), MAX_SERIES):
        some = slice(start, start + MAX_SERIES)
        effects = covariances(within_windows(data, batches), batches, u[some], v[some]).effects
        pvalues[some] = effects.corrected(neg_log_ps[some])
        design_effects[some] = effects.value
    return pvalues, {
        "calibration": "approximate",
        "route": "design-effect",
        "design_effect": float(np.median(design_effects)) if len(u) else 1.0,
        "n_effective_batches": BatchShares.of(batches).n_effective,
    }


def moment_effects(data: Source, batches: Batches, u: Integers, v: Integers) -> DesignEffects:
    """The design effects of the means of x_u x_v, or of x_u where v is -1. They may drift, and strata play no part."""
    spins, (left, right) = spins_of(u, np.where(v < 0, u, v))
    one = len(spins)
    right = np.where(v < 0, one, right)
    factors = partial(_spins_and_masks, take_spins(data, spins))
    sums = product_sums(batches, factors, np.append(left, left + one + 1), np.append(right, right + one + 1))
    products, seen = sums.split(len(u))
    mean = products.total / np.maximum(seen.total, 1)
    # Half a sign is on the scale of a count.
    centred = ProductSums((products.by_batch - mean[:, None] * seen.by_batch) / 2, seen.total * (1 - mean**2) / 4)
    return DesignEffects.of(centred, BatchShares.of(batches), may_drift=True, n_rows=data.n_samples)


def _spins_and_masks(data: Source, rows: range) -> Array:
    """Factors: the spins as -1 and +1, with 0 for a missing cell, and a row of ones; and then the sizes of those."""
    bits, observed, n_rows = data.block(range(data.n_spins), rows)
    spins = np.vstack([Samples(bits, n_rows, observed=observed).to_numpy().T, np.ones(n_rows, np.int8)])
    return np.vstack([spins, abs(spins)])
