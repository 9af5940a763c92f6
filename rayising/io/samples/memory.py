"""Samples from tables, and tables from objects in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.io.libraries import optional
from rayising.io.options import AXES, Options
from rayising.io.questions import Unsettled
from rayising.io.samples.bit_strings import are_counts, counts_table
from rayising.io.samples.cells import Table, array_table, columns_table, frame_table
from rayising.io.samples.columns import Header
from rayising.io.samples.direct import from_bytes, from_sparse
from rayising.io.samples.doubts import lists_patterns
from rayising.io.samples.pivot import from_long
from rayising.io.samples.to_samples import from_rows
from rayising.io.samples.transposed import from_columns

_WITHOUT_COUNTS = "samples() holds neither the reads' counts nor their order. The sample set itself holds both."


def from_object(data: Any, options: Options, labels: Iterable[object] | None = None) -> Samples:
    """Read samples from a table, an array, a sparse matrix, a data frame, a dict of counts or dimod's reads."""
    labels = None if labels is None else list(labels)
    if hasattr(data, "tocsr") and (samples := from_sparse(data, options, labels)) is not None:
        return samples
    if type(data) in (np.ndarray, np.memmap) and (samples := from_bytes(data, options, labels)) is not None:
        return samples
    table, options = as_table(data, options, labels)
    if options.long:
        return from_long(table, options)
    options.refuse(("all_samples",), "a table that is not long")
    samples = from_columns(table, options) if options.transpose else from_rows(table, options)
    if _WITHOUT_COUNTS in table.notes and options.rows is None:
        if options.counts is None and lists_patterns(samples):
            raise InputError(f"No row repeats, so these reads were aggregated. {_WITHOUT_COUNTS} Pass that.")
        return samples.replace(rows="independent")
    return samples


def as_table(data: Any, options: Options, labels: list[object] | None = None) -> tuple[Table, Options]:
    """The table, and the options with what the object says of its rows."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if (labelled := _labelled_table(data, options)) is not None:
        options.refuse(("axes",), "data that are not an array")
        if labels is not None:
            raise InputError("A data frame has its own labels. Rename its columns instead of giving labels=.")
        return labelled
    array = _array(data)
    axes = options.axes or (("spin", "sample") if options.transpose else ("sample", "spin"))
    if options.axes:
        options.refuse(("transpose",), "an array whose axes are named")
    if array.ndim == 3 != len(axes):
        example = "subject,spin,sample"
        raise Unsettled(
            f"The array has shape {array.shape}. Say what runs along each axis, as in {say('axes', example)} for "
            "trials by neurons by time bins.",
            axes=example,
        )
    if array.ndim != len(axes):
        raise InputError(f"The data must have one row a sample and one column a spin, not shape {array.shape}.")
    if labels is None and hasattr(data, "dims") and (name := data.dims[axes.index("spin")]) in data.coords:
        labels = data.coords[name].values.tolist()
    if array.ndim == 3:
        options.refuse(("subjects",), "an array with an axis of subjects")
        array = array.transpose([axes.index(axis) for axis in AXES])
        options = replace(options, subjects=np.repeat(np.arange(len(array)), array.shape[1]))
        array = array.reshape(-1, array.shape[2])
    elif axes[0] == "spin":
        array = array.T
    return array_table(array, labels), replace(options, transpose=None)


def _labelled_table(data: Any, options: Options) -> tuple[Table, Options] | None:
    """The table of an object that brings its own labels."""
    if isinstance(data, Table):
        return data, options
    if hasattr(data, "record") and hasattr(data, "vartype"):
        return _sample_set_table(data, options)
    if are_counts(data):
        return counts_table(data, options)
    if type(data).__name__ == "SamplesArray":
        table = array_table(*optional("dimod", "dimod").as_samples(data))
        return replace(table, notes=(_WITHOUT_COUNTS,)), options
    if isinstance(data, Sequence) and len(data) and isinstance(data[0], Mapping):
        if not all(isinstance(row, Mapping) and row.keys() == data[0].keys() for row in data):
            raise InputError("Rows that are dicts must all have the same keys.")
        data = {name: [row[name] for row in data] for name in data[0]}
    if hasattr(data, "dims"):  # xarray's stream is a long table of its cells.
        return None
    if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return _frame_table(data), options
    return None


def _frame_table(frame: Any) -> Table:
    """By Arrow's stream, or else column by column, so that one which Arrow refuses matters only if it is read."""
    try:
        reader = pa.RecordBatchReader.from_stream(frame if hasattr(frame, "__arrow_c_stream__") else pa.table(frame))
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        if isinstance(frame, dict) and all(hasattr(column, "__len__") for column in frame.values()):
            return columns_table(Header(list(map(str, frame))), list(map(list, frame.values())))
        if not (hasattr(frame, "iloc") and frame.ndim == 2):
            raise InputError(f"This {type(frame).__name__} is not a table: {error}") from None
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        names = [*map(str, frame.columns), *(f"{level.name or ''}" for level in levels)]
        columns = [*(column.values for _, column in frame.items()), *(level.values for level in levels)]
        return columns_table(Header(names, tuple(range(frame.shape[1], len(names)))), columns)
    return frame_table(reader.schema, reader)


def _array(data: Any) -> Any:
    if hasattr(data, "tocsr") or isinstance(data, np.ma.MaskedArray):
        return data
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The data must be a table, but their rows differ in length.") from None
    if not array.ndim:
        raise InputError(f"The data must be an array, a data frame or samples, not a {type(data).__name__}.")
    if not len(array):
        raise InputError("The data have no rows.")
    return array.real if array.dtype.kind == "c" and not array.imag.any() else array


def _sample_set_table(reads: Any, options: Options) -> tuple[Table, Options]:
    """Aggregated reads have lost their order, and count as independent. Single reads keep it."""
    options.refuse(("counts", "long", "transpose"), "a dimod sample set")
    record = reads.record
    if (record.num_occurrences != 1).any():
        options = replace(options, counts=np.asarray(record.num_occurrences))
    return array_table(record.sample, list(reads.variables)), options
