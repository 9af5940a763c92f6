"""Resamples for two groups: the rows' labels are permuted within strata, and the first group is counted again.

The rows are sorted by stratum, and stratum s has `sizes[s, 0]` rows of the first group, then `sizes[s, 1]` of the
second. The counts form a flat list: the n spins, then the pairs u < v by rows. A pair's count is that of the
product of its spins less their pooled `rates`, so that a change in one mean does not show in all its pairs.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel, typed
from rayising.kernels.base.rng import generator
from rayising.kernels.pairs.counts import add_counts
from rayising.kernels.resampling.permute_columns import scatter
from rayising.kernels.statistics.deviations import summarise
from rayising.kernels.tails.hypergeometric import log_pmf

_ONE, _ALL = np.uint64(1), ~np.uint64(0)
_NEGLIGIBLE = 1e-40


@kernel
def overlaps_within(bits: Words, mask: Words, both: Array) -> None:
    chosen = np.empty((len(bits), len(mask)), np.uint64)
    for u in range(len(bits)):
        for word in range(len(mask)):
            chosen[u, word] = bits[u, word] & mask[word]
    both[:] = 0
    add_counts(chosen, chosen, True, both)


@kernel
def fill_range(mask: Words, start: int, stop: int) -> None:
    for word in range(start >> 6, (stop + 63) >> 6):
        low, high = max(start - 64 * word, 0), min(stop - 64 * word, 64)
        mask[word] |= _ALL >> np.uint64(64 - high + low) << np.uint64(low)


@helper
def centred_product(both: float, a: float, b: float, k: float, p: float, q: float) -> tuple[float, float]:
    """Over the rows of a 2 x 2 table, the sum of (x - p)(y - q) - p q, and its sum of squares about its mean."""
    total = both - q * a - p * b
    squares = both * (1 - p - q) ** 2 + (a - both) * q * q + (b - both) * p * p
    return total, max(squares - total * total / k, 0.0)


@kernel
def null_moments(bits: Words, sizes: Integers, rates: Floats, out: Floats) -> None:
    """Add to out[0] and out[1] the mean and the variance of each of the first group's counts, over permutations."""
    n_spins, start = len(bits), 0
    both = np.empty((n_spins, n_spins), np.int32)
    for stratum in range(len(sizes)):
        k = sizes[stratum, 0] + sizes[stratum, 1]
        mask = np.zeros(((start & 63) + k + 63) >> 6, np.uint64)
        fill_range(mask, start & 63, (start & 63) + k)
        overlaps_within(bits[:, start >> 6 :], mask, both)
        share, at, start = sizes[stratum, 0] / k, n_spins, start + k
        spread = share * (1 - share) * k / (k - 1)
        for u in range(n_spins):
            a, p = float(both[u, u]), rates[u]
            out[0, u] += share * a
            out[1, u] += spread * a * (1 - a / k)
            for v in range(u + 1, n_spins):
                total, squares = centred_product(float(both[u, v]), a, float(both[v, v]), k, p, rates[v])
                out[0, at] += share * total
                out[1, at] += spread * squares
                at += 1


@kernel
def permuted_statistics(
    bits: Words, sizes: Integers, rates: Floats, moments: Floats, key: int, first: int, deviations: Floats, out: Floats
) -> None:
    """Fill `out` (resamples, 6) with `summarise` of the spins and of the pairs. Resample -1 is the data themselves.

    `deviations` is left with the last resample's counts less their means.
    """
    n_spins, words = bits.shape
    both, mask = np.empty((n_spins, n_spins), np.int32), np.empty(words + 1, np.uint64)
    drawn, allowed = np.empty(words, np.uint64), np.empty(words, np.uint64)
    for row in range(len(out)):
        state, start = generator(key, first + row), 0
        mask[:] = 0
        for stratum in range(len(sizes)):
            ours, k = sizes[stratum, 0], sizes[stratum, 0] + sizes[stratum, 1]
            if first + row < 0:
                fill_range(mask, start, start + ours)
            else:
                used, shift = (k + 63) >> 6, np.uint64(start & 63)
                allowed[:used] = 0
                fill_range(allowed, typed(0), k)
                scatter(drawn[:used], allowed, k, k, ours, state)
                for word in range(used):
                    mask[(start >> 6) + word] |= drawn[word] << shift
                    mask[(start >> 6) + word + 1] |= drawn[word] >> _ONE >> (np.uint64(63) - shift)
            start += k
        overlaps_within(bits, mask[:words], both)
        at, ones = n_spins, np.empty(n_spins)
        for u in range(n_spins):
            ones[u] = both[u, u]
            deviations[u] = ones[u] - moments[0, u]
        for u in range(n_spins):
            counts, others, counted, means, line = (
                both[u, u + 1 :],
                rates[u + 1 :],
                ones[u + 1 :],
                moments[0, at:],
                deviations[at:],
            )
            own, rate = ones[u], rates[u]
            for v in range(len(counts)):
                line[v] = counts[v] - others[v] * own - rate * counted[v] - means[v]
            at += len(counts)
        out[row, 0], out[row, 1], out[row, 2] = summarise(deviations[:n_spins], moments[1][:n_spins])
        out[row, 3], out[row, 4], out[row, 5] = summarise(deviations[n_spins:], moments[1][n_spins:])


@kernel
def stratified_fisher(count: int, ones: Integers, sizes: Integers) -> float:
    """Twice the smaller exact tail of the first group's `count` of 1s, given the `ones` of each stratum.

    The strata's hypergeometric laws are convolved. Their far ends are cut, so nothing below 1e-30 is reported.
    """
    law, least = np.ones(1), 0
    for stratum in range(len(sizes)):
        a, b, k = ones[stratum], sizes[stratum, 0], sizes[stratum, 0] + sizes[stratum, 1]
        reach = 50 + int(14 * math.sqrt(min(a, b, k - a, k - b)))
        centre = int(a / k * b)
        low, high = max(0, a + b - k, centre - reach), min(a, b, centre + reach)
        wider = np.zeros(len(law) + high - low)
        for both in range(low, high + 1):
            probability = math.exp(log_pmf(both, a, b, k))
            if probability > _NEGLIGIBLE:
                shifted = wider[both - low :]
                for i in range(len(law)):
                    shifted[i] += probability * law[i]
        start, stop = 0, len(wider)
        while wider[start] < _NEGLIGIBLE:
            start += 1
        while wider[stop - 1] < _NEGLIGIBLE:
            stop -= 1
        law, least = wider[start:stop], least + low + start
    below = above = 1e-30
    for i in range(len(law)):
        below, above = below + law[i] * (least + i <= count), above + law[i] * (least + i >= count)
    return min(1.0, 2 * min(below, above))
