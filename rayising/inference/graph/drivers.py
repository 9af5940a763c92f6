"""Which spins decide where another's cells are missing, as a screening question does for its follow-ups."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.data.distinct import Digests, first_equals
from rayising.data.gathering import planes_of
from rayising.data.source import Block, Source
from rayising.data.views import View
from rayising.kernels.bits.packing import all_up
from rayising.kernels.statistics.deviations import bennett
from rayising.scan.strata import SortedRows
from rayising.scan.triples import FoldedRows, rows_within

RISK = 0.05
"""The chance of finding a driver anywhere in data whose cells are missing completely at random."""
_MOST_DRIVERS = 8
_FEWEST_MISSING = 8
"""Fewer missing cells than this are too few to show what drives them."""
_PRODUCT_SPINS = 64
_PRODUCT_CELLS = 2**27


class Found(NamedTuple):
    """The drivers of one mask."""

    spins: frozenset[int]
    are_all: bool
    """Whether the mask was independent of every other spin, given these."""


@dataclass(frozen=True, eq=False)
class _Lines(View):
    """Some spins; after them some spins' masks, as spins that are always observed; and then some pairs' products."""

    spins: Integers
    masks: Integers
    products: Integers
    """(2, pairs)."""

    @property
    def n_spins(self) -> int:
        return len(self.spins) + len(self.masks) + len(self.products[0])

    def block(self, spins: range, samples: range) -> Block:
        read = np.concatenate([self.spins, self.masks, self.products.ravel()])
        first = int(read.min())
        bits, observed = planes_of(self.source.block(range(first, read.max() + 1), samples), 2)
        u, v = self.products - first
        both_seen = observed[u] & observed[v]
        always = np.repeat(all_up(len(samples)), len(self.masks), axis=0)
        lines = np.vstack([bits[self.spins - first], observed[self.masks - first], (bits[u] ^ bits[v]) & both_seen])
        seen = np.vstack([observed[self.spins - first], always, both_seen])
        return Block(lines[spins.start : spins.stop], seen[spins.start : spins.stop], len(samples))


class Drivers:
    """The drivers of each spin's mask, by forward selection within strata. A mask is searched when it is first needed.

    Among few spins the candidates include each pair's product, for questions that are asked when two answers differ.
    """

    def __init__(self, data: Source) -> None:
        self.data = data
        self._found: dict[int, Found] = {}
        digests = Digests.of(data)
        self.masks = first_equals(digests.observed)
        """For each spin, the first that has the same mask."""
        self._searchable = digests.n_up + digests.n_down + _FEWEST_MISSING <= data.n_samples
        self.risk = RISK / max(len(np.unique(self.masks[self._searchable])), 1)
        """The share of one mask in RISK."""

    @property
    def seen(self) -> dict[int, Found]:
        """The masks that have been searched so far and have drivers."""
        return {mask: found for mask, found in self._found.items() if found.spins}

    def of(self, spin: int) -> Found:
        mask = int(self.masks[spin])
        if mask not in self._found:
            self._found[mask] = self._search(mask) if self._searchable[mask] else Found(frozenset(), True)
        return self._found[mask]

    def are_driven(self, spins: Integers) -> Array:
        masks, places = np.unique(self.masks[spins], return_inverse=True)
        driven = np.zeros(len(masks), bool)
        for at in np.flatnonzero(self._searchable[masks]):
            driven[at] = bool(self.of(masks[at]).spins)
        return driven[places]

    def closure(self, spins: Iterable[int]) -> set[int]:
        """These spins, their drivers, the drivers of those, and so on."""
        reached = set(spins)
        waiting = list(reached)
        while waiting:
            new = self.of(waiting.pop()).spins - reached
            reached |= new
            waiting += new
        return reached

    def rows_given(self, spins: list[int], masks: list[int], given: set[int]) -> SortedRows | FoldedRows:
        """These spins and then these masks, within strata and the patterns of the `given` spins."""
        lines = _Lines(self.data, np.array(spins), np.array(masks, np.int64), np.empty((2, 0), np.int64))
        return self._within(lines, given)

    def _within(self, lines: Source, given: set[int]) -> SortedRows | FoldedRows:
        no_lines = np.empty((2, 0), np.int64)
        patterns = _Lines(self.data, np.array(sorted(given)), no_lines[0], no_lines) if given else None
        return rows_within(lines, self.data.strata, patterns)

    @cached_property
    def _products(self) -> tuple[Integers, Integers]:
        n_spins = self.data.n_spins
        fits = n_spins <= _PRODUCT_SPINS and math.comb(n_spins, 2) * self.data.n_samples <= _PRODUCT_CELLS
        u, v = np.triu_indices(n_spins if fits else 0, 1)
        return u, v

    @cached_property
    def _candidates(self) -> Source:
        """The spins, their masks, and the products."""
        every = np.arange(self.data.n_spins)
        return _Lines(self.data, every, every, np.array(self._products))

    @cached_property
    def _by_stratum(self) -> SortedRows | FoldedRows:
        return self._within(self._candidates, set())

    def _search(self, mask: int) -> Found:
        n_spins = self.data.n_spins
        u, v = self._products
        spins: set[int] = set()
        while len(spins) < _MOST_DRIVERS:
            rows = self._within(self._candidates, spins) if spins else self._by_stratum
            if (spin := self._strongest(rows, n_spins + mask, np.arange(n_spins))) is not None:
                spins.add(spin)
            elif (pair := self._strongest(rows, n_spins + mask, 2 * n_spins + np.arange(len(u)))) is not None:
                spins |= {int(u[pair]), int(v[pair])}
            else:
                return Found(frozenset(spins), True)
        return Found(frozenset(spins), False)

    def _strongest(self, rows: SortedRows | FoldedRows, target: int, candidates: Integers) -> int | None:
        """The place of the candidate that depends most on the target, if that is more than chance gives."""
        if not len(candidates):
            return None
        pooled, _ = rows.pooled(target, candidates)
        best = int(np.argmax(bennett(pooled.deviation, pooled.variance)))
        needed = math.log(2 * len(candidates) / self.risk)
        return best if rows.neg_log_ps(target, candidates[best])[0] > needed else None
