"""A tile's pairs within strata. The rows are sorted by stratum, and stratum s ends before row `ends[s]`."""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import kernel, reordered, typed
from rayising.kernels.base.simd import popcount
from rayising.kernels.pairs.counts import add_counts
from rayising.kernels.pairs.edge_scores import OFFSET
from rayising.kernels.pairs.heap import bar_of, push
from rayising.kernels.statistics.deviations import DAMPING, bennett
from rayising.kernels.tails.pooled import rows_in_word

_HEIGHT = 64
_WIDTH = 256
"""The sums of this many pairs stay in cache while the strata go by."""


@kernel
def _stratum(plane: Words, start: int, stop: int) -> Words:
    """The words that hold these rows, with the bits of other rows cleared."""
    words = np.empty((len(plane), ((stop + 63) >> 6) - (start >> 6)), np.uint64)
    for u in range(len(plane)):
        for word in range(start >> 6, (stop + 63) >> 6):
            words[u, word - (start >> 6)] = plane[u, word] & rows_in_word(word, start, stop)
    return words


@kernel
def stratum_ones(bits: Words, first: int, ends: Integers) -> Floats:
    """(strata, spins): the set bits in each of some strata, of which the first starts at row `first`."""
    ones = np.zeros((len(ends), len(bits)))
    for u in range(len(bits)):
        start = first
        for stratum, stop in enumerate(ends):
            for word in range(start >> 6, (stop + 63) >> 6):
                ones[stratum, u] += popcount(bits[u, word] & rows_in_word(word, start, stop))
            start = stop
    return ones


@kernel
def row_variances(bits: Words, observed: Words, ends: Integers) -> Floats:
    """(2, rows): the variances of a row's observed cells added up, as they are and as shares of their spins' totals.

    `observed` may be one row that stands for every spin.
    """
    by_row = np.zeros((2, ends[-1]))
    by_stratum = np.zeros((2, len(ends)))
    for u in range(len(bits)):
        seen = observed[min(u, len(observed) - 1) :][:1]
        sizes = stratum_ones(seen, typed(0), ends)[:, 0]
        rates = stratum_ones(bits[u : u + 1], typed(0), ends)[:, 0] / np.maximum(sizes, 1)
        variances = rates * (1 - rates)
        for part, weight in enumerate((1.0, 1 / (1 + (variances * sizes).sum()))):
            start = 0
            for stratum, stop in enumerate(ends):
                by_stratum[part, stratum] += weight * variances[stratum]
                for row in range(start, stop if sizes[stratum] < stop - start else start):
                    is_missing = ~seen[0, row >> 6] >> np.uint64(row & 63) & np.uint64(1)
                    by_row[part, row] -= is_missing * weight * variances[stratum]
                start = stop
    for part in range(2):
        by_row[part] += np.repeat(by_stratum[part], np.diff(np.append(0, ends)))
    return by_row


@reordered
def _add_stratum(counts: Array, sums: Floats) -> None:
    for i in range(counts.shape[1]):
        a = float(counts[1, i])
        b = float(counts[2, i])
        k = float(counts[3, i])
        scale = 1 / (max(k, 2.0) * (max(k, 2.0) - 1))
        by_k = (k - 1) * scale
        row_squares = a * (k - a) * by_k
        column_squares = b * (k - b) * by_k
        sums[0, i] += (k * counts[0, i] - a * b) * by_k
        sums[1, i] += row_squares * column_squares * k * scale
        sums[2, i] += row_squares
        sums[3, i] += column_squares


@kernel
def pool_pairwise(rows: Words, rows_seen: Words, columns: Words, columns_seen: Words, ends: Integers) -> Floats:
    """(4, rows, columns): the overlap less its mean, its variance and each spin's sum of squares, over all strata.

    Each pair has margins of its own, those of the samples in which both spins are observed.
    """
    pooled = np.empty((4, len(rows), len(columns)))
    for top in range(0, len(rows), _HEIGHT):
        for first in range(0, len(columns), _WIDTH):
            out = pooled[:, top : top + _HEIGHT, first : first + _WIDTH]
            counts = np.empty(out.shape, np.int32)
            sums = np.zeros(out.shape)
            start = typed(0)
            for stop in ends:
                up = _stratum(rows[top : top + _HEIGHT], start, stop)
                seen = _stratum(rows_seen[top : top + _HEIGHT], start, stop)
                other_up = columns[first : first + _WIDTH, start >> 6 : (stop + 63) >> 6]
                other_seen = columns_seen[first : first + _WIDTH, start >> 6 : (stop + 63) >> 6]
                counts.fill(0)
                add_counts(up, other_up, False, counts[0])
                add_counts(up, other_seen, False, counts[1])
                add_counts(seen, other_up, False, counts[2])
                add_counts(seen, other_seen, False, counts[3])
                _add_stratum(counts.reshape(4, -1), sums.reshape(4, -1))
                start = stop
            for part in range(4):
                for u in range(out.shape[1]):
                    for v in range(out.shape[2]):
                        out[part, u, v] = sums[part, u, v]
    return pooled


@reordered
def _add_line(deviations: Floats, variances: Floats, sums: Floats) -> None:
    squares = square_variance = square_third = total_deviation = total_variance = mass = 0.0
    for v in range(len(deviations)):
        variance = variances[v]
        weight = 1 / (variance + DAMPING)
        mean = variance * weight
        squares += deviations[v] ** 2 * weight - mean
        square_variance += mean * weight * (2 * variance + 1)
        square_third += mean * weight * weight * ((8 * variance + 22) * variance + 1)
        total_deviation += deviations[v]
        total_variance += variance
        mass += mean
    for i, value in enumerate((squares, square_variance, square_third, total_deviation, total_variance, mass)):
        sums[i] += value


@kernel
def screen_pooled(
    deviation: Floats, variance: Floats, u0: int, v0: int, floor: float, heap: Floats
) -> tuple[int, Floats]:
    """Keep the pairs with the largest Bennett exponents in a `kernels.pairs.heap`, and add up all of them.

    The spins start at u0 and v0. Returns the heap's size, and the sums of `scan.strata.PooledSums`.
    """
    sums = np.zeros(6)
    size = typed(0)
    for u in range(len(deviation)):
        start = max(0, u0 + u + 1 - v0)
        _add_line(deviation[u, start:], variance[u, start:], sums)
        for v in range(start, deviation.shape[1]):
            if deviation[u, v] ** 2 >= 2 * bar_of(heap, size, floor) * variance[u, v] and variance[u, v] > 1e-12:
                score = bennett(deviation[u, v], variance[u, v])
                size = push(heap, size, score, u0 + u, v0 + v, 0.0) if score >= floor else size
    return size, sums


@kernel
def score_pooled(deviation: Floats, variance: Floats, upper: bool, floor: float) -> Array:
    """Bennett's exponents, in the form of `kernels.pairs.edge_scores`. With `upper`, only above the diagonal."""
    scores = np.zeros(deviation.shape, np.float32)
    for u in range(len(deviation)):
        for v in range(u + 1 if upper else 0, deviation.shape[1]):
            if deviation[u, v] ** 2 >= 2 * floor * variance[u, v] and variance[u, v] > 1e-12:
                score = max(0.0, bennett(deviation[u, v], variance[u, v]))
                scores[u, v] = OFFSET + score if score >= floor else 0.0
    return scores
