"""Weak learning (Daskalakis, Dikkala and Kamath, Algorithm 7), fused with its use so that no sign is stored."""

import numpy as np

from rayising.arrays import Array
from rayising.kernels.jit import kernel
from rayising.kernels.rng import generator, random_word


@kernel
def signed_sum(gaps: Array, held_out: Array, lead: int, key: int) -> float:
    """The sum of sign(gaps) * held_out over the cells with row < column + lead. A fair coin signs each zero."""
    state, total = generator(key, 0), 0.0
    for u in range(len(gaps)):
        start, coins = max(0, u + 1 - lead), np.uint64(0)
        for v in range(start, gaps.shape[1]):
            coins = random_word(state) if (v - start) & 63 == 0 else coins >> np.uint64(1)
            up = (gaps[u, v] > 0) | ((gaps[u, v] == 0) & (coins & np.uint64(1) == 1))
            total += held_out[u, v] * (2 * np.int64(up) - 1)
    return total
