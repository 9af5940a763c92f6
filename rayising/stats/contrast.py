"""Two groups of dependent rows, compared batch by batch in their means and in their pairs' products.

Each batch holds rows of both groups where it can: the same subjects, or the same stretch of each group's time. What
the groups share then cancels inside the batch.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.source import Source
from rayising.kernels.bits.packing import unpack
from rayising.stats.batch_test import Candidates, Family
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import CentredSpins, spins_of
from rayising.stats.design_effect import (
    BatchShares,
    DesignEffects,
    Deviations,
    ProductSums,
    bartlett_floor,
    product_sums,
)

_FEW_BURSTS = 2
_SIGNED, _SEEN, _SIGNED_SEEN = 1, 2, 3


@dataclass(frozen=True)
class Contrast:
    """Both groups as one source, whose strata they share, and the batches of its rows."""

    data: Source
    batches: Batches
    signs: Array
    """Each row's group, 1 for the first and 0 for the second, less the mean of that in its stratum."""
    shares: BatchShares
    paired: bool

    @classmethod
    def of(cls, data: Source, in_first: Array, batches: Batches, *, paired: bool) -> Self:
        strata = np.zeros(data.n_samples, np.int8) if data.strata is None else data.strata
        signs = in_first - (np.bincount(strata, in_first) / np.bincount(strata))[strata]
        weights = np.bincount(batches.of_row, signs**2)
        parts = np.array([np.bincount(batches.of_row, signs**2 * group) for group in (in_first, ~in_first)])
        parts = parts / parts.sum(axis=1, keepdims=True)
        leverages = (parts**2).sum(axis=0) / (parts.sum(axis=0) + 1e-300)
        shares = BatchShares(weights / weights.sum(), leverages, batches.ordered)
        return cls(data, batches, signs.astype(np.float32), shares, paired)

    def families(self, candidates: Candidates, known: DesignEffects | None = None) -> tuple[Family, Family | None]:
        """The differences of the spins and, if there are any, of the pairs.

        `known` are the design effects of the spins' own means, where the differences would show less of them.
        """
        n_spins = self.data.n_spins
        spins = Family(*self._differences(candidates.spins, None, known), n_spins, candidates.n_unselected_spins)
        if not len(candidates.u):
            return spins, None
        pairs = self._differences(candidates.u, candidates.v, known or spins.effects)
        return spins, Family(*pairs, math.comb(n_spins, 2), candidates.n_unselected_pairs)

    def leverage(self, spins: Integers) -> Floats:
        """The deviation that each spin would have if its rates in the groups differed by 1."""
        if not self.data.has_missing:
            return np.full(len(spins), self.signs.astype(float) @ self.signs)
        seen = (self.data.block(range(u, u + 1), range(self.data.n_samples)).observed for u in spins)
        return np.array(
            [1e-9 + self.signs**2 @ unpack(bits, len(self.signs))[:, 0] for bits in seen if bits is not None]
        )

    def _differences(self, u: Integers, v: Integers | None, of_spins: DesignEffects | None) -> Deviations:
        """Of the products of centred spins u and v or, without v, of the spins u. Each is on its observed rows."""
        spins, places = spins_of(u) if v is None else spins_of(u, v)
        factors = _Factors(CentredSpins.of(self.data, spins), self.signs)
        width = len(spins) + 1
        left = places[0]
        right = np.full(len(u), len(spins)) if v is None else places[1]
        # Complete data have the same rows for every series, so one series counts them.
        counted = (left, right) if self.data.has_missing else (np.array([len(spins)]),) * 2
        own = np.arange(width)
        series = [
            (left + _SIGNED * width, right),
            (left, right),
            (counted[0] + _SEEN * width, counted[1] + _SEEN * width),
            (counted[0] + _SIGNED_SEEN * width, counted[1] + _SEEN * width),
            (own + _SIGNED * width, np.full(width, len(spins))),
            (own, np.full(width, len(spins))),
        ]
        sums = product_sums(self.batches, factors, *map(np.concatenate, zip(*series, strict=True)))
        signed, plain, rows, signs, signed_spins, plain_spins = sums.split(*(len(each) for each, _ in series[:-1]))
        n_rows = np.maximum(rows.total, 1)
        mean = plain.total / n_rows
        by_batch = signed.by_batch - mean[:, None] * signs.by_batch
        leverage = np.maximum(signs.squares - signs.total**2 / n_rows, 1e-9) * np.ones(len(u))
        variance = leverage * np.maximum(plain.squares / n_rows - mean**2, 0) * self._finite_strata
        # The null variance stands in for that of the rows, so the design effect refers to it.
        centred = ProductSums(by_batch, np.maximum(variance, signed.squares - mean**2 * signs.squares))
        least: Floats | float = 0.0 if self.paired else 1.0
        if v is not None:
            both = ProductSums(*map(np.concatenate, zip(signed_spins, plain_spins, strict=True)))
            least += bartlett_floor(both, self.shares, left, right + width, self.data.n_samples)
        if of_spins:
            # A series that has room for only a few bursts may have shown none. It is taken to be as slow as the spins.
            slow = of_spins.pooled.value[0]
            least = np.maximum(least, slow * np.minimum(1, _FEW_BURSTS * slow / (variance + 1e-9)))
        effects = DesignEffects.of(
            centred,
            self.shares,
            may_drift=True,
            drift_seen=bool(of_spins and of_spins.drift == "seen"),
            least=least,
            n_rows=self.data.n_samples,
        )
        return Deviations(by_batch.sum(axis=1), variance, effects)

    @property
    def _finite_strata(self) -> float:
        """Each stratum's means take up one row."""
        return self.data.n_samples / max(self.data.n_samples - self.data.design.n_strata, 1)


@dataclass(frozen=True)
class _Factors:
    """Four planes of the spins and a row of ones: centred, that times the signs, observed, and that times the signs."""

    spins: CentredSpins
    signs: Array

    def __call__(self, rows: range) -> Array:
        centred, _, seen = self.spins.read(rows)
        planes = np.ones((4, len(centred) + 1, len(rows)), np.float32)
        planes[0, :-1] = centred
        if seen is not None:
            planes[_SEEN, :-1] = seen
        np.multiply(planes[0], self.signs[rows.start : rows.stop], out=planes[_SIGNED])
        np.multiply(planes[_SEEN], self.signs[rows.start : rows.stop], out=planes[_SIGNED_SEEN])
        return planes.reshape(-1, len(rows))
