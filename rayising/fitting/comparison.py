"""The data's moments beside those of groups of draws from a model."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.core.seeds import numpy_generator
from rayising.fitting.terms import Rows, product_variance, stratum_counts
from rayising.kernels.bits.packing import row_sums
from rayising.kernels.pairs.counts import count_ones
from rayising.scan.tiles import overlaps

_PANEL = 512
_TRIPLETS = 500


class Moments(NamedTuple):
    """Moments of one kind. `places` (moments, columns) says what each is of: spins, a stratum or a count."""

    places: Integers
    data: Floats
    groups: Floats
    """(groups, moments): the model's values."""
    errors: Floats
    """The standard errors of the data's values."""

    @property
    def model(self) -> Floats:
        return np.asarray(self.groups.mean(axis=0))

    @property
    def z(self) -> Floats:
        return (self.data - self.model) / self.errors

    @property
    def noise(self) -> Floats:
        """The Monte Carlo standard error of `z`."""
        return np.asarray(self.groups.std(axis=0, ddof=1) / math.sqrt(len(self.groups)) / self.errors)

    def products(self) -> Floats:
        """(groups, groups): the sums over the moments of one group's z times another's."""
        z = (self.data - self.groups) / self.errors
        return np.asarray(np.einsum("am,bm->ab", z, z))

    def take(self, index: Array) -> Self:
        return type(self)(self.places[index], self.data[index], self.groups[:, index], self.errors[index])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        places, data, groups, errors = zip(*parts, strict=True)
        return cls(np.vstack(places), np.hstack(data), np.hstack(groups), np.hstack(errors))


@dataclass(frozen=True)
class Comparison:
    """`data` may hold each row several times, completed in different ways. It is worth `n_samples` independent rows."""

    data: Rows
    groups: list[Rows]
    n_samples: float

    @property
    def _sides(self) -> list[Rows]:
        return [self.data, *self.groups]

    def _moments(self, places: Integers, values: Floats, variances: Floats, n_rows: Floats | float) -> Moments:
        """From values and variances (sides, moments). The larger variance serves, and one row's worth is added."""
        larger = np.maximum(variances[0], variances[1:].mean(axis=0))
        return Moments(places, values[0], values[1:], np.sqrt((larger + 1 / n_rows) / n_rows))

    def _shares(self, places: Integers, shares: Floats, n_rows: Floats | float) -> Moments:
        return self._moments(places, shares, shares * (1 - shares), n_rows)

    def rates(self) -> Moments:
        """The share of +1, by (spin, stratum)."""
        sizes = np.bincount(self.data.strata)
        shares = [stratum_counts(*side, len(sizes)) / np.bincount(side.strata)[:, None] for side in self._sides]
        strata, spins = np.indices(shares[0].shape).reshape(2, -1)
        n_rows = self.n_samples * sizes[strata] / sizes.sum()
        return self._shares(np.column_stack([spins, strata]), np.reshape(shares, (len(shares), -1)), n_rows)

    def _pooled_rates(self) -> Floats:
        return np.array([count_ones(side.bits) / len(side.strata) for side in self._sides])

    def pairs(self) -> Iterator[Moments]:
        """The covariance of every pair (u, v) of 0/1 spins, a tile at a time."""
        rates = self._pooled_rates()
        n_spins = rates.shape[1]
        for top, left in itertools.combinations_with_replacement(range(0, n_spins, _PANEL), 2):
            rows = slice(top, top + _PANEL)
            columns = slice(left, left + _PANEL)
            u, v = np.nonzero(np.arange(n_spins)[rows, None] < np.arange(n_spins)[columns])
            both = np.array([overlaps(bits[rows], bits[columns])[u, v] / len(strata) for bits, strata in self._sides])
            first = rates[:, top + u]
            second = rates[:, left + v]
            places = np.column_stack([top + u, left + v])
            yield self._moments(places, both - first * second, product_variance(first, second, both), self.n_samples)

    def triplets(self) -> Moments:
        """The third central moment of some triplets (u, v, w) of 0/1 spins, which a pairwise fit need not match."""
        rates = self._pooled_rates()
        n_spins = rates.shape[1]
        if math.comb(n_spins, 3) <= _TRIPLETS:
            places = np.array(list(itertools.combinations(range(n_spins), 3)), np.int64).reshape(-1, 3)
        else:
            rng = numpy_generator(0, "triplets to show")
            places = np.unique([np.sort(rng.choice(n_spins, 3, replace=False)) for _ in range(_TRIPLETS)], axis=0)
        found = np.array([_central_moments(side, own, places) for side, own in zip(self._sides, rates, strict=True)])
        return self._moments(places, found[:, 0], found[:, 1] - found[:, 0] ** 2, self.n_samples)

    def sums(self) -> tuple[Moments, Moments]:
        """The share of rows with each number of spins at +1, and the variance of that number."""
        n_spins = len(self.data.bits)
        counts = np.arange(n_spins + 1)
        sums = [row_sums(bits, len(strata)) for bits, strata in self._sides]
        shares = np.array([np.bincount(own, minlength=n_spins + 1) / len(own) for own in sums])
        squares = (counts - (shares * counts).sum(axis=1, keepdims=True)) ** 2
        variances = (shares * squares).sum(axis=1, keepdims=True)
        spreads = (shares * squares**2).sum(axis=1, keepdims=True) - variances**2
        distribution = self._shares(counts[:, None], shares, self.n_samples).take(np.flatnonzero(shares.sum(axis=0)))
        return distribution, self._moments(np.empty((1, 0), np.int64), variances, spreads, self.n_samples)


def _central_moments(rows: Rows, rates: Floats, triplets: Integers) -> Floats:
    """(2, triplets): the mean of each triplet's centred product, and the mean of its square."""
    n_rows = len(rows.strata)
    moments = np.zeros((2, len(triplets)))
    spins: Words = rows.bits[triplets.T]
    for pattern in itertools.product((0, 1), repeat=3):
        matching = np.bitwise_and.reduce([bits if up else ~bits for bits, up in zip(spins, pattern, strict=True)])
        counts = np.bitwise_count(matching).sum(axis=1) - (0 if any(pattern) else -n_rows % 64)
        product = (np.array(pattern) - rates[triplets]).prod(axis=1)
        moments += counts / n_rows * np.array([product, product**2])
    return moments
