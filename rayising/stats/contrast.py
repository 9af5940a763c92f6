"""Two groups of dependent rows, compared batch by batch in their means and in their pairs' products.

Each batch holds rows of both groups where it can: the same subjects, or the same stretch of each group's time. What
the groups share then cancels inside the batch.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.data.runs import RowLabels, Runs, as_runs, crossed
from rayising.data.source import Source
from rayising.scan.labelled import spins_of
from rayising.stats.batch_test import Candidates, Family
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import CentredProducts, Groups, Series, centred_products, finite_strata, slow_parts
from rayising.stats.design_effect import (
    BatchShares,
    DesignEffects,
    Deviations,
    ProductSums,
)

_FEW_BURSTS = 2
"""A count of variance v, in bursts of d rows, has about v / d bursts. Past this many its floor fades."""


class Differences(NamedTuple):
    spins: Family
    pairs: Family | None
    leverages: Floats
    """The deviation that each spin would have if its rates in the groups differed by 1."""


@dataclass(frozen=True)
class Contrast:
    """Both groups as one source, the strata that they share, and the batches of its rows."""

    data: Source
    strata: RowLabels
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
    def of(cls, data: Source, sizes: Integers, batches: Batches, *, paired: bool) -> Self:
        """The rows are sorted by stratum and then group, and `sizes` (strata, 2) counts them."""
        cells = Runs.of(sizes.ravel())
        first_share = sizes[:, 0] / sizes.sum(axis=1)
        groups = Groups(Runs(cells.ends, 1 - cells.labels % 2), np.column_stack([-first_share, 1 - first_share]))
        squares = groups.weights[:, ::-1].ravel() ** 2
        runs = as_runs(crossed(cells, batches.of_row, batches.n_batches))
        cell, batch = np.divmod(runs.labels, batches.n_batches)
        masses = np.bincount(2 * batch + cell % 2, squares[cell] * runs.lengths, 2 * batches.n_batches).reshape(-1, 2)
        weights = masses.sum(axis=1) / masses.sum()
        parts = masses / masses.sum(axis=0)
        leverages = (parts**2).sum(axis=1) / (parts.sum(axis=1) + 1e-300)
        # A group of few subjects limits what can be known, however many the other has.
        n_effective = min(1 / (weights @ weights), 2 / (parts**2).sum(axis=0).max() - 1)
        shares = BatchShares(weights, leverages, batches.ordered, n_effective)
        return cls(data, Runs.of(sizes.sum(axis=1)), batches, groups, shares, masses.sum() / squares.max(), paired)

    def differences(self, candidates: Candidates, known: DesignEffects | None = None) -> Differences:
        """Those of the spins and, if there are any, of the pairs.

        `known` are the design effects of the spins' own means, where the differences would show less of them.
        """
        n_spins = self.data.n_spins
        factors, ends = spins_of(candidates.u, candidates.v)
        series = [Series.alone(candidates.spins), Series(candidates.u, candidates.v), *[Series.alone(factors)] * 2]
        of_spins, of_pairs, weighted, plain = centred_products(
            self.data, self.batches, series, strata=self.strata, groups=self.groups, n_plain=1
        )
        spins = Family(
            *self._deviations(of_spins, candidates.spins, None, known), n_spins, candidates.n_unselected_spins
        )
        pairs = None
        if len(candidates.u):
            slow = slow_parts(weighted, plain, self.shares, ends, self.data.n_samples)
            found = self._deviations(of_pairs, candidates.u, candidates.v, known or spins.effects, slow)
            pairs = Family(*found, math.comb(n_spins, 2), candidates.n_unselected_pairs)
        return Differences(spins, pairs, _leverage(of_spins))

    def _deviations(
        self,
        products: CentredProducts,
        u: Integers,
        v: Integers | None,
        of_spins: DesignEffects | None,
        slow_floor: Floats | float = 0.0,
    ) -> Deviations:
        """Of the products of centred spins u and v or, without v, of the spins u. Each is on its observed rows."""
        variance = _leverage(products) * products.variance * finite_strata(self.strata, self.data.n_samples)
        by_rows = products.weighted_squares - products.mean**2 * products.weight_squares
        centred = ProductSums(products.about_mean, np.maximum(variance, by_rows))
        least = slow_floor + (0.0 if self.paired else 1.0)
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
