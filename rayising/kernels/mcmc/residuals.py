"""What a model's conditional laws say of given samples: residuals, and heat-bath moves that start from them.

The graph is (starts, neighbours, weights, fields), scaled as for `kernels.mcmc.glauber`.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.rng import STREAMS, reseed
from rayising.kernels.base.simd import F32, F64, I32, I64, Code, Memory, Value, Variable, vector, vectorised
from rayising.kernels.mcmc.glauber import LANES, MASKS, PARTS, add_where, joined, larger_odds, sweep

_FLOATS = vector(F32, LANES)
_SUMMED = 8
"""Sums are kept in this many lanes on every CPU, so that they are rounded alike."""
_CHUNK = 32
"""Words of one spin whose residuals are held at a time."""


def _total(lanes: Value) -> Value:
    return lanes.convert("fpext", F64).halved(1).view(F64)


@vectorised
def spin_residuals(
    code: Code,
    neighbours: Memory,
    weights: Memory,
    degree: Value,
    settings: Memory,
    bits: Memory,
    own: Memory,
    valid: Memory,
    words: Value,
    masks: Memory,
    residuals: Memory,
    sums: Memory,
) -> None:
    """One spin's residuals and its four sums of `residual_sums`. `settings` holds its field and the `factor`."""
    totals = [code.zero(vector(F32, _SUMMED)) for _ in range(4)]
    zero = code.constant(_FLOATS, 0.0)
    with code.loop(0, words) as word:
        fields = [Variable(settings.load(F32, 0).spread(LANES)) for _ in range(PARTS)]
        with code.loop(0, degree) as edge:
            other = bits.row(neighbours.load(I32, edge).convert("zext", I64))
            weight = weights.load(F32, edge)
            for part, field in enumerate(fields):
                field.value = add_where(field.value, weight, other, word * PARTS + part, masks)
        for part, field in enumerate(fields):
            at = word * PARTS + part
            log_odds = field.value * settings.load(F32, 1)
            complement = zero.like(2.0) / (larger_odds(log_odds) + 1.0)  # 1 - |tanh|
            sign = (zero < log_odds).select(zero.like(1.0), -1.0)
            spin = add_where(zero - 1.0, zero + 2.0, own, at, masks)
            inside = add_where(zero, zero + 1.0, valid, at, masks)
            residual = (spin - sign + sign * complement) * inside
            variance = complement * (zero + 2.0 - complement) * inside
            residuals.store(residual, at * LANES)
            local = field.value * (math.log(2) / 2)
            for total, term in zip(
                totals, (residual, variance, residual * local, variance * local * local), strict=True
            ):
                for first in range(0, LANES, _SUMMED):
                    total.value += term.shuffle(range(first, first + _SUMMED))
    for i, total in enumerate(totals):
        sums.store(_total(total.value), i)


@vectorised
def add_masked(
    code: Code, residuals: Memory, other: Memory, words: Value, masks: Memory, out: Memory, at: Value
) -> None:
    totals = [code.zero(_FLOATS) for _ in range(PARTS)]
    with code.loop(0, words) as word:
        for part, total in enumerate(totals):
            piece = word * PARTS + part
            total.value = add_where(total.value, residuals.load(_FLOATS, piece * LANES), other, piece, masks)
    out.add(_total(joined([total.value for total in totals]).halved(_SUMMED)) * 2.0, at)


@kernel
def residual_sums(
    starts: Array,
    neighbours: Array,
    weights: Array,
    fields: Array,
    factor: float,
    bits: Words,
    n_samples: int,
    partner_starts: Array,
    partners: Array,
) -> tuple[Floats, Floats]:
    """Sums over the samples of the residual r_u = x_u - t_u, where t_u = tanh(factor * local field f_u).

    Returns (n, 4): r, 1 - t^2, r f and (1 - t^2) f^2; and r_u x_v for each v among u's CSR `partners`.
    """
    nodes = np.zeros((len(fields), 4))
    pairs = np.zeros(len(partners))
    sums = np.empty(4)
    residuals = np.empty(64 * _CHUNK, np.float32)
    settings = np.empty(2, np.float32)
    valid = np.empty(_CHUNK, np.uint64)
    for first in range(0, bits.shape[1], _CHUNK):
        part = bits[:, first : first + _CHUNK]
        words = part.shape[1]
        for word in range(words):
            valid[word] = ~np.uint64(0) >> np.uint64(max(0, 64 * (first + word + 1) - n_samples))
        for u in range(len(fields)):
            settings[0], settings[1], at = fields[u], factor, starts[u]
            spin_residuals(
                neighbours[at:],
                weights[at:],
                starts[u + 1] - at,
                settings,
                part,
                part[u],
                valid,
                words,
                MASKS,
                residuals,
                sums,
            )
            for i in range(4):
                nodes[u, i] += sums[i]
            for pair in range(partner_starts[u], partner_starts[u + 1]):
                add_masked(residuals, part[partners[pair]], words, MASKS, pairs, pair)
                pairs[pair] -= sums[0]
    return nodes, pairs


@kernel
def advance(
    starts: Array, neighbours: Array, weights: Array, fields: Array, bits: Words, legs: Array, key: int, first: int
) -> Words:
    """Run each sample as a chain: `legs[0]` sweeps forwards, then `legs[1]` backwards. `first` numbers the words."""
    out = np.empty(bits.shape, np.uint64)
    spins = np.empty(len(bits), np.uint64)
    state = np.empty(4 * STREAMS, np.uint64)
    for word in range(bits.shape[1]):
        reseed(state, key, first + word)
        for u in range(len(spins)):
            spins[u] = bits[u, word]
        for leg in range(2):
            sweep(starts, neighbours, weights, fields, spins, state, legs[leg], leg == 1)
        for u in range(len(spins)):
            out[u, word] = spins[u]
    return out
