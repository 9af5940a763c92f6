"""Glauber samplers: each row is the end of its own chain, run from a random start for a fixed number of sweeps."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from rayising.arrays import Array, Words
from rayising.core.binary import thresholds
from rayising.core.model import IsingModel
from rayising.data.source import ALIGNMENT
from rayising.kernels.mcmc import bitsliced, glauber

LOG2_ODDS = 2 / np.log(2)
_MAX_KINDS = 1024


class Sampler(Protocol):
    """Draws rows by their number, so that any range of them can be drawn anywhere. It can be pickled.

    It may have an `alignment`, which `rows_at_once` reads.
    """

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one row, from the model alone. It sizes the units."""

    def draw(self, key: int, words: range) -> Words:
        """Rows 64 * words.start up to 64 * words.stop, as (n, len(words)) bits."""


def rows_at_once(sampler: Sampler) -> int:
    """Drawing fewer rows than this takes the sampler no less time."""
    return getattr(sampler, "alignment", ALIGNMENT)


@dataclass(frozen=True)
class SparseGlauber:
    graph: tuple[Array, Array, Array, Array]
    sweeps: int

    alignment = 64

    @property
    def cost(self) -> float:
        return (self.sweeps + 2) * (0.2 * len(self.graph[3]) + 0.02 * len(self.graph[1]))

    def draw(self, key: int, words: range) -> Words:
        out = np.empty((len(self.graph[3]), len(words)), np.uint64)
        glauber.draw_sparse(*self.graph, self.sweeps, key, words.start, out)
        return out


@dataclass(frozen=True)
class DenseGlauber:
    tables: Array
    fields: Array
    sweeps: int

    alignment = 64

    @property
    def cost(self) -> float:
        return (self.sweeps + 2) * (0.2 * len(self.fields) + 0.002 * self.tables.size)

    def draw(self, key: int, words: range) -> Words:
        out = np.empty((len(self.fields), len(words)), np.uint64)
        glauber.draw_dense(self.tables, self.fields, self.sweeps, key, words.start, out)
        return out


@dataclass(frozen=True)
class BitSlicedGlauber:
    graph: tuple[Array, Array, Array, Array]
    sweeps: int

    @property
    def cost(self) -> float:
        return (self.sweeps + 2) * 0.01 * len(self.graph[1])

    def draw(self, key: int, words: range) -> Words:
        first = words.start // 8 * 8
        out = np.empty((len(self.graph[2]), -(-words.stop // 8) * 8 - first), np.uint64)
        bitsliced.draw_bitsliced(*self.graph, self.sweeps, key, first, out)
        return np.ascontiguousarray(out[:, words.start - first : words.stop - first])


def scaled_graph(model: IsingModel) -> tuple[Array, Array, Array, Array]:
    """The model as the lane kernel takes it: (starts, neighbours, weights, fields), in log2 odds."""
    couplings = model.couplings
    fields = thresholds(model) * (LOG2_ODDS / 2)
    weights = couplings.data * (2 * LOG2_ODDS)
    return (
        couplings.indptr.astype(np.int64),
        couplings.indices.astype(np.int32),
        weights.astype("f4"),
        fields.astype("f4"),
    )


def dense_glauber(model: IsingModel, sweeps: int) -> DenseGlauber:
    n_spins = model.n_spins
    group = glauber.GROUP
    weights = np.pad(model.couplings.toarray() * LOG2_ODDS, ((0, 0), (0, -n_spins % group))).reshape(n_spins, -1, group)
    signs = 2.0 * (np.arange(2**group) >> np.arange(group)[:, None] & 1) - 1
    tables = sum(weights[:, :, place, None] * signs[place] for place in range(group))
    return DenseGlauber(np.asarray(tables, "f4"), (model.fields * LOG2_ODDS).astype("f4"), sweeps)


def bitsliced_glauber(model: IsingModel, sweeps: int) -> BitSlicedGlauber | None:
    """The bit-sliced sampler. None unless all couplings have one size and the spins have few (degree, field) kinds."""
    couplings = model.couplings
    n_spins = model.n_spins
    degrees = np.diff(couplings.indptr)
    size = abs(couplings.data[:1]).sum()
    if degrees.max() > bitsliced.MAX_DEGREE or (abs(couplings.data) != size).any():
        return None
    distinct, kinds = np.unique(model.fields + 1j * degrees, return_inverse=True)
    if len(distinct) > _MAX_KINDS:
        return None
    n_favouring = np.arange(bitsliced.MAX_DEGREE + 1)
    probabilities = expit(2 * (distinct.real[:, None] + size * (2 * n_favouring - distinct.imag[:, None])))
    fixed = np.minimum(np.rint(probabilities * 2.0**bitsliced.DIGITS), 2.0**bitsliced.DIGITS - 1).astype(np.int64)
    fixed[:, 1:] ^= fixed[:, :-1].copy()
    digits = -(fixed[:, None, :] >> np.arange(bitsliced.DIGITS)[::-1, None] & 1)
    starts = np.concatenate([[0], np.cumsum(bitsliced.padded_degrees(degrees))])
    links = np.full(starts[-1], 2 * n_spins, np.int32)
    slots = np.arange(couplings.nnz) + np.repeat(starts[:-1] - couplings.indptr[:-1], degrees)
    links[slots] = 2 * couplings.indices + (couplings.data < 0)
    return BitSlicedGlauber((starts, links, kinds.astype(np.int32), np.ascontiguousarray(digits, np.int32)), sweeps)


def fastest_glauber(model: IsingModel, sweeps: int) -> Sampler:
    """The fastest kernel that fits the model's structure. All three run the same chain."""
    if sliced := bitsliced_glauber(model, sweeps):
        return sliced
    if model.n_spins >= 16 and model.couplings.nnz > model.n_spins**2 / 3:
        return dense_glauber(model, sweeps)
    return SparseGlauber(scaled_graph(model), sweeps)
