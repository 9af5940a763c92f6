"""Exact counts for a few named pairs.

A scan only proposes a witness. Its p-value comes from these counts, and is valid whichever witness was proposed.
"""

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.data.ranges import is_small
from rayising.data.runs import RowLabels
from rayising.data.source import Block, Source
from rayising.kernels.bits.packing import all_up
from rayising.kernels.tails.conditional_independence import neg_log_ps, pair_tables
from rayising.scan.strata import SortedRows
from rayising.scan.triples import FoldedRows, rows_within

MAX_RANKED_SPINS = 64
"""Up to here every pair is ranked. Beyond, a scan skips those too weak to give a p-value below 1."""


def observed_plane(block: Block) -> Words:
    """The observed cells; for complete data, one row that stands for every spin."""
    return frozen(all_up(block.n_samples) if block.observed is None else block.observed)


def tables_of(data: Source, u: Array, v: Array) -> Integers:
    """Rows (both, ones of u, ones of v, samples)."""
    if is_small(data):
        block = data.block(range(data.n_spins), range(data.n_samples))
        return pair_tables(frozen(block.bits), observed_plane(block), np.array(u, np.int64), np.array(v, np.int64))
    return np.concatenate([np.empty((0, 1, 4), np.int64), *FoldedRows(data, None).tables(u, v)])[:, 0]


def sorted_rows(data: Source) -> SortedRows | FoldedRows:
    return rows_within(data, data.strata)


def pair_scores(data: Source, u: Array, v: Array, strata: RowLabels | None) -> Floats:
    """Minus the log of each pair's exact p-value for independence, within these strata."""
    return neg_log_ps(tables_of(data, u, v)) if strata is None else rows_within(data, strata).neg_log_ps(u, v)


def pair_correlations(data: Source, u: Array, v: Array) -> Floats:
    """Each pair's correlation given the stratum, or 0 if a spin is constant."""
    return np.nan_to_num(sorted_rows(data).pooled(u, v)[0].correlation)


def agreements(data: Source, u: Array, v: Array) -> Integers:
    """The number of samples with x_u = x_v."""
    both, a, b, k = tables_of(data, u, v).T
    return np.asarray(k - a - b + 2 * both)


def correlations(tables: Integers) -> Floats:
    both, a, b, k = tables.T.astype(float)
    return np.asarray((both * k - a * b) / np.sqrt(np.maximum(a * (k - a) * b * (k - b), 1)))


def adjacency(n_spins: int, u: Array, v: Array) -> "sp.csr_array[np.float64]":
    """The graph for scipy.sparse.csgraph. Each edge is stored once."""
    return sp.csr_array((np.ones(len(u)), (u, v)), shape=(n_spins, n_spins))
