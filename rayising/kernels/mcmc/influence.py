"""Dobrushin's bound on how long Glauber sweeps remember their start."""

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.kernels.base.jit import kernel


@kernel
def sweeps_to_forget(
    starts: Integers,
    neighbours: Integers,
    influences: Floats,
    spins: Integers,
    ends: Integers,
    probability: float,
    most: int,
) -> Integers:
    """For each component, the sweeps after which coupled chains differ at a spin with this mean `probability`.

    Component c is `spins[ends[c]:ends[c + 1]]`, in sweep order. After its update, a spin differs with a probability
    of at most the sum over its neighbours of their influence times their own probability of differing.
    The answer is 0 for a component that needs more than `most` sweeps.
    """
    differs = np.ones(len(spins))
    needed = np.zeros(len(ends) - 1, np.int64)
    for component in range(len(needed)):
        size = ends[component + 1] - ends[component]
        before = float(size)
        for sweeps in range(1, most + 1):
            total = 0.0
            for u in spins[ends[component] : ends[component + 1]]:
                bound = 0.0
                for edge in range(starts[u], starts[u + 1]):
                    bound += influences[edge] * differs[neighbours[edge]]
                differs[u] = min(bound, 1.0)
                total += differs[u]
            if total <= probability * size:
                needed[component] = sweeps
            if needed[component] or total > before * (1 - 1 / most):
                break
            before = total
    return needed
