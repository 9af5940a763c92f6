"""Rows that depend on each other, each of which by itself follows a known model."""

from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri

import rayising as ri

KEPT = 0.6
"""The correlation of neighbours in a chain."""


class Series(NamedTuple):
    """Independent columns of standard normal cells; and each row's subject, if the rows have such."""

    cells: np.ndarray
    subjects: np.ndarray | None = None


def autoregressive(memory, rng, k, n):
    noise = rng.standard_normal((k, n))
    noise[1:] *= np.sqrt(1 - memory**2)
    return Series(lfilter([1], [1, -memory], noise, axis=0))


def random_walks(rng, k, n):
    """Each walk ends up about as far from its start as the noise on top of it reaches."""
    walks = np.cumsum(rng.standard_normal((k, n)), axis=0) / np.sqrt(k)
    return Series((walks + rng.standard_normal((k, n))) / np.sqrt(1 + np.arange(1, k + 1)[:, None] / k))


def families(rng, k, n):
    """Adjacent families of 1 to 6 rows, which share half of their variance."""
    subjects = np.repeat(np.arange(k), rng.integers(1, 7, k))[:k]
    return Series((rng.standard_normal((k, n))[subjects] + rng.standard_normal((k, n))) / np.sqrt(2), subjects)


def repeated(rng, k, n):
    subjects = np.arange(k) // 4
    return Series(rng.standard_normal((k, n))[subjects], subjects)


def independent(rng, k, n):
    return Series(rng.standard_normal((k, n)))


KINDS = {
    "AR(0.5)": (partial(autoregressive, 0.5), 0.4),
    "AR(0.9)": (partial(autoregressive, 0.9), 0.4),
    "AR(0.99)": (partial(autoregressive, 0.99), 0.4),
    "rare bursts": (partial(autoregressive, 0.9), 0.02),
    "random walks": (random_walks, 0.5),
    "families of 1 to 6": (families, 0.4),
    "each row four times": (repeated, 0.4),
}
"""For each kind of memory, its series and the rate of its spins."""


def chains(series, rate, lengths, rng, k):
    """Chains of these lengths. Each spin repeats the one before it, or else takes a value of its own."""
    n = sum(lengths)
    cells, subjects = series(rng, k, 2 * n)
    spins = cells[:, :n] < ndtri(rate)
    repeats = cells[:, n:] < ndtri(KEPT)
    for u in np.setdiff1d(np.arange(n), np.cumsum([0, *lengths])):
        spins[:, u] = np.where(repeats[:, u], spins[:, u - 1], spins[:, u])
    return spins, subjects


def chain_model(rate, n):
    """The model that each row of one such chain follows."""
    margin = np.array([1 - rate, rate])
    table = np.log(KEPT * np.diag(margin) + (1 - KEPT) * np.outer(margin, margin))
    degrees = np.array([1, *[2] * (n - 2), 1])
    fields = degrees * (table[1, 1] - table[0, 0]) / 4 - (degrees - 1) * np.log(rate / (1 - rate)) / 2
    return ri.models.chain(n, (table[0, 0] + table[1, 1] - 2 * table[0, 1]) / 4, fields)


@numba.njit(cache=True)
def _swendsen_wang(spins, u, v, bond, draws):
    rows = np.empty((len(draws), len(spins)), np.bool_)
    for step in range(len(draws)):
        cluster = np.arange(len(spins))
        for edge in range(len(u)):
            if spins[u[edge]] == spins[v[edge]] and draws[step, edge] < bond[edge]:
                cluster[cluster == cluster[u[edge]]] = cluster[v[edge]]
        spins = rows[step] = draws[step, len(u) + cluster] < 0.5
    return rows


def cluster_flips(model, rng, k):
    """One Swendsen-Wang chain of a zero-field ferromagnet, after a burn-in. Only its products show memory."""
    u, v, couplings = model.edges
    draws = rng.random((100 + k, len(u) + model.n_spins))
    return _swendsen_wang(np.ones(model.n_spins, bool), u, v, 1 - np.exp(-2 * couplings), draws)[100:], None


def table(draw, declared, k, *, seed):
    """`draw(rng, k)` as samples: with their subjects or as a time series if `declared`, and else of unknown order."""
    spins, subjects = draw(np.random.default_rng(seed), k)
    if not declared:
        return ri.Samples.from_numpy(spins)
    if subjects is None:
        return ri.Samples.from_numpy(spins, rows="time-series")
    return ri.Samples.from_numpy(spins, subjects=subjects + seed % 2**32 * k)


def two_tables(one_table, k, *, seed):
    return one_table(k, seed=seed), one_table(k, seed=seed + 1)


def on_two_tables(tables, **options):
    return ri.two_sample_test(*tables, **options)
