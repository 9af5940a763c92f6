"""Arrow columns built from buffers: `pyarrow.array` imports pandas, which takes longer than a small test."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Array


def from_buffers(kind: pa.DataType, length: int, *buffers: Any, null: Array | None = None) -> pa.Array:
    """With nulls where `null` is set."""
    validity = pa.py_buffer(np.packbits(~null, bitorder="little")) if null is not None and null.any() else None
    return pa.Array.from_buffers(kind, length, [validity, *map(pa.py_buffer, buffers)])


def number_column(values: Array, null: Array | None = None) -> pa.Array:
    """Integers or floats."""
    return from_buffers(pa.from_numpy_dtype(values.dtype), values.size, np.ascontiguousarray(values), null=null)


def float_column(values: Iterable[float]) -> pa.Array:
    """float64, with null for NaN."""
    floats = np.asarray(values, float)
    return number_column(floats, np.isnan(floats))


def text_column(texts: Iterable[str], null: Array | None = None) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    return from_buffers(pa.string(), len(encoded), offsets, b"".join(encoded), null=null)
