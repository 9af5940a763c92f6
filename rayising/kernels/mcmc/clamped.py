"""Heat-bath sweeps from given states, with some cells clamped and with fields that depend on the row's stratum.

Each row is one chain, and 64 of them share a word, as in `glauber`. Weights and fields are log2 odds in 0/1 form.
"""

import numpy as np

from rayising.arrays import Array, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.rng import STREAMS, Generator, reseed
from rayising.kernels.base.simd import BIT, F32, I32, I64, Code, Memory, Value, Variable, aligned, vector, vectorised
from rayising.kernels.mcmc.glauber import GROUP, LANES, MASKS, PARTS, add_where, draw_all


def _own_fields(fields: Memory, u: Value) -> list[Variable]:
    return [Variable(fields.load(vector(F32, LANES), u * 64 + part * LANES)) for part in range(PARTS)]


def _update(spins: Memory, u: Value, free: Value, totals: list[Variable], source: Generator) -> None:
    drawn = draw_all(totals, source).view(I64)
    spins.store((drawn & free) | (spins.load(I64, u) & ~free), u)


def encode(spins: Memory, u: Value, codes: Memory) -> None:
    """Copy spin u into its bit of each chain's code, which holds the states of GROUP spins."""
    group = u / GROUP
    bit = (u.like(1) << (u - group * GROUP)).convert("trunc", I32)
    old = codes.load(vector(I32, 64), group * 64)
    codes.store(spins.load(I64, u).view(vector(BIT, 64)).select(old | bit, old & ~bit), group * 64)


@vectorised
def encode_all(code: Code, spins: Memory, n_spins: Value, codes: Memory) -> None:
    with code.loop(0, n_spins) as u:
        encode(spins, u, codes)


@vectorised
def _sparse_sweep(
    code: Code,
    starts: Memory,
    neighbours: Memory,
    weights: Memory,
    fields: Memory,
    free: Memory,
    spins: Memory,
    state: Memory,
    n_spins: Value,
    masks: Memory,
) -> None:
    source = Generator(state)
    with code.loop(0, n_spins) as u, code.when(u.like(0) < free.load(I64, u).popcount()):
        totals = _own_fields(fields, u)
        with code.loop(starts.load(I64, u), starts.load(I64, u + 1)) as edge:
            v = neighbours.load(I32, edge).convert("zext", I64)
            weight = weights.load(F32, edge)
            for part, total in enumerate(totals):
                total.value = add_where(total.value, weight, spins, v * PARTS + part, masks)
        _update(spins, u, free.load(I64, u), totals, source)
    source.save()


@vectorised
def _dense_sweep(
    code: Code,
    tables: Memory,
    fields: Memory,
    free: Memory,
    spins: Memory,
    codes: Memory,
    state: Memory,
    n_spins: Value,
) -> None:
    source = Generator(state)
    n_groups = tables.strides[0] >> 5
    with code.loop(0, n_spins) as u, code.when(u.like(0) < free.load(I64, u).popcount()):
        totals = _own_fields(fields, u)
        with code.loop(0, n_groups) as group:
            table = tables.row(u).load(vector(F32, 8), group * 8).shuffle([lane % 8 for lane in range(LANES)])
            for part, total in enumerate(totals):
                total.value += table.lookup(codes.load(vector(I32, LANES), group * 64 + part * LANES))
        _update(spins, u, free.load(I64, u), totals, source)
        encode(spins, u, codes)
    source.save()


@helper
def _load_fields(fields: Array, strata: Array, word: int, loaded: Array, own: Array) -> None:
    """Give each of a word's chains the fields of its stratum. `loaded` holds the strata that `own` has so far."""
    for lane in range(64):
        stratum = strata[min(64 * word + lane, len(strata) - 1)]
        if stratum != loaded[lane]:
            loaded[lane] = stratum
            for u in range(fields.shape[1]):
                own[64 * u + lane] = fields[stratum, u]


@kernel
def run_clamped(
    graph: tuple[Array, Array, Array],
    tables: Array,
    fields: Array,
    strata: Array,
    start: Words,
    clamped: Words,
    spacing: int,
    key: int,
    first: int,
    draws: Words,
) -> None:
    """Fill `draws` (n, draws, words) with the chains' states after every `spacing` sweeps from `start` (n, words).

    The cells whose bit is set in `clamped` (n, words) keep their values. `fields` is (strata, n), and `strata` has a
    code for each row; rows past its end take its last code. The weights come from `tables` (n, groups, 8), which holds
    their sums for each state of GROUP neighbours, or from the CSR `graph` if `tables` is empty. `first` is the index
    of the first word, from which each word gets its own random numbers under `key`.
    """
    starts, neighbours, weights = graph
    n_spins = len(start)
    spins = np.empty(n_spins, np.uint64)
    free = np.empty(n_spins, np.uint64)
    state = np.empty(4 * STREAMS, np.uint64)
    own_fields = aligned(32 * n_spins).view(np.float32)
    loaded = np.full(64, -1)
    codes = aligned(32 * tables.shape[1]).view(np.int32)
    codes[:] = 0
    for word in range(start.shape[1]):
        reseed(state, key, first + word)
        _load_fields(fields, strata, word, loaded, own_fields)
        for u in range(n_spins):
            spins[u] = start[u, word]
            free[u] = ~clamped[u, word]
        if len(tables):
            encode_all(spins, n_spins, codes)
        for draw in range(draws.shape[1]):
            for _ in range(spacing):
                if len(tables):
                    _dense_sweep(tables, own_fields, free, spins, codes, state, n_spins)
                else:
                    _sparse_sweep(starts, neighbours, weights, own_fields, free, spins, state, n_spins, MASKS)
            for u in range(n_spins):
                draws[u, draw, word] = spins[u]
