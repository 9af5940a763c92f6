"""numpy's and scipy's .npz files, and Matrix Market."""

from typing import Any

import numpy as np
import scipy.sparse

from rayising.engine.storage import Location
from rayising.io.libraries import chosen_table, local_path, parsing
from rayising.io.options import Options


def read_npz(file: Location, options: Options) -> Any:
    with local_path(file) as path, parsing(".npz file"), np.load(path) as arrays:
        if not {"format", "shape", "data"} <= set(arrays.files):
            return arrays[chosen_table(arrays.files, options.table, "array")]
        options.refuse(("table",), "a sparse matrix")
        matrix = scipy.sparse.load_npz(path)
        if hasattr(matrix, "check_format"):  # scipy trusts the indices of a file.
            matrix.check_format()
        return matrix


def read_matrix_market(file: Location, options: Options) -> Any:
    from scipy.io import mmread

    with local_path(file) as path, parsing("Matrix Market file"):
        return mmread(path, spmatrix=False)
