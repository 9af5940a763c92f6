"""Heat-bath sweeps on any weighted graph: 64 independent chains, one in each bit of a spin's word.

Weights and fields come scaled so that a spin's log2 odds of +1 are `field[u] + sum of weight[e]` over its
neighbours that are +1. Only IEEE float32 additions and multiplications decide a spin.
"""

import numpy as np
from numba import types

from rayising.arrays import Array, Words
from rayising.kernels.base.jit import compiled, cpu_has, kernel, readable
from rayising.kernels.base.rng import STREAMS, Generator, generator, odd_below_2_31, random_word, reseed
from rayising.kernels.base.simd import (
    BIT,
    F32,
    I8,
    I16,
    I32,
    I64,
    Code,
    Memory,
    Value,
    Variable,
    aligned,
    vector,
    vectorised,
)

GROUP = 3
"""Neighbours that the dense kernel adds with one table look-up."""
LANES = 16 if cpu_has("avx512f") else 8
PARTS = 64 // LANES
MASKS = -(np.arange(256, dtype=np.int32)[:, None] >> np.arange(8, dtype=np.int32) & 1)
# 2**f on [-1/2, 1/2], highest power first; the relative error is under 2e-7 with rounding.
_EXP2 = (0.000154614, 0.001340043, 0.009618057, 0.05550327, 0.2402265, 0.6931472, 1.0)
_CACHED_SPINS = 2**16
_AHEAD = 12
_ROUND = 1.5 * 2**23


def joined(parts: list[Value]) -> Value:
    while len(parts) > 1:
        parts = [
            low.shuffle(range(2 * low.kind.count), high) for low, high in zip(parts[::2], parts[1::2], strict=True)
        ]
    return parts[0]


def larger_odds(log_odds: Value) -> Value:
    """2 ** |log_odds|, capped at 2 ** 60."""
    size = log_odds.call("fabs.{}")
    size = (size < 60.0).select(size, 60.0)
    shifted = size + _ROUND
    fraction = size - (shifted - _ROUND)
    power = fraction.like(_EXP2[0])
    for coefficient in _EXP2[1:]:
        power = power * fraction + coefficient
    integers = vector(I32, size.kind.count)
    return (power.view(integers) + (shifted.view(integers) << 23)).view(size.kind)


def _draw(log_odds: Value, source: Generator) -> Value:
    """New spins, a multiple of 16. The rarer outcome is drawn, so that its probability keeps its precision."""
    lanes = log_odds.kind.count
    random = joined([source.next() for _ in range(lanes // 16)]).view(vector(I32, lanes))
    uniform = odd_below_2_31(random)
    return (uniform * (larger_odds(log_odds) + 1.0) < 2.0**31) ^ (log_odds.like(0.0) < log_odds)


def draw_all(totals: list[Variable], source: Generator) -> Value:
    """All 64 new spins, from as many registers at a time as keeps the CPU busy without spilling."""
    values = [total.value for total in totals]
    return joined([_draw(joined(values[i : i + 4]), source) for i in range(0, len(values), 4)])


def add_where(total: Value, weight: Value, spins: Memory, part: Value, masks: Memory) -> Value:
    """Add `weight` in the lanes whose bit is set in piece `part` of `spins`, which is LANES bits wide."""
    if LANES == 16:
        return spins.load(I16, part).view(vector(BIT, 16)).select(total + weight, total)
    mask = masks.load(vector(I32, 8), spins.load(I8, part).convert("zext", I64) * 8)
    return total + (mask & total.like(weight).view(mask.kind)).view(total.kind)


def fetch_ahead(code: Code, starts: Memory, neighbours: Memory, spins: Memory, n: Value, u: Value, words: int) -> None:
    """In a graph too large for the cache, ask for the neighbours of a spin whose turn is coming."""
    ahead = u + _AHEAD
    worthwhile = (n.like(_CACHED_SPINS) < n) & (ahead < n)
    with code.when(worthwhile), code.loop(starts.load(I64, ahead), starts.load(I64, ahead + 1)) as edge:
        spins.prefetch(I64, neighbours.load(I32, edge).convert("zext", I64) * words)


@vectorised
def _sweep(
    code: Code,
    starts: Memory,
    neighbours: Memory,
    weights: Memory,
    fields: Memory,
    spins: Memory,
    state: Memory,
    n_spins: Value,
    first: Value,
    step: Value,
    masks: Memory,
) -> None:
    source = Generator(state)
    with code.loop(0, n_spins) as visit:
        u = first + visit * step
        fetch_ahead(code, starts, neighbours, spins, n_spins, u, 1)
        totals = [Variable(fields.load(F32, u).spread(LANES)) for _ in range(PARTS)]
        with code.loop(starts.load(I64, u), starts.load(I64, u + 1)) as edge:
            v = neighbours.load(I32, edge).convert("zext", I64)
            weight = weights.load(F32, edge)
            for part, total in enumerate(totals):
                total.value = add_where(total.value, weight, spins, v * PARTS + part, masks)
        spins.store(draw_all(totals, source).view(I64), u)
    source.save()


_GRAPH = readable(types.int64, 1), readable(types.int32, 1), readable(types.float32, 1), readable(types.float32, 1)


@compiled(types.void(*_GRAPH, types.uint64[::1], types.uint64[::1], types.int64, types.boolean))
def sweep(
    starts: Array,
    neighbours: Array,
    weights: Array,
    fields: Array,
    spins: Words,
    state: Words,
    sweeps: int,
    backwards: bool,
) -> None:
    """Advance `spins` (n,) in place over a CSR graph. `state` holds 4 * STREAMS generator words."""
    n_spins = len(spins)
    first, step = (n_spins - 1, -1) if backwards else (0, 1)
    for _ in range(sweeps):
        _sweep(starts, neighbours, weights, fields, spins, state, n_spins, first, step, MASKS)


@kernel
def start_chains(spins: Words, key: int, index: int) -> Words:
    """Fill the flat array `spins` with fair bits, and return the generator state for their sweeps."""
    source = generator(key, 2 * index)
    for i in range(len(spins)):
        spins[i] = random_word(source)
    state = np.empty(4 * STREAMS, np.uint64)
    reseed(state, key, 2 * index + 1)
    return state


@kernel
def draw_sparse(
    starts: Array, neighbours: Array, weights: Array, fields: Array, sweeps: int, key: int, first: int, out: Words
) -> None:
    """Fill `out` (n, words) with the ends of chains from random starts; `first` is its first word's index."""
    spins = np.empty(len(fields), np.uint64)
    for word in range(out.shape[1]):
        sweep(starts, neighbours, weights, fields, spins, start_chains(spins, key, first + word), sweeps, False)
        for u in range(len(spins)):
            out[u, word] = spins[u]


@vectorised
def _dense_sweep(
    code: Code, tables: Memory, fields: Memory, spins: Memory, codes: Memory, state: Memory, n_spins: Value
) -> None:
    source = Generator(state)
    n_groups = tables.strides[0] >> 5
    with code.loop(0, n_groups) as own, code.loop(0, GROUP) as place, code.when((u := own * GROUP + place) < n_spins):
        totals = [Variable(fields.load(F32, u).spread(LANES)) for _ in range(PARTS)]
        with code.loop(0, n_groups) as group:
            table = tables.row(u).load(vector(F32, 8), group * 8).shuffle([lane % 8 for lane in range(LANES)])
            for part, total in enumerate(totals):
                total.value += table.lookup(codes.load(vector(I32, LANES), group * 64 + part * LANES))
        up = draw_all(totals, source)
        old = codes.load(vector(I32, 64), own * 64)
        bit = (place.like(1) << place).convert("trunc", I32)
        spins.store(up.view(I64), u)
        codes.store(up.select(old | bit, old & ~bit), own * 64)
    source.save()


@kernel
def draw_dense(tables: Array, fields: Array, sweeps: int, key: int, first: int, out: Words) -> None:
    """As `draw_sparse`. `tables` (n, groups, 8) holds the summed weights for each state of GROUP neighbours."""
    n_spins = len(fields)
    size = tables.shape[1] * 64
    spins = np.empty(n_spins, np.uint64)
    codes = aligned(size // 2).view(np.int32)
    for word in range(out.shape[1]):
        state = start_chains(spins, key, first + word)
        codes[:] = 0
        for u in range(n_spins):
            for lane in range(64):
                codes[u // GROUP * 64 + lane] |= (np.int64(spins[u]) >> lane & 1) << (u % GROUP)
        for _ in range(sweeps):
            _dense_sweep(tables, fields, spins, codes, state, n_spins)
        for u in range(n_spins):
            out[u, word] = spins[u]
