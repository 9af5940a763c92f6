"""Three-spin couplings. Each triplet is seen by the regressions of its three spins."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from rayising.arrays import Array, Floats, Integers
from rayising.engine.run import Summary
from rayising.inference.goodness_of_fit.patterns import Chunks, Patterns
from rayising.inference.goodness_of_fit.regressions import Design, Regression
from rayising.inference.goodness_of_fit.scores import CELL_SIGNS, RowScores, SpinFit, Terms, pairs_among, row_scores

_DAMPING = 4.5
"""Added to a triplet's variance, so that a count which can hardly vary adds little. It is half a row in each spin."""


def places_of(u: int, n_spins: int) -> Integers:
    """Where the triplets of spin u's pairs stand in the list of all triplets, which is in colexicographic order."""
    others = np.delete(np.arange(n_spins), u)
    v, w = others[pairs_among(n_spins - 1)]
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


def triplet_z(spins: list[SpinFit]) -> Floats:
    """The mean of each triplet's three z-scores. Its variance is at most 1, and near 1 unless couplings are strong."""
    z = np.zeros(math.comb(len(spins), 3))
    for u, spin in enumerate(spins):
        z[places_of(u, len(spins))] += spin.triplet_z / 3
    return z


class Scored(NamedTuple):
    """A chunk of patterns under all the regressions at once."""

    patterns: Patterns
    residuals: Array
    variances: Array
    """(spins, patterns)."""
    activity: Floats
    triplets: Floats
    """(patterns, terms): the `row_scores`, added up over the regressions. Only exact scores have triplets."""
    by_spin: Floats
    """(spins, 4, terms): each regression's `RowScores`."""

    @classmethod
    def of(cls, spins: list[SpinFit], terms: Terms, patterns: Patterns) -> Self:
        n_spins = len(spins)
        n_strata = len(spins[0].solution.coefficients) - (n_spins - 1)
        n_bends = terms.bends.shape[1]
        residuals, variances = np.empty((2, n_spins, len(patterns.counts)), np.float32)
        activity = np.zeros((len(patterns.counts), n_bends))
        triplets = np.zeros((math.comb(n_spins, 3) if terms.all_triplets else 0, len(patterns.counts)))
        by_spin = []
        for u, spin in enumerate(spins):
            fit = Regression.at(spin.solution, Design.of(u, n_strata, None, patterns))
            residuals[u] = fit.residuals
            variances[u] = fit.variances
            rows, sums = row_scores(fit, terms, spin.projection)
            by_spin.append(sums)
            activity += rows[:, :n_bends]
            if terms.all_triplets:
                triplets[places_of(u, n_spins)] += rows[:, n_bends:].T
        return cls(patterns, residuals, variances, activity, triplets.T, np.array(by_spin))

    def sums(self) -> Summary:
        """`by_spin`, and the sums of the rows' products for the activity and for the triplets."""
        roots = np.sqrt(self.patterns.counts)[:, None]
        activity = self.activity * roots
        triplets = self.triplets * roots
        return {"by_spin": self.by_spin, "activity": activity.T @ activity, "triplets": triplets.T @ triplets}


@dataclass(frozen=True)
class JointScores:
    """The sum of each triplet's three scores, where those are exact."""

    scores: RowScores
    most_variance: Floats
    """The variance that each sum would have if its three scores agreed."""
    products: Floats
    """The sums over the rows of the products of their summed scores."""

    @classmethod
    def of(cls, by_spin: Floats, products: Floats) -> Self:
        """`by_spin` (spins, 4, pairs) has each regression's `RowScores`."""
        sums = np.zeros((len(RowScores._fields), len(products)))
        spreads = np.zeros(len(products))
        for u, own in enumerate(by_spin):
            places = places_of(u, len(by_spin))
            spreads[places] += np.sqrt(RowScores(*own).expected)
            sums[:, places] += own
        return cls(RowScores(*sums), spreads**2, products)

    def _covariance(self, floor: float) -> Floats:
        """Unbiased to first order: the rows' products are right between regressions, and too large within one."""
        return self.scores.covariance(self.products, floor) - np.diag(self.scores.own_squares - self.scores.seen)

    def z_variances(self) -> Floats:
        """The variance of each of `triplet_z`."""
        return np.minimum((self._covariance(1.0).diagonal() + _DAMPING) / (self.most_variance + _DAMPING), 1)

    def sum_of_squares(self, chunks: Chunks[Scored]) -> tuple[float, float]:
        """The sum of the squared scores, in standard deviations above its mean, and its p-value.

        The null is a chi-square with the same three cumulants. Those come from products of different rows alone.
        """
        scales = np.sqrt(self.most_variance + _DAMPING)
        covariance = self._covariance(0.8) / np.outer(scales, scales)
        same_row = chunks.total(partial(_same_row_products, scales, covariance), "triplets")["sums"]
        second = max((covariance**2).sum() - same_row[0], (covariance.diagonal() ** 2).sum(), 1e-12)
        third = ((covariance @ covariance) * covariance).sum() - same_row[1]
        freedom = second**3 / max(third, second**1.5 / math.sqrt(len(scales))) ** 2
        excess = float(((self.scores.total / scales) ** 2).sum() - covariance.trace()) / math.sqrt(2 * second)
        return excess, float(chdtrc(freedom, max(freedom + excess * math.sqrt(2 * freedom), 0)))


def _same_row_products(scales: Floats, covariance: Floats, chunk: Scored) -> Summary:
    """The parts of the traces of the covariance's square and cube in which a row meets itself."""
    rows = chunk.triplets / scales
    lengths = (rows**2).sum(axis=1)
    with_itself = lengths * (3 * ((rows @ covariance) * rows).sum(axis=1) - 2 * lengths**2)
    return {"sums": np.array([lengths**2, with_itself]) @ chunk.patterns.counts}


class Triplets(NamedTuple):
    """Some triplets, each with its score in the 2 x 2 tables of its three regressions."""

    spins: list[list[int]]
    couplings: Floats
    """The coefficients of the products of three +-1 spins, by one Newton step from 0."""
    contrasts: Floats
    """(triplets, 3, 4): the weight of a spin's residual in each cell of the other two."""

    @classmethod
    def at(cls, places: Integers, chunks: Chunks[Scored]) -> Self:
        spins = [spins_of(int(place)) for place in places]
        variances, residuals = chunks.total(partial(_by_cell, spins), "triplets")["sums"]
        weights = variances + 1e-9
        information = 1 / (1 / weights).sum(axis=2, keepdims=True)
        contrasts = information * CELL_SIGNS / weights
        # A coupling K of +-1 spins is a weight of 8 K on 0/1 spins. The 1 is a weak prior, for counts that hardly vary.
        couplings = (contrasts * residuals).sum(axis=(1, 2)) / (information.sum(axis=(1, 2)) + 1) / 8
        return cls(spins, couplings, contrasts)

    def rows(self, chunk: Scored) -> Floats:
        """(triplets, patterns): what one row of each pattern adds to each score."""
        rows = np.zeros((len(self.spins), len(chunk.patterns.counts)))
        for i, j, u, cells in _cells(self.spins, chunk.patterns):
            rows[i] += chunk.residuals[u] * self.contrasts[i, j, cells]
        return rows


def _cells(triplets: list[list[int]], patterns: Patterns) -> Iterator[tuple[int, int, int, Array]]:
    """For spin j of triplet i: (i, j, that spin, and each pattern's cell of the other two)."""
    for i, members in enumerate(triplets):
        for j, u in enumerate(members):
            v, w = (other for other in members if other != u)
            yield i, j, u, 2 * patterns.cells[:, v] + patterns.cells[:, w]


def _by_cell(triplets: list[list[int]], chunk: Scored) -> Summary:
    sums = np.empty((2, len(triplets), 3, 4))
    for i, j, u, cells in _cells(triplets, chunk.patterns):
        for side, values in zip(sums, (chunk.variances, chunk.residuals), strict=True):
            side[i, j] = np.bincount(cells, chunk.patterns.counts * values[u], 4)
    return {"sums": sums}
