"""The graphs behind the impossibility bounds of Neykov and Liu (2019).

Most are a null model and a set of alternatives that each add a little to it. `alternative=None` gives the null, and
`alternative=j` the j-th of `model.info["n_alternatives"]`. No field acts on any of them.
"""

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Integers
from rayising.core.errors import InputError, check_count, check_number
from rayising.core.model import IsingModel
from rayising.core.seeds import numpy_generator, resolve_seed
from rayising.models.families import check_size, on_graph


def _path(spins: Integers) -> Integers:
    return np.stack([spins[:-1], spins[1:]], axis=1)


def _copies(parts: Integers, n_spins: int) -> tuple[Integers, Integers]:
    """Disjoint copies of the graph that joins spins of different parts: the edges, and each copy's first spin."""
    check_size(n_spins * len(parts) // 2)
    firsts = np.arange(n_spins // len(parts)) * len(parts)
    edges = np.argwhere(np.triu(parts[:, None] != parts))
    return (firsts[:, None, None] + edges).reshape(-1, 2), firsts


def _member(
    n_spins: int, null: Integers, divider: Integers, coupling: float, alternative: int | None, signs: ArrayLike = 1.0
) -> IsingModel:
    """The null on these edges, or with the edges `divider[alternative]` added."""
    coupling = check_number("coupling", coupling)
    added = null[:0]
    weights = np.empty(0)
    if alternative is not None:
        if check_count("alternative", alternative, least=0) >= len(divider):
            raise InputError(f"alternative must be below {len(divider):,}, their number here, not {alternative}.")
        added = divider[int(alternative)].reshape(-1, 2)
        weights = np.broadcast_to(np.asarray(signs, float), len(added))
    u, v = np.concatenate([null, added]).T
    model = IsingModel.from_edges(n_spins, u, v, coupling * np.concatenate([np.ones(len(null)), weights]))
    model.info["n_alternatives"] = len(divider)
    return model


def _ladder(n_spins: int, coupling: float, spacing: int, alternative: int | None, *, closed: bool) -> IsingModel:
    n_spins = check_count("n_spins", n_spins, least=6 if closed else 2)
    check_size(n_spins)
    sides = np.split(np.arange(n_spins), [n_spins // 2])
    null = np.concatenate([_path(np.append(side, side[:1]) if closed else side) for side in sides])
    rungs = sides[0][:: check_count("spacing", spacing), None] + np.array([0, n_spins // 2])
    return _member(n_spins, null, rungs, coupling, alternative)


def two_cycles(n_spins: int, coupling: float, *, spacing: int = 1, alternative: int | None = None) -> IsingModel:
    """Two separate rings, which an alternative connects by one rung.

    Parameters
    ----------
    n_spins
        The number of spins in both rings together, at least 6.
    coupling
        J on every edge.
    spacing
        How many spins apart the possible rungs lie.
    alternative
        None for the null, or the index of an alternative, from 0.

    Returns
    -------
    IsingModel
        The null or one alternative, in zero field. `info["n_alternatives"]` says how many there are.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Example 2.8.

    Examples
    --------
    >>> two_cycles(10, 0.5), two_cycles(10, 0.5, alternative=3)
    (IsingModel(10 spins, 10 edges), IsingModel(10 spins, 11 edges))
    """
    return _ladder(n_spins, coupling, spacing, alternative, closed=True)


def two_paths(n_spins: int, coupling: float, *, spacing: int = 1, alternative: int | None = None) -> IsingModel:
    """Two separate paths, which an alternative connects by one rung.

    Parameters
    ----------
    n_spins
        The number of spins in both paths together.
    coupling
        J on every edge.
    spacing
        How many spins apart the possible rungs lie.
    alternative
        None for the null, or the index of an alternative, from 0.

    Returns
    -------
    IsingModel
        The null or one alternative, in zero field. `info["n_alternatives"]` says how many there are.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Example 2.8.

    Examples
    --------
    >>> two_paths(10, 0.5)
    IsingModel(10 spins, 8 edges)
    >>> two_paths(10, 0.5, alternative=1)
    IsingModel(10 spins, 9 edges)
    """
    return _ladder(n_spins, coupling, spacing, alternative, closed=False)


def turan_blocks(n_spins: int, size: int, part: int, coupling: float, *, alternative: int | None = None) -> IsingModel:
    """Copies of a dense graph with no clique of a given size, in which an alternative completes one.

    A copy has size - 1 parts, with one more spin in the first, and joins all spins of different parts.

    Parameters
    ----------
    n_spins
        The number of spins. Those that do not fill a whole copy have no edges.
    size
        The number of spins in the clique, at least 3.
    part
        The number of spins in a part.
    coupling
        J on every edge.
    alternative
        None for the null, or the index of an alternative, from 0.

    Returns
    -------
    IsingModel
        The null or one alternative, in zero field. `info["n_alternatives"]` says how many there are.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Theorem 2.6 and Example 2.10.

    Examples
    --------
    >>> turan_blocks(10, size=3, part=2, coupling=0.5)
    IsingModel(10 spins, 12 edges)
    >>> turan_blocks(10, size=3, part=2, coupling=0.5, alternative=1)
    IsingModel(10 spins, 13 edges)
    """
    size = check_count("size", size, least=3)
    part = check_count("part", part)
    n_spins = check_count("n_spins", n_spins, least=(size - 1) * part + 1)
    check_size(n_spins)
    null, firsts = _copies(np.append(0, np.repeat(np.arange(size - 1), part)), n_spins)
    return _member(n_spins, null, firsts[:, None] + np.arange(2), coupling, alternative)


def open_cliques(n_spins: int, size: int, coupling: float, *, alternative: int | None = None) -> IsingModel:
    """Copies of a clique less one edge, in which an alternative restores that edge in one copy.

    With `size=3` the null is a forest and each alternative has a cycle.

    Parameters
    ----------
    n_spins
        The number of spins. Those that do not fill a whole copy have no edges.
    size
        The number of spins in the clique, at least 3.
    coupling
        J on every edge.
    alternative
        None for the null, or the index of an alternative, from 0.

    Returns
    -------
    IsingModel
        The null or one alternative, in zero field. `info["n_alternatives"]` says how many there are.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Proposition 2.7 and Example 2.9.

    Examples
    --------
    >>> open_cliques(9, size=3, coupling=0.5)
    IsingModel(9 spins, 6 edges)
    >>> open_cliques(9, size=3, coupling=0.5, alternative=1)
    IsingModel(9 spins, 7 edges)
    """
    return turan_blocks(n_spins, size, 1, coupling, alternative=alternative)


def clique_chain(n_spins: int, size: int, coupling: float, *, alternative: int | None = None) -> IsingModel:
    """A chain of cliques and a separate path, which an alternative connects almost invisibly.

    An alternative joins the path's end to two spins of one clique, by couplings of opposite signs that nearly cancel.

    Parameters
    ----------
    n_spins
        The number of spins. Those that are left after the cliques, at least one, make the path.
    size
        The number of spins in each clique, at least 4.
    coupling
        J on every edge, but for one edge of an alternative, which has -J.
    alternative
        None for the null, or the index of an alternative, from 0.

    Returns
    -------
    IsingModel
        The null or one alternative, in zero field. `info["n_alternatives"]` says how many there are.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Proposition 4.3.

    Examples
    --------
    >>> clique_chain(10, size=4, coupling=0.5)
    IsingModel(10 spins, 14 edges)
    >>> clique_chain(10, size=4, coupling=0.5, alternative=1)
    IsingModel(10 spins, 16 edges)
    """
    size = check_count("size", size, least=4)
    n_spins = check_count("n_spins", n_spins, least=size + 1)
    check_size(n_spins)
    cliques, firsts = _copies(np.arange(size), n_spins - 1)
    end = len(firsts) * size
    null = np.concatenate([cliques, _path(firsts) + np.array([1, 0]), _path(np.arange(end, n_spins))])
    ties = np.stack(np.broadcast_arrays(firsts[:, None] + np.array([2, 3]), end), axis=2)
    return _member(n_spins, null, ties, coupling, alternative, signs=[1.0, -1.0])


def hidden_clique(n_spins: int, size: int, coupling: float, *, seed: int | None = None) -> IsingModel:
    """One clique on random spins. With a negative coupling it is hard to tell from `empty`.

    Parameters
    ----------
    n_spins
        The number of spins.
    size
        The number of spins in the clique.
    coupling
        J on every edge.
    seed
        Fixes the clique's spins. By default it is fresh on each call.

    Returns
    -------
    IsingModel
        The clique among spins that have no edges, in zero field.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Theorem 4.1.

    Examples
    --------
    >>> hidden_clique(100, size=4, coupling=-0.5, seed=0)
    IsingModel(100 spins, 6 edges)
    """
    size = check_count("size", size, least=2)
    n_spins = check_count("n_spins", n_spins, least=size)
    check_size(n_spins, size**2 // 2)
    members = numpy_generator(resolve_seed(seed), "hidden clique").choice(n_spins, size, replace=False)
    u, v = members[_copies(np.arange(size), size)[0]].T
    return on_graph(n_spins, u, v, coupling)


def biclique(left: int, right: int, coupling: ArrayLike, field: ArrayLike = 0.0) -> IsingModel:
    """The complete bipartite graph, which is dense but has no triangle.

    Parameters
    ----------
    left, right
        The numbers of spins on the two sides. Those on the left come first.
    coupling
        J: one number, or one for each edge in the order of `model.edges`.
    field
        h: one number, or one for each spin.

    Returns
    -------
    IsingModel
        The model in which each spin on the left is coupled to each on the right.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Theorem 2.6.

    Examples
    --------
    >>> biclique(2, 3, coupling=0.5)
    IsingModel(5 spins, 6 edges)
    """
    left = check_count("left", left)
    right = check_count("right", right)
    check_size(left * right)
    u, v = np.divmod(np.arange(left * right), right)
    return on_graph(left + right, u, v + left, coupling, field)
