"""Whether the rows in which a spin is observed are selected differently in two groups."""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.simd import popcount
from rayising.kernels.pairs.counts import add_counts, count_ones
from rayising.kernels.tails.hypergeometric import overlap_moments
from rayising.kernels.tails.pooled import rows_in_word


@kernel
def add_stratum(counts: Array, ones: Integers, sums: Floats) -> None:
    """Add to `sums` (2, masks, spins) what leaving out a mask's rows adds to a spin's deviation, and its variance.

    The deviation is Cochran, Mantel and Haenszel's between the groups, and the addition has mean 0 under MCAR, and if
    the groups are alike. `counts` (groups, masks, 2 spins) holds the overlaps of the missing cells with the spins' bits
    and then with their observed cells, and `ones` (groups, 2 spins) the set bits of those.
    """
    _, n_masks, n_spins = sums.shape
    ours = ones[0]
    theirs = ones[1]
    for u in range(n_masks):
        for w in range(n_spins):
            seen = n_spins + w
            one, one_variance = overlap_moments(
                1.0 * counts[0, u, w], 1.0 * counts[0, u, seen], 1.0 * ours[w], 1.0 * ours[seen]
            )
            two, two_variance = overlap_moments(
                1.0 * counts[1, u, w], 1.0 * counts[1, u, seen], 1.0 * theirs[w], 1.0 * theirs[seen]
            )
            our_rows = ours[seen] - counts[0, u, seen]
            their_rows = theirs[seen] - counts[1, u, seen]
            share = our_rows / max(our_rows + their_rows, 1)
            sums[0, u, w] += (1 - share) * one - share * two
            sums[1, u, w] += (1 - share) ** 2 * one_variance + share**2 * two_variance


@kernel
def add_strata(missing: Words, planes: Words, starts: Integers, sums: Floats) -> None:
    """`add_stratum`, from bits. Group g of stratum s starts at word `starts[2 s + g]`."""
    counts = np.empty((2, len(missing), len(planes)), np.int32)
    ones = np.empty((2, len(planes)), np.int64)
    for cell in range(0, len(starts) - 1, 2):
        counts[:] = 0
        for group in range(2):
            words = slice(starts[cell + group], starts[cell + group + 1])
            add_counts(missing[:, words], planes[:, words], False, counts[group])
            for w, count in enumerate(count_ones(planes[:, words])):
                ones[group, w] = count
        add_stratum(counts, ones, sums)


@kernel
def weighted_row_sums(plane: Words, weights: Floats, ends: Integers) -> Floats:
    """For each row, the `weights` (spins, runs) of its set bits, added up. Run r ends before row `ends[r]`."""
    sums = np.zeros(ends[-1])
    for u in range(len(plane)):
        start = 0
        for run, stop in enumerate(ends):
            for word in range(start >> 6, (stop + 63) >> 6):
                left = plane[u, word] & rows_in_word(word, start, stop)
                while left:
                    below = left - np.uint64(1)
                    sums[np.uint64(64 * word + popcount(below & ~left))] += weights[u, run]
                    left &= below
            start = stop
    return sums
