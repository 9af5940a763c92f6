"""Pair counts on packed bits: for two spins, the number of samples in which both are 1.

A block is HEIGHT spins by a strip of WIDTH spins. The strip is transposed once so that each vector lane holds
one spin, and a block's counts then need no sums across lanes. Narrow, deep data is counted along the samples
instead, without the transposition.
"""

import numpy as np
from numba import types

from rayising.arrays import Array, Integers, Words
from rayising.kernels.base.jit import compiled, cpu_has, helper, readable
from rayising.kernels.base.simd import I8, I16, I32, I64, Code, Memory, Value, aligned, vector, vectorised

_WIDE = cpu_has("avx512vpopcntdq")
_BY_TABLE = cpu_has("avx2") and not _WIDE
HEIGHT = 64
WIDTH = 128 if _BY_TABLE else 64
MAX_WORDS = 1024 if _WIDE else 256
"""The deepest strip, in words: it stays in the second-level cache."""
BITS = readable(types.uint64, 2, "A")
"""The signature type of packed spins. The words of one spin must be adjacent in memory."""

_LANES = 16 if _WIDE else 4
_ALONG_WORDS = 512
_NIBBLE_STEPS = 63
_LOW = np.uint64(0x0F0F0F0F0F0F0F0F)
_ONES = np.bitwise_count(np.arange(16, dtype=np.uint8)[:, None] & np.arange(16, dtype=np.uint8))
_TABLES = (_ONES[None] + 16 * _ONES[:, None]).ravel()


def _clamped_rows(bits: Memory, first: Value, n_rows: Value, count: int) -> list[Memory]:
    """`count` rows from `first` on; those past the end repeat the last one."""
    return [bits.row((first + i < n_rows).select(first + i, n_rows - 1)) for i in range(count)]


@vectorised
def _across(code: Code, rows: Memory, first: Value, stop: Value, strip: Memory, words: Value, out: Memory) -> None:
    """4 rows by 4 vectors at a time, which keeps every sum in a register."""
    kind = vector(I32, _LANES)
    with code.loop(first, stop, 4) as u, code.loop(0, WIDTH, 4 * _LANES) as v:
        sources = _clamped_rows(rows, u, stop, 4)
        cells = [(i, j * _LANES, code.zero(kind)) for i in range(4) for j in range(4)]
        with code.loop(0, words * 2) as half:
            for i, j, total in cells:
                total.value += (strip.load(kind, half * WIDTH + v + j) & sources[i].load(I32, half)).popcount()
        for i, j, total in cells:
            out.store(total.value, (u - first + i) * WIDTH + v + j)


@vectorised
def _by_table(
    code: Code, codes: Memory, n_pairs: Value, strip: Memory, steps: Value, tables: Memory, sums: Memory
) -> None:
    """One byte shuffle counts 4 samples of 32 spins against 2 rows, a row in each half of the byte.

    Three look-ups fit those halves. They are then added up whole, and again shifted by 4 bits in 16-bit lanes;
    the four sums that overlap in a lane are told apart afterwards, from the top one down.
    """
    octets = vector(I8, 32)
    shorts = vector(I16, 16)
    with code.loop(0, steps, _NIBBLE_STEPS) as start, code.loop(0, n_pairs) as pair:
        totals = [(code.zero(octets), code.zero(octets)) for _ in range(4)]
        with code.loop(start, (start + _NIBBLE_STEPS < steps).select(start + _NIBBLE_STEPS, steps), 3) as step:
            offsets = [codes.row(pair).load(I8, step + i).convert("zext", I64) * 16 for i in range(3)]
            found = [tables.load(vector(I8, 16), offset).shuffle([*range(16)] * 2) for offset in offsets]
            for j, (whole, shifted) in enumerate(totals):
                a, b, c = (
                    table.call("x86.avx2.pshuf.b", strip.load(octets, (step + i) * WIDTH + j * 32))
                    for i, table in enumerate(found)
                )
                three = a + b + c
                whole.value += three
                shifted.value += (three.view(shorts) >> 4).view(octets)
        for j, (whole, shifted) in enumerate(totals):
            plain = whole.value.view(shorts)
            moved = shifted.value.view(shorts)
            fourth = moved >> 8
            third = ((plain >> 8) - (fourth << 4)) & 255
            second = (moved - (third << 4)) & 255
            first = (plain - (second << 4)) & 255
            for offset, count in zip((0, 16, WIDTH, WIDTH + 16), (first, third, second, fourth), strict=True):
                sums.add(count, pair * (2 * WIDTH) + j * 32 + offset)


@vectorised
def _spread_nibbles(code: Code, strip: Memory, words: Value, out: Memory) -> None:
    """From 32-bit lanes to one byte a nibble: the 8 low nibbles of a word, then its 8 high ones."""
    interleaved = [lane // 2 + lane % 2 * 16 for lane in range(32)]
    with code.loop(0, words * 2) as half, code.loop(0, WIDTH, 32) as v:
        lanes = strip.load(vector(I32, 32), half * WIDTH + v).view(vector(I8, 128))
        for byte in range(4):
            octets = lanes.shuffle([4 * lane + byte for lane in interleaved])
            step = (half >> 1) * 16 + (half & 1) * 4 + byte
            out.store(octets & 15, step * WIDTH + v)
            out.store(octets >> 4, (step + 8) * WIDTH + v)


@vectorised
def _transpose(code: Code, columns: Memory, first: Value, stop: Value, words: Value, strip: Memory) -> None:
    with code.loop(0, WIDTH, 8) as v:
        sources = _clamped_rows(columns, first + v, stop, 8)
        with code.loop(0, words & -4, 4) as word:
            square = [source.load(vector(I32, 8), word * 2) for source in sources]
            for _ in range(3):
                square = [
                    square[i // 2].shuffle(
                        [lane // 2 + lane % 2 * 8 + i % 2 * 4 for lane in range(8)], square[i // 2 + 4]
                    )
                    for i in range(8)
                ]
            for i, line in enumerate(square):
                strip.store(line, (word * 2 + i) * WIDTH + v)
        with code.loop((words & -4) * 2, words * 2) as half:
            for i, source in enumerate(sources):
                strip.store(source.load(I32, half), half * WIDTH + v + i)


@vectorised
def _along(
    code: Code,
    rows: Memory,
    u: Value,
    n_rows: Value,
    columns: Memory,
    v: Value,
    n_columns: Value,
    words: Value,
    out: Memory,
) -> None:
    """Add the counts of 4 by 4 spins to `out` (16,), with samples in the lanes."""
    lanes = 8 if _WIDE else 4
    left = _clamped_rows(rows, u, n_rows, 4)
    right = _clamped_rows(columns, v, n_columns, 4)
    pairs = [(a, b) for a in left for b in right]
    for kind, start, stop, step in ((vector(I64, lanes), 0, words & -lanes, lanes), (I64, words & -lanes, words, 1)):
        totals = [code.zero(kind) for _ in pairs]
        with code.loop(start, stop, step) as word:
            for (a, b), total in zip(pairs, totals, strict=True):
                total.value += (a.load(kind, word) & b.load(kind, word)).popcount()
        for i, total in enumerate(totals):
            out.add(total.value if kind is I64 else total.value.reduce("add"), i)


@helper
def workspace(words: int) -> tuple[Words, Array]:
    """Room for a strip of that depth, and for one block's counts (HEIGHT, WIDTH)."""
    size = words * WIDTH + (words + 1) * (2 * WIDTH + HEIGHT) + HEIGHT * WIDTH // 4 if _BY_TABLE else words * WIDTH
    return aligned(size), aligned(HEIGHT * WIDTH // 2).view(np.int32).reshape(HEIGHT, WIDTH)


@compiled(types.void(BITS, types.int64, types.uint64[::1]))
def load_strip(columns: Words, first: int, strip: Words) -> None:
    """Lay out spins `first` to `first + WIDTH` of `columns` (at most MAX_WORDS deep) for `count_block`."""
    words = columns.shape[1]
    _transpose(columns, first, len(columns), words, strip)
    if _BY_TABLE:
        _spread_nibbles(strip, words, strip[words * WIDTH :])


@compiled(types.void(BITS, types.int64, types.int64, types.uint64[::1], types.int32[:, ::1]))
def count_block(rows: Words, first: int, stop: int, strip: Words, block: Array) -> None:
    """Count spins `first` to `stop` (at most HEIGHT) against a strip. Cells past the data's end hold rubbish."""
    words = rows.shape[1]
    if not _BY_TABLE:
        _across(rows, first, stop, strip, words, block)
        return
    n_pairs = (stop - first + 1) // 2
    start = words * WIDTH + (words + 1) * 2 * WIDTH
    codes = strip[start : start + (words + 1) * HEIGHT].reshape(HEIGHT // 2, 2 * words + 2)
    sums = strip[start + (words + 1) * HEIGHT :].view(np.uint16)
    for pair in range(n_pairs):
        one = rows[first + 2 * pair]
        two = rows[min(first + 2 * pair + 1, stop - 1)]
        code = codes[pair]
        for word in range(words):
            code[2 * word] = (one[word] & _LOW) | (two[word] & _LOW) << np.uint64(4)
            code[2 * word + 1] = (one[word] >> np.uint64(4) & _LOW) | (two[word] & ~_LOW)
        code[2 * words] = 0
    sums[:] = 0
    _by_table(codes, n_pairs, strip[words * WIDTH :], 16 * words, _TABLES, sums)
    flat = block.reshape(-1)
    for cell in range(2 * n_pairs * WIDTH):
        flat[cell] = sums[cell]


@compiled(types.void(BITS, BITS, types.boolean, types.int32[:, ::1]))
def add_counts(rows: Words, columns: Words, upper: bool, out: Array) -> None:
    """Add the pair counts to `out` (rows, columns). With `upper`, only cells on and above the diagonal are right."""
    n_rows = len(rows)
    n_columns = len(columns)
    words = rows.shape[1]
    if min(n_rows, n_columns) < 8 + min(words, 40 if _BY_TABLE else 160):
        cells = np.empty(16, np.int64)
        for start in range(0, words, _ALONG_WORDS):
            left = rows[:, start : start + _ALONG_WORDS]
            right = columns[:, start : start + _ALONG_WORDS]
            for u in range(0, n_rows, 4):
                for v in range(u if upper else 0, n_columns, 4):
                    cells[:] = 0
                    _along(left, u, n_rows, right, v, n_columns, left.shape[1], cells)
                    for i in range(min(4, n_rows - u)):
                        for j in range(min(4, n_columns - v)):
                            out[u + i, v + j] += cells[4 * i + j]
        return
    strip, block = workspace(min(words, MAX_WORDS))
    for start in range(0, words, MAX_WORDS):
        left = rows[:, start : start + MAX_WORDS]
        right = columns[:, start : start + MAX_WORDS]
        for v in range(0, n_columns, WIDTH):
            load_strip(right, v, strip)
            last = min(n_rows, v + WIDTH) if upper else n_rows
            for u in range(0, last, HEIGHT):
                count_block(left, u, min(u + HEIGHT, last), strip, block)
                for i in range(min(HEIGHT, last - u)):
                    target = out[u + i, v : v + WIDTH]
                    source = block[i]
                    for j in range(len(target)):
                        target[j] += source[j]


@vectorised
def _count_row(code: Code, bits: Memory, u: Value, words: Value) -> Value:
    total = code.zero(I64)
    with code.loop(0, words) as word:
        total.value += bits.row(u).load(I64, word).popcount()
    return total.value


@compiled(types.int64[::1](BITS))
def count_ones(bits: Words) -> Integers:
    """The number of set bits of each spin."""
    ones = np.empty(len(bits), np.int64)
    for u in range(len(bits)):
        ones[u] = _count_row(bits, u, bits.shape[1])
    return ones
