"""Two groups that are dealt into parts: each pair's z-score in every part, and the pairs that differ most."""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.pairs.heap import push
from rayising.kernels.resampling.permute_labels import centred_product
from rayising.kernels.statistics.deviations import DAMPING
from rayising.kernels.tails.hypergeometric import Table, overlap_moments, summed_neg_log_p

LOPSIDED = 0.27


@helper
def _table(used: float, both: float, a: float, b: float, k: float) -> Table:
    return int(used * both), int(used * a), int(used * b), int(used * k)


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
    """From overlaps (parts, rows, columns). All but the last two parts become bits of float32 z-scores, 0 for no pair.

    The heap is offered each pair's deviation, with an exact -log p. Given how u is split between the groups, the
    first group's counts of agreements with v where u is up and down are independent hypergeometrics, which are added.
    Where u is lopsided, its commoner value would add mostly noise, and is left out.
    """
    n_parts, height, width = counts.shape
    k = ours = 0.0
    ones = np.zeros(width)
    first_ones = np.zeros(width)
    size = len(heap[:0])
    for part in range(n_parts):
        k = k + sizes[part]
        ours = ours + sizes[part] * in_first[part]
        for v in range(width):
            ones[v] += column_ones[part, v]
            first_ones[v] += column_ones[part, v] * in_first[part]
    both = np.empty(width)
    first_both = np.empty(width)
    rates = np.empty(width)
    means = np.empty(width)
    scales = np.empty(width)
    deviations = np.empty(width)
    squared_z = np.empty(width)
    for u in range(height):
        a = first_a = 0.0
        both[:] = first_both[:] = 0.0
        for part in range(n_parts):
            line = counts[part, u]
            weight = 1.0 * in_first[part]
            a = a + row_ones[part, u]
            first_a = first_a + weight * row_ones[part, u]
            for v in range(width):
                both[v] += line[v]
                first_both[v] += weight * line[v]
        p = a / k
        start = max(0, u0 + u + 1 - v0)
        ups = 1.0 * (p <= 1 - LOPSIDED)
        downs = 1.0 * (p >= LOPSIDED)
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
            deviation = ups * up - downs * down
            variance = ups * up_variance + downs * down_variance
            deviations[v] = (1 - p) * up - p * down
            squared_z[v] = deviation * deviation / (variance + 1e-9)
        # -log p is about z^2 / 2, and up to 1.4 times that for a count at the end of its range.
        least = 2 * heap[0, 0] if size == len(heap) else 1.4 * floor
        for v in range(start, width):
            if squared_z[v] > least:
                agreeing = ours - first_a - (first_ones[v] - first_both[v])
                one = _table(ups, first_both[v], first_a, both[v], a)
                two = _table(downs, agreeing, ours - first_a, k - a - (ones[v] - both[v]), k - a)
                size = push(heap, size, summed_neg_log_p(one, two), u0 + u, v0 + v, deviations[v])
        for part in range(n_parts - 2):
            line = counts[part, u]
            own = row_ones[part, u]
            others = column_ones[part]
            for v in range(width):
                z = (line[v] - rates[v] * own - p * others[v] - means[v]) * scales[v]
                line[v] = np.float32(z).view(np.int32)
    return size
