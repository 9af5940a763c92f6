"""Arrow columns built from buffers: `pyarrow.array` imports pandas, which takes longer than a small test."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from rayising.arrays import Array


def _validity(null: Array | None) -> pa.Buffer | None:
    return pa.py_buffer(np.packbits(~null, bitorder="little")) if null is not None and null.any() else None


def number_column(values: Array, null: Array | None = None) -> pa.Array:
    """Integers or floats, with nulls where `null` is set."""
    buffers = [_validity(null), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def float_column(values: Iterable[float]) -> pa.Array:
    """float64, with null for NaN."""
    floats = np.asarray(values, float)
    return number_column(floats, np.isnan(floats))


def text_column(texts: Iterable[str], null: Array | None = None) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    buffers = [_validity(null), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
