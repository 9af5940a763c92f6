"""Spins as series in the order of the rows, stratum by stratum."""

import numpy as np

from rayising.arrays import Array, Floats
from rayising.kernels.packing import unpack
from rayising.kernels.reorder import take_samples
from rayising.values.source import Source

_UNIT_CELLS = 2**21


def stacked(data: Source) -> tuple[Array, Array]:
    """The rows in order within each stratum, stratum after stratum; and the strata's sizes."""
    if data.strata is None:
        return np.arange(data.n_samples), np.array([data.n_samples])
    return np.argsort(data.strata, kind="stable"), np.bincount(data.strata)


def columns(data: Source, spins: range, order: Array | None) -> tuple[Array, Array | None]:
    """(spins, rows) bytes for the cells that are +1, and for those observed."""
    bits, observed, k = data.block(spins, range(data.n_samples))

    def plane(words: Array) -> Array:
        return unpack(words if order is None else take_samples(words, order), k).T

    return plane(bits), None if observed is None else plane(observed)


def centred_columns(data: Source, spins: range, order: Array | None, sizes: Array) -> tuple[Array, Floats]:
    """Columns less their stratum's mean, with 0 for a missing cell; and weights that discount rare columns."""
    up, observed = columns(data, spins, order)
    starts = np.cumsum(sizes) - sizes
    ones = np.add.reduceat(up, starts, axis=1, dtype=np.int64)
    totals = sizes if observed is None else np.add.reduceat(observed, starts, axis=1, dtype=np.int64)
    rates = (ones / np.maximum(totals, 1)).astype(np.float32)
    centred = up - (rates if len(sizes) == 1 else np.repeat(rates, sizes, axis=1))
    weights = np.minimum(1.0, np.minimum(ones, totals - ones).sum(axis=1) / np.sqrt(data.n_samples))
    return centred if observed is None else centred * observed, weights


def panels_of(data: Source) -> range:
    return range(0, data.n_spins, max(1, _UNIT_CELLS // data.n_samples))
