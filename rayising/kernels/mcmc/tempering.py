"""Parallel tempering on 64 ladders at once: a spin on a rung is a word, with one ladder in each bit."""

import numpy as np

from rayising.arrays import Floats, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.mcmc.scaled import LOG2_E, PackedModel, below, scaled_sweep, workspace
from rayising.kernels.mcmc.variates import fill_exponential


@kernel
def run_ladders(
    model: PackedModel,
    coldness: Floats,
    start: Words,
    state: Words,
    spacing: int,
    draws: Words,
) -> tuple[Words, Floats]:
    """Run from `start` on every rung, and put the coldest in `draws` (draws, n) every `spacing` sweeps.

    `coldness`, the inverse temperature, rises from 0 to 1. Each sweep is followed by a global flip on each rung, then
    by swaps between even or odd neighbours in turn.

    Returns, for each draw and rung, the replicas that have yet to visit rung 0 and the mean exponent since the draw
    before.
    """
    n_rungs = len(coldness)
    n_spins = len(start)
    # A last word on each rung marks those replicas, and travels with them.
    ladder = np.empty((n_rungs, n_spins + 1), np.uint64)
    for rung in range(n_rungs):
        for u in range(n_spins + 1):
            ladder[rung, u] = start[u] if u < n_spins else ~np.uint64(0)
    work = workspace(model)
    limits = np.empty(64)
    noise = np.empty(64, np.float32)
    stale = np.empty((len(draws), n_rungs), np.uint64)
    means = np.zeros((len(draws), n_rungs))
    current = np.empty((n_rungs, 64))
    for step in range(spacing * len(draws)):
        draw = step // spacing
        ladder[0, n_spins] = 0
        for rung in range(n_rungs):
            scaled_sweep(model, coldness[rung], ladder[rung, :n_spins], state, work, current[rung])
            for lane in range(64):
                means[draw, rung] += current[rung, lane] / (64 * spacing)
        for hot in range(step % 2, n_rungs - 1, 2):
            for lane in range(64):
                limits[lane] = (
                    LOG2_E * (coldness[hot + 1] - coldness[hot]) * (current[hot + 1, lane] - current[hot, lane])
                )
            fill_exponential(state, noise, 64)
            swaps = ~np.uint64(below(noise, limits))
            for u in range(n_spins + 1):
                change = (ladder[hot, u] ^ ladder[hot + 1, u]) & swaps
                ladder[hot, u] ^= change
                ladder[hot + 1, u] ^= change
        if (step + 1) % spacing == 0:
            for u in range(n_spins):
                draws[draw, u] = ladder[-1, u]
            for rung in range(n_rungs):
                stale[draw, rung] = ladder[rung, n_spins]
    return stale, means
