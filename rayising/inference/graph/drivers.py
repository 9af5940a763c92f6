"""Which spins decide where another's cells are missing, as a screening question does for its follow-ups."""

import math
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.data.samples import Samples
from rayising.data.source import Block
from rayising.kernels.bits.packing import all_up, unpack
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.statistics.deviations import bennett
from rayising.scan.strata import SortedRows

RISK = 0.05
"""The chance of finding a driver anywhere in data whose cells are missing completely at random."""
_MOST_DRIVERS = 8
_FEWEST_MISSING = 8
"""Fewer missing cells than this are too few to show what drives them."""
_DIGITS = 16
"""Codes are numbered afresh after this many spins, before they overflow."""
_PRODUCT_SPINS = 64
_PRODUCT_CELLS = 2**27


class Found(NamedTuple):
    """The drivers of one mask."""

    spins: frozenset[int]
    are_all: bool
    """Whether the mask was independent of every other spin, given these."""


class Drivers:
    """The drivers of each spin's mask, by forward selection within strata. A mask is searched when it is first needed.

    Among few spins the candidates include each pair's product, for questions that are asked when two answers differ.
    """

    def __init__(self, data: Samples) -> None:
        assert data.observed is not None
        self.data = data
        self.observed = data.observed
        self._found: dict[int, Found] = {}
        first: dict[bytes, int] = {}
        digests = [blake2b(mask.tobytes()).digest() for mask in self.observed]
        self.masks: Integers = np.array([first.setdefault(digest, u) for u, digest in enumerate(digests)])
        """For each spin, the first that has the same mask."""
        self._searchable = data.n_samples - count_ones(self.observed) >= _FEWEST_MISSING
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

    def cells(self, given: Iterable[int]) -> Integers:
        """A code for each row's stratum and values of these spins.

        A missing cell counts as a third value. Under MAR it drives nothing, so its row need not be lost.
        """
        data = self.data
        codes = np.zeros(data.n_samples, np.int64) if data.strata is None else data.strata.astype(np.int64)
        for count, spin in enumerate(sorted(given), 1):
            planes = np.stack([data.bits[spin], self.observed[spin]])
            codes = 3 * codes + unpack(planes, data.n_samples).sum(axis=1, dtype=np.int64)
            if count % _DIGITS == 0:
                codes = np.unique(codes, return_inverse=True)[1]
        return codes

    def with_masks(self, spins: list[int], masks: list[int]) -> Block:
        """These spins, and after them these masks as spins that are always observed."""
        always = np.repeat(all_up(self.data.n_samples), len(masks), axis=0)
        bits = np.vstack([self.data.bits[spins], self.observed[masks]])
        return Block(bits, np.vstack([self.observed[spins], always]), self.data.n_samples)

    @cached_property
    def _products(self) -> tuple[Integers, Integers]:
        n_spins = self.data.n_spins
        fits = n_spins <= _PRODUCT_SPINS and math.comb(n_spins, 2) * self.data.n_samples <= _PRODUCT_CELLS
        u, v = np.triu_indices(n_spins if fits else 0, 1)
        return u, v

    @cached_property
    def _candidates(self) -> Block:
        """The spins, their masks, and the products."""
        every = list(range(self.data.n_spins))
        bits, observed, n_samples = self.with_masks(every, every)
        assert observed is not None
        u, v = self._products
        both_seen = observed[u] & observed[v]
        return Block(np.vstack([bits, (bits[u] ^ bits[v]) & both_seen]), np.vstack([observed, both_seen]), n_samples)

    @cached_property
    def _by_stratum(self) -> SortedRows:
        return SortedRows.of(self._candidates, self.data.strata)

    def _search(self, mask: int) -> Found:
        n_spins = self.data.n_spins
        u, v = self._products
        spins: set[int] = set()
        while len(spins) < _MOST_DRIVERS:
            rows = SortedRows.of(self._candidates, self.cells(spins)) if spins else self._by_stratum
            if (spin := self._strongest(rows, n_spins + mask, np.arange(n_spins))) is not None:
                spins.add(spin)
            elif (pair := self._strongest(rows, n_spins + mask, 2 * n_spins + np.arange(len(u)))) is not None:
                spins |= {int(u[pair]), int(v[pair])}
            else:
                return Found(frozenset(spins), True)
        return Found(frozenset(spins), False)

    def _strongest(self, rows: SortedRows, target: int, candidates: Integers) -> int | None:
        """The place of the candidate that depends most on the target, if that is more than chance gives."""
        if not len(candidates):
            return None
        pooled, _ = rows.pooled(target, candidates)
        best = int(np.argmax(bennett(pooled.deviation, pooled.variance)))
        needed = math.log(2 * len(candidates) / self.risk)
        return best if rows.neg_log_ps(target, candidates[best])[0] > needed else None
