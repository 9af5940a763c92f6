"""The screen for pairs whose moment differs between rows and their partners."""

import numpy as np

from rayising.arrays import Array, Floats
from rayising.kernels.base.jit import kernel
from rayising.kernels.pairs.heap import push


@kernel
def moved_pairs(change: Array, rows: Floats, columns: Floats, u0: int, v0: int, cut: float, heap: Floats) -> int:
    """Offer the heap each pair whose disagreements changed by z^2 >= cut between two sets of samples.

    `change` is that of the overlaps. `rows` and `columns` are (3, spins): the change in ones, the number of samples
    that differ, and their share.
    """
    size = len(heap[:0])
    excess = np.empty(change.shape[1])
    for u in range(len(change)):
        ones = rows[0, u]
        moved = rows[1, u]
        counts = change[u]
        for v in range(len(excess)):
            deviation = ones + columns[0, v] - 2 * counts[v]
            excess[v] = deviation * deviation / (moved + columns[1, v] - 2 * moved * columns[2, v] + 1)
        for v in range(max(0, u0 + u + 1 - v0), len(excess)):
            if excess[v] >= cut:
                size = push(heap, size, excess[v], u0 + u, v0 + v, 0.0)
    return size
