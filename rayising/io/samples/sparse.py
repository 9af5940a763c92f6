"""scipy's sparse matrices, straight from their entries to bits."""

from typing import Any

import numpy as np

from rayising.core.labels import check_labels
from rayising.data.limits import check_fits
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.samples.cells import Table
from rayising.io.samples.coding import MINUS, UNKNOWN, ZERO
from rayising.io.samples.codings import Codings
from rayising.io.samples.columns import Header
from rayising.io.samples.doubts import check_meaning
from rayising.io.samples.listed import ListedCells
from rayising.io.samples.postprocess import counted

_PLAIN_OPTIONS = {"rows", "missing", "yes", "no", "na", "transpose", "counts", "strata", "subjects"}


def from_sparse(matrix: Any, options: Options, labels: list[object] | None) -> Samples | None:
    """The samples, if every column is a spin whose values are known. Otherwise None: it takes the general reader."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not 0 < min(matrix.shape) <= max(matrix.shape) < 2**31:
        return None
    entries = (matrix.T if options.transpose else matrix).tocoo(copy=False)
    check_fits(max(entries.shape[0], 64), entries.shape[1], "Save fewer rows or columns.")
    names_columns = any(isinstance(keys, tuple) for keys in (options.counts, options.strata, options.subjects))
    if names_columns or options.given - _PLAIN_OPTIONS:
        return None
    n_spins = entries.shape[1]
    cells = ListedCells(entries.row, entries.col, entries.shape)
    if not (matrix.format in ("csr", "csc") and matrix.has_canonical_format) and cells.has_repeats():
        return from_sparse(matrix.tocoo(copy=True).tocsr(), options, labels)  # That adds up the repeats.
    table = Table(Header(range(n_spins) if labels is None else check_labels(labels, n_spins)), ())
    codings = Codings.of(table.header, np.arange(n_spins), options)
    coding = codings.codings[0]
    codes = coding.encode_numbers(entries.data)
    absent = coding.learn(0) if entries.nnz < entries.shape[0] * n_spins else int(codes[0])
    flags = np.full(n_spins, np.bitwise_or.reduce(codes) | absent, np.uint8)
    if flags[0] & UNKNOWN or (flags[0] & (ZERO | MINUS)) == ZERO | MINUS:
        return None
    codings.check_spin_names()
    samples = cells.samples(codes, np.full(n_spins, absent, np.uint8))
    check_meaning(samples, flags, codings, table)
    return counted(samples.replace(labels=labels, info=codings.described(table)), options)
