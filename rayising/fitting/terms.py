"""The terms of a model in 0/1 form, as one vector: each stratum's spins, and then the edges.

Edge terms are centred, as (y_u - m_u)(y_v - m_v) with m the rates in the row's stratum. They are then nearly
uncorrelated with the spins, so that changing a weight leaves the rates nearly alone.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.data.folding import fold_rows
from rayising.data.ranges import sample_ranges
from rayising.data.runs import Runs
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.kernels.mcmc import features
from rayising.kernels.pairs.counts import count_ones
from rayising.sampling.impute import ClampedGlauber
from rayising.scan.labelled import label_counts
from rayising.scan.tiles import overlaps


class Rows(NamedTuple):
    """Complete rows as bits (n, words), and the stratum of each. Bits past the last row are 0."""

    bits: Words
    strata: Array


def strata_of(data: Samples) -> Array:
    """Each row's stratum, which is 0 throughout in data without strata."""
    return np.zeros(data.n_samples, np.int32) if data.strata is None else data.strata


def stratum_sizes(data: Source) -> Integers:
    return np.array([data.n_samples]) if data.strata is None else np.bincount(data.strata)


def stratum_margins(data: Source) -> Integers:
    """(2, strata, n): how many rows of each stratum have each spin at +1, and how many have it observed."""
    strata = Runs.single(data.n_samples) if data.strata is None else data.strata
    return label_counts(data, strata, data.design.n_strata).swapaxes(1, 2)


def stratum_counts(bits: Words, strata: Array, n_strata: int) -> Floats:
    """(strata, n): how many rows of each stratum have each spin's bit set."""
    if n_strata == 1:
        return count_ones(frozen(bits))[None].astype(float)
    return features.spin_sums(frozen(bits), frozen(strata), n_strata, np.ones(len(strata), np.float32))


def observed_rates(data: Source) -> tuple[Floats, Floats]:
    """The rates of +1 among observed cells: pooled (n,), and in each stratum (strata, n). None is 0 or 1."""
    ones, seen = np.ascontiguousarray(stratum_margins(data))
    pooled = (ones.sum(axis=0) + 0.5) / (seen.sum(axis=0) + 1)
    return pooled, (ones + pooled) / (seen + 1)


@dataclass(frozen=True)
class Terms:
    """The edges (u, v) with u < v, and the rates `centres` (strata, n) about which their terms are centred."""

    u: Integers
    v: Integers
    centres: Floats

    @property
    def size(self) -> int:
        return self.centres.size + len(self.u)

    def joined(self, spins: Floats, edges: Floats) -> Floats:
        """One vector from values for the strata's spins and for the edges."""
        return np.concatenate([spins.ravel(), edges])

    def weights(self, parameters: Floats) -> "sp.csr_array[np.float64]":
        """The symmetric matrix W."""
        n_spins = self.centres.shape[1]
        half = sp.csr_array((parameters[self.centres.size :], (self.u, self.v)), shape=(n_spins, n_spins))
        return (half + half.T).tocsr()

    def thresholds(self, parameters: Floats) -> Floats:
        """Each stratum's t, which takes up the linear part of the centred edge terms."""
        centred, weights = np.split(parameters, [self.centres.size])
        return centred.reshape(self.centres.shape) - features.neighbour_sums(self.centres, self.u, self.v, weights)

    def glauber(self, parameters: Floats) -> ClampedGlauber:
        return ClampedGlauber.from_binary(self.weights(parameters), self.thresholds(parameters))

    def counts(self, rows: Rows) -> Floats:
        """How many rows have each spin of each stratum at 1, and how many have both ends of each edge at 1."""
        n_strata, n_spins = self.centres.shape
        bits = frozen(rows.bits)
        spins = stratum_counts(bits, rows.strata, n_strata)
        if len(self.u) > n_spins**2 / 8:
            return self.joined(spins, overlaps(bits, bits, upper=True)[self.u, self.v])
        return self.joined(spins, features.pair_counts(bits, self.u, self.v).astype(float))

    def shares(self, data: Source, stratum_shares: Floats) -> Floats:
        """The `counts` of all rows of complete data as shares, with its strata weighted to these shares of rows."""
        starts = sample_ranges(data, len(self.u) / 200)
        counts = fold_rows(partial(self._count_strip, data), starts, "moments")["counts"]
        spins, edges = np.split(counts / data.n_samples, [self.centres.size])
        spins = spins.reshape(self.centres.shape)
        added = spins * (stratum_shares * data.n_samples / stratum_sizes(data) - 1)[:, None]
        return self.joined(spins + added, edges + features.crossed_sums(added, self.centres, self.u, self.v) / 2)

    def _count_strip(self, data: Source, rows: range) -> Summary:
        strata = np.zeros(len(rows), np.int32) if data.strata is None else data.strata[rows.start : rows.stop]
        return {"counts": self.counts(Rows(data.block(range(data.n_spins), rows).bits, strata))}

    def centred(self, differences: Floats) -> Floats:
        """A difference between two sets of `counts`, with equal rows in each stratum, as one of centred terms."""
        spins, edges = np.split(differences, [self.centres.size])
        linear = features.crossed_sums(spins.reshape(self.centres.shape), self.centres, self.u, self.v)
        return self.joined(spins, edges - linear)

    def exponents(self, rows: Rows, parameters: Floats) -> Floats:
        """Each row's terms times the parameters, up to a constant for each stratum."""
        weights = parameters[self.centres.size :].astype(np.float32)
        thresholds = self.thresholds(parameters)
        values = features.row_exponents(frozen(rows.bits), frozen(rows.strata), self.u, self.v, thresholds, weights)
        return values[: len(rows.strata)].astype(float)

    def sums(self, rows: Rows, row_weights: Floats) -> Floats:
        """The centred terms, summed over the rows with weights that add up to 0 in each stratum."""
        bits = frozen(rows.bits)
        padded = np.zeros(64 * bits.shape[1], np.float32)
        padded[: len(row_weights)] = row_weights
        spins = features.spin_sums(bits, frozen(rows.strata), len(self.centres), padded)
        return self.centred(self.joined(spins, features.pair_sums(bits, self.u, self.v, padded)))

    def variances(self, shares: Floats, stratum_shares: Floats) -> Floats:
        """Roughly each term's variance, in rows whose `counts` are these shares of their number."""
        spins, both = np.split(shares, [self.centres.size])
        spins = spins.reshape(self.centres.shape)
        rates = spins.sum(axis=0)
        edges = product_variance(rates[self.u], rates[self.v], both)
        return np.maximum(self.joined(spins * (1 - spins / stratum_shares[:, None]), edges), 0)


def product_variance(first: Floats, second: Floats, both: Floats) -> Floats:
    """The variance of the centred product of two 0/1 spins, from their rates and the share of rows with both at 1."""
    covariance = both - first * second
    independent = first * (1 - first) * second * (1 - second)
    return independent + (1 - 2 * first) * (1 - 2 * second) * covariance - covariance**2
