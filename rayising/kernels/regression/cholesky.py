"""Small positive definite systems, solved inside kernels so that no BLAS threads compete with the engine's."""

import math

from rayising.arrays import Floats
from rayising.kernels.base.jit import kernel, reordered


@reordered
def factorise(matrix: Floats, size: int) -> bool:
    """Overwrite the lower triangle of the leading block with its Cholesky factor. False if it is singular."""
    for i in range(size):
        for j in range(i + 1):
            known = 0.0
            for m in range(j):
                known += matrix[i, m] * matrix[j, m]
            left = matrix[i, j] - known
            if j == i and not left > 1e-13 * matrix[i, i]:
                return False
            matrix[i, j] = math.sqrt(left) if j == i else left / matrix[j, j]
    return True


@reordered
def whiten(factor: Floats, size: int, columns: Floats) -> None:
    """Overwrite `columns` (size, any) with L^-1 columns."""
    for i in range(size):
        for m in range(i):
            weight = factor[i, m]
            for j in range(columns.shape[1]):
                columns[i, j] -= weight * columns[m, j]
        inverse = 1 / factor[i, i]
        for j in range(columns.shape[1]):
            columns[i, j] *= inverse


@kernel
def solve(factor: Floats, size: int, vector: Floats) -> None:
    """Overwrite `vector` with (L L')^-1 vector."""
    for i in range(size):
        left = vector[i]
        for m in range(i):
            left -= factor[i, m] * vector[m]
        vector[i] = left / factor[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] = found = vector[i] / factor[i, i]
        for m in range(i):
            vector[m] -= factor[i, m] * found
