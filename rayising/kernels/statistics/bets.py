"""Centred spins and pairs in sets of exchangeable rows."""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import reordered


@reordered
def centred_features(
    sets: Words, start: int, stop: int, centres: Floats, u: Integers, v: Integers, deviations: Floats, variances: Floats
) -> Array:
    """(features, members * rows) float32, for the samples from `start` to `stop` of `sets` (n, members, words).

    A feature is the product of spins u and v, each less its centre, or spin u alone where v is -1. To `deviations` it
    adds member 0 less the mean of the others, and to `variances` what that varies by if the members are exchangeable.
    """
    n_spins, n_members, _ = sets.shape
    n_rows = stop - start
    spins = np.ones((n_spins + 1, n_members * n_rows), np.float32)
    for spin in range(n_spins):
        for member in range(n_members):
            for row in range(n_rows):
                bit = sets[spin, member, (start + row) >> 6] >> np.uint64((start + row) & 63) & np.uint64(1)
                spins[spin, member * n_rows + row] = 2.0 * bit - 1 - centres[spin]
    out = np.empty((len(u), n_members * n_rows), np.float32)
    totals = np.empty(n_rows, np.float32)
    for feature in range(len(u)):
        left = spins[u[feature]]
        right = spins[v[feature]]
        values = out[feature]
        squares = np.float32(0)
        for place in range(len(values)):
            values[place] = left[place] * right[place]
            squares += values[place] * values[place]
        totals[:] = 0
        for member in range(n_members):
            own = values[member * n_rows : (member + 1) * n_rows]
            for row in range(n_rows):
                totals[row] += own[row]
        deviation = np.float32(0)
        between = np.float32(0)
        for row in range(n_rows):
            deviation += n_members * values[row] - totals[row]
            between += totals[row] * totals[row]
        deviations[feature] += deviation / (n_members - 1)
        variances[feature] += max(n_members * squares - between, 0) / (n_members - 1) ** 2
    return out
