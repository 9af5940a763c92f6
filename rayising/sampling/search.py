"""A search for states of low energy, by simulated annealing.

Chains can agree with each other and all miss a deep state in a narrow basin, as in a planted model. Such a basin is
entered most often just above the temperature at which the rest of the model freezes. Where chains mix, that is colder
than the model itself.
"""

import math
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.engine.run import each
from rayising.kernels.mcmc.annealing import anneal
from rayising.kernels.mcmc.scaled import PackedModel
from rayising.sampling.chains import packed_model, random_start, scaled_sweep_cost

MAX_SEARCHED_SPINS = 512
"""The time to find a narrow basin grows exponentially with the spins. Past this many, one short run is all it gets."""
_SWEEPS_PER_SPIN = 16
_SHORT_SWEEPS = 256
_CONFIRMATIONS = 16
"""Independent chains that must end at the lowest energy for the search to stop early."""


class LowState(NamedTuple):
    spins: Array
    """Booleans, true for +1."""
    exponent: float


def exponent_bound(model: IsingModel) -> float:
    """No state has a higher exponent than this."""
    bound = abs(model.couplings).sum() / 2
    if model.n_spins <= MAX_SEARCHED_SPINS:
        bound = min(bound, model.n_spins * np.linalg.eigvalsh(model.couplings.toarray())[-1] / 2)
    return float(bound + abs(model.fields).sum())


def lowest_energy(model: IsingModel, budget: float, enough: float = math.inf) -> LowState:
    """The best state that annealing finds within `budget` nominal nanoseconds.

    It makes at least one run, and stops at an exponent of `enough`.
    """
    packed = packed_model(model)
    sweeps = _SHORT_SWEEPS
    n_runs = 1
    if model.n_spins <= MAX_SEARCHED_SPINS:
        sweeps = max(sweeps, _SWEEPS_PER_SPIN * model.n_spins)
        n_runs = max(1, int(budget / (64 * sweeps * scaled_sweep_cost(packed))))
    best = LowState(np.ones(model.n_spins, bool), -math.inf)
    confirmations = 0
    with closing(each(partial(_run, packed, sweeps), n_runs, "search for low energies", most=1)) as runs:
        for spins, exponents in runs:
            if exponents.max() > best.exponent + tolerance(exponents.max()):
                best = LowState(spins, float(-model.spin_energy(2.0 * spins - 1)))
                confirmations = 0
            confirmations += int((exponents >= best.exponent - tolerance(best.exponent)).sum())
            if confirmations >= _CONFIRMATIONS or best.exponent >= enough:
                break
    return best


def tolerance(exponent: float) -> float:
    """Exponents this close may differ by rounding alone."""
    return 1e-3 + 1e-5 * abs(exponent)


def _run(model: PackedModel, sweeps: int, index: int) -> tuple[Array, Array]:
    """The best state of 64 chains, and the highest exponent of each. A fast cooling ends the run, in local minima."""
    coldness = np.append(np.linspace(1.1, 1.8, sweeps), np.geomspace(1.8, 16, sweeps // 16))
    spins, state = random_start(len(model.graph[3]), derive(0, "search"), index)
    best = np.empty_like(spins)
    _, exponents = anneal(model, coldness, spins, state, best)
    return (best >> np.uint64(exponents.argmax()) & np.uint64(1)).astype(bool), exponents
