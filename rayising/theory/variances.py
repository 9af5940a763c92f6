"""Variance bounds at high temperature (Daskalakis, Dikkala and Kamath, Theorems 11 and 12), with constants.

`influence` is the largest sum over v of tanh|J_uv|, and eta = 1 - influence. Glauber dynamics then have a spectral
gap of eta / n, so Var f <= (1 / eta) * sum over u of E Var(f | the other spins). Every |c| is at most 1. Where eta
is not positive, a statistic's range is all that is left.
"""

import math


def linear_variance(n_spins: int, influence: float) -> float:
    """A bound on the variance of sum c_u x_u, in any field."""
    return n_spins / max(1 - influence, 1 / n_spins)


def bilinear_variance(n_spins: int, influence: float, max_field: float) -> float:
    """A bound on the variance of sum_{u<v} c_uv x_u x_v: n (n - 1) / eta^2 in zero field, and of order n^3 in any."""
    eta = 1 - influence
    others = n_spins - 1
    widest = float(math.comb(n_spins, 2)) ** 2
    if eta <= 0:
        return widest
    mean = min(1.0, max_field / eta)
    return min(widest, n_spins * min(others / eta + (others * mean) ** 2, others**2) / eta)


def centred_variance(n_spins: int, influence: float) -> float:
    """A bound on the variance of sum_{u<v} c_uv d_u d_v, where d is half the difference of two rows, in any field."""
    eta = 1 - influence
    n_pairs = math.comb(n_spins, 2)
    return min(n_pairs / (2 * eta**2) if eta > 0 else math.inf, float(n_pairs) ** 2)
