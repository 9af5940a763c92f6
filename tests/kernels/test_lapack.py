import numpy as np
import pytest

from rayising.kernels.regression import lapack


@pytest.mark.parametrize("size", [1, 7, 150])
def test_the_routines_match_numpy_and_read_only_the_lower_triangle(size):
    rng = np.random.default_rng(size)
    rows = rng.normal(size=(3 * size, size))
    matrix = rows.T @ rows
    factor = np.where(np.tri(size, dtype=bool), matrix, np.nan)
    assert lapack.factorise(factor)
    np.testing.assert_allclose(np.tril(factor), np.linalg.cholesky(matrix), atol=1e-12)
    vector = rows[0].copy()
    lapack.solve(factor, vector)
    np.testing.assert_allclose(matrix @ vector, rows[0], atol=1e-12)
    columns = rows.T.copy()
    lapack.whiten(factor, columns)
    np.testing.assert_allclose(np.tril(factor) @ columns, rows.T, atol=1e-12)


@pytest.mark.parametrize(("corner", "regular"), [(1 + 1e-12, True), (1 + 1e-14, False), (1, False), (-4, False)])
def test_a_pivot_lost_in_rounding_counts_as_singular(corner, regular):
    assert lapack.factorise(np.array([[1.0, 1.0], [1.0, corner]])) == regular


def test_nan_counts_as_singular_and_an_empty_system_is_solved():
    assert not lapack.factorise(np.array([[1.0, 0.0], [np.nan, 1.0]]))
    assert lapack.factorise(np.empty((0, 0)))
    lapack.solve(np.empty((0, 0)), np.empty(0))
