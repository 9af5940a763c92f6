"""Between one byte a cell, sample-major, and one bit a cell, spin-major."""

import numpy as np
from numba import types

from rayising.arrays import Array, Words
from rayising.kernels.base.jit import compiled, kernel, readable
from rayising.kernels.base.simd import BIT, I32, Code, Memory, Value, vector, vectorised


def pack(cells: Array) -> Words:
    """(k, n) booleans to (n, ceil(k / 64)) words."""
    n_samples, n_spins = cells.shape
    bits = np.zeros((n_spins, -(-n_samples // 64)), np.uint64)
    if cells.flags.f_contiguous:
        bits.view(np.uint8)[:, : -(-n_samples // 8)] = np.packbits(cells.T, axis=1, bitorder="little")
    else:
        _pack_rows(np.ascontiguousarray(cells).view(np.uint8), bits)
    return bits


def trimmed(bits: Words, n_samples: int) -> Words:
    """The same array, with the bits past the last sample cleared."""
    bits[:, -1] &= ~np.uint64(0) >> np.uint64(-n_samples % 64)
    return bits


def all_up(n_samples: int) -> Words:
    """One spin that is +1 in every sample."""
    return trimmed(np.full((1, -(-n_samples // 64)), ~np.uint64(0)), n_samples)


def unpack(bits: Words, n_samples: int) -> Array:
    """(n, words) to (k, n) bytes of 0 and 1."""
    return np.unpackbits(np.ascontiguousarray(bits).view(np.uint8), axis=1, count=n_samples, bitorder="little").T


@compiled(types.void(readable(types.uint8, 2), types.uint64[:, ::1]))
def _pack_rows(cells: Array, bits: Words) -> None:
    n_samples, n_spins = cells.shape
    words = np.empty(min(n_spins, 2048), np.uint64)
    for first in range(0, n_spins, len(words)):
        width = min(len(words), n_spins - first)
        for word in range(bits.shape[1]):
            words[:] = 0
            for bit in range(min(64, n_samples - 64 * word)):
                row = cells[64 * word + bit, first:]
                for u in range(width):
                    words[u] |= np.uint64(row[u]) << np.uint64(bit)
            for u in range(width):
                bits[first + u, word] = words[u]


@vectorised
def _add_bits(code: Code, sums: Memory, word: Value, bits: Value) -> None:
    sums.add(bits.view(vector(BIT, 64)).convert("zext", I32), word * 64)


@kernel
def row_sums(bits: Words, n_samples: int) -> Array:
    """For each sample, the number of spins whose bit is set."""
    sums = np.zeros((bits.shape[1], 64), np.int32)
    for first in range(0, bits.shape[1], 64):
        for u in range(len(bits)):
            for word in range(first, min(first + 64, bits.shape[1])):
                _add_bits(sums, word, bits[u, word])
    return sums.reshape(-1)[:n_samples]
