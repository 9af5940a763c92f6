"""Products of long float32 vectors, added up in one order on every CPU. BLAS would add them in an order of its own."""

import numpy as np

from rayising.arrays import Array, Floats
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.simd import F32, F64, Code, Memory, Value, vector, vectorised

_LANES = 8
_SIDE = 3
"""So many vectors by so many keep their sums in registers."""
_PIECE = 512


@vectorised
def _add_products(code: Code, pieces: Memory, first: Value, second: Value, sums: Memory) -> None:
    kind = vector(F32, _LANES)
    left, right = ([pieces.row(start + i) for i in range(_SIDE)] for start in (first, second))
    totals = [code.zero(kind) for _ in range(_SIDE**2)]
    with code.loop(0, _PIECE, _LANES) as at:
        ones, twos = ([line.load(kind, at) for line in side] for side in (left, right))
        for place, total in enumerate(totals):
            total.value += ones[place // _SIDE] * twos[place % _SIDE]
    for place, total in enumerate(totals):
        line = sums.row(first + place // _SIDE)
        line.add(total.value.convert("fpext", F64).halved(4), (second + place % _SIDE) * 4)


@kernel
def gram_with_sums(vectors: Array) -> Floats:
    """For float32 (m, length): (m, m + 1), with the products on and above the diagonal, and the sums last."""
    n_vectors, length = vectors.shape
    height = (n_vectors // _SIDE + 1) * _SIDE
    # The padding keeps the rows of a piece from falling on the same cache sets.
    pieces = np.zeros((height, _PIECE + 16), np.float32)
    pieces[n_vectors] = 1
    sums = np.zeros((height, 4 * height))
    for start in range(0, length, _PIECE):
        n_set = 0
        for i in range(n_vectors):
            line = vectors[i, start : start + _PIECE]
            piece = pieces[i]
            for j in range(len(line)):
                piece[j] = line[j]
                n_set += line[j] != 0
            piece[len(line) : _PIECE] = 0
        for first in range(0, height if n_set else 0, _SIDE):
            for second in range(first, height, _SIDE):
                _add_products(pieces, first, second, sums)
    out = np.zeros((n_vectors, n_vectors + 1))
    for i in range(n_vectors):
        for j in range(i, n_vectors + 1):
            out[i, j] = sums[i, 4 * j] + sums[i, 4 * j + 1] + sums[i, 4 * j + 2] + sums[i, 4 * j + 3]
    return out
