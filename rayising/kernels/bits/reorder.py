"""Choosing and reordering packed samples."""

import numpy as np

from rayising.arrays import Integers, Words, frozen
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import I64, Code, Memory, aligned, vector, vectorised


@vectorised
def _transpose(code: Code, squares: Memory) -> None:
    """Eight 64 x 64 bit matrices side by side, in place: row r of matrix i is word 8 r + i."""
    kind = vector(I64, 8)
    for shift in (32, 16, 8, 4, 2, 1):
        with code.loop(0, 32) as pair:
            upper = (pair + (pair & -shift)) * 8
            one = squares.load(kind, upper)
            two = squares.load(kind, upper + 8 * shift)
            swapped = ((one >> shift) ^ two) & (2**64 - 1) // (2**shift + 1)
            squares.store(one ^ (swapped << shift), upper)
            squares.store(two ^ swapped, upper + 8 * shift)


@helper
def _place(sample: int) -> np.uint64:
    """Where `_transpose` puts a sample, among squares of 512."""
    return np.uint64(sample & -512 | (sample & 63) << 3 | sample >> 6 & 7)


def take_samples(bits: Words, index: Integers) -> Words:
    """The samples at `index`, packed again. A negative index gives a 0 bit."""
    return _take(frozen(bits), frozen(np.asarray(index, np.int64)))


@kernel
def _take(bits: Words, index: Integers) -> Words:
    """64 spins at a time are turned into one word for each sample, so that a single load moves them all."""
    low = 64 * bits.shape[1]
    high = 0
    for sample in index:
        low = min(low, sample & -64 if sample >= 0 else low)
        high = max(high, sample + 1)
    out = np.empty((len(bits), (len(index) + 63) // 64), np.uint64)
    rows = aligned(max(high - low + 511, 0) & -512)
    squares = aligned(512)
    for top in range(0, len(bits), 64):
        height = min(64, len(bits) - top)
        for start in range(0, len(rows), 512):
            first = (low + start) >> 6
            for u in range(height):
                for word in range(min(8, bits.shape[1] - first)):
                    rows[np.uint64(start + 8 * u + word)] = bits[np.uint64(top + u), np.uint64(first + word)]
            _transpose(rows[start:])
        for start in range(0, len(index), 512):
            squares[:] = 0
            for at in range(min(512, len(index) - start)):
                chosen = index[np.uint64(start + at)]
                if chosen >= 0:
                    squares[_place(at)] = rows[_place(chosen - low)]
            _transpose(squares)
            for u in range(height):
                for word in range(min(8, out.shape[1] - (start >> 6))):
                    out[np.uint64(top + u), np.uint64((start >> 6) + word)] = squares[np.uint64(8 * u + word)]
    return out


def take_groups(bits: Words, rows: Integers, sizes: Integers) -> tuple[Words, Integers]:
    """These rows in groups of these sizes, and the word at which each group starts. The last entry is the end."""
    starts = np.concatenate([[0], np.cumsum(-(-sizes // 64))])
    index = np.full(64 * starts[-1], -1)
    index[np.arange(len(rows)) + np.repeat(64 * starts[:-1] - (np.cumsum(sizes) - sizes), sizes)] = rows
    return take_samples(bits, index), starts
