"""A monitor's state as a small, checksummed Parquet file."""

from typing import Any

import numpy as np
import pyarrow as pa

from rayising.core.errors import InputError
from rayising.core.model import IsingModel
from rayising.engine.storage import Location
from rayising.inference.monitor.detector import Detector
from rayising.inference.monitor.state import MonitorState, model_digest
from rayising.io.parquet import load_table, save_table
from rayising.io.paths import blaming

_KIND = "monitor"


def write_state(state: MonitorState, file: Location) -> None:
    """One row for each of the detector's arrays."""
    arrays = {name: np.asarray(value) for name, value in vars(state.detector).items()}
    columns = {
        "name": list(arrays),
        "shape": pa.array([array.shape for array in arrays.values()], pa.list_(pa.int64())),
        "values": pa.array([array.ravel().astype(float) for array in arrays.values()], pa.list_(pa.float64())),
    }
    header = {name: value for name, value in vars(state).items() if name != "detector"}
    save_table(file, _KIND, pa.table(columns), **header)


def read_state(file: Location, model: IsingModel) -> MonitorState:
    with blaming(file.name):
        table, header = load_table(file, _KIND)
        if header is None:
            raise InputError("This is not the state of a monitor.")
        if header["model"] != model_digest(model):
            raise InputError("This monitor belongs to another model. Give that model, or start a new Monitor.")
    arrays: dict[str, Any] = {row["name"]: np.reshape(row["values"], row["shape"]) for row in table.to_pylist()}
    arrays["beginnings"] = arrays["beginnings"].astype(np.int64)
    arrays |= {name: int(arrays[name]) for name in ("n_rows", "n_batches")}
    arrays["log_tested"] = float(arrays["log_tested"])
    names = None if header["names"] is None else tuple(header["names"])
    return MonitorState(
        Detector(**arrays), header["model"], header["run_length"], header["seed"], names, header["extra"]
    )
