"""log Z by annealing from independent coins to the model, and back from draws of it.

The forward runs tend to fall short of log Z and the backward runs to overshoot it (Grosse, Ghahramani and Adams 2015).
The runs are made slower until the two nearly meet, and Bennett's acceptance ratio then joins them. A phase that only
one direction knows of keeps them apart.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from rayising.arrays import Floats, Words
from rayising.core.errors import MixingError
from rayising.core.estimated import Estimated
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.engine.run import each
from rayising.kernels.mcmc.annealing import anneal
from rayising.kernels.mcmc.scaled import PackedModel
from rayising.sampling.chains import random_start, scaled_sweep_cost, tempering
from rayising.sampling.diagnosed import check_coupling_sums
from rayising.sampling.glauber import Sampler

_WORDS = 16
_FIRST_SWEEPS = 256
_MOST_GAP = 2.0
"""How far apart the mean log weights of the two directions may be, in nats."""
_GOOD_GAP = 0.5
_CHEAP_NANOSECONDS = 3e8
"""Runs that cost less than this in all are made slower still, until the gap is good."""
_MOST_DISAGREEMENT = 4.0
"""In standard errors, between the estimates of the two directions."""


@dataclass(frozen=True)
class _Runs:
    """For each run, what it says of log Z less n log 2."""

    forward: Floats
    backward: Floats

    @property
    def gap(self) -> float:
        return float(self.backward.mean() - self.forward.mean())

    @property
    def disagreement(self) -> float:
        ahead = _log_mean(self.forward)
        back = _log_mean(-self.backward)
        return abs(ahead + back) / (math.hypot(ahead.error, back.error) + 1e-6)

    def bridged(self) -> Estimated:
        """Bennett's (1976) estimate, for equally many runs each way."""

        def shares(value: float) -> tuple[Floats, Floats]:
            return expit(self.forward - value), expit(value - self.backward)

        both = np.append(self.forward, self.backward)
        value = brentq(lambda value: np.subtract(*shares(value)).sum(), both.min() - 1, both.max() + 1)
        variance = sum(side.var(ddof=1) / side.mean() ** 2 / len(side) for side in shares(value))
        return Estimated(value, math.sqrt(variance))


def _log_mean(log_weights: Floats) -> Estimated:
    value = float(logsumexp(log_weights)) - math.log(len(log_weights))
    return Estimated(value, np.exp(log_weights - value).std(ddof=1) / math.sqrt(len(log_weights)))


def annealed_log_partition(model: IsingModel, sampler: Sampler, seed: int, budget: float) -> Estimated:
    """`sampler` draws from the model. `budget` is in nominal seconds."""
    check_coupling_sums(model, "annealing")
    ladder = tempering(model).tuned()
    key = derive(seed, "annealing", 0)
    starts = list(each(partial(_draw_word, sampler, key), _WORDS, "draws", most=1))
    sweep_cost = 2 * 64 * _WORDS * scaled_sweep_cost(ladder.model)
    left = budget * 1e9
    sweeps = _FIRST_SWEEPS
    failure = "even the shortest runs are past the budget"
    while (cost := sweeps * sweep_cost) <= left:
        left -= cost
        # The rungs are equally far apart in thermodynamic length, which is also the best pace for annealing.
        coldness = np.interp(np.linspace(0, 1, sweeps), np.linspace(0, 1, len(ladder.coldness)), ladder.coldness)
        unit = partial(_both_ways, ladder.model, coldness, starts, derive(seed, "annealing", sweeps))
        runs = _Runs(*np.hstack(list(each(unit, _WORDS, "annealing", most=1))))
        may_improve = runs.gap > _GOOD_GAP and 2 * cost <= min(left, _CHEAP_NANOSECONDS)
        if runs.gap <= _MOST_GAP and runs.disagreement <= _MOST_DISAGREEMENT and not may_improve:
            found = runs.bridged()
            return Estimated(model.n_spins * math.log(2) + found, found.error)
        failure = (
            f"after {sweeps:,} sweeps, runs towards the model and back from it are {runs.gap:.3g} nats apart, "
            f"and their estimates differ by {runs.disagreement:.3g} standard errors"
        )
        sweeps *= 2
    raise MixingError(f"No trustworthy log Z: {failure}. Raise budget= from {budget:g}, or warm the model.")


def _draw_word(sampler: Sampler, key: int, word: int) -> Words:
    return sampler.draw(key, range(word, word + 1))[:, 0]


def _both_ways(model: PackedModel, coldness: Floats, starts: list[Words], key: int, word: int) -> Floats:
    """(2, 64): the runs that start from coins, and those that start from draws of the model."""
    spins, state = random_start(len(starts[word]), key, word)
    best = np.empty_like(spins)
    forward, _ = anneal(model, coldness, spins, state, best)
    backward, _ = anneal(model, coldness[::-1].copy(), starts[word].copy(), state, best)
    return np.array([forward, -backward])
