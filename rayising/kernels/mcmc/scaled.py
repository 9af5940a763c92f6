"""Sweeps of 64 chains at any temperature, with their exponents: the step that tempering and annealing share."""

from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.rng import Generator
from rayising.kernels.base.simd import (
    BIT,
    F32,
    F64,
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
from rayising.kernels.mcmc.clamped import encode, encode_all
from rayising.kernels.mcmc.glauber import GROUP, LANES, PARTS, draw_all, joined, sweep
from rayising.kernels.mcmc.variates import fill_logistic

_LANES = vector(F64, 64)
LOG2_E = 1.4426950408889634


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
def below(code: Code, noise: Memory, limits: Memory) -> Value:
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


class PackedModel(NamedTuple):
    """`graph` is as in `kernels.mcmc.glauber`, and `edges` as in `exponents`."""

    graph: tuple[Array, Array, Array, Array]
    edges: tuple[Array, Array, Floats, Floats]
    tables: Array
    """As in `kernels.mcmc.clamped`. Empty for a sparse model."""
    all_down: float
    """The exponent of the state with every spin at -1."""


class Workspace(NamedTuple):
    weights: Array
    thresholds: Array
    codes: Array
    parts: Floats
    limits: Floats
    noise: Array


@kernel
def workspace(model: PackedModel) -> Workspace:
    codes = aligned(32 * model.tables.shape[1]).view(np.int32)
    codes[:] = 0
    weights = np.empty(len(model.graph[2]), np.float32)
    thresholds = np.empty(len(model.graph[3]), np.float32)
    return Workspace(weights, thresholds, codes, np.empty((2, 64)), np.empty(64), np.empty(64, np.float32))


@vectorised
def _dense_sweep(
    code: Code,
    tables: Memory,
    thresholds: Memory,
    scale: Value,
    spins: Memory,
    codes: Memory,
    state: Memory,
    n_spins: Value,
    out: Memory,
) -> None:
    """`out` gets each chain's new exponent in 0/1 form and base 2.

    That comes almost free: the part of a spin's log odds from the spins before it is what it adds to the exponent.
    """
    source = Generator(state)
    n_groups = tables.strides[0] >> 5
    out.store(code.constant(_LANES, 0.0))
    with code.loop(0, n_spins) as u:
        own = u / GROUP
        totals = [Variable(thresholds.load(F32, u).spread(LANES)) for _ in range(PARTS)]

        def with_group(group: Value, mask: Value | None = None) -> list[Value]:
            table = tables.row(u).load(vector(F32, 8), group * 8).shuffle([lane % 8 for lane in range(LANES)])
            states = [codes.load(vector(I32, LANES), group * 64 + part * LANES) for part in range(PARTS)]
            if mask is not None:
                states = [part & mask for part in states]
            return [total.value + table.lookup(part) for total, part in zip(totals, states, strict=True)]

        def add_groups(start: Value | int, stop: Value) -> None:
            with code.loop(start, stop) as group:
                for total, value in zip(totals, with_group(group), strict=True):
                    total.value = value

        add_groups(0, own)
        earlier = joined(with_group(own, ((u.like(1) << (u - own * GROUP)) - 1).convert("trunc", I32)))
        add_groups(own, n_groups)
        for total in totals:
            total.value *= scale
        up = draw_all(totals, source)
        spins.store(up.view(I64), u)
        encode(spins, u, codes)
        out.add(up.select(earlier, 0.0).convert("fpext", F64))
    source.save()


@kernel
def scaled_sweep(model: PackedModel, coldness: float, spins: Words, state: Words, work: Workspace, out: Floats) -> None:
    """One sweep under the model times `coldness`, and then a global flip. `out` gets the 64 unscaled exponents."""
    starts, neighbours, weights, thresholds = model.graph
    firsts, seconds, couplings, fields = model.edges
    n_spins = len(spins)
    parts = work.parts
    scale = np.float32(coldness)
    if len(model.tables):
        encode_all(spins, n_spins, work.codes)
        _dense_sweep(model.tables, thresholds, scale, spins, work.codes, state, n_spins, out)
        _add_up(firsts, seconds, couplings, fields, spins, 0, n_spins, parts)
        for lane in range(64):
            parts[0, lane] = out[lane] / LOG2_E + model.all_down - parts[1, lane]
    else:
        for edge in range(len(weights)):
            work.weights[edge] = weights[edge] * scale
        for u in range(n_spins):
            work.thresholds[u] = thresholds[u] * scale
        sweep(starts, neighbours, work.weights, work.thresholds, spins, state, 1, False)
        _add_up(firsts, seconds, couplings, fields, spins, len(couplings), n_spins, parts)
    for lane in range(64):
        work.limits[lane] = -2 * LOG2_E * coldness * parts[1, lane]
    fill_logistic(state, work.noise, 64)
    flips = below(work.noise, work.limits)
    for u in range(n_spins):
        spins[u] ^= np.uint64(flips)
    for lane in range(64):
        out[lane] = parts[0, lane] + parts[1, lane] * (1 - 2 * (flips >> lane & 1))
