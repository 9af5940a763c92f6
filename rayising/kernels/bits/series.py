"""Spins as series of numbers, straight from their bits."""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import popcount


@helper
def _accumulate(bits: Words, before: Integers) -> None:
    for word in range(len(bits) - 1):
        before[word + 1] = before[word] + popcount(bits[word])


@helper
def _up_to(bits: Words, before: Integers, row: int) -> int:
    """The set bits in the rows before this one, which is not the first."""
    word = np.uint64(row - 1) >> np.uint64(6)
    return int(before[word] + popcount(bits[word] << np.uint64(-row & 63)))


@kernel
def centred_sums(bits: Words, observed: Words, sizes: Integers, ends: Integers, out: Array) -> Floats:
    """Fill `out` (spins, blocks) with sums of each cell less its stratum's mean. Block j ends before row `ends[j]`.

    The rows are stacked in strata of these sizes. `observed` may be one row that stands for every spin.
    Returns each spin's number of cells with the rarer value of their stratum.
    """
    ups = np.zeros(bits.shape[1], np.int64)
    cells = np.zeros(bits.shape[1], np.int64)
    rarer = np.zeros(len(bits))
    for u in range(len(bits)):
        up = bits[u]
        seen = observed[min(u, len(observed) - 1)]
        line = out[u]
        _accumulate(up, ups)
        _accumulate(seen, cells)
        stop = block = ones = total = 0
        last = 0.0
        for size in sizes:
            stop += size
            own = _up_to(up, ups, stop) - ones
            rows = _up_to(seen, cells, stop) - total
            rate = own / max(rows, 1)
            # A whole stratum adds up to 0, so the running sum starts afresh in each.
            while block < len(ends) and ends[block] <= stop:
                running = _up_to(up, ups, ends[block]) - ones - rate * (_up_to(seen, cells, ends[block]) - total)
                line[block] = running - last
                last = running
                block = block + 1
            ones = ones + own
            total = total + rows
            rarer[u] += min(own, rows - own)
    return rarer
