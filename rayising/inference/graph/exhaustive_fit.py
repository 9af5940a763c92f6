"""The test for any property and any signs (Neykov and Liu, Algorithm 5): does any null graph explain the moments?

The paper fits by the largest difference in moments, which is not convex, and a local optimum would void the level.
Here the measure is the KL divergence from the model that matches every moment. Each graph's fit is then convex, and
duality certifies a lower bound on it, so a poor optimiser can only raise the p-value.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import entr, logsumexp, softmax

from rayising.arrays import Array, Floats
from rayising.core.errors import InputError
from rayising.data.source import Source
from rayising.inference.graph.pairs import agreements
from rayising.inference.graph.properties import Supplied
from rayising.stats.evidence import Component, Evidence, Witnesses
from rayising.theory.graph_monotone import Holds
from rayising.theory.graph_sizes import check_fit_spins, deviance_tail

_STEPS = 80
_ROUNDING = 1e-11
_SLACK = 1e-8
"""More than the entropy that moments or probabilities wrong by `_ROUNDING` could add."""


def fit_every_graph(data: Source, holds: Holds) -> Evidence:
    n = data.n_spins
    k = data.n_samples
    check_fit_spins(n)
    u, v = np.triu_indices(n, 1)
    graphs = (_largest_nulls if isinstance(holds, Supplied) else _known_nulls)(holds, n)
    spins = 1 - 2 * (np.arange(2 ** (n - 1))[:, None] >> np.arange(n) & 1)
    moments = 2 * agreements(data, u, v) / k - 1
    least, most, fitted = entropies(spins[:, u] * spins[:, v], moments, np.vstack([graphs, np.ones(len(u), bool)]))
    best = int(np.argmin(least[:-1]))
    divergence = max(0.0, float(least[best] - most[-1]) - _SLACK)
    pvalue = deviance_tail(k * divergence, n)
    deviations = moments - fitted[best]
    missing = np.flatnonzero(~graphs[best])
    missing = missing[np.argsort(-abs(deviations[missing]), kind="stable")]
    return Evidence(
        pvalue=pvalue,
        calibration="bound",
        components=[Component("deviance", k * divergence, pvalue)],
        witnesses=Witnesses(u, v, deviations, np.full(len(u), math.nan)).take(missing),
        effect=float(abs(deviations).max()),
        effect_name="largest difference between a moment and the best null model's",
    )


def _largest_nulls(holds: Holds, n: int) -> Array:
    """The graphs (graphs, pairs) that lack the property, and gain it with any edge more."""
    u, v = np.triu_indices(n, 1)
    codes = np.arange(2 ** len(u))
    bits = 1 << np.arange(len(u))
    graphs = codes[:, None] & bits > 0
    has = np.array([holds(n, u[graph], v[graph]) for graph in graphs])
    grown = has[codes[:, None] | bits]
    if (has[:, None] & ~grown).any():
        raise InputError("has_property is not monotone: adding an edge to a graph that has it took it away.")
    return np.asarray(graphs[~has & (grown | graphs).all(axis=1)])


_known_nulls = lru_cache(maxsize=32)(_largest_nulls)


def entropies(products: Array, moments: Floats, graphs: Array) -> tuple[Floats, Floats, Floats]:
    """Bounds from below and above on the least cross-entropy of each graph's models; and the fit's moments.

    `products` (patterns, pairs) holds x_u x_v. Any couplings give an upper bound. Any law that has the sample's moments
    on the graph's edges gives a lower one, its entropy, and Newton's linearised step is such a law unless negative.
    """
    couplings = np.zeros(graphs.shape)
    identity = np.eye(len(moments))
    least = np.zeros(len(graphs))
    most = np.empty(len(graphs))
    fitted = np.empty(graphs.shape)
    live = np.arange(len(graphs))
    for _ in range(_STEPS):
        edges = graphs[live]
        exponents = couplings[live] @ products.T
        law = softmax(exponents, axis=1)
        most[live] = logsumexp(exponents, axis=1) - couplings[live] @ moments
        fitted[live] = law @ products
        centred = (products - fitted[live, None]) * edges[:, None]
        hessian = (centred * law[..., None]).mT @ centred + identity * np.where(edges, 1e-14, 1.0)[:, None]
        step = np.linalg.solve(hessian, ((moments - fitted[live]) * edges)[..., None])
        change = (centred @ step)[..., 0]
        matched = np.maximum(law * (1 + change), 0)
        matched /= matched.sum(axis=1, keepdims=True)
        feasible = (abs(matched @ products - moments) * edges).max(axis=1) <= _ROUNDING
        least[live] = np.maximum(least[live], feasible * entr(matched).sum(axis=1))
        # This damping always descends, since the Hessian changes by at most exp(reach) along the step.
        reach = np.ptp(change, axis=1, keepdims=True) + 1e-300
        couplings[live] += step[..., 0] * np.log1p(reach) / reach
        if not len(live := live[most[live] - least[live] > _SLACK / 10]):
            break
    return least, most, fitted
