"""Columns that no finite model can fit: constant ones, and copies or opposites of another."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.binary import from_binary
from rayising.core.errors import Refusal, some
from rayising.core.model import IsingModel
from rayising.data.samples import Samples
from rayising.fitting.estimate import Estimate
from rayising.kernels.bits.packing import all_up


@dataclass(frozen=True)
class Columns:
    """For each spin of complete data, the first one that it equals up to sign, or -1 if it is constant."""

    data: Samples
    originals: Integers
    signs: Array
    """Each spin's value in the first row."""

    @classmethod
    def of(cls, data: Samples) -> Self:
        first = (data.bits[:, :1] & np.uint64(1)).astype(np.int64)
        upright = np.where(first, data.bits ^ all_up(data.n_samples), data.bits)
        seen = {bytes(upright[0].nbytes): -1}
        originals = np.array([seen.setdefault(column.tobytes(), u) for u, column in enumerate(upright)])
        return cls(data, originals, 2 * first[:, 0] - 1)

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
            f"{labels[u]!r} = {'not ' * int(self.signs[u] != self.signs[v])}{labels[v]!r}"
            for u, v in zip(self.copies, self.originals[self.copies], strict=True)
        )
        named = (
            ("Constant", constant, some(repr(labels[u]) for u in self.constant)),
            ("Duplicate", copies, some(pairs)),
        )
        return [f"{kind} columns {action}: {names}." for kind, action, names in named if names]

    def model(self, estimate: Estimate) -> IsingModel:
        """The free spins' estimate in spin form, with the others added so as to leave that part's law alone.

        A constant spin gets a field and a copy one edge, of the size at which they slip in half a row of the data.
        """
        (u, v, weights), free, copies = estimate.edges, self.free, self.copies
        firm, originals = 0.5 * math.log(2 * self.data.n_samples + 1), self.originals[copies]
        fields = np.where(self.originals < 0, firm * self.signs, 0.0)
        fields[free] = from_binary(IsingModel.from_edges(len(free), u, v, weights, estimate.thresholds)).fields
        return IsingModel.from_edges(
            self.data.n_spins,
            np.concatenate([free[u], copies]),
            np.concatenate([free[v], originals]),
            np.concatenate([weights / 4, firm * self.signs[copies] * self.signs[originals]]),
            fields,
            self.data.labels,
        )
