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
from rayising.stats.batch_test import Candidates, Family
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import CentredProducts, Groups, centred_products, finite_strata, slow_parts
from rayising.stats.design_effect import (
    BatchShares,
    DesignEffects,
    Deviations,
    ProductSums,
)

_FEW_BURSTS = 2
"""A count of variance v, in bursts of d rows, has about v / d bursts. Past this many its floor fades."""


@dataclass(frozen=True)
class Contrast:
    """Both groups as one source, whose strata they share, and the batches of its rows."""

    data: Source
    batches: Batches
    groups: Groups
    """A row's weight is 1 in the first group and 0 in the second, less the mean of that in its stratum."""
    shares: BatchShares
    n_rows: float
    """How many rows of the largest weight would vary as much as these do."""
    paired: bool
    least: Floats | None = None
    """For each spin, a floor on the design effects of all that it takes part in."""

    @classmethod
    def of(cls, data: Source, in_first: Array, batches: Batches, *, paired: bool) -> Self:
        strata = np.zeros(data.n_samples, np.int8) if data.strata is None else data.strata
        first_share = np.bincount(strata, in_first) / np.bincount(strata)
        groups = Groups(in_first, np.column_stack([-first_share, 1 - first_share]))
        squares = (groups.weights**2)[strata, in_first.view(np.int8)]
        masses = np.bincount(2 * batches.of_row + in_first, squares, 2 * batches.n_batches).reshape(-1, 2)
        weights = masses.sum(axis=1) / masses.sum()
        parts = masses / masses.sum(axis=0)
        leverages = (parts**2).sum(axis=1) / (parts.sum(axis=1) + 1e-300)
        # A group of few subjects limits what can be known, however many the other has.
        n_effective = min(1 / (weights @ weights), 2 / (parts**2).sum(axis=0).max() - 1)
        shares = BatchShares(weights, leverages, batches.ordered, n_effective)
        return cls(data, batches, groups, shares, squares.sum() / squares.max(), paired)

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
        return _leverage(centred_products(self.data, self.batches, spins, np.full(len(spins), -1), self.groups))

    def _differences(self, u: Integers, v: Integers | None, of_spins: DesignEffects | None) -> Deviations:
        """Of the products of centred spins u and v or, without v, of the spins u. Each is on its observed rows."""
        products = centred_products(self.data, self.batches, u, np.full(len(u), -1) if v is None else v, self.groups)
        variance = _leverage(products) * products.variance * finite_strata(self.data)
        by_rows = products.weighted_squares - products.mean**2 * products.weight_squares
        centred = ProductSums(products.about_mean, np.maximum(variance, by_rows))
        least: Floats | float = 0.0 if self.paired else 1.0
        if v is not None:
            least += slow_parts(self.data, self.batches, self.shares, u, v, self.groups)
        if self.least is not None:
            least = np.maximum(least, self.least[u] if v is None else np.maximum(self.least[u], self.least[v]))
        if of_spins:
            # A rare event that has room for only a few bursts may have shown none. It counts as slow as the spins.
            slow = of_spins.pooled.value[0]
            rarity = np.maximum(1 - (4 if v is None else 16) * products.variance, 0) ** 2
            least = np.maximum(least, slow * rarity * np.minimum(1, _FEW_BURSTS * slow / (variance + 1e-9)))
        effects = DesignEffects.of(
            centred,
            self.shares,
            may_drift=True,
            drift_seen=bool(of_spins and of_spins.drift == "seen"),
            least=least,
            n_rows=self.n_rows,
        )
        return Deviations(centred.total, variance, effects)


def _leverage(products: CentredProducts) -> Floats:
    """The sum of squares of the weights about their mean, on each pair's own rows."""
    total = products.weight_by_batch.sum(axis=1)
    return np.asarray(np.maximum(products.weight_squares - total**2 / np.maximum(products.n_rows, 1), 1e-9))
