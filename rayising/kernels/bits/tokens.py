"""Looking up the few texts that the cells of a binary table hold."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.kernels.base.jit import helper, kernel

PADDING = 8
"""Bytes that must follow the start of every cell."""
MOST_TEXTS = 256
_SLOT_BITS = 12
_MULTIPLIER = 0x9E3779B97F4A7C15


class Vocabulary(NamedTuple):
    """A hash table with linear probing. A slot holds (first 8 bytes, length, code, start in `spellings`)."""

    slots: Array
    spellings: Array


def vocabulary(codes: Mapping[bytes, int]) -> Vocabulary:
    """At most `MOST_TEXTS` texts with their codes. A free slot has a length that no cell has."""
    slots = np.full((2**_SLOT_BITS, 4), 2**64 - 1, np.uint64)
    start = 0
    for text, code in codes.items():
        head = int.from_bytes(text[:8], "little")
        slot = (head + len(text)) * _MULTIPLIER % 2**64 >> 64 - _SLOT_BITS
        while slots[slot, 1] != 2**64 - 1:
            slot = (slot + 1) % len(slots)
        slots[slot] = np.array([head, len(text), code, start], np.uint64)
        start += len(text)
    return Vocabulary(slots, np.frombuffer(b"".join(codes), np.uint8))


@helper
def _same_tail(text: Array, at: np.uint64, spellings: Array, start: np.uint64, length: np.uint64) -> bool:
    differs = 0
    for k in range(8, int(length)):
        differs |= text[at + np.uint64(k)] ^ spellings[start + np.uint64(k)]
    return differs == 0


@kernel
def look_up(
    text: Array, offsets: Array, starts: Integers, columns: Integers, slots: Array, spellings: Array, codes: Array
) -> bool:
    """Fill codes[i, j] from cell starts[i] + columns[j] of an Arrow string array; False at a text that is not known.

    Eight bytes are always loaded and then masked, so that cells of different lengths take no branch.
    """
    one = np.uint64(1)
    for i in range(len(starts)):
        first = starts[i]
        for j in range(len(columns)):
            cell = np.uint64(first + columns[j])
            at = np.uint64(offsets[cell])
            length = np.uint64(offsets[cell + one]) - at
            head = np.uint64(0)
            for k in range(8):
                head |= np.uint64(text[at + np.uint64(k)]) << np.uint64(8 * k)
            half = min(length, np.uint64(8)) << np.uint64(2)
            head &= (one << half << half) - one
            slot = (head + length) * np.uint64(_MULTIPLIER) >> np.uint64(64 - _SLOT_BITS)
            while not (
                slots[slot, 0] == head
                and slots[slot, 1] == length
                and (length <= 8 or _same_tail(text, at, spellings, slots[slot, 3], length))
            ):
                if slots[slot, 1] == ~np.uint64(0):
                    return False
                slot = (slot + one) & np.uint64(2**_SLOT_BITS - 1)
            codes[i, j] = slots[slot, 2]
    return True
