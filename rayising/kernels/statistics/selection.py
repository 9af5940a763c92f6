"""Whether the rows in which a spin is observed are selected differently in two groups."""

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.pairs.counts import add_counts, count_ones
from rayising.kernels.statistics.deviations import FLOOR, larger_bennett
from rayising.kernels.tails.hypergeometric import overlap_moments


@kernel
def strongest_selection(
    missing: Words, planes: Words, starts: Integers, first: int, scores: Floats, gates: Integers
) -> None:
    """For each mask in `missing`, raise its score and name its gate if one of the spins from `first` on beats them.

    `planes` holds those spins' bits and then their observed cells. Group g of stratum s starts at word
    `starts[2 s + g]`. The score is Bennett's, for what leaving out the mask's rows adds to the spin's
    Cochran-Mantel-Haenszel deviation between the groups. That has mean 0 under MCAR, and if the groups are alike.
    """
    n_masks = len(missing)
    n_spins = len(planes) // 2
    counts = np.empty((2, n_masks, 2 * n_spins), np.int32)
    deviations = np.zeros((n_masks, n_spins))
    variances = np.zeros((n_masks, n_spins))
    for cell in range(0, len(starts) - 1, 2):
        counts[:] = 0
        for group in range(2):
            words = slice(starts[cell + group], starts[cell + group + 1])
            add_counts(missing[:, words], planes[:, words], False, counts[group])
        ours = count_ones(planes[:, starts[cell] : starts[cell + 1]])
        theirs = count_ones(planes[:, starts[cell + 1] : starts[cell + 2]])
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
                deviations[u, w] += (1 - share) * one - share * two
                variances[u, w] += (1 - share) ** 2 * one_variance + share**2 * two_variance
    for u in range(n_masks):
        for w in range(n_spins):
            score = larger_bennett(scores[u], deviations[u, w], variances[u, w] + FLOOR)
            if score > scores[u]:
                scores[u] = score
                gates[u] = first + w
