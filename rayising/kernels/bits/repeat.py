"""Expanding rows that come with counts."""

import numpy as np

from rayising.arrays import Integers, Words
from rayising.kernels.base.jit import kernel


@kernel
def repeat_samples(bits: Words, starts: Integers, n_samples: int) -> Words:
    """(n, words) bits in which sample i fills the places from starts[i] to the next start, or to `n_samples`.

    The starts rise strictly, from 0. Only the places where a spin changes are marked, and a running XOR fills the
    rest, so the time goes with the samples that came in and the words that go out. Bits past the end are not cleared.
    """
    one = np.uint64(1)
    repeated = np.zeros((len(bits), -(-n_samples // 64)), np.uint64)
    for u in range(len(bits)):
        words = repeated[u]
        before = np.uint64(0)
        for i in range(len(starts)):
            bit = bits[u, i >> 6] >> np.uint64(i & 63) & one
            words[starts[i] >> 6] ^= (bit ^ before) << np.uint64(starts[i] & 63)
            before = bit
        carried = np.uint64(0)
        for at in range(len(words)):
            word = words[at]
            for shift in (1, 2, 4, 8, 16, 32):
                word ^= word << np.uint64(shift)
            words[at] = word ^ carried
            carried = np.uint64(0) - (words[at] >> np.uint64(63))
    return repeated
