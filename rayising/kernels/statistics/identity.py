"""How far one data set's moments and scores lie from a model's: the largest deviation, and sums of squares."""

import numpy as np

from rayising.arrays import Array, Floats
from rayising.kernels.base.jit import kernel, reordered
from rayising.kernels.statistics.deviations import DAMPING, FLOOR, larger_bennett


@reordered
def moment_departures(
    both: Array, rates: Floats, k: int, fields: Floats, couplings: Floats
) -> tuple[float, float, float]:
    """The largest Bennett score, the pairs' sum of squares and the exponent's deviation, for overlaps and `rates`.

    Both are upper triangles with the spins' own on the diagonal; `fields` and `couplings` weigh 0/1 spins. A pair is
    centred on the reference means, so that a wrong mean is not counted once for every partner.
    """
    n_spins = len(both)
    peak = 0.0
    squares = 0.0
    energy = 0.0
    own = np.empty(n_spins)
    moved = np.empty(n_spins)
    deviations = np.empty(n_spins)
    variances = np.empty(n_spins)
    for u in range(n_spins):
        own[u], moved[u] = rates[u, u], both[u, u] - k * rates[u, u]
        energy += fields[u] * moved[u]
        peak = larger_bennett(peak, moved[u], k * own[u] * (1 - own[u]) + FLOOR)
    for u in range(n_spins):
        counts = both[u, u + 1 :]
        joint = rates[u, u + 1 :]
        weights = couplings[u, u + 1 :]
        p = own[u]
        others = own[u + 1 :]
        shifts = moved[u + 1 :]
        for v in range(len(counts)):
            q = others[v]
            deviation = counts[v] - k * joint[v]
            energy += weights[v] * deviation
            covariance = joint[v] - p * q
            spread = p * (1 - p) * q * (1 - q) + covariance * ((1 - 2 * p) * (1 - 2 * q) - covariance)
            deviations[v] = deviation - q * moved[u] - p * shifts[v]
            variances[v] = k * spread + FLOOR
            squares += deviations[v] * deviations[v] / (variances[v] + DAMPING)
        for v in range(len(counts)):
            peak = larger_bennett(peak, deviations[v], variances[v])
    return peak, squares, energy


@kernel
def score_departures(
    fields: Floats, variances: Floats, pairs: Floats, u: Array, v: Array, on_edge: Array
) -> tuple[float, float, float, float]:
    """The fields' sum of squares, the largest Bennett score, and the sums of squares on edges and on all pairs."""
    field_squares = peak = edge_squares = pair_squares = 0.0
    for spin in range(len(fields)):
        field_squares += fields[spin] ** 2 / (variances[spin] + 4 * DAMPING)
        peak = larger_bennett(peak, fields[spin] / 2, variances[spin] / 4 + FLOOR)
    for pair in range(len(u)):
        # The two ends' scores are nearly the same, so their mean has about the mean of their variances.
        score = (pairs[0, pair] + pairs[1, pair]) / 2
        variance = (variances[u[pair]] + variances[v[pair]]) / 2
        peak = larger_bennett(peak, score / 2, variance / 4 + FLOOR)
        pair_squares += score**2 / (variance + 4 * DAMPING)
        edge_squares += on_edge[pair] * score**2 / (variance + 4 * DAMPING)
    return field_squares, peak, edge_squares, pair_squares
