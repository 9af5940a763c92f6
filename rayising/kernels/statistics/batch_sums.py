"""Sums over consecutive segments of the rows. Segment s ends before row `ends[s]`, and the first starts at row 0."""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import kernel, reordered
from rayising.kernels.base.simd import popcount


@kernel
def add_segment_counts(bits: Words, ends: Integers, labels: Integers, out: Array) -> None:
    """Add to `out` (spins, labels) each spin's set bits in each segment, under that segment's label."""
    for u in range(len(bits)):
        line = bits[u]
        word = 0
        in_whole_words = 0
        before = 0
        for segment in range(len(ends)):
            last = (ends[segment] - 1) >> 6
            for whole in line[word:last]:
                in_whole_words += popcount(whole)
            word = last
            so_far = in_whole_words + popcount(line[last] << np.uint64(-ends[segment] & 63))
            out[u, labels[segment]] += so_far - before
            before = so_far


@reordered
def add_product_sums(
    factors: Array, left: Integers, right: Integers, ends: Integers, labels: Integers, sums: Floats, squares: Floats
) -> None:
    """For each series factors[left[f]] * factors[right[f]], add its segments' sums and its sum of squares.

    `factors` (any, rows) is float32, `sums` is (series, labels), and `squares` has one entry for each series.
    """
    products = np.empty(factors.shape[1])
    for series in range(len(left)):
        one = factors[left[series]]
        other = factors[right[series]]
        square = 0.0
        for row in range(len(products)):
            products[row] = np.float64(one[row]) * other[row]
            square += products[row] * products[row]
        squares[series] += square
        start = 0
        for segment in range(len(ends)):
            total = 0.0
            for product in products[start : ends[segment]]:
                total += product
            sums[series, labels[segment]] += total
            start = ends[segment]
