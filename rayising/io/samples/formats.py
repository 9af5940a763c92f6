"""Samples from whatever holds them: choosing the reader."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Array
from rayising.core.errors import InputError
from rayising.data.samples import Samples
from rayising.engine.storage import Location
from rayising.io import parquet
from rayising.io.options import PLINK_ONLY, TABLES_ONLY, TEXT_ONLY, Options
from rayising.io.samples import plink
from rayising.io.samples.cells import Table, array_table, frame_rows, frame_table
from rayising.io.samples.coding import Coding
from rayising.io.samples.pivot import from_long
from rayising.io.samples.postprocess import counted, select
from rayising.io.samples.to_samples import from_columns, from_rows
from rayising.io.text.layout import text_table
from rayising.io.text.streams import decoded, unpacked

_FOREIGN = {
    "a spreadsheet. Save it as CSV": (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"),
    "R data. Save it with write.csv, or open it with the rdata package and pass the frame": (".rda", ".rds", ".rdata"),
    "MATLAB or HDF5 data. Open it with h5py or scipy.io and pass the array": (".mat", ".h5", ".hdf5"),
    "SPSS, Stata or SAS data. Save it as CSV": (".sav", ".dta", ".sas7bdat"),
    "not a table that rayising reads. Save it as CSV or Parquet": (".json", ".jsonl", ".pkl", ".feather", ".arrow"),
    "part of a PLINK data set. Name the .bed file": (".bim", ".fam"),
    "a model, not samples": (".uai", ".bqm"),
}


def _from_table(table: Table, options: Options, coding: Coding | None = None) -> Samples:
    coding = coding or Coding(options)
    if options.long:
        return from_long(table, options, coding)
    if options.transpose:
        return from_columns(table, options, coding)
    return from_rows(table, options, coding)


def from_file(file: Location, options: Options) -> Samples:
    """Read samples from any file but our own Parquet, choosing the reader by its ending and first bytes."""
    if file.suffix == ".bed":
        return plink.read(file, options)
    coding = Coding(options)
    with opened(file, options, coding) as content:
        return _from_table(content, options, coding) if isinstance(content, Table) else from_memory(content, options)


@contextmanager
def opened(file: Location, options: Options, coding: Coding) -> Iterator[Table | Array]:
    """The table in a Parquet or text file, or the array in a .npy file."""
    for advice, endings in _FOREIGN.items():
        if file.suffix in endings:
            raise InputError(f"This is {advice}.")
    options.refuse(PLINK_ONLY, "files other than PLINK's .bed")
    if parquet.is_parquet(file):
        options.refuse(TEXT_ONLY, "Parquet files")
        with parquet.reader(file) as reader:
            batches = reader.iter_batches(frame_rows(reader.metadata.num_columns), use_threads=False)
            yield frame_table(reader.schema_arrow, batches)
        return
    with unpacked(file) as stream:
        if stream.peek(6).startswith(np.lib.format.MAGIC_PREFIX):
            yield _load_npy(file, stream)
        else:
            with decoded(stream, options.encoding) as text:
                yield text_table(text, options, coding)


def _load_npy(file: Location, stream: io.BufferedReader) -> Any:
    try:
        if file.is_local and file.starts_with(np.lib.format.MAGIC_PREFIX):
            return np.load(file.path, mmap_mode="r")
        return np.load(io.BytesIO(stream.read()))
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise InputError(f"This .npy file is truncated, is damaged or holds Python objects: {error}") from None


def from_samples(samples: Samples, options: Options) -> Samples:
    options.refuse(TEXT_ONLY + PLINK_ONLY + TABLES_ONLY, "samples that are already bits")
    return counted(select(samples, options), options)


def from_memory(data: Any, options: Options, labels: Iterable[object] | None = None) -> Samples:
    """Read samples from an array, a sparse matrix, a data frame or a dimod sample set."""
    options.refuse(TEXT_ONLY + PLINK_ONLY, "arrays and data frames")
    if hasattr(data, "record") and hasattr(data, "vartype"):
        return _from_sample_set(data, options)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        if labels is not None:
            raise InputError("A data frame has its own labels. Rename its columns instead of giving labels=.")
        reader = _batches(data)
        return _from_table(frame_table(reader.schema, reader), options)
    array = _array(data)
    if options.transpose:
        array = array.T
        options = replace(options, transpose=None)
    return _from_table(array_table(array, labels), options)


def _batches(frame: Any) -> pa.RecordBatchReader:
    try:
        streams = hasattr(frame, "__arrow_c_stream__")
        return pa.RecordBatchReader.from_stream(frame if streams else pa.table(frame))
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(
            f"This {type(frame).__name__} is not a table with distinct labels and one type in each column: {error}"
        ) from None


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


def _from_sample_set(reads: Any, options: Options) -> Samples:
    """Aggregated reads have lost their order, and count as independent. Single reads keep it."""
    options.refuse(("counts", "long", "transpose"), "a dimod sample set")
    record = reads.record
    labels = list(reads.variables)
    if (record.num_occurrences != 1).any():
        options = replace(options, counts=np.asarray(record.num_occurrences))
    return _from_table(array_table(record.sample, labels), options)
