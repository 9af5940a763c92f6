"""Complete rows from incomplete ones, with the missing cells drawn from a model."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from rayising.arrays import Words
from rayising.core.seeds import derive
from rayising.data.ranges import read_range, sample_ranges
from rayising.data.samples import Samples
from rayising.engine.run import each
from rayising.fitting.estimate import Estimate
from rayising.fitting.terms import Rows, observed_rates, strata_of
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.pairs.counts import count_ones
from rayising.sampling.impute import IMPUTATION_SWEEPS, ClampedGlauber, impute

_BIAS_LEFT = 0.02
_MOST_ROUNDS = 12


def completed(data: Samples, glauber: ClampedGlauber, seed: int, copies: int = 1) -> Rows:
    """The rows in their order, `copies` times over, each time with other draws. Complete data come just once."""
    strata = strata_of(data)
    if not data.has_missing:
        return Rows(data.bits, strata)
    starts = sample_ranges(data, IMPUTATION_SWEEPS * glauber.sweep_cost)
    bits = np.hstack(list(each(partial(_fill, data, glauber, seed, starts), copies * len(starts), "missing cells")))
    used = 64 * data.bits.shape[1] * np.arange(copies)[:, None] + np.arange(data.n_samples)
    return Rows(take_samples(bits, used.ravel()), np.tile(strata, copies))


def _fill(data: Samples, glauber: ClampedGlauber, seed: int, starts: range, unit: int) -> Words:
    copy, index = divmod(unit, len(starts))
    first = starts[index]
    strata = None if data.strata is None else data.strata[first : first + starts.step]
    key = derive(seed, "missing cells", copy)
    return impute(glauber, read_range(data, starts, index), key, first // 64, strata=strata)


def worst_missing_share(data: Samples) -> float:
    """The largest share of a column's cells that are missing."""
    return 0.0 if data.observed is None else 1 - int(count_ones(data.observed).min()) / data.n_samples


def missing_notes(data: Samples) -> list[str]:
    """What is assumed of the missing cells, if there are any."""
    if data.observed is None:
        return []
    n_missing = data.n_spins * data.n_samples - int(count_ones(data.observed).sum())
    return [f"{n_missing:,} cells are missing. It is assumed that only observed cells decide which (MAR)."]


def filled_from(data: Samples, glauber: ClampedGlauber, seed: int) -> Samples:
    """The same data without missing cells."""
    return data.replace(bits=completed(data, glauber, seed).bits, observed=None)


def filled_from_rates(data: Samples, seed: int) -> Samples:
    """The same data, with each missing cell drawn at its column's rate in its stratum."""
    no_edges = sp.csr_array((data.n_spins, data.n_spins))
    return filled_from(data, ClampedGlauber.from_binary(no_edges, logit(observed_rates(data)[1])), seed)


def stochastic_em(data: Samples, fit_complete: Callable[[Samples], Estimate], seed: int) -> Estimate:
    """Fit, draw the missing cells from that fit, and fit again, for an estimator that needs complete rows.

    Each round shrinks the bias of the start by about the share of a pair's rows that are incomplete.
    """
    if not data.has_missing:
        return fit_complete(data)
    share = min(2 * worst_missing_share(data), 0.99)
    n_rounds = min(math.ceil(math.log(_BIAS_LEFT) / math.log(share)), _MOST_ROUNDS)
    estimate = fit_complete(filled_from_rates(data, seed))
    for round_ in range(1, n_rounds):
        estimate = fit_complete(filled_from(data, estimate.glauber(), derive(seed, "stochastic EM", round_)))
    return estimate
