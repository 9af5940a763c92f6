"""Annealing of 64 chains at once, for importance weights and for low energies."""

import numpy as np

from rayising.arrays import Floats, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.mcmc.scaled import PackedModel, exponents, scaled_sweep, workspace


@kernel
def anneal(model: PackedModel, coldness: Floats, spins: Words, state: Words, best: Words) -> tuple[Floats, Floats]:
    """Take `spins` from coldness[0] through the others, with one sweep at each.

    Returns each chain's log importance weight (Neal 2001), and the highest exponent that it met. `best` (n,) gets the
    states that had it.
    """
    firsts, seconds, couplings, fields = model.edges
    work = workspace(model)
    current = exponents(firsts, seconds, couplings, fields, spins.reshape(1, -1))[0]
    highest = current.copy()
    log_weights = np.zeros(64)
    for u in range(len(spins)):
        best[u] = spins[u]
    for step in range(1, len(coldness)):
        for lane in range(64):
            log_weights[lane] += (coldness[step] - coldness[step - 1]) * current[lane]
        scaled_sweep(model, coldness[step], spins, state, work, current)
        improved = np.uint64(0)
        for lane in range(64):
            if current[lane] > highest[lane]:
                highest[lane] = current[lane]
                improved |= np.uint64(1) << np.uint64(lane)
        if improved:
            for u in range(len(spins)):
                best[u] ^= (best[u] ^ spins[u]) & improved
    return log_weights, highest
