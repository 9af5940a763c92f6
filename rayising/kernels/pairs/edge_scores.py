"""A tile's pairs as a float32 matrix of scores, in which 0 stands for no pair, or for one below the floor.

Scores are never negative, so their bits, read as int32, sort as they do. Integer maxima vectorise without fast-math.
"""

import math
from functools import reduce

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.kernels.base.jit import cpu_has, helper, kernel
from rayising.kernels.base.simd import F32, I32, I64, Code, Memory, Value, vector, vectorised
from rayising.kernels.pairs.counts import HEIGHT, WIDTH, count_block, count_ones, load_strip, workspace

AGREEMENT, MAGNITUDE, INFORMATION = range(3)
"""The scores: 2 + the mean of x_u x_v; 2 + its size; and 2 + k times the mutual information."""
OFFSET = 2.0
_LANES = 16 if cpu_has("avx512f") else 8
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
    largest = 0
    scale = 1 / k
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
        ones = np.float64(a[v])
        others = np.float64(b[v])
        rows = np.float64(k[v])
        deviation = rows * both[v] - ones * others
        spread = ones * (rows - ones) * (others * (rows - others))
        passed = (spread > 0) & (deviation * deviation * rows >= floor * spread)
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
    `scores` may lie over `both`.
    """
    lines = np.empty((4, both.shape[1]), np.int64)
    largest = 0
    for u in range(len(both)):
        start = u + 1 if upper else 0
        scores[u, :start] = 0
        for line, counts in enumerate((a, k, b, both)):
            source = counts[min(u, len(counts) - 1)]
            target = lines[line]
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


@vectorised
def _score_block(
    code: Code, block: Memory, height: Value, lead: Value, row: Memory, column: Memory, out: Memory, maxima: Memory
) -> Value:
    """Write the lines of a block that hold a score, and raise their `maxima`. Returns the largest |sum of x_u x_v|.

    That sum is 4 both + row[u] + column[v]. After its WIDTH terms `column` holds each column's place, or a very low
    one past the data's end; then the least sum to keep, -1 to drop the sign or else 0, and the bits of 1 / k.
    A cell counts only if its row is below its place plus `lead`.
    """
    integers = vector(I32, _LANES)
    starts = range(0, WIDTH, _LANES)
    bar, unsigned, scale = (column.load(I32, 2 * WIDTH + i).spread(_LANES) for i in range(3))
    largest = code.zero(integers)
    with code.loop(0, height) as u:
        own = row.load(I32, u)
        place = (u - lead).convert("trunc", I32).spread(_LANES)
        lines = []
        for v in starts:
            total = (block.load(integers, u * WIDTH + v) << 2) + column.load(integers, v) + own
            counts = place < column.load(integers, WIDTH + v)
            size = total.call("smax.{}", total.like(0) - total)
            largest.value = largest.value.call("smax.{}", counts.select(size, 0))
            total = (unsigned < 0).select(size, total)
            score = total.convert("sitofp", F32) * scale.view(vector(F32, _LANES)) + OFFSET
            lines.append((counts & ~(total < bar)).select(score.view(integers), 0))
        peak = reduce(lambda one, two: one.call("smax.{}", two), lines).reduce("smax")
        with code.when(peak.like(0) < peak):
            maxima.store(peak.call("smax.{}", maxima.load(I32, u)), u)
            for v, line in zip(starts, lines, strict=True):
                out.row(u).store(line, v)
    return largest.value.reduce("smax").convert("zext", I64)


@kernel
def score_bits(
    rows: Words, columns: Words, k: int, upper: bool, kind: int, floor: float, scores: Array, maxima: Array
) -> int:
    """`score_tables` for the moments of complete data at most MAX_WORDS deep, block by block while each is in cache.

    `scores` (its width a multiple of WIDTH) and the rows' `maxima` are int32, and start as zeros.
    """
    row = (k - 2 * count_ones(rows)).astype(np.int32)
    ones = count_ones(columns)
    column = np.zeros(2 * WIDTH + 3, np.int32)
    largest = 0
    column[-3] = math.ceil(floor * k)
    column[-2] = -1 if kind == MAGNITUDE else 0
    column.view(np.float32)[-1] = 1 / k
    strip, block = workspace(rows.shape[1])
    for first in range(0, len(columns), WIDTH):
        load_strip(columns, first, strip)
        column[WIDTH : 2 * WIDTH] = -(2**31)
        for v in range(min(WIDTH, len(columns) - first)):
            column[v] = -2 * ones[first + v]
            column[WIDTH + v] = v
        last = min(len(rows), first + WIDTH) if upper else len(rows)
        for top in range(0, last, HEIGHT):
            height = min(HEIGHT, last - top)
            lead = first - top if upper else HEIGHT
            count_block(rows, top, top + height, strip, block)
            size = _score_block(block, height, lead, row[top:], column, scores[top:, first:], maxima[top:])
            largest = max(largest, size)
    return largest
