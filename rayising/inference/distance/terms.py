"""The fields and couplings that are estimated by regression, listed spin by spin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Integers
from rayising.core.model import IsingModel
from rayising.sampling.glauber import LOG2_ODDS


@dataclass(frozen=True, eq=False)
class Terms:
    """Each spin's field and then its pairs, so that a pair is two terms. A field's partner is spin number n."""

    starts: Integers
    partners: Array
    owners: Integers
    mirrors: Integers
    """The same pair from its other end. A field is its own mirror."""

    @classmethod
    def of(cls, n_spins: int, u: Integers, v: Integers) -> Self:
        spins = np.arange(n_spins)
        owners = np.concatenate([spins, u, v])
        partners = np.concatenate([np.full(n_spins, n_spins), v, u])
        mirrors = np.concatenate([spins, n_spins + len(u) + np.arange(len(u)), n_spins + np.arange(len(u))])
        order = np.argsort(owners, kind="stable")
        starts = np.searchsorted(owners[order], np.arange(n_spins + 1))
        return cls(starts, partners[order].astype(np.int32), owners[order], np.argsort(order)[mirrors[order]])

    def __len__(self) -> int:
        return len(self.partners)

    @property
    def n_spins(self) -> int:
        return len(self.starts) - 1

    @property
    def fields(self) -> Integers:
        return self.starts[:-1]

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @cached_property
    def blocks(self) -> Integers:
        """Where each spin's square matrix starts, in one flat array."""
        return np.append(0, np.cumsum(self.sizes**2))

    @cached_property
    def is_pair(self) -> Array:
        return np.asarray(self.partners < self.n_spins)

    @cached_property
    def once(self) -> Integers:
        """The fields, and each pair from its lower end."""
        return np.flatnonzero(self.owners < self.partners)

    @property
    def pairs(self) -> tuple[Integers, Integers]:
        lower = self.once[self.is_pair[self.once]]
        return self.owners[lower], self.partners[lower].astype(np.int64)

    def with_pairs(self, u: Integers, v: Integers) -> Self:
        own_u, own_v = self.pairs
        return self.of(self.n_spins, np.append(own_u, u), np.append(own_v, v))

    def values(self, model: IsingModel) -> Floats:
        table = sp.hstack([model.couplings, sp.csr_array(model.fields[:, None])], format="csr")
        return np.asarray(table[self.owners, self.partners], float).ravel()

    def by_spin(self, values: Floats) -> Floats:
        """The sum over each spin's terms."""
        return np.add.reduceat(values, self.fields)

    def weights(self, values: Floats) -> Array:
        """Parameters as the kernels take them."""
        weights = 2 * LOG2_ODDS * values
        weights[self.fields] = LOG2_ODDS * (2 * values[self.fields] - self.by_spin(values))
        return np.ascontiguousarray(weights, np.float32)
