"""Theorem 2.4 of Neykov and Liu (2019): edges that lie far apart are nearly independent places to hide."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

from rayising.arrays import Integers
from rayising.core.errors import InputError
from rayising.core.labels import positions
from rayising.core.model import IsingModel

_MAX_WORK = 10**9
_RADII = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


def greedy_packing(null: IsingModel, pairs: Integers, radius: int) -> list[int]:
    """Some of the pairs, by index, such that no path of fewer than `radius` edges joins the ends of two of them."""
    near = np.zeros(null.n_spins, bool)
    chosen = []
    for index, ends in enumerate(pairs):
        if not near[ends].any():
            chosen.append(index)
            near |= dijkstra(null.couplings, indices=ends, unweighted=True, limit=radius - 1, min_only=True) < radius
    return chosen


def packing_divergence(null: IsingModel, divider: Iterable[tuple[Any, Any]], coupling: float, k: int) -> float:
    """log(1 + chi2) at the best radius. Fisher's and Lebowitz's inequalities bound the covariance of two far pairs."""
    listed = list(divider)
    weights = null.edges[2]
    if not listed or any(np.shape(pair) != (2,) or pair[0] == pair[1] for pair in listed):
        raise InputError("divider must list pairs of different spins, as in [(0, 5), (1, 6)].")
    if null.fields.any() or (weights < 0).any():
        raise InputError("Theorem 2.4 needs a null with no field and no negative coupling.")
    if len(listed) * null.n_spins > _MAX_WORK:
        raise InputError(f"The divider may have at most {_MAX_WORK // null.n_spins:,} pairs here. Give some of them.")
    pairs = positions(null.labels, (end for pair in listed for end in pair)).reshape(-1, 2)
    t = math.tanh(coupling)
    spread = np.diff(null.couplings.indptr).max() * math.tanh(weights.max(initial=0.0))
    if spread >= 1:
        return math.inf

    def divergence(radius: int) -> float:
        covariance = 2 * (spread**radius / (1 - spread)) ** 2
        own = k * math.log1p(t**2) - math.log(len(greedy_packing(null, pairs, radius)))
        return float(np.logaddexp(own, k * math.log1p(t**2 * covariance)))

    return min(map(divergence, _RADII))
