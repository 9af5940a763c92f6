"""Spins that cannot have edges of their own: constant ones, and copies or opposites of an earlier one."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import some
from rayising.core.labels import Labels
from rayising.data.source import Source
from rayising.engine.run import each
from rayising.kernels.bits.packing import all_up

_UNIT_BITS = 2**26


@dataclass(frozen=True)
class Distinct:
    """For each spin, the first that has its missing cells and equals it up to sign, or -1 if it is constant."""

    originals: Integers
    opposite: Array
    """Whether the spin is minus its original."""

    @classmethod
    def of(cls, data: Source) -> Self:
        starts = range(0, data.n_spins, max(1, _UNIT_BITS // data.n_samples))
        parts = list(each(partial(_digests, data, starts), len(starts), "duplicates"))
        digests, flipped, constant = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        _, firsts, kinds = np.unique(digests, return_index=True, return_inverse=True)
        return cls(np.where(constant, -1, firsts[kinds]), flipped != flipped[firsts[kinds]])

    @classmethod
    def every(cls, n_spins: int) -> Self:
        """All spins, taken as they are."""
        return cls(np.arange(n_spins), np.zeros(n_spins, bool))

    @property
    def free(self) -> Integers:
        return np.flatnonzero(self.originals == np.arange(len(self.originals)))

    @property
    def copies(self) -> Integers:
        return np.flatnonzero((self.originals >= 0) & (self.originals != np.arange(len(self.originals))))

    def notes(self, labels: Labels) -> list[str]:
        notes = []
        if constant := some(repr(labels[u]) for u in np.flatnonzero(self.originals < 0)):
            notes.append(f"Constant columns were left out: {constant}.")
        equations = (
            f"{labels[u]!r} = {'not ' if self.opposite[u] else ''}{labels[self.originals[u]]!r}" for u in self.copies
        )
        if copies := some(equations):
            notes.append(f"Duplicate columns were merged, and the first of each has their edges: {copies}.")
        return notes


def _digests(data: Source, starts: range, index: int) -> tuple[Array, Array, Array]:
    """For a panel of spins: a hash that ignores each one's sign, that sign, and whether the spin is constant."""
    spins = range(data.n_spins)[starts[index] : starts[index] + starts.step]
    bits, observed, n_samples = data.block(spins, range(data.n_samples))
    seen = np.broadcast_to(all_up(n_samples), bits.shape) if observed is None else observed
    at = np.arange(len(bits)), np.argmax(seen != 0, axis=1)
    first_seen = seen[at] & -seen[at]
    flipped = (bits[at] & first_seen) != 0
    upright = np.where(flipped[:, None], bits ^ seen, bits)
    planes = np.ascontiguousarray(upright if observed is None else np.hstack([upright, observed]))
    digests = np.array([hashlib.blake2b(spin, digest_size=16).digest() for spin in planes], "S16")
    return digests, flipped, np.asarray(~upright.any(axis=1))
