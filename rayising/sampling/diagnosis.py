"""Trial runs from dispersed starts, doubled in length until they show how many sweeps a row needs."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rayising.arrays import Array, Words
from rayising.core.errors import MixingError
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.engine.run import each
from rayising.kernels.bits.packing import row_sums
from rayising.kernels.mcmc.scaled import exponents
from rayising.sampling.chains import Chain, Trace, edge_arrays, random_start
from rayising.sampling.convergence import rhat_and_ess, rhat_noise, worst_binary_rhat
from rayising.sampling.search import LowState, exponent_bound, lowest_energy, tolerance
from rayising.sampling.starts import landmarks, strongest_forest

_DRAWS = 16
_SCREENING_WORDS, _CONFIRMING_WORDS = 1, 4
_NOISE_ALLOWED = 2.4
"""Standard deviations of R-hat above 1, which makes its limit 1.01 on the 256 confirming chains."""
_LEAST_ESS_SHARE = 0.5
_MOST_STALE = 0.005
_LEAST_SPACINGS = 4
_MOST_MEMORY = 1e-6
_SEARCH_SHARE = 0.25
_NOTABLE = 0.01
"""The probability from which one state must show among the draws."""
_MOST_SHORTFALL = 20
"""The factor by which it may show too seldom, since Z is rough."""
_ALL = ~np.uint64(0)


@dataclass(frozen=True)
class _Verdict:
    objection: str | None
    spacings: int
    figures: dict[str, Any]
    exponents: Array
    log_partition: float | None

    def probability(self, state: LowState) -> float:
        """The state's weight over the Z that the chains found, if they can tell. It may be far above 1."""
        return 0.0 if self.log_partition is None else math.exp(min(state.exponent - self.log_partition, 700))

    def overlooks(self, state: LowState) -> bool:
        """Whether the draws reach the state's energy far less often than its weight demands."""
        reached = np.mean(self.exponents >= state.exponent - tolerance(state.exponent))
        probability = self.probability(state)
        return bool(probability > _NOTABLE and reached < min(probability, 1) / _MOST_SHORTFALL)


def _spacings_to_forget(ess_share: float) -> int:
    """How many spacings a row needs for the correlation that is left between two draws to die away."""
    correlation = (1 - ess_share) / (1 + ess_share)
    return next((count for count in range(_LEAST_SPACINGS, _DRAWS) if correlation**count <= _MOST_MEMORY), _DRAWS)


def _run(chain: Chain, states: Array, spacing: int, key: int, word: int) -> Trace:
    """Five lanes start at each of `states` and five at its negative; the others start at random."""
    start, generator = random_start(chain.n_spins, key, word)
    for index, state in enumerate([*states, *~states]):
        lanes = np.uint64(0b11111 << 5 * index)
        start = np.where(state, start | lanes, start & ~lanes)
    return chain.run(start, generator, spacing, _DRAWS)


class _Trials:
    """Runs of one chain on one model. Each also starts from the lowest energy that any before it has seen."""

    def __init__(self, model: IsingModel, chain: Chain) -> None:
        self.chain = chain
        self.edges = edge_arrays(model)
        forest = strongest_forest(model)
        fixed = landmarks(model, forest)
        spins = np.arange(model.n_spins)
        self.states = np.vstack([fixed, fixed[-1]])
        self.best = -math.inf
        self.pairs = np.append(forest[0], spins), np.append(forest[1], np.roll(spins, 1))

    def consider(self, state: LowState) -> None:
        """Start later chains from this state too, if its energy is the lowest so far."""
        if state.exponent > self.best:
            self.states = np.vstack([self.states[:-1], state.spins])
            self.best = state.exponent

    def judge(self, spacing: int, n_words: int) -> _Verdict:
        unit = partial(_run, self.chain, self.states, spacing, derive(0, "trial", spacing, n_words))
        traces = list(each(unit, n_words, "trial chains", most=1))
        draws = np.stack([trace.draws for trace in traces], axis=2)
        summaries = [self._exponents(traces), *(self._distances(draws, state) for state in self.states)]
        rhats, sizes = zip(*map(rhat_and_ess, summaries), strict=True)
        local = max(worst_binary_rhat(draws), worst_binary_rhat(draws[:, self.pairs[0]] ^ draws[:, self.pairs[1]]))
        renewed = np.mean([trace.stale for trace in traces], axis=0) <= _MOST_STALE
        n_chains = 64 * n_words
        noise = rhat_noise(_DRAWS, n_chains)
        luckiest = math.sqrt(2 * math.log(3 * self.chain.n_spins))
        objection = None
        if max(rhats) > 1 + _NOISE_ALLOWED * noise:
            objection = f"R-hat is {max(rhats):.3g}"
        elif local > 1 + (_NOISE_ALLOWED + luckiest) * noise:
            objection = f"R-hat is {local:.3g} for one spin or pair"
        elif min(sizes) < _LEAST_ESS_SHARE * _DRAWS * n_chains:
            objection = f"{_DRAWS * n_chains:,} draws are worth {min(sizes):,.0f}"
        elif not renewed[-1]:
            objection = "some replicas have never reached the hottest rung"
        figures = {"rhat": round(max(rhats), 4), "local_rhat": round(local, 4), "ess": round(min(sizes))}
        figures |= {"trial_chains": n_chains, "trial_draws": _DRAWS * n_chains, "trial_sweeps": _DRAWS * spacing}
        spacings = max(_spacings_to_forget(min(sizes) / (_DRAWS * n_chains)), 1 + int(np.argmax(renewed)))
        estimates = [trace.log_partition for trace in traces if trace.log_partition is not None]
        return _Verdict(objection, spacings, figures, summaries[0], float(np.mean(estimates)) if estimates else None)

    def _exponents(self, traces: list[Trace]) -> Array:
        found = np.hstack([exponents(*self.edges, trace.draws) for trace in traces])
        draw, chain = divmod(int(found.argmax()), found.shape[1])
        lowest = traces[chain // 64].draws[draw] >> np.uint64(chain % 64) & np.uint64(1)
        self.consider(LowState(lowest > 0, float(found.max())))
        return found

    @staticmethod
    def _distances(draws: Words, state: Array) -> Array:
        return np.array([row_sums(draw ^ (state[:, None] * _ALL), 64 * draws.shape[2]) for draw in draws], float)


def diagnose(
    model: IsingModel, chain: Chain, budget: float, max_spacing: float = math.inf
) -> tuple[int, dict[str, Any]]:
    """The sweeps for one row, and the figures behind them. `budget` is in nanoseconds, as the chain counts them.

    The trials have their own fixed keys, so the outcome belongs to the model and not to a seed.
    """
    search_budget = _SEARCH_SHARE * budget
    spacing = 2
    trials = None
    lowest = None
    word_cost = 64 * _DRAWS * chain.sweep_cost
    failure = "even its shortest trial is past the budget"
    while spacing <= max_spacing and (_SCREENING_WORDS + _CONFIRMING_WORDS) * spacing * word_cost <= budget:
        trials = trials or _Trials(model, chain)
        for n_words in (_SCREENING_WORDS, _CONFIRMING_WORDS):
            budget -= n_words * spacing * word_cost
            if (verdict := trials.judge(spacing, n_words)).objection:
                break
        if verdict.objection:
            failure = f"after {_DRAWS * spacing:,} sweeps from dispersed starts, {verdict.objection}"
            spacing *= 2
            continue
        # The chains agree. They may all have missed the same state, if any state can weigh enough.
        if verdict.log_partition is None or exponent_bound(model) < verdict.log_partition + math.log(_NOTABLE):
            return verdict.spacings * spacing, verdict.figures
        first_search = lowest is None
        decisive = verdict.log_partition + math.log(_MOST_SHORTFALL)
        lowest = lowest or lowest_energy(model, search_budget, decisive)
        if not verdict.overlooks(lowest):
            return verdict.spacings * spacing, verdict.figures
        failure = (
            f"a search found a state that the chains miss, with {verdict.probability(lowest):.2g} times the weight "
            "of all that they reach"
        )
        if lowest.exponent >= decisive or not first_search:
            break
        trials.consider(lowest)  # It is no heavier than the rest, so longer chains that start there may do.
        spacing *= 2
    raise MixingError(failure)
