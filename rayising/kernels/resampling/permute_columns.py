"""Resamples for independence: each column rearranged on its own, and the resample's four statistics.

The data are stacked by stratum: stratum s has `sizes[s]` rows, from word `starts[s]` on. `observed` has no rows
when no cell is missing.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel, reordered, typed
from rayising.kernels.base.rng import below, generator, random_word
from rayising.kernels.base.simd import popcount
from rayising.kernels.pairs.counts import add_counts, count_ones
from rayising.kernels.statistics.deviations import larger_bennett
from rayising.kernels.statistics.spectrum import top_eigenvalue

_ONE, _ALL = np.uint64(1), ~np.uint64(0)


@helper
def _mask(size: int, word: int) -> np.uint64:
    return _ALL if size >= 64 * (word + 1) else (_ONE << np.uint64(size - 64 * word)) - _ONE


@kernel
def scatter(out: Words, allowed: Words, size: int, n_allowed: int, ones: int, state: Words) -> None:
    """Set exactly `ones` of the `n_allowed` allowed bits among the first `size`, uniformly at random.

    Independent bits at nearly the right rate, then single random flips: both steps treat all places alike.
    """
    rarer = min(ones, n_allowed - ones)
    digits = 1 + int(math.log2(1 + n_allowed)) // 2
    rate = int(rarer / max(n_allowed, 1) * (1 << digits) + 0.5)
    while rate and not rate & 1:
        rate, digits = rate >> 1, digits - 1
    count = 0
    for word in range(len(out)):
        value = np.uint64(0)
        for digit in range(digits if rate else 0):
            value = value | random_word(state) if rate >> digit & 1 else value & random_word(state)
        out[word] = value & allowed[word]
        count += popcount(out[word])
    while count != rarer:
        place, surplus = below(state, size), count > rarer
        word, shift = place >> 6, np.uint64(place & 63)
        hit = (out[word] if surplus else allowed[word] & ~out[word]) >> shift & _ONE
        out[word] ^= hit << shift
        count += -typed(hit) if surplus else typed(hit)
    if rarer != ones:
        for word in range(len(out)):
            out[word] ^= allowed[word]


@reordered
def _add_complete(both: Array, ones: Integers, size: int, deviation: Floats, variance: Floats) -> None:
    rate, spread = np.empty(len(ones)), np.empty(len(ones))
    for u in range(len(ones)):
        rate[u] = ones[u] / size
        spread[u] = rate[u] * (1 - rate[u])
    for u in range(len(ones)):
        counts, deviations, variances = both[u, u + 1 :], deviation[u, u + 1 :], variance[u, u + 1 :]
        rates, spreads, scale = rate[u + 1 :], spread[u + 1 :], spread[u] * size * size / max(size - 1, 1)
        for v in range(len(counts)):
            deviations[v] += counts[v] - ones[u] * rates[v]
            variances[v] += scale * spreads[v]


@kernel
def _add_pairwise(both: Array, seen: Array, total: Array, deviation: Floats, variance: Floats) -> None:
    for u in range(len(both)):
        for v in range(u + 1, len(both)):
            a, b, k = float(seen[u, v]), float(seen[v, u]), float(total[u, v])
            if k > 1:
                deviation[u, v] += (k * both[u, v] - a * b) / k
                variance[u, v] += a * (k - a) * b * (k - b) / (k * k * (k - 1))


@kernel
def pair_deviations(bits: Words, observed: Words, starts: Integers, sizes: Integers, out: Floats) -> None:
    """Fill out[0] with each pair's overlap less its null mean, and out[1] with its null variance, for u < v."""
    out[:] = 0
    counts = np.empty((3 if len(observed) else 1, len(bits), len(bits)), np.int32)
    for stratum, size in enumerate(sizes):
        counts[:] = 0
        part = bits[:, starts[stratum] : starts[stratum + 1]]
        add_counts(part, part, True, counts[0])
        if len(observed):
            seen = observed[:, starts[stratum] : starts[stratum + 1]]
            add_counts(part, seen, False, counts[1])
            add_counts(seen, seen, True, counts[2])
            _add_pairwise(counts[0], counts[1], counts[2], out[0], out[1])
        else:
            _add_complete(counts[0], count_ones(part), size, out[0], out[1])


@reordered
def _standardise(
    deviations: Floats, variances: Floats, weight: float, roots: Floats, peak: float, out: Array
) -> tuple[float, float, float]:
    """Weighted z-scores into `out`. Returns the larger peak, the sum of their squares and that of the deviations."""
    squares, total, rivals = 0.0, 0.0, 0
    for v in range(len(deviations)):
        z = weight * roots[v] * deviations[v] / math.sqrt(variances[v] + 1e-12)
        out[v] = z
        squares += z * z
        total += deviations[v]
        rivals += deviations[v] ** 2 > 2 * peak * variances[v]
    for v in range(len(deviations) if rivals else 0):
        peak = larger_bennett(peak, deviations[v], variances[v])
    return peak, squares, total


@kernel
def statistics(pairs: Floats, roots: Floats, eigenvalue: bool, matrix: Array, out: Floats) -> None:
    """From `deviations`: the largest pair, the weighted sum of squares, the |sum| and the top eigenvalue.

    `roots` are the square roots of the spins' weights. `matrix` (n, n padded to 16) is float32 scratch, first zero.
    """
    n_spins, peak, squares, total = len(roots), 0.0, 0.0, 0.0
    for u in range(n_spins):
        deviations, variances = pairs[0, u, u + 1 :], pairs[1, u, u + 1 :]
        peak, more_squares, more = _standardise(
            deviations, variances, roots[u], roots[u + 1 :], peak, matrix[u, u + 1 :]
        )
        squares, total = squares + more_squares, total + more
    out[0], out[1], out[2], out[3] = peak, squares, abs(total), top_eigenvalue(matrix) if eigenvalue else 0.0


@kernel
def permuted_statistics(
    bits: Words,
    observed: Words,
    starts: Integers,
    sizes: Integers,
    roots: Floats,
    eigenvalue: bool,
    key: int,
    first: int,
    out: Floats,
) -> None:
    """Fill `out` (resamples, 4) for the resamples numbered from `first`; resample -1 is the data themselves.

    Within each stratum a column's observed cells are permuted.
    """
    n_spins, missing = len(bits), len(observed) > 0
    copy, seen, full = bits.copy(), observed.copy(), np.empty(bits.shape[1], np.uint64)
    pairs, matrix = np.empty((2, n_spins, n_spins)), np.zeros((n_spins, (n_spins + 15) & -16), np.float32)
    for row in range(len(out)):
        state = generator(key, first + row)
        for stratum in range(len(sizes) if first + row >= 0 else 0):
            size, words = sizes[stratum], slice(starts[stratum], starts[stratum + 1])
            for word in range(words.stop - words.start):
                full[word] = _mask(size, word)
            ones = count_ones(bits[:, words])
            n_allowed = count_ones(observed[:, words])
            for u in range(n_spins):
                column, allowed = copy[u][words], seen[u][words] if missing else full
                scatter(column, allowed, size, n_allowed[u] if missing else size, ones[u], state)
        pair_deviations(copy, seen, starts, sizes, pairs)
        statistics(pairs, roots, eigenvalue, matrix, out[row])
