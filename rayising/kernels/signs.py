"""Weak learning (Daskalakis, Dikkala and Kamath, Algorithm 7), fused with its use so that no sign is stored."""

import numpy as np

from rayising.arrays import Array, Floats
from rayising.kernels.jit import kernel
from rayising.kernels.rng import generator, random_word


@kernel
def signed_sum(values: Array, scale: float, left: Floats, right: Floats, held_out: Array, lead: int, key: int) -> float:
    """The sum of sign(scale * values - outer(left, right)) * held_out over the cells with row < column + lead.

    A fair coin signs each zero. With counts for `values`, the covariances that are signed are never written out.
    """
    state, total = generator(key, 0), held_out[0, 0] * 0
    for u in range(len(values)):
        for start in range(max(0, u + 1 - lead), len(right), 64):
            coins = np.int64(random_word(state))
            seen, others, terms = values[u, start : start + 64], right[start:], held_out[u, start:]
            for v in range(len(seen)):
                gap = scale * seen[v] - left[u] * others[v]
                total += terms[v] if (gap > 0) | ((gap == 0) & (coins >> v & 1 == 1)) else -terms[v]
    return float(total)
