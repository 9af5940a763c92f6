"""Telling data from a model's draws without taking the data for an Ising model: learn on half, score on the rest.

This sees what each spin's law given the others hides, such as wrong weights of distant modes, and what pairs hide, such
as a three-spin coupling. Each discriminant is a statistic in a few bins, with the log ratio of their frequencies.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.estimated import Estimated
from rayising.core.model import IsingModel
from rayising.core.seeds import derive, numpy_generator
from rayising.data.rereadable import held
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.views import pick_rows
from rayising.kernels.bits.packing import row_sums
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.mcmc.scaled import exponents
from rayising.kernels.statistics.distance import odd_counts
from rayising.sampling.best_effort import Draws, annealed_rows
from rayising.sampling.chains import edge_arrays
from rayising.stats.quadratic import Quadratic

FEWEST_ROWS = 32
_MOST_ROWS = 2**20
_MOST_CELLS = 2**26
_MOST_SCREENING_ROWS = 2**14
_CHEAP_CELLS = 2**19
"""Small data are compared with up to four draws a row, whose noise then adds little to their own."""
_ENOUGH_ROWS = 1024
_SCREENED_WORDS = 2**24
_MOST_SCREENED = 2**16
_MOST_VOTERS = 256
_VOTING_SHARE = 0.6
"""A product of spins votes if its z is at least this share of the largest."""
_QUANTILES = (0.004, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.996)
_PSEUDO_ROWS = 3
_ROWS_PER_BIN = 8


class Discriminant(NamedTuple):
    """The learnt log ratio of data to model, in the held-out rows of each."""

    name: str
    in_data: Floats
    in_draws: Floats
    temperature_slope: float
    """How fast its mean under the model changes with a factor on the model."""
    divergence: Quadratic
    """The symmetric KL divergence between the two histograms."""

    def z(self, factor_error: float = 0.0) -> float:
        """How clearly it tells them apart, if the model may be scaled by up to 1 +- `factor_error`."""
        gap = self.in_data.mean() - self.in_draws.mean() - abs(self.temperature_slope) * factor_error
        pooled = np.append(self.in_data, self.in_draws).var() * (1 / len(self.in_data) + 1 / len(self.in_draws))
        own = self.in_data.var() / len(self.in_data) + self.in_draws.var() / len(self.in_draws)
        return float(gap / math.sqrt(max(pooled, own, 1e-300)))

    def _bound(self) -> Estimated:
        """The symmetric KL divergence is at least this, by Nguyen, Wainwright and Jordan (2010)."""
        sides = [ratio + 1 - np.exp(-ratio) for ratio in (self.in_data, -self.in_draws)]
        variance = sum(side.var() / len(side) + np.ptp(side) ** 2 / len(side) ** 2 for side in sides)
        return Estimated(sum(side.mean() for side in sides), math.sqrt(variance) + 1e-12)

    def least_divergence(self, risk: float) -> float:
        """A lower limit on the symmetric KL divergence, which is too high with at most this probability."""
        bound = self._bound()
        return float(bound + ndtri(risk) * bound.error)

    def above(self, divergence: float) -> float:
        """The p-value of the hypothesis that it is at most this."""
        bound = self._bound()
        return float(ndtr((divergence - bound) / bound.error))


def some_rows(data: Source, seed: int) -> Samples:
    """As many rows as the discriminants take, in random order."""
    n_rows = min(data.n_samples, _MOST_ROWS, max(_MOST_CELLS // data.n_spins, _ENOUGH_ROWS))
    rng = numpy_generator(seed, "rows to discriminate")
    chosen = pick_rows(data, np.sort(rng.choice(data.n_samples, n_rows, replace=False, shuffle=False)))
    return Samples(take_samples(chosen.bits, rng.permutation(n_rows)), n_rows)


def energies(model: IsingModel, bits: Words, n_rows: int) -> Floats:
    return -exponents(*edge_arrays(model), np.ascontiguousarray(bits.T)).ravel()[:n_rows]


def against_draws(rows: Samples, model: IsingModel, draws: Draws, seed: int) -> list[Discriminant]:
    """`rows` are independent, and in random order."""
    n_draws = max(len(rows), min(4 * len(rows), _CHEAP_CELLS // model.n_spins), 256)
    fresh = held(draws.stream(n_draws, derive(seed, "draws to discriminate")))
    sides = rows, fresh
    by_energy = [energies(model, side.bits, len(side)) for side in sides]
    statistics = {"energy": by_energy, "sum of the spins": [row_sums(side.bits, len(side)) for side in sides]}
    fixed = set(statistics)
    for name, triples in _products(model, len(rows), seed):
        statistics[name] = _votes(sides, triples)
    found = []
    for name, (ours, theirs) in statistics.items():
        learning = np.append(_first_half(ours), _first_half(theirs))
        quantiles = [q for q in _QUANTILES if min(q, 1 - q) * len(learning) >= _ROWS_PER_BIN]
        found.append(
            _binned(name, ours, theirs, np.quantile(learning, quantiles), by_energy[1], is_fixed=name in fixed)
        )
    return found


def against_annealing(rows: Samples, model: IsingModel, budget: float) -> list[Discriminant]:
    """For a model with no sampler. Annealing lags behind the model, so only energies above its own count."""
    if (annealed := annealed_rows(model, budget)) is None:
        return []
    ours = energies(model, rows.bits, len(rows))
    theirs = energies(model, annealed, 64 * annealed.shape[1])
    if np.median(_first_half(ours)) <= np.median(_first_half(theirs)):
        return []
    middle = (np.median(_first_half(ours)) + np.median(_first_half(theirs))) / 2
    return [_binned("energy, against slow annealing", ours, theirs, np.array([middle]), theirs, is_fixed=True)]


def _first_half(values: Array) -> Array:
    return values[: len(values) // 2]


def _binned(
    name: str, ours: Array, theirs: Array, edges: Floats, their_energies: Floats, *, is_fixed: bool
) -> Discriminant:
    """A value that is an edge has a bin of its own. A statistic that `is_fixed` was not learnt from any row."""
    edges = np.unique(edges.astype(np.float32))
    bins = [
        np.searchsorted(edges, values.astype(np.float32)) + np.searchsorted(edges, values.astype(np.float32), "right")
        for values in (ours, theirs)
    ]
    counts = np.array([np.bincount(_first_half(own), minlength=2 * len(edges) + 1) for own in bins])
    shares = counts / counts.sum(axis=1, keepdims=True) + _PSEUDO_ROWS / counts.sum(axis=1).min()
    ratios = np.log(shares[0] / shares[1])
    in_data, in_draws = (ratios[own[len(own) // 2 :]] for own in bins)
    slope = float(np.cov(ratios[bins[1]], their_energies)[0, 1])
    unused = [np.bincount(own[0 if is_fixed else len(own) // 2 :], minlength=len(ratios)) for own in bins]
    return Discriminant(name, in_data, in_draws, slope, _divergence(np.array(unused)))


def _divergence(counts: Integers) -> Quadratic:
    """Between the two histograms (2, bins). Chance alone makes it a chi-square variable, in units of `unit`."""
    sizes = counts.sum(axis=1)
    unit = float((1 / sizes).sum())
    shares = counts / sizes[:, None]
    smoothed = shares + 0.5 / sizes.min()
    plain = float((shares[0] - shares[1]) @ np.log(smoothed[0] / smoothed[1]))
    freedom = np.count_nonzero(counts.sum(axis=0)) - 1
    return Quadratic(plain - freedom * unit, 2 * freedom * unit**2, unit)


def _products(model: IsingModel, n_rows: int, seed: int) -> Iterator[tuple[str, Integers]]:
    """The spins, pairs and triplets to screen, as (any, 3), padded with spin number n. Past a limit, a choice."""
    n_spins = model.n_spins
    most = max(min(_SCREENED_WORDS // -(-min(n_rows // 2, _MOST_SCREENING_ROWS) // 64), _MOST_SCREENED), 4 * n_spins)
    rng = numpy_generator(seed, "products to screen")
    for size, name in enumerate(("spins", "pairs", "triplets")[:n_spins], 1):
        if math.comb(n_spins, size) <= most:
            chosen = _all_subsets(n_spins, size)
        else:
            # Half are a spin and some of its neighbours, and half are any spins.
            chosen = rng.integers(n_spins, size=(most, size))
            degrees = np.diff(model.couplings.indptr)[chosen[:, 0]]
            near = np.flatnonzero(degrees[: most // 2] > 0)
            places = rng.integers(degrees[near, None], size=(len(near), size - 1))
            chosen[near, 1:] = model.couplings.indices[model.couplings.indptr[chosen[near, :1]] + places]
        yield name, np.pad(chosen, ((0, 0), (0, 3 - size)), constant_values=n_spins)


@lru_cache(maxsize=8)
def _all_subsets(n_spins: int, size: int) -> Integers:
    subsets = np.arange(n_spins)[:, None]
    for _ in range(size - 1):
        shorter, last = np.nonzero(subsets[:, -1:] < np.arange(n_spins))
        subsets = np.column_stack([subsets[shorter], last])
    return frozen(subsets)


def _votes(sides: tuple[Samples, Samples], triples: Integers) -> list[Array]:
    """In each row, how many of the products that differ most in the first halves take the data's side."""
    padded = [np.vstack([side.bits, np.zeros_like(side.bits[:1])]) for side in sides]
    sizes = np.array([min(len(side) // 2, _MOST_SCREENING_ROWS) for side in sides])
    halves = [take_samples(bits, np.arange(size)) for bits, size in zip(padded, sizes, strict=True)]
    counts = np.array([odd_counts(half, triples) for half in halves])
    pooled = (counts.sum(axis=0) + 2) / (sizes.sum() + 4)
    z = (counts[0] / sizes[0] - counts[1] / sizes[1]) / np.sqrt(pooled * (1 - pooled))
    voters = np.flatnonzero(abs(z) >= _VOTING_SHARE * abs(z).max())
    voters = voters[np.argsort(-abs(z[voters]), kind="stable")[:_MOST_VOTERS]]
    flips = np.where(z[voters] < 0, ~np.uint64(0), np.uint64(0))[:, None]
    return [
        row_sums(np.bitwise_xor.reduce(bits[triples[voters]], axis=1) ^ flips, len(side))
        for bits, side in zip(padded, sides, strict=True)
    ]
