"""Maximum likelihood by summing over all states."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logit

from rayising.arrays import Integers, Words, frozen
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.data.folding import fold_rows
from rayising.data.patterns import Tabulation
from rayising.data.ranges import row_ranges
from rayising.data.source import Source
from rayising.engine.run import Summary
from rayising.fitting.estimate import RUNAWAY, Estimate, NotConverged, prior_notes
from rayising.fitting.terms import observed_rates
from rayising.kernels.bits.hashing import weighted_sums
from rayising.kernels.regression import likelihood
from rayising.scan.tiles import whole_tile

MAX_EXACT_SPINS = 20
_MAX_EM_STEPS = 2000
_MOST_PATTERNS = 2**22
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
    def of(cls, data: Source) -> Self:
        """Past _MOST_PATTERNS, only one more is kept."""
        if not data.has_missing and data.n_samples >= 2**data.n_spins:
            counts = Tabulation.of(data, [range(data.n_spins)]).counts()[0]
            states = np.flatnonzero(counts)
            return cls(states, np.zeros_like(states), counts[states])
        found = fold_rows(partial(_count_strip, data), row_ranges(data.n_samples, data.n_spins), "patterns", _merge)
        unseen, states = np.divmod(found["codes"], 2**data.n_spins)
        return cls(states, unseen, found["repeats"])

    @property
    def n_completions(self) -> int:
        """The states that one E step visits."""
        return int((1 << np.bitwise_count(self.unseen).astype(np.int64)).sum())


def _count_strip(data: Source, rows: range) -> Summary:
    bits, observed, n_rows = data.block(range(data.n_spins), rows)
    codes = _states(bits, n_rows)
    if observed is not None:
        everything = 2**data.n_spins - 1
        unseen = everything ^ _states(observed, n_rows)
        codes = (codes | unseen << data.n_spins)[unseen != everything]
    codes, repeats = np.unique(codes, return_counts=True)
    return {"codes": codes, "repeats": repeats}


def _merge(left: Summary, right: Summary) -> Summary:
    codes = np.concatenate([left["codes"], right["codes"]])
    order = np.argsort(codes, kind="stable")  # Of two sorted runs, this is a merge.
    firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    repeats = np.add.reduceat(np.concatenate([left["repeats"], right["repeats"]])[order], firsts)
    return {"codes": codes[order[firsts]][: _MOST_PATTERNS + 1], "repeats": repeats[: _MOST_PATTERNS + 1]}


def _states(bits: Words, n_samples: int) -> Integers:
    return weighted_sums(frozen(bits), frozen(1 << np.arange(len(bits), dtype=np.uint64)))[:n_samples].view(np.int64)


def is_quick(data: Source) -> bool:
    """Whether `exact_fit` takes these data, and EM would need few and cheap steps for their missing cells."""
    if data.n_spins > MAX_EXACT_SPINS or data.design.n_strata > 1:
        return False
    if not data.has_missing:
        return True
    together = whole_tile(data).tables.total[np.triu_indices(data.n_spins)].min()
    return together >= _LEAST_SHARE_TOGETHER * data.n_samples and Patterns.of(data).n_completions <= _QUICK_COMPLETIONS


def exact_fit(data: Source, ridge: float) -> Estimate:
    """The maximum of the likelihood of the observed cells, less ridge / 2 * W^2. Missing cells take EM steps."""
    patterns = Patterns.of(data)
    if len(patterns.states) > _MOST_PATTERNS:
        raise InputError(f"The exact fit takes at most {_MOST_PATTERNS:,} distinct rows. Leave out {say('method')}.")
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
