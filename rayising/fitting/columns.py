"""Columns that no finite model can fit: constant ones, and copies or opposites of another."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import Refusal, some
from rayising.core.model import IsingModel
from rayising.data.samples import Samples
from rayising.fitting.estimate import Estimate
from rayising.kernels.bits.packing import all_up


@dataclass(frozen=True)
class Columns:
    """For each spin, the first one that it equals up to sign, missing cells included, or -1 if it is constant."""

    data: Samples
    originals: Integers
    signs: Array
    """Each spin's first observed value, or 0 if it has none."""

    @classmethod
    def of(cls, data: Samples) -> Self:
        observed = np.broadcast_to(all_up(data.n_samples), data.bits.shape) if data.observed is None else data.observed
        originals = np.full(data.n_spins, -1)
        signs = np.zeros(data.n_spins, np.int64)
        seen: dict[bytes, int] = {}
        for u, (bits, mask) in enumerate(zip(data.bits, observed, strict=True)):
            word = np.argmax(mask != 0)
            if lowest := int(mask[word]) & -int(mask[word]):
                signs[u] = 1 if int(bits[word]) & lowest else -1
            changes = bits ^ mask if signs[u] > 0 else bits
            if changes.any():
                originals[u] = seen.setdefault(changes.tobytes() + mask.tobytes(), u)
        return cls(data, originals, signs)

    @property
    def free(self) -> Integers:
        return np.flatnonzero(self.originals == np.arange(self.data.n_spins))

    @property
    def constant(self) -> Integers:
        return np.flatnonzero(self.originals < 0)

    @property
    def copies(self) -> Integers:
        return np.flatnonzero((self.originals >= 0) & (self.originals != np.arange(self.data.n_spins)))

    def free_data(self) -> Samples:
        """The other columns, under the labels that they have in the data."""
        if not len(self.free):
            raise Refusal("Every column is constant, so there is nothing to fit. Check how the values were read.")
        return self.data.subset(self.free).replace(labels=[self.data.labels[u] for u in self.free])

    def notes(self, constant: str, copies: str) -> list[str]:
        """Name these columns, and say what was done with each kind."""
        labels = self.data.labels
        pairs = (
            f"{labels[u]!r} = {'' if self.signs[u] == self.signs[v] else 'not '}{labels[v]!r}"
            for u, v in zip(self.copies, self.originals[self.copies], strict=True)
        )
        named = (
            ("Constant", constant, some(repr(labels[u]) for u in self.constant if self.signs[u])),
            ("Empty", "say nothing about their spins", some(repr(labels[u]) for u in np.flatnonzero(self.signs == 0))),
            ("Duplicate", copies, some(pairs)),
        )
        return [f"{kind} columns {action}: {names}." for kind, action, names in named if names]

    def model(self, estimate: Estimate, stratum: int = 0) -> IsingModel:
        """The free spins' estimate in spin form, with the others added so as to leave that part's law alone.

        A constant spin gets a field and a copy one edge, of the size at which they slip in half a row of the data.
        """
        u, v, weights = estimate.edges
        free = self.free
        copies = self.copies
        originals = self.originals[copies]
        firm = 0.5 * math.log(2 * self.data.n_samples + 1)
        fields = np.where(self.originals < 0, firm * self.signs, 0.0)
        fields[free] = estimate.model(stratum).fields
        return IsingModel.from_edges(
            self.data.n_spins,
            np.concatenate([free[u], copies]),
            np.concatenate([free[v], originals]),
            np.concatenate([weights / 4, firm * self.signs[copies] * self.signs[originals]]),
            fields,
            self.data.labels,
        )
