"""Pairs of spins that together decide whether another is observed, as where a question follows a yes to either.

A regression uses the rows in which its terms are observed. If one spin decides that, only its field changes, and every
coupling stands. If two do, those rows tie them together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.inference.graph.drivers import Drivers
from rayising.inference.network.groups import Group
from rayising.inference.network.residuals import pair_keys

MAX_GATED_SPINS = 300
"""Past this many spins, cells are taken to be missing completely at random."""


@dataclass(frozen=True)
class Gates:
    n_spins: int
    keys: Integers
    """The `pair_keys` of the pairs that drive one spin's missing cells."""
    gated: Integers
    """The spins whose missing cells several others drive, and that are not such drivers themselves."""
    open_ended: bool = False
    """Whether more spins drive those cells than were found, as the items of a total score do."""

    @classmethod
    def of(cls, groups: Sequence[Group]) -> Self:
        n_spins = groups[0].data.n_spins
        pairs: set[tuple[int, int]] = set()
        gated = set()
        unexplained = set()
        for group in groups:
            if group.data.has_missing and n_spins <= MAX_GATED_SPINS:
                drivers = Drivers(group.data)
                for spin in range(n_spins):
                    if len(own := drivers.of(spin).spins) > 1:
                        pairs.update(combinations(own, 2))
                        gated.add(spin)
                        if not drivers.of(spin).are_all:
                            unexplained.add(spin)
        ends = np.array(sorted(pairs), np.int64).reshape(-1, 2).T
        spins = np.setdiff1d(np.array(sorted(gated), np.int64), ends)
        return cls(n_spins, pair_keys(ends, n_spins), spins, not unexplained.isdisjoint(spins.tolist()))

    @classmethod
    def none(cls, n_spins: int) -> Self:
        return cls(n_spins, np.empty(0, np.int64), np.empty(0, np.int64))

    def may_hold(self, u: Integers, v: Integers) -> Array:
        """Whether each pair may be a gate."""
        return np.asarray(~np.isin([u, v], self.gated).any(axis=0)) if self.open_ended else self.holds(u, v)

    def holds(self, u: Integers, v: Integers) -> Array:
        """Whether each pair was found to be a gate."""
        return np.isin(pair_keys(np.stack([u, v]), self.n_spins), self.keys)

    @property
    def ungated(self) -> Integers:
        return np.setdiff1d(np.arange(self.n_spins), self.gated)
