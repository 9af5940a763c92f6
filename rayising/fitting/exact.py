"""Maximum likelihood by summing over all states."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from rayising.arrays import Integers, Words
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.fitting.estimate import RUNAWAY, Estimate, NotConverged, prior_notes
from rayising.fitting.terms import observed_rates, strata_of
from rayising.kernels.bits.packing import unpack
from rayising.kernels.regression import likelihood
from rayising.scan.tiles import overlaps

MAX_EXACT_SPINS = 20
_MAX_EM_STEPS = 2000
_QUICK_COMPLETIONS = 2**22
_LEAST_SHARE_TOGETHER = 0.2


def model_terms(n_spins: int) -> Integers:
    """The sets of spins that have a parameter, in the order of `kernels.regression.likelihood`."""
    return np.array([1 << u | 1 << v for u in range(n_spins) for v in (u, *range(u))])


class Patterns(NamedTuple):
    """The distinct rows that have an observed cell: their states, their sets of missing spins, and their repeats."""

    states: Integers
    unseen: Integers
    repeats: Integers

    @classmethod
    def of(cls, data: Samples) -> Self:
        everything = 2**data.n_spins - 1
        codes = _states(data.bits, data.n_samples)
        if data.observed is not None:
            unseen = everything ^ _states(data.observed, data.n_samples)
            codes = (codes | unseen << data.n_spins)[unseen != everything]
        codes, repeats = np.unique(codes, return_counts=True)
        return cls(codes & everything, codes >> data.n_spins, repeats)

    @property
    def n_completions(self) -> int:
        """The states that one E step visits."""
        return int((1 << np.bitwise_count(self.unseen).astype(np.int64)).sum())


def _states(bits: Words, n_samples: int) -> Integers:
    return np.asarray(np.einsum("ku,u->k", unpack(bits, n_samples), 1 << np.arange(len(bits))))


def is_quick(data: Samples) -> bool:
    """Whether `exact_fit` takes these data, and EM would need few and cheap steps for their missing cells."""
    if data.n_spins > MAX_EXACT_SPINS or strata_of(data).any():
        return False
    if data.observed is None:
        return True
    together = overlaps(data.observed, data.observed).min()
    return together >= _LEAST_SHARE_TOGETHER * data.n_samples and Patterns.of(data).n_completions <= _QUICK_COMPLETIONS


def exact_fit(data: Samples, ridge: float) -> Estimate:
    """The maximum of the likelihood of the observed cells, less ridge / 2 * W^2. Missing cells take EM steps."""
    patterns = Patterns.of(data)
    terms = model_terms(data.n_spins)
    single = np.bitwise_count(terms) == 1
    parameters = np.zeros(len(terms))
    parameters[single] = logit(observed_rates(data)[0])
    weights = np.zeros(max(2**data.n_spins, likelihood.SMALLEST_TABLE))
    table = np.empty_like(weights)
    factor = np.empty((len(terms), len(terms)))
    likelihood.fill_weights(parameters, weights)
    total_steps = 0
    for _ in range(_MAX_EM_STEPS):
        log_weight = likelihood.spread_rows(*patterns, weights, table)
        counts = likelihood.superset_sums(table)
        sums, n_steps, next_step, gain = likelihood.maximise(counts, terms, ridge, 1e-9, parameters, weights, factor)
        total_steps += n_steps
        if n_steps < 0 or (not ridge and next_step >= RUNAWAY):
            break
        if n_steps == 0:
            u, v = np.tril_indices(data.n_spins, -1)
            return Estimate(
                edges=(v, u, parameters[~single]),
                thresholds=parameters[single][None],
                n_steps=total_steps,
                gradient=math.sqrt(2 * abs(gain)),
                log_likelihood=log_weight - patterns.repeats.sum() * math.log(sums[0]),
                notes=prior_notes(data),
            )
    if not ridge:
        raise NotConverged(f"Without a prior these data have no finite fit. Leave out {say('prior')}.")
    raise NotConverged(f"The exact fit did not converge. Use {say('method', 'moment-matching')}.")
