"""Spins as series in the order of the rows, stratum by stratum."""

import numpy as np

from rayising.arrays import Array, Floats, Integers, frozen
from rayising.data.source import Block, Source
from rayising.kernels.bits.packing import all_up, unpack
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.bits.series import centred_sums

_UNIT_CELLS = 2**21


def stacked(data: Source) -> tuple[Array, Array]:
    """The rows in order within each stratum, stratum after stratum; and the strata's sizes."""
    if data.strata is None:
        return np.arange(data.n_samples), np.array([data.n_samples])
    return np.argsort(data.strata, kind="stable"), np.bincount(data.strata)


def reordered(data: Source, spins: range, order: Array | None) -> Block:
    block = data.block(spins, range(data.n_samples))
    if order is None:
        return block
    observed = None if block.observed is None else take_samples(block.observed, order)
    return Block(take_samples(block.bits, order), observed, block.n_samples)


def columns(data: Source, spins: range, order: Array | None) -> tuple[Array, Array | None]:
    """(spins, rows) bytes for the cells that are +1, and for those observed."""
    bits, observed, k = reordered(data, spins, order)
    return unpack(bits, k).T, None if observed is None else unpack(observed, k).T


def centred_columns(block: Block, sizes: Array, ends: Integers | None = None) -> tuple[Array, Floats]:
    """Columns less their stratum's mean, with 0 for a missing cell; and weights that discount rare columns.

    With `ends`, the sums over the stretches that end before those rows.
    """
    bits, observed, k = block
    ends = np.arange(1, k + 1) if ends is None else ends
    out = np.empty((len(bits), len(ends)), np.float32)
    rarer = centred_sums(frozen(bits), frozen(all_up(k) if observed is None else observed), sizes, ends, out)
    return out, np.minimum(1.0, rarer / np.sqrt(k))


def panels_of(data: Source) -> range:
    return range(0, data.n_spins, max(1, _UNIT_CELLS // data.n_samples))
