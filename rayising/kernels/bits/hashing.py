"""Hashes of lines of bits, which add up over strips of the rows, and hashes of rows."""

import numpy as np

from rayising.arrays import Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import BIT, I32, I64, Code, Memory, Value, vector, vectorised


@helper
def mixed(word: np.uint64) -> np.uint64:
    """A bijection in which every bit of the result depends on every bit of the word."""
    for _ in range(2):
        word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return word ^ (word >> np.uint64(32))


@kernel
def line_hashes(bits: Words, first_word: int) -> Words:
    """For each line, the sum of the hashes of its words and their places, which count from `first_word`."""
    salts = np.empty(bits.shape[1], np.uint64)
    for word in range(len(salts)):
        salts[word] = mixed(np.uint64(first_word + word + 1))
    hashes = np.empty(len(bits), np.uint64)
    for u in range(len(bits)):
        total = np.uint64(0)
        for word in range(len(salts)):
            total += mixed(bits[u, word] ^ salts[word])
        hashes[u] = total
    return hashes


@vectorised
def _sum_keys(code: Code, bits: Memory, keys: Memory, n_spins: Value, words: Value, out: Memory) -> None:
    with code.loop(0, words * 2) as half:
        total = code.zero(vector(I64, 32))
        with code.loop(0, n_spins) as u:
            total.value += bits.row(u).load(I32, half).view(vector(BIT, 32)).select(keys.load(I64, u).spread(32), 0)
        out.add(total.value, half * 32)


@kernel
def weighted_sums(bits: Words, keys: Words) -> Words:
    """For each row, padded to whole words, the sum of the keys of the spins whose bit it has, modulo 2^64."""
    sums = np.zeros(64 * bits.shape[1], np.uint64)
    for first in range(0, len(bits), 8):  # More lines at once would evict each other from the cache.
        _sum_keys(bits[first:], keys[first:], min(8, len(bits) - first), bits.shape[1], sums)
    return sums
