"""Two groups that are dealt into parts: each pair's z-score in every chunk, and the pairs that differ most."""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.gaps import DAMPING, bennett
from rayising.kernels.heap import bar_of, push
from rayising.kernels.hypergeometric import overlap_moments
from rayising.kernels.jit import kernel
from rayising.kernels.relabel import centred_product


@kernel
def compare_pairs(
    counts: Array,
    row_ones: Floats,
    column_ones: Floats,
    sizes: Integers,
    in_first: Array,
    u0: int,
    v0: int,
    floor: float,
    heap: Floats,
) -> int:
    """From int32 overlaps (parts, rows, columns). All but the last two parts become float32 z-scores, 0 for no pair.

    The heap is offered each pair's gap, scored by Bennett's exponent. Given how u is split between the groups, the
    first group's counts of v where u is up and down are independent hypergeometrics, which are sums of coins.
    """
    n_parts, height, width = counts.shape
    k = ours = 0.0
    ones, first_ones, size = np.zeros(width), np.zeros(width), len(heap[:0])
    for part in range(n_parts):
        k, ours = k + sizes[part], ours + sizes[part] * in_first[part]
        for v in range(width):
            ones[v] += column_ones[part, v]
            first_ones[v] += column_ones[part, v] * in_first[part]
    both, first_both, rates = np.empty(width), np.empty(width), np.empty(width)
    means, scales, gaps, variances = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    for u in range(height):
        a = first_a = 0.0
        both[:] = first_both[:] = 0.0
        for part in range(n_parts):
            line, weight = counts[part, u], 1.0 * in_first[part]
            a, first_a = a + row_ones[part, u], first_a + weight * row_ones[part, u]
            for v in range(width):
                both[v] += line[v]
                first_both[v] += weight * line[v]
        p, start = a / k, max(0, u0 + u + 1 - v0)
        for v in range(width):
            rates[v] = ones[v] / k
            total, squares = centred_product(both[v], a, ones[v], k, p, rates[v])
            means[v], scales[v] = (
                total / k * sizes[0],
                (v >= start) / math.sqrt(squares * ours * (k - ours) / k**2 + DAMPING),
            )
        for v in range(width):
            up, up_variance = overlap_moments(first_both[v], first_a, both[v], a)
            down, down_variance = overlap_moments(
                first_ones[v] - first_both[v], ours - first_a, ones[v] - both[v], k - a
            )
            gaps[v], variances[v] = (1 - p) * up - p * down, (1 - p) ** 2 * up_variance + p * p * down_variance
        least, reach = 2 * bar_of(heap, size, floor), max(p, 1 - p)
        for v in range(start, width):
            if gaps[v] ** 2 >= least * variances[v] and variances[v] > 0:
                score = bennett(gaps[v] / reach, variances[v] / reach**2)
                if score > floor:
                    size = push(heap, size, score, u0 + u, v0 + v, gaps[v])
        for part in range(n_parts - 2):
            line, own, others = counts[part, u], row_ones[part, u], column_ones[part]
            for v in range(width):
                z = (line[v] - rates[v] * own - p * others[v] - means[v]) * scales[v]
                line[v] = np.float32(z).view(np.int32)
    return size
