"""The sizes of the groups that a forest's edges join."""

import numpy as np

from rayising.arrays import Integers
from rayising.kernels.base.jit import kernel
from rayising.kernels.graphs.forests import find_root


@kernel
def pairs_joined(u: Integers, v: Integers, n_spins: int) -> Integers:
    """For each edge of a forest in turn, how many pairs of spins it connects: the product of two groups' sizes."""
    parents = np.arange(n_spins)
    sizes = np.ones(n_spins, np.int64)
    joined = np.empty(len(u), np.int64)
    for edge in range(len(u)):
        one = find_root(parents, u[edge])
        other = find_root(parents, v[edge])
        joined[edge] = sizes[one] * sizes[other]
        parents[other] = one
        sizes[one] += sizes[other]
    return joined
