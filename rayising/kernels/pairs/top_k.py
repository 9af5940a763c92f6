"""One pass over a tile's pairs that keeps the strongest and adds up the rest.

The strongest sit in a `kernels.pairs.heap`, with their correlations.
The score is |correlation|, or with `exact` -log p of Fisher's test. A vector screen on the squared
correlation passes on only the few pairs that could enter the heap.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.kernels.base.jit import cpu_has, helper, kernel, reordered, typed
from rayising.kernels.base.simd import F64, I32, I64, Code, Memory, Value, Variable, vector, vectorised
from rayising.kernels.pairs.counts import HEIGHT, WIDTH, count_block, count_ones, load_strip, workspace
from rayising.kernels.pairs.heap import bar_of, push
from rayising.kernels.tails.hypergeometric import log_pmf, neg_log_p

_LANES = 32 if cpu_has("avx512f") else 8
_PLAIN = 1
_WEIGHTED = 2
"""How the screen adds up squares, if at all. Without rare spins it saves the weights."""
_SLACK = 1 - 1e-9
FEWEST_ROWS = 6
"""A pair with fewer rows is left out of the sums, whose skewness it would take past what their tails allow for."""


@helper
def _least_square(bar: float, exact: bool, k: float, least_cell: float) -> float:
    """A squared correlation below which no table of k samples, with no expected cell under `least_cell`, scores `bar`.

    -log p is at most k KL + log(k) / 2 + 1 (Stirling), and k KL <= z^2 (1 + min(1, z / sqrt(cell))) / 2.
    """
    if not exact:
        return bar * bar * _SLACK
    twice = 2 * max(0.0, bar - 0.5 * math.log(k) - 1)
    return twice / (1 + min(1.0, math.sqrt(twice / (least_cell + 1e-9)))) / k


@kernel
def _offer(
    heap: Floats, size: int, floor: float, exact: bool, u: int, v: int, both: int, a: int, b: int, k: int
) -> int:
    spread = (float(a) * (k - a)) * (float(b) * (k - b))
    if spread == 0:
        return size
    correlation = (float(both) * (k - a - b + both) - float(a - both) * (b - both)) / math.sqrt(spread)
    score = abs(correlation)
    bar = bar_of(heap, size, floor)
    if exact:
        if -log_pmf(both, a, b, k) < bar:
            return size
        score = neg_log_p(both, a, b, k)
    return push(heap, size, score, u, v, correlation) if score >= bar else size


@vectorised
def _screen(
    code: Code, block: Memory, height: Value, row: Memory, column: Memory, first: Value, lead: Value, add_up: Value
) -> Value:
    """Screen 64 columns of a block from `first`, and return a bit for each that holds a candidate.

    `row` is (height, 3): ones, 1 / spread, weight. `column` is (4, WIDTH): rate, limit, and the running sums of
    weighted squares and of deviations. A cell counts only if its row is below its column plus `lead`.
    """
    floats = vector(F64, _LANES)
    found = code.zero(I64)
    whole = (height - 1) < lead
    mode = [(add_up.like(i - 1) < add_up) & (add_up < i + 1) for i in range(3)]
    variants = [*((False, i, whole & mode[i]) for i in range(3)), (True, _WEIGHTED, ~whole)]
    for masked, summing, applies in variants:
        with code.when(applies), code.loop(first, first + 64, _LANES) as v:
            rate = column.load(floats, v)
            limit = column.load(floats, v + WIDTH)
            peak = Variable(code.constant(floats, -1.0))
            squares = code.zero(floats)
            total_deviation = code.zero(floats)
            counts = code.zero(vector(I32, _LANES))
            all_ones = code.zero(F64)
            with code.loop(0, height) as u:
                ones, scale, weight = (row.load(F64, u * 3 + i) for i in range(3))
                both = block.load(vector(I32, _LANES), u * WIDTH + v)
                deviation = rate.call("fmuladd.{}", rate.like(ones), both.convert("sitofp", F64))
                if masked:
                    places = Value(code, vector(I64, _LANES)(list(range(_LANES)))) + (v + lead)
                    deviation = (places.like(u) < places).select(deviation, 0.0)
                    total_deviation.value += deviation
                elif summing:
                    counts.value += both
                    all_ones.value += ones
                square = deviation * deviation * scale
                peak.value = (square < peak.value).select(peak.value, square)
                if summing == _WEIGHTED:
                    squares.value = square.call("fmuladd.{}", square.like(weight), squares.value)
                elif summing:
                    squares.value += square
            total_deviation.value += counts.value.convert("sitofp", F64) + rate * all_ones.value
            if summing:
                column.add(squares.value, v + 2 * WIDTH)
                column.add(total_deviation.value, v + 3 * WIDTH)
            passed = (~(peak.value < limit)).view(type(I64)(_LANES)).convert("zext", I64)
            found.value |= passed << (v - first)
    return found.value


@vectorised
def _lowest_bit(code: Code, word: Value) -> Value:
    return (~word & (word - 1)).popcount()


@kernel
def top_k_bits(
    rows: Words, columns: Words, k: int, u0: int, v0: int, exact: bool, floor: float, add_up: bool, heap: Floats
) -> tuple[int, float, float]:
    """Count and rank the pairs of complete data at most MAX_WORDS deep, block by block while each is in cache.

    The spins start at u0 and v0. Returns the heap's size and, with `add_up`, the sums over pairs of
    w_u w_v r^2 and of (overlap - its mean), where w = min(1, rarer count / sqrt(k)).
    """
    row_ones = count_ones(rows)
    column_ones = count_ones(columns)
    row = np.empty((len(rows), 3))
    column = np.empty((4, WIDTH))
    rarest = k
    for u, a in enumerate(row_ones):
        rarer = min(a, k - a)
        row[u, 0], row[u, 1], row[u, 2] = a, 1 / (a * (k - a)) if rarer else 0.0, min(1.0, rarer / math.sqrt(k))
        rarest = min(rarest, rarer) if rarer else rarest
    strip, block = workspace(rows.shape[1])
    mode = add_up * (_WEIGHTED if rarest * rarest < k else _PLAIN)
    size = typed(0)
    squares = 0.0
    total_deviation = 0.0
    for first in range(0, len(columns), WIDTH):
        load_strip(columns, first, strip)
        ones = column_ones[first : first + WIDTH]
        last = min(len(rows), v0 + first + WIDTH - u0)
        bar = -1.0
        column[:] = 0
        column[1] = np.inf
        for top in range(0, last, HEIGHT):
            if bar_of(heap, size, floor) > 1.02 * bar:
                bar = bar_of(heap, size, floor)
                for j, b in enumerate(ones):
                    least = _least_square(bar, exact, k, rarest * min(b, k - b) / k)
                    column[0, j] = -b / k
                    column[1, j] = least * (b * (k - b)) / (k * k) if 0 < b < k else np.inf
            height = min(HEIGHT, last - top)
            lead = v0 + first - u0 - top
            count_block(rows, top, top + height, strip, block)
            for half in range(0, WIDTH, 64):
                found = _screen(block, height, row[top:], column, half, lead, mode)
                while found:
                    j = half + _lowest_bit(found)
                    found &= found - 1
                    for i in range(min(height, j + lead)):
                        deviation = block[i, j] + row[top + i, 0] * column[0, j]
                        if deviation * deviation * row[top + i, 1] >= column[1, j]:
                            u, v = u0 + top + i, v0 + first + j
                            size = _offer(
                                heap, size, floor, exact, u, v, typed(block[i, j]), row_ones[top + i], ones[j], k
                            )
        for j, b in enumerate(ones):
            if 0 < b < k:
                squares += column[2, j] * (k * k) / (b * (k - b)) * min(1.0, min(b, k - b) / math.sqrt(k))
                total_deviation += column[3, j]
    return size, squares, total_deviation


@helper
def _fill(line: Floats, table: Array, u: int) -> None:
    """Row u of a table that may be broadcast along either axis."""
    source = table[min(u, len(table) - 1)]
    if len(source) == 1:
        line[:] = source[0]
    else:
        for v in range(len(line)):
            line[v] = source[v]


@reordered
def _add_tables(lines: Floats, start: int, weight: float, weights: Floats, sums: Floats) -> None:
    """For one spin's tables from column `start`: squared correlations into lines[4], and the sums."""
    boths = lines[0, start:]
    firsts = lines[1, start:]
    seconds = lines[2, start:]
    totals = lines[3, start:]
    out = lines[4, start:]
    squares = square_variance = total_deviation = variance = mass = by_rows = 0.0
    for v in range(len(out)):
        a = firsts[v]
        b = seconds[v]
        k = totals[v]
        spread_a, spread_b = a * (k - a), b * (k - b)
        live = spread_a * spread_b > 0
        sized = (spread_a * spread_b > 0) & (k >= FEWEST_ROWS)
        inverse = 1 / (spread_a * spread_b) if live else 0.0
        common = 1 / (k * (k - 1) * (k - 2) * (k - 3)) if sized else 0.0
        by_k = common * (k - 1) * (k - 2) * (k - 3)
        by_less_1 = common * k * (k - 2) * (k - 3)
        by_less_2 = common * k * (k - 1) * (k - 3)
        deviation = k * boths[v] - a * b
        out[v] = square = deviation * deviation * inverse
        skew_a = (k * k * spread_b * inverse - 4) * by_less_2
        skew_b = (k * k * spread_a * inverse - 4) * by_less_2
        rest = (k - 2) * by_less_1
        scale = weight * weights[v] * k if sized else 0.0
        squares += scale * (square - by_less_1)
        spread = skew_a * skew_b * by_less_1 + (rest - skew_a) * (rest - skew_b) * 2 * common * (k - 1) * (k - 2)
        square_variance += scale * scale * spread
        by_rows += scale * scale * spread * by_k
        total_deviation += deviation * by_k
        variance += spread_a * spread_b * by_k * by_k * by_less_1
        mass += scale
    for i, value in enumerate((squares, square_variance, total_deviation, variance, mass, by_rows)):
        sums[i] += value


@kernel
def top_k_tables(
    both: Array,
    row_ones: Array,
    column_ones: Array,
    total: Array,
    row_weights: Floats,
    column_weights: Floats,
    u0: int,
    v0: int,
    exact: bool,
    floor: float,
    heap: Floats,
) -> tuple[int, Floats]:
    """Rank 2 x 2 tables whose sizes k may differ. The margins and `total` may be broadcast.

    Returns the heap's size and six sums over the pairs: w_u w_v k (r^2 - 1 / (k - 1)) and its null variance,
    (overlap - its mean) and its null variance, w_u w_v k, and the first variance over k.
    """
    lines = np.empty((5, both.shape[1]))
    sums = np.zeros(6)
    size = typed(0)
    for u in range(len(both)):
        start = max(0, u0 + u + 1 - v0)
        _fill(lines[0], both, u)
        _fill(lines[1], row_ones, u)
        _fill(lines[2], column_ones, u)
        _fill(lines[3], total, u)
        _add_tables(lines, start, row_weights[u], column_weights[start:], sums)
        most = 1.0
        for k in lines[3]:
            most = max(most, k)
        least = _least_square(bar_of(heap, size, floor), exact, most, 0.0)
        for v in range(start, both.shape[1]):
            if lines[4, v] >= least:
                c = int(lines[0, v])
                a = int(lines[1, v])
                b = int(lines[2, v])
                k = int(lines[3, v])
                size = _offer(heap, size, floor, exact, u0 + u, v0 + v, c, a, b, k)
    return size, sums
