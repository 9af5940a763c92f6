"""Samples from files: choosing the reader."""

import io
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from rayising.core.errors import InputError
from rayising.data.samples import Samples
from rayising.engine.storage import Location
from rayising.io import parquet
from rayising.io.libraries import format_ending
from rayising.io.options import FOR_SOME_FILES, GENOTYPES_ONLY, LAYOUT, TABLES_ONLY, TEXT_ONLY, Options
from rayising.io.samples.cells import Table, frame_rows, frame_table
from rayising.io.samples.memory import as_table, from_object
from rayising.io.samples.postprocess import counted, select
from rayising.io.text.streams import decoded, unpacked
from rayising.io.text.table import text_table


class Format(NamedTuple):
    """`reader` is a function in `readers/`. It takes a file and options, and gives samples or what holds them."""

    name: str
    endings: tuple[str, ...]
    reader: str
    options: tuple[str, ...] = ()
    """Those of `FOR_SOME_FILES` that it takes."""


FORMATS = (
    Format(
        "SPSS, Stata and SAS files",
        (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"),
        "stat_packages:read",
        ("encoding",),
    ),
    Format("spreadsheets", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "spreadsheets:read", ("table", *LAYOUT)),
    Format("R data", (".rda", ".rdata", ".rds"), "r_data:read", ("table", "encoding")),
    Format("MATLAB files", (".mat",), "matlab:read", ("table",)),
    Format(".npz files", (".npz",), "matrices:read_npz", ("table",)),
    Format("Matrix Market files", (".mtx",), "matrices:read_matrix_market"),
    Format("PLINK files", (".bed",), "plink:read", GENOTYPES_ONLY),
    Format("VCF files", (".vcf", ".bcf"), "vcf:read", ("genotypes", "chromosomes")),
    Format("JSON files", (".json",), "shots:read_json", ("encoding",)),
    Format("Stim's shots", (".b8", ".r8", ".ptb64", ".hits", ".dets"), "shots:read_stim", ("shot_bits",)),
)
MODEL_ENDINGS = (".uai", ".bqm", ".qubo", ".coo")
_FOREIGN = {
    "a Numbers spreadsheet. Export it as .xlsx or CSV": (".numbers",),
    "HDF5 data. Open it with h5py and pass the array": (".h5", ".hdf5"),
    "not a table that rayising reads. Save it as CSV or Parquet": (".jsonl", ".pkl", ".feather", ".arrow"),
    "part of a PLINK data set. Name the .bed file": (".bim", ".fam"),
    "a model, not samples": MODEL_ENDINGS,
}


def from_file(file: Location, options: Options) -> Samples:
    """Read samples from any file but our own Parquet."""
    with _opened(file, options) as (content, options):
        return content if isinstance(content, Samples) else from_object(content, options)


@contextmanager
def opened_table(file: Location, options: Options) -> Iterator[tuple[Table | None, Options]]:
    """The file's cells before they get a meaning, or None if it holds bits; and the options with what the file says."""
    with _opened(file, options) as (content, options):
        yield (None, options) if isinstance(content, Samples) else as_table(content, options)


@contextmanager
def _opened(file: Location, options: Options) -> Iterator[tuple[Any, Options]]:
    """What the file holds. The reader is chosen by its ending, or else by its first bytes."""
    file.stamp()
    ending = format_ending(file)
    for advice, endings in _FOREIGN.items():
        if ending in endings:
            raise InputError(f"This is {advice}.")
    if known := next((known for known in FORMATS if ending in known.endings), None):
        _allow(options, known.options, known.name)
        yield pkgutil.resolve_name(f"rayising.io.samples.readers.{known.reader}")(file, options), options
    elif parquet.is_parquet(file):
        _allow(options, (), "Parquet files")
        with parquet.reader(file) as reader:
            batches = reader.iter_batches(frame_rows(reader.metadata.num_columns), use_threads=False)
            yield frame_table(reader.schema_arrow, batches), options
    else:
        with unpacked(file) as stream:
            if stream.peek(6).startswith(np.lib.format.MAGIC_PREFIX):
                _allow(options, (), ".npy files")
                yield _load_npy(file, stream), options
                return
            _allow(options, TEXT_ONLY, "text files")
            if ending == ".rtab" and options.transpose is None:  # Roary's and Panaroo's table has one row a gene.
                options = replace(options, transpose=True)
            with decoded(stream, options.encoding) as text:
                yield text_table(text, options), options


def _allow(options: Options, allowed: tuple[str, ...], what: str) -> None:
    options.refuse(tuple(name for name in FOR_SOME_FILES if name not in allowed), what)


def _load_npy(file: Location, stream: io.BufferedReader) -> Any:
    try:
        if file.is_local and file.starts_with(np.lib.format.MAGIC_PREFIX):
            return np.load(file.path, mmap_mode="r")
        return np.load(io.BytesIO(stream.read()))
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise InputError(f"This .npy file is truncated, is damaged or holds Python objects: {error}") from None


def from_samples(samples: Samples, options: Options) -> Samples:
    options.refuse((*FOR_SOME_FILES, *TABLES_ONLY, "where"), "samples that are already bits")
    return counted(select(samples, options), options)
