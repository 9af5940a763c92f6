"""Weak learning (Daskalakis, Dikkala and Kamath, Algorithm 7), fused with its use so that no sign is stored."""

import numpy as np

from rayising.arrays import Array
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.rng import generator, random_word


@kernel
def signed_sum(learned: Array, held_out: Array, lead: int, key: int) -> float:
    """The sum of sign(learned) * held_out over the cells with row < column + lead.

    `learned` holds whole numbers. Adding a coin to twice each signs the zeros fairly, with no branch.
    """
    state = generator(key, 0)
    total = held_out[0, 0] * 0
    for u in range(len(learned)):
        for start in range(max(0, u + 1 - lead), learned.shape[1], 64):
            coins = np.int64(random_word(state))
            seen = learned[u, start : start + 64]
            terms = held_out[u, start:]
            for v in range(len(seen)):
                total += terms[v] if 2 * seen[v] + (coins >> v & 1) > 0 else -terms[v]
    return float(total)
