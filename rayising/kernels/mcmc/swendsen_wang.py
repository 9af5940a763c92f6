"""Swendsen–Wang sweeps, for couplings of either sign and any fields.

`bonds` and `fields` are 2 J and 2 h, in base 2. A satisfied edge binds with probability 1 - 2**-|bond|. Each cluster
then takes its sign given the fields on it, so even one that spans the graph turns over in a small field.
"""

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.mcmc.variates import LANES, fill_exponential, fill_logistic

_CHUNK = 1024
_POINTS = 64


@helper
def _join(roots: Array, u: int, v: int) -> None:
    """Rem's union with splicing. Every link points to a lower spin."""
    while roots[u] != roots[v]:
        if roots[u] < roots[v]:
            u, v = v, u
        above = roots[u]
        roots[u] = roots[v]
        if above == u:
            break
        u = above


@kernel
def run_clusters(
    firsts: Array,
    seconds: Array,
    bonds: Array,
    fields: Floats,
    ends: Floats,
    guide: Array,
    start: Words,
    state: Words,
    spacing: int,
    draws: Words,
) -> None:
    """Run the 64 chains in the bits of `start`, and put each in `draws` (draws, n; zeros) every `spacing` sweeps.

    Where bonds are weak, `ends` lays the edges along a line, each |bond| long, and only those hit by a Poisson
    process are visited. `guide[i]` is the first edge that reaches the i-th of equal parts of the line.
    With an empty `ends`, every edge is visited.
    """
    n_spins = len(fields)
    spins = np.empty(n_spins, np.int8)
    roots = np.empty(n_spins, np.uint32)
    cluster_fields = np.empty(n_spins)
    noise = np.empty(max(n_spins + LANES, _CHUNK), np.float32)
    bound = np.empty(_CHUNK, np.uint32)
    line = ends[-1] if len(ends) else 0.0
    parts_per_length = (len(guide) - 1) / line
    for lane in range(64):
        for u in range(n_spins):
            spins[u] = 2 * (np.int64(start[u]) >> lane & 1) - 1
        for sweep in range(spacing * len(draws)):
            for u in range(n_spins):
                roots[u] = u
                cluster_fields[u] = 0.0
            point = 0.0
            first = len(ends)
            while point < line or first < len(bonds):
                size = _POINTS if line else min(_CHUNK, len(bonds) - first)
                count = np.uint64(0)
                fill_exponential(state, noise, size)
                if line:
                    for i in range(size):
                        point += noise[i]
                        if point >= line:
                            break
                        edge = np.uint64(guide[int(point * parts_per_length)])
                        while ends[edge] <= point:
                            edge += np.uint64(1)
                        bound[count] = edge
                        count += np.uint64(bonds[edge] * np.float32(spins[firsts[edge]] * spins[seconds[edge]]) > 0)
                else:
                    for i in range(size):
                        bound[count] = edge = np.uint64(first + i)
                        satisfaction = bonds[edge] * np.float32(spins[firsts[edge]] * spins[seconds[edge]])
                        count += np.uint64(noise[i] < satisfaction)
                    first += size
                for i in range(count):
                    _join(roots, firsts[bound[i]], seconds[bound[i]])
            for u in range(n_spins):
                roots[u] = roots[roots[u]]
                cluster_fields[roots[u]] += fields[u] * spins[u]
            fill_logistic(state, noise, n_spins)
            for u in range(n_spins):
                spins[u] *= 2 * (noise[roots[u]] < cluster_fields[roots[u]]) - 1
            if (sweep + 1) % spacing == 0:
                for u in range(n_spins):
                    draws[sweep // spacing, u] |= np.uint64(spins[u] > 0) << np.uint64(lane)
