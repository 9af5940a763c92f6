"""Matrices in which every column is a spin, straight to bits. None means that it takes the general reader."""

from typing import Any

import numpy as np

from rayising.core.labels import check_labels
from rayising.data.constants import counts_of
from rayising.data.limits import check_fits
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.samples.cells import Table
from rayising.io.samples.coding import MINUS, UNKNOWN, UP, ZERO
from rayising.io.samples.codings import Codings
from rayising.io.samples.columns import Header
from rayising.io.samples.doubts import check_meaning
from rayising.io.samples.listed import ListedCells
from rayising.io.samples.postprocess import counted
from rayising.kernels.bits.packing import pack

_ON_ROWS = {"rows", "missing", "transpose", "counts", "strata", "subjects"}


def _is_plain(matrix: Any, options: Options, allowed: set[str]) -> bool:
    names_columns = any(isinstance(keys, tuple) for keys in (options.counts, options.strata, options.subjects))
    return matrix.ndim == 2 and min(matrix.shape) > 0 and not names_columns and options.given <= allowed


def _codings(n_spins: int, options: Options, labels: list[object] | None) -> Codings:
    header = Header(range(n_spins) if labels is None else check_labels(labels, n_spins))
    codings = Codings.of(header, np.arange(n_spins), options)
    codings.check_spin_names()
    return codings


def _finished(samples: Samples, codings: Codings, options: Options, labels: list[object] | None) -> Samples:
    return counted(samples.replace(labels=labels, info=codings.described(Table(codings.header, ()))), options)


def from_bytes(array: Any, options: Options, labels: list[object] | None) -> Samples | None:
    """For a numpy array of booleans, or of bytes that are 0 or 1, as rasters of spikes are saved."""
    if array.dtype not in (bool, np.uint8, np.int8) or not array.flags.forc or not _is_plain(array, options, _ON_ROWS):
        return None
    cells = (array.T if options.transpose else array).view(np.uint8)
    if (highest := cells.max()) > 1:
        return None
    codings = _codings(cells.shape[1], options, labels)
    for value in {cells.min(), highest}:
        codings.codings[0].learn(array.dtype.type(value).item())
    return _finished(Samples(pack(cells.view(bool)), len(cells)), codings, options, labels)


def from_sparse(matrix: Any, options: Options, labels: list[object] | None) -> Samples | None:
    """For a scipy.sparse matrix. No cell but those that it stores is ever visited."""
    if matrix.ndim == 2:
        n_rows, n_spins = matrix.shape[::-1] if options.transpose else matrix.shape
        check_fits(max(n_rows, 64), n_spins, "Save fewer rows or columns.")
    if not _is_plain(matrix, options, _ON_ROWS | {"yes", "no", "na"}):
        return None
    if matrix.dtype.kind not in "biuf" or max(matrix.shape) >= 2**31:
        return None
    entries = matrix.tocoo(copy=False)
    rows, spins = entries.coords[::-1] if options.transpose else entries.coords
    cells = ListedCells(rows, spins, (n_rows, n_spins))
    codings = _codings(n_spins, options, labels)
    coding = codings.codings[0]
    codes = coding.encode_numbers(entries.data)
    absent = coding.learn(matrix.dtype.type(0).item()) if entries.nnz < n_rows * n_spins else int(codes[0])
    held = np.bitwise_or.reduce(codes) | absent
    if held & UNKNOWN or held & (ZERO | MINUS) == ZERO | MINUS:
        return None
    samples = cells.samples(codes, np.full(n_spins, absent, np.uint8))
    is_summed = matrix.format in ("csr", "csc") and matrix.has_canonical_format
    if not is_summed and (absent & UP or counts_of(samples)[0].sum() < entries.nnz) and cells.has_repeats():
        return from_sparse(matrix.tocoo(copy=True).tocsr(), options, labels)  # That adds up the repeats.
    check_meaning(samples, np.full(n_spins, held), codings, Table(codings.header, ()))
    return _finished(samples, codings, options, labels)
