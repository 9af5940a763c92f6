"""Pair moments of a zero-field forest: the product of tanh J along the path, at constant cost a pair.

An edge has length -log tanh|J|, and a spin's depth is its distance from its root. Listed in preorder, two spins
meet at the least depth of the parents of the spins after the first, up to the second.
"""

import math

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.kernels.base.jit import kernel


@kernel
def walk(starts: Integers, neighbours: Integers, slopes: Floats) -> tuple[Integers, Floats, Floats, Floats]:
    """Each spin's place in preorder, depth, and sign against its root; and by place, the parent's depth."""
    n_spins = len(starts) - 1
    places = np.full(n_spins, -1)
    stack = np.empty(n_spins, np.int64)
    depths = np.zeros(n_spins)
    signs = np.ones(n_spins)
    above = np.full(n_spins, -np.inf)
    forks = np.empty(n_spins)
    listed = 0
    for root in range(n_spins):
        stack[0], height = root, int(places[root] < 0)
        while height:
            height -= 1
            u = stack[height]
            places[u], forks[listed] = listed, above[u]
            listed += 1
            for edge in range(starts[u], starts[u + 1]):
                v = neighbours[edge]
                if places[v] < 0:
                    depths[v] = depths[u] - math.log(abs(slopes[edge]))
                    signs[v], above[v], stack[height] = signs[u] * math.copysign(1.0, slopes[edge]), depths[u], v
                    height += 1
    return places, depths, signs, forks


@kernel
def meeting_depths(between: Floats, rows: Integers, columns: Integers) -> Floats:
    """Where spins meet, given where each meets the next. `rows` and `columns` index that list of spins."""
    out = np.empty((len(rows), len(columns)))
    line = np.empty(len(between) + 1)
    for i, first in enumerate(rows):
        line[first] = np.inf
        for j in range(first, len(between)):
            line[j + 1] = min(line[j], between[j])
        for j in range(first, 0, -1):
            line[j - 1] = min(line[j], between[j - 1])
        for j, second in enumerate(columns):
            out[i, j] = line[second]
    return out
