"""Rows to compare data with, from whichever sampler a model allows within a budget."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from rayising.arrays import Floats, Words
from rayising.core.errors import InputError, MixingError
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.engine.run import each
from rayising.kernels.mcmc.annealing import anneal
from rayising.kernels.mcmc.scaled import PackedModel
from rayising.sampling.chains import packed_model, random_start, scaled_sweep_cost
from rayising.sampling.choose import checked_sampler, trusted_sampler
from rayising.sampling.glauber import Sampler
from rayising.sampling.stream import Stream
from rayising.sampling.structure import MAX_FLOAT32_PULL, abs_coupling_sums, cached, clip_fields

_FEWEST_DRAWS = 256
_ANNEALED_WORDS = 2
_ANNEALING_SHARE = 0.2
_SWEEPS_PER_SPIN = 32


@dataclass(frozen=True)
class Draws:
    """A sampler that can vouch for its rows. If it rests on diagnostics, it draws no more than `most` at a time."""

    sampler: Sampler
    n_spins: int
    most: float = math.inf

    @property
    def is_diagnosed(self) -> bool:
        return math.isfinite(self.most)

    def stream(self, n_rows: int, key: int) -> Stream:
        return Stream(self.sampler, key, range(self.n_spins), int(min(n_rows, self.most)), {})


def best_draws(model: IsingModel, budget: float) -> Draws | None:
    """`budget` is in nominal seconds: for the trials of each diagnosed chain, and again for its draws."""
    if trusted := trusted_sampler(model):
        return Draws(trusted[0], model.n_spins)
    try:
        sampler, _ = checked_sampler(model, "auto", budget)
    except (MixingError, InputError):
        return None
    return Draws(sampler, model.n_spins, max(1e9 * budget / sampler.cost, _FEWEST_DRAWS))


def annealed_rows(model: IsingModel, budget: float) -> Words | None:
    """The ends of slow coolings to the model's temperature, or None if its couplings are too large for that.

    They lag behind the model, so their energies are too high if anything. Their keys are fixed.
    """

    def work() -> Words | None:
        if abs_coupling_sums(model).max() > MAX_FLOAT32_PULL:
            return None
        packed = packed_model(clip_fields(model))
        affordable = _ANNEALING_SHARE * 1e9 * budget / (64 * _ANNEALED_WORDS * scaled_sweep_cost(packed))
        sweeps = int(np.clip(affordable, 16, _SWEEPS_PER_SPIN * model.n_spins))
        typical_pull = math.sqrt((model.couplings.data**2).sum() / model.n_spins)
        coldness = np.geomspace(0.5 / max(typical_pull, 1.0), 1, sweeps)
        coldness = np.append(coldness, np.ones(sweeps // 8 + 1))
        return np.column_stack(list(each(partial(_cool, packed, coldness), _ANNEALED_WORDS, "annealing", most=1)))

    return cached(model, ("annealed rows", budget), work)


def _cool(model: PackedModel, coldness: Floats, word: int) -> Words:
    spins, state = random_start(len(model.graph[3]), derive(0, "annealed rows"), word)
    anneal(model, coldness, spins, state, np.empty_like(spins))
    return spins
