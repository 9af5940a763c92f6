"""Models in Parquet: rows (u, v, value) by position, where u = v is a field."""

import numpy as np
import pyarrow as pa

from rayising.errors import InputError
from rayising.io import stored
from rayising.io.paths import File
from rayising.values.model import IsingModel

_SCHEMA = pa.schema({"u": pa.int64(), "v": pa.int64(), "value": pa.float64()})


def write(model: IsingModel, file: File) -> None:
    spins = np.flatnonzero(model.fields)
    columns = map(np.concatenate, zip((spins, spins, model.fields[spins]), model.edges, strict=True))
    with stored.writer(file, "model", _SCHEMA, model.labels, info=model.info) as parquet:
        parquet.write_table(pa.Table.from_arrays(list(columns), schema=_SCHEMA))


def read(file: File) -> IsingModel:
    with stored.reader(file) as parquet:
        if (header := stored.header(parquet.metadata, "model")) is None:
            raise InputError("This Parquet file is not a model that rayising wrote. Save other models as edge lists.")
        u, v, value = (np.from_dlpack(column.combine_chunks()) for column in parquet.read(_SCHEMA.names).columns)
    edge = u != v
    fields = np.bincount(u[~edge], value[~edge], header["n_spins"])
    model = IsingModel.from_edges(header["n_spins"], u[edge], v[edge], value[edge], fields, header["labels"])
    model.info = header["info"]
    return model
