"""Products with the matrix that has a row for each sample and a column for each term of a model in 0/1 form.

The matrix is never built: a pair's column is the AND of two spins' words. Sums meet in one order on every CPU.
"""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import BIT, F32, I64, Code, Memory, Value, popcount, vector, vectorised

_LANES = vector(F32, 64)


def _where(word: Value, values: Value) -> Value:
    return word.view(vector(BIT, 64)).select(values, 0.0)


@vectorised
def _add_weights(
    code: Code, spins: Memory, firsts: Memory, seconds: Memory, weights: Memory, n_edges: Value, out: Memory
) -> None:
    total = code.zero(_LANES)
    with code.loop(0, n_edges) as edge:
        both = spins.load(I64, firsts.load(I64, edge)) & spins.load(I64, seconds.load(I64, edge))
        total.value += _where(both, weights.load(F32, edge).spread(64))
    out.store(total.value)


@vectorised
def _add_rows(code: Code, first: Memory, second: Memory, weights: Memory, n_words: Value, out: Memory) -> None:
    total = code.zero(_LANES)
    with code.loop(0, n_words) as word:
        total.value += _where(first.load(I64, word) & second.load(I64, word), weights.load(_LANES, word * 64))
    out.store(total.value.halved(1))


@helper
def _lowest_bit(word: np.uint64) -> int:
    return int(popcount(~word & (word - np.uint64(1))))


@kernel
def row_exponents(bits: Words, strata: Array, u: Integers, v: Integers, thresholds: Floats, weights: Array) -> Array:
    """For each of the 64 * words rows: the `thresholds` (strata, n) of its spins at 1, plus the float32 `weights` of
    its edges (u, v) with both ends at 1."""
    n_spins, n_words = bits.shape
    out = np.empty(64 * n_words, np.float32)
    spins = np.empty(n_spins, np.uint64)
    for word in range(n_words):
        for spin in range(n_spins):
            spins[spin] = bits[spin, word]
        _add_weights(spins, u, v, weights, len(weights), out[64 * word :])
        for spin in range(n_spins):
            left = spins[spin]
            while left:
                row = 64 * word + _lowest_bit(left)
                out[row] += thresholds[strata[row], spin]
                left &= left - np.uint64(1)
    return out


@kernel
def spin_sums(bits: Words, strata: Array, n_strata: int, row_weights: Array) -> Floats:
    """For each stratum and spin, the sum of `row_weights` over its rows with that spin at 1."""
    out = np.zeros((n_strata, len(bits)))
    for spin in range(len(bits)):
        for word in range(bits.shape[1]):
            left = bits[spin, word]
            while left:
                row = 64 * word + _lowest_bit(left)
                out[strata[row], spin] += row_weights[row]
                left &= left - np.uint64(1)
    return out


@kernel
def pair_sums(bits: Words, u: Integers, v: Integers, row_weights: Array) -> Array:
    """For each edge, the sum of the float32 `row_weights` (64 * words) over the rows with both of its ends at 1."""
    out = np.empty(len(u), np.float32)
    for edge in range(len(u)):
        _add_rows(bits[u[edge]], bits[v[edge]], row_weights, bits.shape[1], out[edge:])
    return out


@kernel
def pair_counts(bits: Words, u: Integers, v: Integers) -> Integers:
    """For each edge, the number of rows with both of its ends at 1."""
    out = np.empty(len(u), np.int64)
    for edge in range(len(u)):
        first = bits[u[edge]]
        second = bits[v[edge]]
        count = 0
        for word in range(len(first)):
            count += popcount(first[word] & second[word])
        out[edge] = count
    return out


@kernel
def neighbour_sums(values: Floats, u: Integers, v: Integers, weights: Floats) -> Floats:
    """`values` (strata, n) times the symmetric matrix that has these weights on the edges."""
    out = np.zeros(values.shape)
    for stratum in range(len(values)):
        for edge in range(len(u)):
            out[stratum, u[edge]] += weights[edge] * values[stratum, v[edge]]
            out[stratum, v[edge]] += weights[edge] * values[stratum, u[edge]]
    return out


@kernel
def crossed_sums(left: Floats, right: Floats, u: Integers, v: Integers) -> Floats:
    """For each edge, the sum over the strata of left[u] right[v] + left[v] right[u]. Both are (strata, n)."""
    out = np.zeros(len(u))
    for stratum in range(len(left)):
        for edge in range(len(u)):
            out[edge] += left[stratum, u[edge]] * right[stratum, v[edge]]
            out[edge] += left[stratum, v[edge]] * right[stratum, u[edge]]
    return out
