"""Numbering each row by the pattern of a few lines of bits, to count the patterns or to look values up by them.

A row's code is the sum of the strides of the lines whose bit it has, and of its group times a stride. The group may
be an empty array, which stands for 0.
"""

from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.simd import BIT, I32, I64, Code, Memory, Value, vector, vectorised

_BLOCK_WORDS = 32


class Codings(NamedTuple):
    """Several ways to number the rows. Coding c reads the entries `starts[c]` to `starts[c + 1]` of `lines`."""

    starts: Integers
    lines: Integers
    strides: Array
    """int32, one for each entry of `lines`."""
    group_strides: Integers


@vectorised
def _sum_strides(
    code: Code, bits: Memory, lines: Memory, strides: Memory, size: Value, first: Value, words: Value, out: Memory
) -> None:
    kind = vector(I32, 64)
    with code.loop(0, words) as word:
        total = code.zero(kind)
        with code.loop(0, size) as j:
            is_set = bits.row(lines.load(I64, j)).load(I64, first + word).view(vector(BIT, 64))
            total.value += is_set.select(strides.load(I32, j).spread(64), 0)
        out.store(total.value, word * 64)


@kernel
def fill_codes(codings: Codings, coding: int, bits: Words, group: Array, start: int, out: Array) -> None:
    """The codes of the rows from `start`, a multiple of 64. `out` is uint32, and has room for whole words."""
    own = slice(codings.starts[coding], codings.starts[coding + 1])
    lines = codings.lines[own]
    words = min(len(out) // 64, bits.shape[1] - start // 64)
    _sum_strides(bits, lines, codings.strides[own], len(lines), start // 64, words, out)
    groups = group[start : start + len(out)]
    stride = np.uint32(codings.group_strides[coding])
    for row in range(len(groups)):
        out[row] += np.uint32(groups[row]) * stride


@kernel
def count_codes(codings: Codings, bits: Words, group: Array, n_rows: int, offsets: Integers, counts: Integers) -> None:
    """Add to `counts`, from `offsets[c]` on, the number of rows with each code of coding c."""
    codes = np.empty(64 * _BLOCK_WORDS, np.uint32)
    for coding in range(len(codings.group_strides)):
        own = counts[offsets[coding] :]
        for start in range(0, n_rows, len(codes)):
            fill_codes(codings, coding, bits, group, start, codes)
            for row in range(min(len(codes), n_rows - start)):
                own[codes[row]] += 1


@kernel
def look_up(
    codings: Codings, bits: Words, group: Array, start: int, lookups: Integers, values: Array, out: Array
) -> None:
    """Fill rows of `out` (series, rows from `start`) with the entries of `values` that the rows' codes point to.

    `lookups` (any, 3) has a coding, a series, and where that series' values begin. It is sorted by coding.
    """
    codes = np.empty((out.shape[1] + 63) & -64, np.uint32)
    coded = -1
    for i in range(len(lookups)):
        if lookups[i, 0] != coded:
            coded = lookups[i, 0]
            fill_codes(codings, coded, bits, group, start, codes)
        series = out[lookups[i, 1]]
        own = values[lookups[i, 2] :]
        for row in range(len(series)):
            series[row] = own[codes[row]]
