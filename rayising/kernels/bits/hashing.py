"""Hashes of lines of bits that add up over strips of the rows."""

import numpy as np

from rayising.arrays import Words
from rayising.kernels.base.jit import helper, kernel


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
