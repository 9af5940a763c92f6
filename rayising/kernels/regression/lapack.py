"""LAPACK's Cholesky routines, callable from kernels.

numba's own `np.linalg` copies its arguments, raises where a matrix is singular and has no triangular solve. So the
routines are taken from scipy and linked by name, which keeps their callers cacheable.

Matrices are square and in C order, and only their lower triangles count. Fortran sees those as upper triangles.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from rayising.arrays import Floats
from rayising.kernels.base.jit import kernel

SMALLEST_PIVOT = 1e-13
"""A matrix counts as singular if a squared pivot is at most this share of its diagonal entry."""


def _routine(library: str, name: str, n_arguments: int) -> Any:
    """A Fortran routine, which takes every argument by address."""
    binding.add_symbol(f"rayising_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"rayising_{name}", types.void(*[types.voidptr] * n_arguments))


_dpotrf = _routine("lapack", "dpotrf", 5)
_dtrsv = _routine("blas", "dtrsv", 8)
_dtrsm = _routine("blas", "dtrsm", 11)

# LAPACK's options are letters. "N" is both "do not transpose" and "not a unit diagonal".
_UPPER, _RIGHT, _TRANSPOSE, _NO = (np.array([ord(letter)], np.uint8) for letter in "URTN")
_UNIT_STRIDE = np.ones(1, np.int32)
_UNSCALED = np.ones(1)


@kernel
def factorise(matrix: Floats) -> bool:
    """Overwrite the lower triangle with its Cholesky factor L. False if the matrix is singular."""
    if not len(matrix):
        return True
    diagonal = np.empty(len(matrix))
    for i in range(len(matrix)):
        diagonal[i] = matrix[i, i]
    size = np.full(1, len(matrix), np.int32)
    failed = np.full(1, 0, np.int32)
    _dpotrf(_UPPER.ctypes, size.ctypes, matrix.ctypes, size.ctypes, failed.ctypes)
    for i in range(len(matrix)):
        if not matrix[i, i] ** 2 > SMALLEST_PIVOT * diagonal[i]:
            return False
    return not failed[0]


@kernel
def solve(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with (L L')^-1 vector."""
    if not len(factor):
        return
    size = np.full(1, len(factor), np.int32)
    for transpose in (_TRANSPOSE, _NO):
        _dtrsv(
            _UPPER.ctypes, transpose.ctypes, _NO.ctypes, size.ctypes,
            factor.ctypes, size.ctypes, vector.ctypes, _UNIT_STRIDE.ctypes,
        )  # fmt: skip


@kernel
def whiten(factor: Floats, columns: Floats) -> None:
    """Overwrite `columns`, a C-ordered matrix that is not empty, with L^-1 columns."""
    size = np.full(1, len(factor), np.int32)
    width = np.full(1, columns.shape[1], np.int32)
    _dtrsm(
        _RIGHT.ctypes, _UPPER.ctypes, _NO.ctypes, _NO.ctypes, width.ctypes, size.ctypes, _UNSCALED.ctypes,
        factor.ctypes, size.ctypes, columns.ctypes, width.ctypes,
    )  # fmt: skip
