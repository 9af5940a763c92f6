"""log Z, entropy and likelihood: exact within the reach of elimination, and estimated with errors beyond it."""

import math
from functools import partial

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.estimated import Estimated
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.ranges import read_range, sample_ranges
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.engine.run import Summary, add, each, fold
from rayising.kernels.bits.packing import all_up
from rayising.kernels.elimination.missing_spins import sum_out
from rayising.kernels.mcmc.scaled import exponents
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.tails.conditional_independence import pair_tables
from rayising.sampling.bridging import annealed_log_partition
from rayising.sampling.chains import edge_arrays
from rayising.sampling.choose import checked_sampler
from rayising.sampling.exact import exact_log_partition, exact_moments
from rayising.sampling.glauber import Sampler
from rayising.sampling.impute import ClampedGlauber
from rayising.sampling.structure import cached

_ENERGY_WORDS = 16
_ENERGY_DRAWS = 256
_MOST_ENUMERATED = 10


def estimate_log_partition(model: IsingModel, seed: int, budget: float) -> Estimated:
    if (exact := exact_log_partition(model)) is not None:
        return Estimated(exact)

    def work() -> Estimated:
        return annealed_log_partition(model, checked_sampler(model, "auto", budget)[0], seed, budget)

    return cached(model, ("annealed log partition", seed, budget), work)


def estimate_entropy(model: IsingModel, seed: int, budget: float) -> Estimated:
    """log Z less the mean exponent."""
    log_partition = estimate_log_partition(model, seed, budget)
    u, v, couplings = model.edges
    spins = np.arange(model.n_spins)
    moments = exact_moments(model, np.append(spins, u), np.append(np.full(len(spins), -1), v))
    if moments is not None:
        mean = float(np.append(model.fields, couplings) @ moments)
        return Estimated(max(log_partition - mean, 0.0), log_partition.error)
    sampler = checked_sampler(model, "auto", budget)[0]
    unit = partial(_mean_exponents, model, sampler, derive(seed, "entropy"))
    means = np.concatenate(list(each(unit, _ENERGY_WORDS, "energies", most=1)))
    error = math.hypot(log_partition.error, means.std(ddof=1) / math.sqrt(len(means)))
    return Estimated(log_partition - means.mean(), error)


def _mean_exponents(model: IsingModel, sampler: Sampler, key: int, word: int) -> Floats:
    """Along each of 64 Glauber chains that start at independent draws, and so are independent."""
    start = sampler.draw(key, range(word, word + 1))
    draws = ClampedGlauber.of(model).run(start, derive(key, "chains"), word, spacing=1, n_draws=_ENERGY_DRAWS)
    return np.asarray(exponents(*edge_arrays(model), np.ascontiguousarray(draws[:, :, 0].T)).mean(axis=0))


def estimate_log_likelihood(model: IsingModel, data: Source, order: Integers, seed: int, budget: float) -> Estimated:
    """The mean over the rows of the log probability of their observed cells. Spin u is column `order[u]`."""
    log_partition = estimate_log_partition(model, seed, budget)
    starts = sample_ranges(data, (4 * model.n_spins + model.couplings.nnz) / (1 if data.has_missing else 100))
    unit = partial(_log_weights, model, data, order, starts, seed, budget)
    total, variance = fold(unit, add, len(starts), "likelihood")["sums"]
    error = math.hypot(log_partition.error, math.sqrt(variance) / data.n_samples)
    return Estimated(total / data.n_samples - log_partition, error)


def _log_weights(
    model: IsingModel, data: Source, order: Integers, starts: range, seed: int, budget: float, index: int
) -> Summary:
    """The sum over some rows of their log weights, and its Monte Carlo variance."""
    bits, observed, n_rows = read_range(data, starts, index)
    sums = np.array([_summed_exponents(model, bits, observed, n_rows, order), 0.0])
    if observed is None:
        return {"sums": sums}
    spins = Samples(bits, n_rows, observed=observed).to_numpy()[:, order]
    couplings = model.couplings
    graph = couplings.indptr.astype(np.int64), couplings.indices.astype(np.int64), frozen(couplings.data)
    is_left = np.zeros(n_rows, bool)
    sums[0] += sum_out(*graph, frozen(model.fields), frozen(spins), _MOST_ENUMERATED, is_left)
    incomplete, repeats = np.unique(spins[is_left], axis=0, return_counts=True)
    for number, (row, count) in enumerate(zip(incomplete, repeats, strict=True)):
        found = _summed_out(model, row, derive(seed, "missing cells", index, number), budget)
        sums += count * found, (count * found.error) ** 2
    return {"sums": sums}


def _summed_exponents(model: IsingModel, bits: Words, observed: Words | None, n_rows: int, order: Integers) -> float:
    """From counts of bits. A missing cell is 0, and so adds nothing."""
    u, v, couplings = model.edges
    seen = frozen(all_up(n_rows) if observed is None else observed)
    both, a, b, k = pair_tables(frozen(bits), seen, order[u].astype(np.int64), order[v].astype(np.int64)).T
    spin_sums = 2 * count_ones(bits) - count_ones(seen)
    return float(couplings @ (k - 2 * (a + b - 2 * both)) + model.fields @ spin_sums[order])


def _summed_out(model: IsingModel, row: Array, seed: int, budget: float) -> Estimated:
    """log Z of the row's missing spins, in the fields that its observed spins exert."""
    missing = np.flatnonzero(row == 0)
    couplings = model.couplings[missing]
    fields = model.fields[missing] + couplings @ row
    return estimate_log_partition(IsingModel(couplings[:, missing], fields), seed, budget)
