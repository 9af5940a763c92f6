"""Setting single bits, for data that list their cells."""

import numpy as np
from numba import types

from rayising.arrays import Array, Words
from rayising.kernels.base.jit import compiled, readable


@compiled(
    types.void(readable(types.int32, 1), readable(types.int32, 1), readable(types.boolean, 1), types.uint64[:, ::1])
)
def set_bits(samples: Array, spins: Array, chosen: Array, bits: Words) -> None:
    """In (n, words) bits, set the cell (samples[i], spins[i]) wherever chosen[i]. Bounds are not checked."""
    for i in range(len(samples)):
        bits[spins[i], samples[i] >> 6] |= np.uint64(chosen[i]) << np.uint64(samples[i] & 63)
