"""Parallel tempering on 64 ladders at once: a spin on a rung is a word, with one ladder in each bit."""

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.simd import BIT, F32, F64, I32, I64, Code, Memory, Value, vector, vectorised
from rayising.kernels.mcmc.glauber import sweep
from rayising.kernels.mcmc.variates import fill_exponential, fill_logistic

_LANES = vector(F64, 64)
_LOG2_E = 1.4426950408889634


@vectorised
def _add_up(
    code: Code,
    firsts: Memory,
    seconds: Memory,
    couplings: Memory,
    fields: Memory,
    spins: Memory,
    n_edges: Value,
    n_spins: Value,
    out: Memory,
) -> None:
    """Rows 0 and 1 of `out` get each chain's sum of J x x and sum of h x."""

    def signed_sum(row: int, count: Value, weights: Memory) -> None:
        negative = code.zero(_LANES)
        total = code.zero(F64)
        with code.loop(0, count) as i:
            if row:
                down = ~spins.load(I64, i)
            else:
                u, v = (ends.load(I32, i).convert("zext", I64) for ends in (firsts, seconds))
                down = spins.load(I64, u) ^ spins.load(I64, v)
            weight = weights.load(F64, i)
            negative.value = down.view(vector(BIT, 64)).select(negative.value + weight, negative.value)
            total.value += weight
        out.row(row).store(negative.value * -2.0 + total.value)

    signed_sum(0, n_edges, couplings)
    signed_sum(1, n_spins, fields)


@vectorised
def _below(code: Code, noise: Memory, limits: Memory) -> Value:
    """The lanes in which float32 `noise` is below float64 `limits`, as bits."""
    return (noise.load(vector(F32, 64)).convert("fpext", F64) < limits.load(_LANES)).view(I64)


@kernel
def exponents(firsts: Array, seconds: Array, couplings: Floats, fields: Floats, words: Words) -> Floats:
    """Minus the energy of the 64 states in each row of `words` (rows, n)."""
    out = np.empty((len(words), 64))
    parts = np.empty((2, 64))
    for row in range(len(words)):
        _add_up(firsts, seconds, couplings, fields, words[row], len(couplings), len(fields), parts)
        for lane in range(64):
            out[row, lane] = parts[0, lane] + parts[1, lane]
    return out


@kernel
def run_ladders(
    graph: tuple[Array, Array, Array, Array],
    edges: tuple[Array, Array, Floats, Floats],
    coldness: Floats,
    start: Words,
    state: Words,
    spacing: int,
    draws: Words,
) -> tuple[Words, Floats]:
    """Run from `start` on every rung, and put the coldest in `draws` (draws, n) every `spacing` sweeps.

    `graph` is as in `kernels.mcmc.glauber`, and `edges` as in `exponents`. `coldness`, the inverse temperature, rises
    from 0 to 1. Each sweep is followed by a global flip on each rung, then by swaps between even or odd neighbours in
    turn.

    Returns, for each draw and rung, the replicas that have yet to visit rung 0 and the mean exponent since the draw
    before.
    """
    starts, neighbours, weights, fields = graph
    n_rungs = len(coldness)
    n_spins = len(start)
    # A last word on each rung marks those replicas, and travels with them.
    ladder = np.empty((n_rungs, n_spins + 1), np.uint64)
    for rung in range(n_rungs):
        for u in range(n_spins + 1):
            ladder[rung, u] = start[u] if u < n_spins else ~np.uint64(0)
    own_weights = np.empty(len(weights), np.float32)
    own_fields = np.empty(n_spins, np.float32)
    parts = np.empty((2, 64))
    limits = np.empty(64)
    noise = np.empty(64, np.float32)
    stale = np.empty((len(draws), n_rungs), np.uint64)
    means = np.zeros((len(draws), n_rungs))
    current = np.empty((n_rungs, 64))
    for step in range(spacing * len(draws)):
        draw = step // spacing
        ladder[0, n_spins] = 0
        for rung in range(n_rungs):
            spins = ladder[rung, :n_spins]
            scale = np.float32(coldness[rung])
            for edge in range(len(weights)):
                own_weights[edge] = weights[edge] * scale
            for u in range(n_spins):
                own_fields[u] = fields[u] * scale
            sweep(starts, neighbours, own_weights, own_fields, spins, state, 1, False)
            _add_up(edges[0], edges[1], edges[2], edges[3], spins, len(edges[2]), n_spins, parts)
            for lane in range(64):
                limits[lane] = -2 * _LOG2_E * coldness[rung] * parts[1, lane]
            fill_logistic(state, noise, 64)
            flips = _below(noise, limits)
            total = 0.0
            for u in range(n_spins):
                spins[u] ^= np.uint64(flips)
            for lane in range(64):
                current[rung, lane] = parts[0, lane] + parts[1, lane] * (1 - 2 * (flips >> lane & 1))
                total += current[rung, lane]
            means[draw, rung] += total / (64 * spacing)
        for hot in range(step % 2, n_rungs - 1, 2):
            for lane in range(64):
                limits[lane] = (
                    _LOG2_E * (coldness[hot + 1] - coldness[hot]) * (current[hot + 1, lane] - current[hot, lane])
                )
            fill_exponential(state, noise, 64)
            swaps = ~np.uint64(_below(noise, limits))
            for u in range(n_spins + 1):
                change = (ladder[hot, u] ^ ladder[hot + 1, u]) & swaps
                ladder[hot, u] ^= change
                ladder[hot + 1, u] ^= change
        if (step + 1) % spacing == 0:
            for u in range(n_spins):
                draws[draw, u] = ladder[-1, u]
            for rung in range(n_rungs):
                stale[draw, rung] = ladder[rung, n_spins]
    return stale, means
