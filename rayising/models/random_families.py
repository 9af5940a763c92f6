"""Random graphs and random couplings, each built in time linear in its edges."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Integers
from rayising.core.errors import InputError, check_count, check_number
from rayising.core.model import IsingModel
from rayising.core.seeds import numpy_generator, resolve_seed
from rayising.models.families import all_pairs, check_size, on_graph, spin_range


def random_tree(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0, *, seed: int | None = None) -> IsingModel:
    """A uniformly random labelled tree, by Aldous's (1990) construction.

    Parameters
    ----------
    n_spins
        The number of spins.
    coupling
        J: one number, or one for each edge in the order of `model.edges`.
    field
        h: one number, or one for each spin.
    seed
        Fixes the tree. By default it is fresh on each call.

    Returns
    -------
    IsingModel
        A connected model with no cycle.

    Examples
    --------
    >>> random_tree(10, coupling=0.3, seed=0)
    IsingModel(10 spins, 9 edges)
    """
    spins = spin_range(n_spins)
    rng = numpy_generator(resolve_seed(seed), "random tree")
    parents = np.minimum(spins[:-1], rng.integers(len(spins), size=len(spins) - 1))
    names = rng.permutation(spins)
    return on_graph(len(spins), names[parents], names[1:], coupling, field)


def random_regular(
    n_spins: int, degree: int, coupling: ArrayLike, field: ArrayLike = 0.0, *, seed: int | None = None
) -> IsingModel:
    """A random graph in which every spin has the same number of neighbours.

    The graph is close to uniform among all such graphs when the degree is small.

    Parameters
    ----------
    n_spins
        The number of spins.
    degree
        Each spin's number of neighbours. It must be below `n_spins`, and their product must be even.
    coupling
        J: one number, or one for each edge in the order of `model.edges`.
    field
        h: one number, or one for each spin.
    seed
        Fixes the graph. By default it is fresh on each call.

    Returns
    -------
    IsingModel
        A model with n_spins * degree / 2 edges.

    Examples
    --------
    >>> random_regular(10, degree=3, coupling=0.2, seed=0)
    IsingModel(10 spins, 15 edges)
    """
    n_spins = check_count("n_spins", n_spins)
    degree = check_count("degree", degree, least=0)
    if degree >= n_spins or n_spins * degree % 2:
        raise InputError(
            f"No graph on {n_spins} spins has degree {degree}: it must be smaller, and their product even."
        )
    check_size(n_spins, n_spins * degree / 2)
    sparser = min(degree, n_spins - 1 - degree)
    edges = _pair_stubs(n_spins, sparser, numpy_generator(resolve_seed(seed), "random regular"))
    if sparser < degree:
        u, v = all_pairs(n_spins)
        edges = np.setdiff1d(u * n_spins + v, edges)
    return on_graph(n_spins, edges // n_spins, edges % n_spins, coupling, field)


def _pair_stubs(n_spins: int, degree: int, rng: np.random.Generator) -> Integers:
    """Pair half-edges at random; pair again those of loops and repeats, along with a few good edges."""
    ends = rng.permutation(np.repeat(np.arange(n_spins), degree)).reshape(-1, 2)
    while True:
        edges: Integers = ends.min(axis=1) * n_spins + ends.max(axis=1)
        bad = np.ones(len(edges), bool)
        bad[np.unique(edges, return_index=True)[1]] = False
        bad |= ends[:, 0] == ends[:, 1]
        if not bad.any():
            return edges
        bad[rng.integers(len(edges), size=1 + bad.sum() // 8)] = True
        ends[bad] = rng.permutation(ends[bad].ravel()).reshape(-1, 2)


def erdos_renyi(
    n_spins: int, probability: float, coupling: ArrayLike, field: ArrayLike = 0.0, *, seed: int | None = None
) -> IsingModel:
    """A random graph in which each pair is an edge independently of the others.

    Parameters
    ----------
    n_spins
        The number of spins.
    probability
        The probability that a pair is an edge.
    coupling
        J: one number, or one for each edge in the order of `model.edges`.
    field
        h: one number, or one for each spin.
    seed
        Fixes the graph. By default it is fresh on each call.

    Returns
    -------
    IsingModel
        A model whose number of edges is binomial.

    Examples
    --------
    >>> model = erdos_renyi(100, probability=0.1, coupling=0.2, seed=0)
    >>> 400 < model.n_edges < 600  # 495 on average
    True
    """
    spins = spin_range(n_spins)
    probability = check_number("probability", probability, 0, 1, closed=True)
    n_pairs = math.comb(len(spins), 2)
    rng = numpy_generator(resolve_seed(seed), "erdos renyi")
    check_size(len(spins), n_pairs * probability)
    pairs = rng.choice(n_pairs, rng.binomial(n_pairs, probability), replace=False)
    before = spins * (spins - 1) // 2
    v = np.searchsorted(before, pairs, side="right") - 1
    return on_graph(len(spins), pairs - before[v], v, coupling, field)


def sherrington_kirkpatrick(
    n_spins: int, coupling: float, field: ArrayLike = 0.0, *, seed: int | None = None
) -> IsingModel:
    """A spin glass in which every pair has an independent normal coupling.

    Parameters
    ----------
    n_spins
        The number of spins.
    coupling
        The couplings have mean 0 and standard deviation `coupling` / sqrt(n). The model is glassy above 1.
    field
        h: one number, or one for each spin.
    seed
        Fixes the couplings. By default it is fresh on each call.

    Returns
    -------
    IsingModel
        The model on the complete graph.

    Examples
    --------
    >>> sherrington_kirkpatrick(10, coupling=0.5, seed=0)
    IsingModel(10 spins, 45 edges)
    """
    n_spins = check_count("n_spins", n_spins)
    u, v = all_pairs(n_spins)
    normal = numpy_generator(resolve_seed(seed), "sherrington kirkpatrick").standard_normal(len(u))
    return on_graph(n_spins, u, v, normal * (check_number("coupling", coupling) / math.sqrt(n_spins)), field)
