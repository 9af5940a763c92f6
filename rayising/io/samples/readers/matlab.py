"""MATLAB's matrices: through scipy up to version 7, and through h5py for version 7.3."""

from typing import Any

import scipy.io
import scipy.sparse

from rayising.core.hints import say
from rayising.engine.storage import Location
from rayising.io.libraries import chosen_table, local_path, optional, parsing
from rayising.io.options import Options
from rayising.io.questions import Unsettled

_NUMERIC = {
    "logical",
    "double",
    "single",
    "sparse",
    *(f"{kind}{size}" for kind in ("int", "uint") for size in (8, 16, 32, 64)),
}
_HDF5_VERSION = 2


def read(file: Location, options: Options) -> Any:
    """The array, with the shape that MATLAB shows."""
    with local_path(file) as path, parsing("MATLAB file"):
        is_hdf5 = scipy.io.matlab.matfile_version(path)[0] == _HDF5_VERSION
        array = _read_hdf5(path, options) if is_hdf5 else _read_older(path, options)
    if array.ndim == 2 and array.shape[0] < array.shape[1] and options.transpose is None and options.axes is None:
        raise Unsettled(
            f"The matrix has {array.shape[0]:,} rows and {array.shape[1]:,} columns. If each row is a spin, such as a "
            f"neuron, give {say('transpose', True)}; if each is a sample, give {say('transpose', False)}.",
            transpose=True,
        )
    return array


def _is_table(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and min(shape) > 1


def _read_older(path: str, options: Options) -> Any:
    names = [name for name, shape, kind in scipy.io.whosmat(path) if kind in _NUMERIC and _is_table(shape)]
    name = chosen_table(names, options.table, "variable")
    array: Any = scipy.io.loadmat(path, variable_names=[name], spmatrix=False)[name]
    if hasattr(array, "tocsc"):
        array = array.tocsc()
        array.check_format()
    return array


def _read_hdf5(path: str, options: Options) -> Any:
    """MATLAB stores the axes in reverse, and a sparse matrix as a group of its columns' entries."""
    with optional("h5py", "matlab").File(path, "r") as variables:
        numeric = {name: item for name, item in variables.items() if _matlab_class(item) in _NUMERIC}
        names = [name for name, item in numeric.items() if "MATLAB_sparse" in item.attrs or _is_table(item.shape)]
        item = numeric[chosen_table(names, options.table, "variable")]
        if "MATLAB_sparse" not in item.attrs:
            return item[()].T
        shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
        array = scipy.sparse.csc_array((item["data"][()], item["ir"][()], item["jc"][()]), shape)
        array.check_format()
        return array


def _matlab_class(item: Any) -> str:
    kind = item.attrs.get("MATLAB_class", b"")
    return kind.decode() if isinstance(kind, bytes) else str(kind)
