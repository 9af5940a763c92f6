"""The data's moments beside those of groups of draws from a model."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers, frozen
from rayising.core.seeds import numpy_generator
from rayising.data.folding import fold_rows
from rayising.data.ranges import row_ranges
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.fitting.terms import product_variance, stratum_margins, stratum_sizes
from rayising.kernels.bits.packing import row_sums
from rayising.scan.tiles import Tile, pair_cells
from rayising.scan.triples import FoldedRows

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

    data: Source
    groups: Sequence[Source]
    n_samples: float

    @property
    def _sides(self) -> list[Source]:
        return [self.data, *self.groups]

    def _moments(self, places: Integers, values: Floats, variances: Floats, n_rows: Floats | float) -> Moments:
        """From values and variances (sides, moments). The larger variance serves, and one row's worth is added."""
        larger = np.maximum(variances[0], variances[1:].mean(axis=0))
        return Moments(places, values[0], values[1:], np.sqrt((larger + 1 / n_rows) / n_rows))

    def _shares(self, places: Integers, shares: Floats, n_rows: Floats | float) -> Moments:
        return self._moments(places, shares, shares * (1 - shares), n_rows)

    def rates(self) -> Moments:
        """The share of +1, by (spin, stratum)."""
        sizes = stratum_sizes(self.data)
        shares = [ones / seen for ones, seen in self._margins]
        strata, spins = np.indices(shares[0].shape).reshape(2, -1)
        n_rows = self.n_samples * sizes[strata] / sizes.sum()
        return self._shares(np.column_stack([spins, strata]), np.reshape(shares, (len(shares), -1)), n_rows)

    @cached_property
    def _margins(self) -> list[Integers]:
        return [stratum_margins(side) for side in self._sides]

    def _pooled_rates(self) -> Floats:
        return np.array([ones.sum(axis=0) / seen.sum(axis=0) for ones, seen in self._margins])

    def pairs(self) -> Iterator[Moments]:
        """The covariance of every pair (u, v) of 0/1 spins, a tile at a time."""
        rates = self._pooled_rates()
        n_spins = rates.shape[1]
        for top, left in itertools.combinations_with_replacement(range(0, n_spins, _PANEL), 2):
            rows = range(n_spins)[top : top + _PANEL]
            columns = range(n_spins)[left : left + _PANEL]
            u, v = pair_cells(rows, columns)
            both = np.array([Tile(side, rows, columns).tables.both[u, v] / side.n_samples for side in self._sides])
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
        n_spins = self.data.n_spins
        counts = np.arange(n_spins + 1)
        shares = np.array([_sum_counts(side) / side.n_samples for side in self._sides])
        squares = (counts - (shares * counts).sum(axis=1, keepdims=True)) ** 2
        variances = (shares * squares).sum(axis=1, keepdims=True)
        spreads = (shares * squares**2).sum(axis=1, keepdims=True) - variances**2
        distribution = self._shares(counts[:, None], shares, self.n_samples).take(np.flatnonzero(shares.sum(axis=0)))
        return distribution, self._moments(np.empty((1, 0), np.int64), variances, spreads, self.n_samples)


def _sum_counts(data: Source) -> Array:
    return fold_rows(partial(_count_sums, data), row_ranges(data.n_samples, data.n_spins), "sums")["rows"]


def _count_sums(data: Source, rows: range) -> Summary:
    sums = row_sums(frozen(data.block(range(data.n_spins), rows).bits), len(rows))
    return {"rows": np.bincount(sums, minlength=data.n_spins + 1)}


def _central_moments(data: Source, rates: Floats, triplets: Integers) -> Floats:
    """(2, triplets): the mean of each triplet's centred product, and the mean of its square."""
    tables = np.concatenate([np.empty((0, 2, 4)), *FoldedRows(data, None).tables(*triplets.T)])
    both, a, b, k = tables.transpose(2, 1, 0)
    # By the values of u, v and w, each first 1 and then 0.
    counts = np.array([[both, a - both], [b - both, k - a - b + both]]) / data.n_samples
    u, v, w = np.array([[1], [0]]) - rates[triplets.T][:, None]
    products = u[:, None, None] * v[:, None] * w
    return np.array([(counts * products**power).sum(axis=(0, 1, 2)) for power in (1, 2)])
