"""A tile's pairs as a float32 matrix of scores, in which 0 stands for no pair, or for one below the floor.

Scores are never negative, so their bits, read as int32, sort as they do. Integer maxima vectorise without fast-math.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats
from rayising.kernels.jit import helper, kernel

AGREEMENT, MAGNITUDE, INFORMATION = range(3)
"""The scores: 2 + the mean of x_u x_v; 2 + its size; and 2 + k times the mutual information."""
OFFSET = 2.0
X_LOG_X: Floats = np.arange(2.0**14 + 1) * np.log(np.maximum(np.arange(2.0**14 + 1), 1))


@helper
def _x_log_x(table: Floats, count: int) -> float:
    return float(table[np.uint64(count)]) if count < len(table) else count * math.log(count)


@helper
def _split(table: Floats, ones: int, k: int) -> float:
    return _x_log_x(table, ones) + _x_log_x(table, k - ones)


@kernel
def _moment_line(both: Array, a: int, others: Array, k: int, signed: bool, floor: float, out: Array) -> int:
    """One spin against others on complete rows. Returns the largest |sum of x_u x_v|."""
    largest, scale = 0, 1 / k
    for v in range(len(out)):
        total = k - 2 * (a + others[v] - 2 * np.int64(both[v]))
        largest = max(largest, abs(total))
        moment = (total if signed else abs(total)) * scale
        out[v] = OFFSET + moment if moment >= floor else 0.0
    return largest


@kernel
def _information_line(both: Array, a: Array, b: Array, k: Array, floor: float, table: Floats, out: Array) -> None:
    """k I is at most k r^2, which a vector pass finds first. Pairs with a constant spin get no score."""
    n_passed = 0
    for v in range(len(out)):
        ones, others, rows = np.float64(a[v]), np.float64(b[v]), np.float64(k[v])
        gap, spread = rows * both[v] - ones * others, ones * (rows - ones) * (others * (rows - others))
        passed = (spread > 0) & (gap * gap * rows >= floor * spread)
        out[v] = passed
        n_passed += passed
    v = 0
    while n_passed:
        if out[v]:
            cells = _split(table, both[v], a[v]) + _split(table, b[v] - both[v], k[v] - a[v])
            information = max(
                0.0, cells - _split(table, a[v], k[v]) - _split(table, b[v], k[v]) + _x_log_x(table, k[v])
            )
            out[v] = OFFSET + information if information >= floor else 0.0
            n_passed -= 1
        v += 1


@kernel
def score_tables(
    both: Array, a: Array, b: Array, k: Array, upper: bool, kind: int, floor: float, table: Floats, scores: Array
) -> int:
    """Score 2 x 2 tables, whose margins and sizes may be broadcast. With `upper`, only cells above the diagonal.

    Returns the largest |sum of x_u x_v|, for the kinds that use it. They need complete rows.
    """
    lines, largest = np.empty((4, both.shape[1]), np.int64), 0
    for u in range(len(both)):
        start = u + 1 if upper else 0
        scores[u, :start] = 0
        for line, counts in enumerate((a, k, b, both)):
            source, target = counts[min(u, len(counts) - 1)], lines[line]
            if len(source) > 1:
                for v in range(len(source)):
                    target[v] = source[v]
            elif u == 0 or len(counts) > 1:
                target[:] = source[0]
        out = scores[u, start:]
        if kind == INFORMATION:
            _information_line(lines[3, start:], lines[0, start:], lines[2, start:], lines[1, start:], floor, table, out)
        else:
            size = _moment_line(
                lines[3, start:], lines[0, 0], lines[2, start:], lines[1, 0], kind == AGREEMENT, floor, out
            )
            largest = max(largest, size)
    return largest
