"""Fresh draws from a fitted model, in independent groups that each have the data's strata in the data's shares.

They start from the sampler of `ri.sample`, which knows nothing of the data and so finds any phase that the fit
overlooked. Its rows can be dear, so Glauber sweeps, which keep the law, make more rows of each.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from rayising.arrays import Array, Integers, Words
from rayising.core.seeds import derive
from rayising.data.samples import Samples
from rayising.engine.run import each
from rayising.fitting.estimate import Estimate
from rayising.kernels.bits.reorder import take_samples
from rayising.sampling.choose import BUDGET, checked_sampler
from rayising.sampling.glauber import Sampler
from rayising.sampling.impute import ClampedGlauber

N_GROUPS = 8
_FEWEST_ROWS = 2**13
_MOST_CELLS = 2**28
"""Limits on a group, which otherwise has twice the data's rows."""
_SAMPLER_NANOSECONDS = 2e7
"""What a group's starts may cost, unless one word of them costs more."""
_SAMPLED_STRATA = 8
_SETTLING_SWEEPS = 100


@dataclass(frozen=True)
class DrawPlan:
    """How to draw from one estimate."""

    samplers: dict[int, Sampler]
    """For the largest strata, largest first. The others start from its draws, and take sweeps to settle."""
    glauber: ClampedGlauber
    strata: Array
    """Each chain's stratum, in rising order."""
    n_draws: int
    seed: int

    def groups(self, spacing: int) -> list[Samples]:
        """N_GROUPS groups of rows, with this many sweeps between two rows of a chain."""
        return list(each(partial(_group, self, spacing), N_GROUPS, "draws from the fit", most=1))


def plan_draws(estimate: Estimate, sizes: Integers, seed: int) -> DrawPlan:
    """For data whose strata have these sizes. It raises `MixingError` where `ri.sample` would."""
    largest = np.argsort(-sizes, kind="stable")[:_SAMPLED_STRATA].tolist()
    samplers = {stratum: checked_sampler(estimate.model(stratum), "auto", BUDGET)[0] for stratum in largest}
    n_spins = estimate.thresholds.shape[1]
    n_rows = min(max(2 * int(sizes.sum()), _FEWEST_ROWS), _MOST_CELLS // n_spins)
    chains = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    if len(sizes) == 1:
        chains = np.zeros(64 * _affordable_words(samplers[0], n_rows), np.int32)
    return DrawPlan(samplers, estimate.glauber(), chains, math.ceil(n_rows / len(chains)), seed)


def _affordable_words(sampler: Sampler, n_rows: int) -> int:
    return max(1, min(-(-n_rows // 64), int(_SAMPLER_NANOSECONDS / (64 * max(sampler.cost, 1.0)))))


def _starts(plan: DrawPlan, key: int) -> Words:
    """A draw of its stratum's sampler for each chain. Chains share draws where those are dear."""
    pools: list[Words] = []
    index = np.empty(len(plan.strata), np.int64)
    offset = 0
    for stratum, sampler in plan.samplers.items():
        chains = np.flatnonzero(plan.strata == stratum) if pools else np.arange(len(index))
        n_words = _affordable_words(sampler, len(chains))
        pools.append(sampler.draw(derive(key, "stratum", stratum), range(n_words)))
        index[chains] = offset + np.arange(len(chains)) % (64 * n_words)
        offset += 64 * n_words
    return take_samples(np.hstack(pools), index)


def _group(plan: DrawPlan, spacing: int, group: int) -> Samples:
    key = derive(plan.seed, "fresh draws", spacing, group)
    bits = _starts(plan, key)
    if plan.strata[-1] >= len(plan.samplers):
        bits = plan.glauber.run(bits, derive(key, "settling"), 0, spacing=_SETTLING_SWEEPS, strata=plan.strata)[:, 0]
    draws = plan.glauber.run(bits, key, 0, spacing=spacing, n_draws=plan.n_draws, strata=plan.strata)
    used = 64 * bits.shape[1] * np.arange(plan.n_draws)[:, None] + np.arange(len(plan.strata))
    strata = np.tile(plan.strata, plan.n_draws) if plan.strata[-1] else None
    return Samples(take_samples(draws.reshape(len(bits), -1), used.ravel()), used.size, strata=strata)
