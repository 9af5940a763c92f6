"""Pseudo-likelihood: regress each spin on the others, one spin a unit, and join the two estimates of each edge.

The L1 form is eLasso (van Borkulo et al. 2014), the method of IsingFit: each spin's penalty is chosen by EBIC.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.special import expit

from rayising.arrays import Floats, Integers
from rayising.data.samples import Samples
from rayising.engine.run import each
from rayising.fitting.design import Design
from rayising.fitting.estimate import RIDGE, RUNAWAY, Estimate, NotConverged, why_ridged
from rayising.kernels.bits.packing import unpack
from rayising.kernels.regression import logistic

MAX_PLAIN_SPINS = 1000
N_PENALTIES = 100
PATIENCE = 4.0


class Neighbourhood(NamedTuple):
    """One spin's regression. `path` has (penalty, loss, EBIC) for each penalty visited, and no rows without L1."""

    spins: Integers
    weights: Floats
    intercept: float
    n_steps: int
    gradient: float
    ridged: bool
    path: Floats


def edge_cost(n_samples: int, n_spins: int, gamma: float) -> float:
    """What EBIC adds to the deviance for each neighbour."""
    return math.log(n_samples) + 2 * gamma * math.log(max(n_spins - 1, 1))


def plain_neighbourhood(design: Design, u: int) -> Neighbourhood | None:
    """The regression on all other spins, with the ridge if it is infinite without. None if it did not converge."""
    others = np.delete(np.arange(design.n_spins), u)
    for ridge in (0.0, RIDGE):
        fit = design.start(design.bits[u], others)
        if logistic.minimise(fit, 0.0, ridge) and (ridge or fit.state.last_step < RUNAWAY):
            weights = fit.coefficients[1 : design.n_spins]
            return Neighbourhood(
                others,
                weights,
                fit.coefficients[0],
                int(fit.state.n_steps),
                fit.state.violation,
                ridge > 0,
                np.empty((0, 3)),
            )
    return None


def l1_neighbourhood(design: Design, u: int, *, gamma: float, patience: float = PATIENCE) -> Neighbourhood | None:
    """The best point by EBIC on glmnet's path of penalties. None if a point did not converge."""
    fit, best = design.start(design.bits[u], np.empty(0, np.int64), without=u), np.zeros(design.n_spins + 1)
    fractions = np.geomspace(1, 1e-4 if design.n_samples >= design.n_spins - 1 else 1e-2, N_PENALTIES)
    path = logistic.follow_path(fit, fractions, edge_cost(design.n_samples, design.n_spins, gamma), patience, best)
    if not len(path):
        return None
    spins = np.flatnonzero(best[:-1])
    return Neighbourhood(spins, best[spins], best[-1], int(fit.state.n_steps), fit.state.violation, False, path)


def nodewise_fit(data: Samples, regress: Callable[[Design, int], Neighbourhood | None], *, both: bool) -> Estimate:
    """An edge is the mean of its two estimates. With `both`, it is kept only if neither is 0."""
    design, n_spins, found = Design.of(data), data.n_spins, []
    for u, neighbourhood in enumerate(each(partial(regress, design), n_spins, "regressions")):
        if neighbourhood is None:
            raise NotConverged(
                f"The regression of column {data.labels[u]!r} on the others did not converge. "
                "Leave out that column, or those that nearly determine it."
            )
        found.append(neighbourhood)
    starts = np.cumsum([0, *(len(one.spins) for one in found)])
    entries = np.concatenate([one.weights for one in found]), np.concatenate([one.spins for one in found]), starts
    directed = sp.csr_array(entries, shape=(n_spins, n_spins))
    if both:
        directed = directed.multiply(directed.T.astype(bool)).tocsr()
    weights = ((directed + directed.T) / 2).tocsr()
    thresholds = np.fromiter(each(partial(_threshold, data, weights), n_spins, "thresholds"), float)
    ridged = np.flatnonzero([one.ridged for one in found])
    half = sp.triu(weights, format="coo")
    return Estimate(
        (half.row.astype(np.int64), half.col.astype(np.int64), half.data),
        thresholds[None],
        max(one.n_steps for one in found),
        float(max(one.gradient for one in found)),
        notes=(why_ridged(data, ridged),) if len(ridged) else (),
    )


def _threshold(data: Samples, weights: "sp.csr_array[np.float64]", u: int) -> float:
    """The intercept that suits the joined edges. That of the spin's own regression suits edges that have changed."""
    edges = slice(weights.indptr[u], weights.indptr[u + 1])
    local_fields = np.einsum("kv,v->k", unpack(data.bits[weights.indices[edges]], data.n_samples), weights.data[edges])
    local_fields, repeats = np.unique(local_fields, return_counts=True)
    ones = int(np.bitwise_count(data.bits[u]).sum())
    alone = math.log(ones / (data.n_samples - ones))
    ends = alone - local_fields[-1] - 1, alone - local_fields[0] + 1
    return float(brentq(lambda threshold: (repeats * expit(threshold + local_fields)).sum() - ones, *ends, xtol=1e-10))
