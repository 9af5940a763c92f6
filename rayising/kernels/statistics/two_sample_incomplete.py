"""Two groups with missing cells: each spin and pair is compared on the rows in which it is observed.

`planes` is (2 n, words): the spins' bits, and then their observed cells. Its overlaps hold every pair's 2 x 2 table.
As in `kernels.resampling.permute_labels`, a pair counts the product of its spins less their pooled `rates`, and the
flat list of counts has the n spins and then the pairs u < v by rows.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import kernel, typed
from rayising.kernels.base.rng import generator
from rayising.kernels.base.simd import popcount
from rayising.kernels.pairs.heap import bar_of, push
from rayising.kernels.resampling.permute_columns import scatter
from rayising.kernels.resampling.permute_labels import centred_product, fill_range, overlaps_within
from rayising.kernels.statistics.deviations import DAMPING, FLOOR, bennett, summarise


@kernel
def count_runs(bits: Words, lengths: Integers) -> Integers:
    """(spins, runs): the set bits in each of these runs of rows, which follow one another."""
    counts = np.empty((len(bits), len(lengths)), np.int64)
    for u in range(len(bits)):
        word = stop = in_words = before = 0
        for run, length in enumerate(lengths):
            stop += length
            while word < stop >> 6:
                in_words += popcount(bits[u, word])
                word += 1
            so_far = in_words + (popcount(bits[u, word] << np.uint64(64 - (stop & 63))) if stop & 63 else 0)
            counts[u, run] = so_far - before
            before = so_far
    return counts


@kernel
def stratum_moments(counts: Array, rates: Floats, out: Floats) -> None:
    """From a stratum's overlaps of `planes`, fill `out` (3, flat): the rows m, the mean, and the variance over m."""
    n = len(rates)
    at = n
    for u in range(n):
        rows = max(float(counts[n + u, n + u]), 1.0)
        rate = counts[u, u] / rows
        out[0, u] = rows
        out[1, u] = rate
        out[2, u] = rate * (1 - rate) / max(rows - 1, 1.0)
        for v in range(u + 1, n):
            rows = max(float(counts[n + u, n + v]), 1.0)
            total, squares = centred_product(counts[u, v], counts[u, n + v], counts[v, n + u], rows, rates[u], rates[v])
            out[0, at] = rows
            out[1, at] = total / rows
            out[2, at] = squares / rows / max(rows - 1, 1.0)
            at += 1


@kernel
def _add_stratum(counts: Array, rates: Floats, moments: Floats, deviations: Floats, variances: Floats) -> None:
    """Add the first group's counts less their means, and their variances, given how many of its rows are observed."""
    n = len(rates)
    at = n
    for u in range(n):
        ours = counts[n + u, n + u]
        deviations[u] += counts[u, u] - ours * moments[1, u]
        variances[u] += ours * (moments[0, u] - ours) * moments[2, u]
        both = counts[u, u + 1 : n]
        own = counts[u, n + u + 1 :]
        other = counts[u + 1 : n, n + u]
        seen = counts[n + u, n + u + 1 :]
        others = rates[u + 1 :]
        rows = moments[0, at:]
        means = moments[1, at:]
        spreads = moments[2, at:]
        deviation = deviations[at:]
        variance = variances[at:]
        rate = rates[u]
        for v in range(len(both)):
            deviation[v] += both[v] - others[v] * own[v] - rate * other[v] - seen[v] * means[v]
        for v in range(len(both)):
            variance[v] += seen[v] * (rows[v] - seen[v]) * spreads[v]
        at += len(both)


@kernel
def permuted_statistics(
    planes: Words,
    starts: Integers,
    sizes: Integers,
    rates: Floats,
    moments: Floats,
    key: int,
    first: int,
    last: Floats,
    out: Floats,
) -> None:
    """Fill `out` (resamples, 6) with `summarise` of the spins and of the pairs. Resample -1 is the data themselves.

    Stratum s starts at word `starts[s]`, and `moments[s]` is its `stratum_moments`. `last` (2, flat) is left with the
    last resample's deviations and variances.
    """
    n = len(rates)
    counts = np.empty((2 * n, 2 * n), np.int32)
    for row in range(len(out)):
        state = generator(key, first + row)
        last[:] = 0
        for stratum in range(len(sizes)):
            ours = sizes[stratum, 0]
            k = ours + sizes[stratum, 1]
            mask = np.zeros(starts[stratum + 1] - starts[stratum], np.uint64)
            fill_range(mask, typed(0), ours if first + row < 0 else k)
            if first + row >= 0:
                scatter(mask, mask.copy(), k, k, ours, state)
            overlaps_within(planes[:, starts[stratum] :], mask, counts)
            _add_stratum(counts, rates, moments[stratum], last[0], last[1])
        out[row, 0], out[row, 1], out[row, 2] = summarise(last[0][:n], last[1][:n])
        out[row, 3], out[row, 4], out[row, 5] = summarise(last[0][n:], last[1][n:])


@kernel
def _add_chunk(counts: Array, row_rates: Floats, column_rates: Floats, totals: Floats, sums: Floats) -> None:
    """One chunk's `totals`. They, its observed rows and its squares are added to its family's `sums` (3, ...)."""
    height, width = totals.shape
    for u in range(height):
        both = counts[u]
        own = counts[u, width:]
        other = counts[height + u]
        seen = counts[height + u, width:]
        p = row_rates[u]
        total = totals[u]
        squares = sums[2, u]
        for v in range(width):
            total[v] = both[v] - column_rates[v] * own[v] - p * other[v]
        for v in range(width):
            q = column_rates[v]
            squares[v] += both[v] * (1 - p - q) ** 2 + (own[v] - both[v]) * q * q + (other[v] - both[v]) * p * p
        for v in range(width):
            sums[0, u, v] += total[v]
            sums[1, u, v] += seen[v]


@kernel
def compare_chunks(
    counts: Array,
    rates: tuple[Floats, Floats],
    families: Integers,
    in_first: Array,
    corner: tuple[int, int],
    floor: float,
    heap: Floats,
    scores: Array,
) -> int:
    """Fill float32 `scores` (chunks, rows, columns) with a tile's z-scores, 0 for no pair, and return the heap's size.

    `counts[c]` holds the overlaps of chunk c's planes. Family f has the chunks from `families[f]` on, which are centred
    on their own mean. The heap is offered each pair with its Bennett score. `corner` is the tile's first cell.
    """
    _, height, width = scores.shape
    totals = np.empty(scores.shape)
    sums = np.empty((3, height, width))
    deviations = np.zeros((height, width))
    variances = np.zeros((height, width))
    for family in range(len(families) - 1):
        chunks = range(families[family], families[family + 1])
        share = 0.0
        sums[:] = 0
        for chunk in chunks:
            _add_chunk(counts[chunk], rates[0], rates[1], totals[chunk], sums)
            share += in_first[chunk] / len(chunks)
        for u in range(height):
            means = sums[1, u]
            for v in range(width):
                means[v] = sums[0, u, v] / max(means[v], 1.0)
                variances[u, v] += share * (1 - share) * max(sums[2, u, v] - sums[0, u, v] * means[v], 0.0)
            for chunk in chunks:
                weight = 1.0 * in_first[chunk]
                seen = counts[chunk, height + u, width:]
                for v in range(width):
                    scores[chunk, u, v] = totals[chunk, u, v] - seen[v] * means[v]
                    deviations[u, v] += weight * scores[chunk, u, v]
    size = typed(0)
    scales = np.empty(width, np.float32)
    for u in range(height):
        start = max(0, corner[0] + u + 1 - corner[1])
        for v in range(width):
            scales[v] = (v >= start) / math.sqrt(variances[u, v] + DAMPING)
        for chunk in range(len(scores)):
            for v in range(width):
                scores[chunk, u, v] *= scales[v]
        bar = bar_of(heap, size, floor)
        for v in range(start, width):
            if deviations[u, v] ** 2 > 2 * bar * variances[u, v] + 1e-9:
                score = bennett(deviations[u, v], variances[u, v] + FLOOR)
                size = push(heap, size, score, corner[0] + u, corner[1] + v, deviations[u, v])
    return size
