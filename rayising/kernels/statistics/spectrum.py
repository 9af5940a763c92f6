"""The top eigenvalue of a symmetric matrix, by a fixed number of Lanczos steps, rounded alike on every CPU."""

import math

import numpy as np

from rayising.arrays import Array, Floats
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import F32, Code, Memory, Value, vector, vectorised

STEPS = 16
"""Enough for an eigenvalue that stands out. The estimate is a fixed function of the matrix, which is all a
resampled test needs."""


@vectorised
def _multiply(code: Code, matrix: Memory, factor: Memory, n_rows: Value, width: Value, out: Memory) -> None:
    """out = factor @ matrix, with `width` a multiple of 16."""
    for lanes, start, stop in ((64, 0, width & -64), (16, width & -64, width)):
        with code.loop(start, stop, lanes) as v:
            total = code.zero(vector(F32, lanes))
            with code.loop(0, n_rows) as u:
                total.value += matrix.row(u).load(vector(F32, lanes), v) * factor.load(F32, u)
            out.store(total.value, v)


@vectorised
def _dot(code: Code, one: Memory, other: Memory, width: Value, out: Memory) -> None:
    kind = vector(F32, 16)
    total = code.zero(kind)
    with code.loop(0, width, 16) as u:
        total.value += one.load(kind, u) * other.load(kind, u)
    out.store(total.value.halved(1))


@helper
def _top_of_tridiagonal(diagonal: Floats, squares: Floats) -> float:
    """Newton's method on the characteristic polynomial, from above the spectrum, where it cannot overshoot."""
    value = 0.0
    largest = 0.0
    for i in range(len(diagonal)):
        value = max(value, diagonal[i])
        largest = max(largest, squares[i])
    value += 2 * math.sqrt(largest) + 1e-6
    for _ in range(100):
        older = 0.0
        old = 1.0
        older_slope = 0.0
        old_slope = 0.0
        for i in range(len(diagonal)):
            shifted = value - diagonal[i]
            older_slope, old_slope = old_slope, old + shifted * old_slope - squares[i] * older_slope
            older, old = old, shifted * old - squares[i] * older
        if not old > 1e-7 * value * old_slope > 0:
            break
        value -= old / old_slope
    return value


@kernel
def top_eigenvalue(matrix: Array) -> float:
    """`matrix` is float32 (n, n padded with zeros to 16), filled above its zero diagonal. The rest is filled here."""
    n_spins, width = matrix.shape
    for u in range(n_spins):
        for v in range(u):
            matrix[u, v] = matrix[v, u]
    vectors = np.zeros((3, width), np.float32)
    tridiagonal = np.zeros((2, STEPS + 1))
    previous = vectors[0]
    current = vectors[1]
    product = vectors[2]
    dot = np.empty(1, np.float32)
    length = 0.0
    for u in range(n_spins):
        product[u] = (u + 1) * 0.6180339887 % 1 - 0.3
        length += product[u] ** 2
    steps = 0
    while steps < min(STEPS, n_spins) and length > 1e-6:
        inverse = np.float32(1 / math.sqrt(length))
        back = np.float32(math.sqrt(tridiagonal[1, steps]))
        for u in range(width):
            previous[u], current[u] = current[u], product[u] * inverse
        _multiply(matrix, current, n_spins, width, product)
        _dot(product, current, width, dot)
        along = dot[0]
        for u in range(width):
            product[u] -= along * current[u] + back * previous[u]
        _dot(product, product, width, dot)
        length = float(dot[0])
        steps = steps + 1
        tridiagonal[0, steps - 1] = along
        tridiagonal[1, steps] = length
    return _top_of_tridiagonal(tridiagonal[0, :steps], tridiagonal[1, :steps])
