"""What a zero-field model's graph says about its pair moments E[x_u x_v].

Cold graphs are handled through the log odds of x_u = x_v, since the moment, tanh(log odds / 2), rounds to 1.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, logsumexp

from rayising.arrays import Floats


def log_choose(n: Floats | int, k: Floats | int) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def _log_cosh(x: Floats) -> Floats:
    return np.asarray(np.logaddexp(x, -x) - math.log(2))


def clique_log_odds(size: int, coupling: float) -> float:
    """The log odds that two spins of a clique agree, summed over the number of its spins that point down."""
    down = np.arange(size + 1.0)
    weights = log_choose(size, down) + coupling * (size - 2 * down) ** 2 / 2
    unequal = down * (size - down)
    return float(logsumexp(weights, b=math.comb(size, 2) - unequal) - logsumexp(weights[1:-1], b=unequal[1:-1]))


def curie_weiss_correlation(size: int, coupling: float) -> float:
    """The least moment on a clique with couplings of at least `coupling`, in any ferromagnet."""
    return math.tanh(clique_log_odds(size, coupling) / 2)


def biclique_log_odds(left: int, right: int, coupling: float) -> float:
    """The log odds that two spins on the right of a biclique agree. Given the left side, they are independent."""
    down = np.arange(left + 1.0)
    field = coupling * (left - 2 * down)
    weights = log_choose(left, down) + (right - 2) * _log_cosh(field)
    return float(logsumexp(weights + _log_cosh(2 * field)) - logsumexp(weights))


def high_temperature_bound(max_degree: int, max_coupling: float) -> float:
    """Fisher's sum over self-avoiding paths of two edges or more (Lemma C.3); 1 where it diverges."""
    t = math.tanh(max_coupling)
    return max_degree * t**2 / (1 - (max_degree - 1) * t) if (max_degree - 1) * t < 1 else 1.0


def any_temperature_bound(max_degree: int, max_coupling: float) -> float:
    """A bound on the moment of two spins that are not neighbours, for degrees from 3 (Lemma C.2).

    It splits on the two spins' summed neighbours, of which none or all are shared.
    """
    twice = 2 * max_coupling
    steps = twice * np.array([max_degree, max_degree - 1, max_degree - 2])
    rarity = -steps * np.array([0, 1, 1])
    log_odds = max(
        logsumexp(rarity + _log_cosh(steps), b=ways) - logsumexp(rarity + _log_cosh(np.array([0, twice, 0])), b=ways)
        for ways in ([1, 2 * max_degree, 0], [1, 0, max_degree])
    )
    return math.tanh(log_odds / 2)


@lru_cache
def no_edge_bound(max_degree: int, max_coupling: float) -> float:
    """The most |moment| of two spins that are not neighbours, with couplings of any sign (Proposition 3.3)."""
    if max_degree <= 2:
        t = math.tanh(max_coupling)
        return 2 * t**2 / (1 + t**4) if max_degree == 2 else 0.0
    return min(high_temperature_bound(max_degree, max_coupling), any_temperature_bound(max_degree, max_coupling))


def edge_bound(max_degree: int, max_coupling: float) -> float:
    """The most |moment| of any pair: the edge itself, beside all that the other edges can give."""
    t = math.tanh(max_coupling)
    rest = no_edge_bound(max_degree, max_coupling)
    return (t + rest) / (1 + t * rest)


def edge_distance(min_coupling: float, max_coupling: float, max_degree: int) -> float:
    """A lower bound on the Hellinger distance |sqrt(p) - sqrt(q)| from a model with an edge to any model without it.

    Given the other spins, the edge's 2 x 2 table of sqrt(q) has rank one. That of sqrt(p) is at least its
    determinant away from rank one, which is least when the other neighbours' field is strongest.
    """
    log_cosh_field = float(_log_cosh(np.array(2.0 * (max_degree - 1) * max_coupling)))
    return -math.expm1(-2 * min_coupling) / 2 * math.exp(-np.logaddexp(log_cosh_field, -2 * min_coupling))
