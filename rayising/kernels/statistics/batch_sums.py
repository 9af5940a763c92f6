"""Sums over consecutive segments of the rows. Segment s ends before row `ends[s]`, and the first starts at row 0."""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel, reordered
from rayising.kernels.base.simd import popcount

_ALL = ~np.uint64(0)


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


@helper
def _table(one: Words, other: Words, seen: Words, also_seen: Words, start: int, stop: int) -> tuple[int, int, int, int]:
    """The 2 x 2 table (both, a, b, k) of the rows from `start` to `stop`. With no missing cells, `seen` is empty."""
    both = a = b = k = 0
    first = start >> 6
    last = (stop - 1) >> 6
    if not len(seen):
        for word in range(np.uint64(first + 1), np.uint64(max(last, 1))):
            both += popcount(one[word] & other[word])
            a += popcount(one[word])
            b += popcount(other[word])
        k = 64 * max(last - first - 1, 0)
    for at in range(first, last + 1, 1 if len(seen) else max(last - first, 1)):
        mask = seen[at] & also_seen[at] if len(seen) else _ALL
        if at == first:
            mask &= _ALL << np.uint64(start & 63)
        if at == last:
            mask &= _ALL >> np.uint64(-stop & 63)
        both += popcount(one[at] & other[at] & mask)
        a += popcount(one[at] & mask)
        b += popcount(other[at] & mask)
        k += popcount(mask)
    return both, a, b, k


@kernel
def add_centred_products(
    bits: Words,
    observed: Words,
    rates: Floats,
    left: Integers,
    right: Integers,
    segments: Integers,
    weights: Floats,
    n_weighted: int,
    by_batch: Floats,
    totals: Floats,
) -> None:
    """Add up p = (x - rate of x) (y - rate of y) for each pair of spins, over the rows where both are observed.

    It needs only each segment's 2 x 2 table. `segments` (3, any) has each one's end, batch and stratum, and `weights`
    its weight w, which is 1 past the first `n_weighted` pairs. `rates` is (spins, strata). `observed` has no words
    if no cell is missing.
    `by_batch` (3, pairs, batches) gets the sums of w p, of w, and of the variance that p would have if the spins were
    independent. `totals` (5, pairs) gets those of 1, p, p^2, w^2 and w^2 p^2.
    """
    for pair in range(len(left)):
        u = left[pair]
        v = right[pair]
        start = 0
        for segment in range(segments.shape[1]):
            stop, batch, stratum = segments[0, segment], segments[1, segment], segments[2, segment]
            both, a, b, k = _table(bits[u], bits[v], observed[u], observed[v], start, stop)
            start = stop
            p = rates[u, stratum]
            q = rates[v, stratum]
            total = both - q * a - p * b + k * p * q
            where_up = (1 - p) ** 2 * (both * (1 - q) ** 2 + (a - both) * q**2)
            squares = where_up + p**2 * ((b - both) * (1 - q) ** 2 + (k - a - b + both) * q**2)
            weight = weights[segment] if pair < n_weighted else 1.0
            by_batch[0, pair, batch] += weight * total
            by_batch[1, pair, batch] += weight * k
            by_batch[2, pair, batch] += k * p * (1 - p) * q * (1 - q)
            totals[0, pair] += k
            totals[1, pair] += total
            totals[2, pair] += squares
            totals[3, pair] += weight**2 * k
            totals[4, pair] += weight**2 * squares
