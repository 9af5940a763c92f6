"""Columns that no finite model can fit: constant ones, and copies or opposites of another."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rayising.core.errors import Refusal, some
from rayising.core.model import IsingModel
from rayising.data.distinct import Distinct, labelled_spins
from rayising.data.source import Source
from rayising.fitting.estimate import Estimate


@dataclass(frozen=True)
class Columns:
    data: Source
    distinct: Distinct

    @classmethod
    def of(cls, data: Source) -> Self:
        return cls(data, Distinct.of(data))

    def free_data(self) -> Source:
        """The other columns, under the labels that they have in the data."""
        if not len(self.distinct.free):
            raise Refusal("Every column is constant, so there is nothing to fit. Check how the values were read.")
        return labelled_spins(self.data, self.distinct.free)

    def notes(self, constant: str, copies: str) -> list[str]:
        """Name these columns, and say what was done with each kind."""
        labels = self.data.labels
        signs = self.distinct.signs
        named = (
            ("Constant", constant, some(repr(labels[u]) for u in self.distinct.constant if signs[u])),
            ("Empty", "say nothing about their spins", some(repr(labels[u]) for u in np.flatnonzero(signs == 0))),
            ("Duplicate", copies, self.distinct.equations(labels)),
        )
        return [f"{kind} columns {action}: {names}." for kind, action, names in named if names]

    def model(self, estimate: Estimate, stratum: int = 0) -> IsingModel:
        """The free spins' estimate in spin form, with the others added so as to leave that part's law alone.

        A constant spin gets a field and a copy one edge, of the size at which they slip in half a row of the data.
        """
        u, v, weights = estimate.edges
        free = self.distinct.free
        copies = self.distinct.copies
        originals = self.distinct.originals[copies]
        firm = 0.5 * math.log(2 * self.data.n_samples + 1)
        fields = np.where(self.distinct.originals < 0, firm * self.distinct.signs, 0.0)
        fields[free] = estimate.model(stratum).fields
        return IsingModel.from_edges(
            self.data.n_spins,
            np.concatenate([free[u], copies]),
            np.concatenate([free[v], originals]),
            np.concatenate([weights / 4, firm * self.distinct.signs[copies]]),
            fields,
            self.data.labels,
        )
