"""Three-spin couplings. Each triplet is seen by the regressions of its three spins."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from rayising.arrays import Floats, Integers
from rayising.inference.goodness_of_fit.regressions import Patterns
from rayising.inference.goodness_of_fit.scores import CELL_SIGNS, RowScores, SpinScores

_DAMPING = 4.5
"""Added to a triplet's variance, so that a count which can hardly vary adds little. It is half a row in each spin."""


def _places(u: int, n_spins: int) -> Integers:
    """Where the triplets of spin u's pairs stand in the list of all triplets, which is in colexicographic order."""
    others = np.delete(np.arange(n_spins), u)
    v, w = others[np.array(np.triu_indices(n_spins - 1, 1))]
    low, middle, high = np.sort([np.full(len(v), u), v, w], axis=0)
    return np.asarray(low + middle * (middle - 1) // 2 + high * (high - 1) * (high - 2) // 6)


def spins_of(place: int) -> list[int]:
    """The triplet at this place in the list, lowest spin first."""
    spins: list[int] = []
    for size in (3, 2, 1):
        spin = size - 1
        while math.comb(spin + 1, size) <= place:
            spin += 1
        place -= math.comb(spin, size)
        spins.insert(0, spin)
    return spins


def triplet_z(spins: list[SpinScores]) -> Floats:
    """The mean of each triplet's three z-scores. Its variance is at most 1, and near 1 unless couplings are strong."""
    z = np.zeros(math.comb(len(spins), 3))
    for u, spin in enumerate(spins):
        z[_places(u, len(spins))] += spin.triplet_z / 3
    return z


@dataclass(frozen=True)
class JointScores:
    """The sum of each triplet's three scores, where they were kept pattern by pattern."""

    scores: RowScores
    most_variance: Floats
    """The variance that each sum would have if its three scores agreed."""
    counts: Floats

    @classmethod
    def of(cls, patterns: Patterns, kept: list[RowScores]) -> Self:
        n_triplets = math.comb(len(kept), 3)
        sums = RowScores(*(np.zeros((*part.shape[:-1], n_triplets)) for part in kept[0]))
        spreads = np.zeros(n_triplets)
        for u, own in enumerate(kept):
            places = _places(u, len(kept))
            spreads[places] += np.sqrt(own.expected)
            for total, part in zip(sums, own, strict=True):
                total[..., places] += part
        return cls(sums, spreads**2, patterns.counts)

    def _covariance(self, floor: float) -> Floats:
        """Unbiased to first order: the rows' products are right between regressions, and too large within one."""
        return self.scores.covariance(self.counts, floor) - np.diag(self.scores.own_squares - self.scores.seen)

    def z_variances(self) -> Floats:
        """The variance of each of `triplet_z`."""
        return np.minimum((self._covariance(1.0).diagonal() + _DAMPING) / (self.most_variance + _DAMPING), 1)

    def sum_of_squares(self) -> tuple[float, float]:
        """The sum of the squared scores, in standard deviations above its mean, and its p-value.

        The null is a chi-square with the same three cumulants. Those come from products of different rows alone.
        """
        scales = np.sqrt(self.most_variance + _DAMPING)
        covariance = self._covariance(0.8) / np.outer(scales, scales)
        rows = self.scores.rows / scales
        lengths = (rows**2).sum(axis=1)
        second = max((covariance**2).sum() - self.counts @ lengths**2, (covariance.diagonal() ** 2).sum(), 1e-12)
        with_itself = lengths * (3 * ((rows @ covariance) * rows).sum(axis=1) - 2 * lengths**2)
        third = ((covariance @ covariance) * covariance).sum() - self.counts @ with_itself
        freedom = second**3 / max(third, second**1.5 / math.sqrt(len(scales))) ** 2
        excess = float(((self.scores.total / scales) ** 2).sum() - covariance.trace()) / math.sqrt(2 * second)
        return excess, float(chdtrc(freedom, max(freedom + excess * math.sqrt(2 * freedom), 0)))


class Triplet(NamedTuple):
    spins: list[int]
    coupling: float
    """The coefficient of the product of the three +-1 spins, by one Newton step from 0."""
    rows: Floats
    """What one row of each pattern adds to its score."""


def describe_triplet(patterns: Patterns, spins: list[SpinScores], place: int) -> Triplet:
    members = spins_of(place)
    rows = np.zeros(len(patterns.counts))
    information = 0.0
    for u in members:
        v, w = (other for other in members if other != u)
        cells = 2 * patterns.cells[:, v] + patterns.cells[:, w]
        weights = np.bincount(cells, patterns.counts * spins[u].variances, 4) + 1e-9
        variance = 1 / (1 / weights).sum()
        rows += spins[u].residuals * (variance * CELL_SIGNS / weights)[cells]
        information += variance
    # A coupling K of +-1 spins is a weight of 8 K on 0/1 spins. The 1 is a weak prior, for counts that hardly vary.
    return Triplet(members, float(patterns.counts @ rows / (information + 1) / 8), rows)
