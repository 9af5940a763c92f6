"""Model files. Ours are Parquet: rows (u, v, value) by position, where u = v is a field."""

import struct
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.core.columns import number_column
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.core.model import IsingModel
from rayising.engine.storage import Location
from rayising.io import parquet
from rayising.io.models import model_text, uai
from rayising.io.models.conventions import from_bqm, import_dimod
from rayising.io.text.streams import unpacked

_SCHEMA = pa.schema({"u": pa.int64(), "v": pa.int64(), "value": pa.float64()})


def write(model: IsingModel, file: Location) -> None:
    spins = np.flatnonzero(model.fields)
    columns = map(np.concatenate, zip((spins, spins, model.fields[spins]), model.edges, strict=True))
    with parquet.writer(file, "model", _SCHEMA, model.labels, info=model.info) as opened:
        opened.write_table(pa.Table.from_arrays([*map(number_column, columns)], schema=_SCHEMA))


def _read_parquet(file: Location) -> IsingModel:
    table, header = parquet.load_table(file, "model")
    if header is None:
        raise InputError("This Parquet file is not a model that rayising wrote. Save other models as edge lists.")
    u, v, value = (np.from_dlpack(table[name].combine_chunks()) for name in _SCHEMA.names)
    edge = u != v
    fields = np.bincount(u[~edge], value[~edge], header["n_spins"])
    model = IsingModel.from_edges(header["n_spins"], u[edge], v[edge], value[edge], fields, header["labels"])
    model.info = header["info"]
    return model


def read(file: Location, options: dict[str, Any]) -> IsingModel:
    file.stamp()
    if parquet.is_parquet(file):
        _allow(options, (), "rayising's own files")
        return _read_parquet(file)
    with unpacked(file) as stream:
        if stream.peek(8).startswith(b"DIMOD"):
            _allow(options, ("temperature",), "dimod's files")
            return from_bqm(_load_bqm(stream.read()), options.get("temperature"))
    lines = model_text.lines_of(file, options.get("encoding"))
    if file.suffix == ".uai" or next(uai.words_of(lines), "").upper() in uai.KINDS:
        _allow(options, ("encoding",), "UAI files")
        return uai.read(lines)
    return model_text.read(lines, options)


def _allow(options: dict[str, Any], allowed: tuple[str, ...], what: str) -> None:
    if unused := [name for name in options if name not in allowed]:
        raise InputError(f"The option {say(unused[0], prefix='model-')} does not apply to {what}.")


def _load_bqm(content: bytes) -> Any:
    load = import_dimod().BinaryQuadraticModel.from_file
    try:
        return load(content)
    except (ValueError, TypeError, KeyError, IndexError, RuntimeError, struct.error) as error:
        raise InputError(f"This is not a whole file of a dimod BinaryQuadraticModel: {error}") from None
