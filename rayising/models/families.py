"""The usual graphs, each built in time linear in its edges."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, check_count
from rayising.core.model import IsingModel

MAX_EDGES = 10**8


def on_graph(n_spins: int, u: Array, v: Array, coupling: ArrayLike, field: ArrayLike = 0.0) -> IsingModel:
    """The model on these edges, each taken once and sorted before `coupling` is laid on them."""
    pairs = np.sort((np.minimum(u, v) * n_spins + np.maximum(u, v))[u != v])
    low, high = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], n_spins)
    if np.shape(coupling) not in ((), low.shape):
        raise InputError(f"coupling must be one number, or one for each of the {len(low):,} edges.")
    return IsingModel.from_edges(n_spins, low, high, coupling, field)


def check_size(*counts: float) -> None:
    """Refuse a model before it is built, by its numbers of spins and edges."""
    if max(counts) > MAX_EDGES:
        raise InputError(f"A model of about {max(counts):,.0f} spins or edges is past the limit of {MAX_EDGES:,}.")


def spin_range(n_spins: int) -> Integers:
    """The positions 0 to n - 1, once their number has been checked."""
    n_spins = check_count("n_spins", n_spins)
    check_size(n_spins)
    return np.arange(n_spins)


def all_pairs(n_spins: int) -> tuple[Array, Array]:
    check_size(n_spins, math.comb(n_spins, 2))
    u, v = np.triu_indices(n_spins, 1)
    return u, v


def empty(n_spins: int, field: ArrayLike = 0.0) -> IsingModel:
    """Independent spins: the model with no edges.

    Parameters
    ----------
    n_spins
        The number of spins.
    field
        h: one number, or one for each spin.

    Returns
    -------
    IsingModel
        A product distribution, in which a spin's mean is tanh h.

    Examples
    --------
    >>> empty(5, field=0.2)
    IsingModel(5 spins, 0 edges)
    """
    spins = spin_range(n_spins)
    return on_graph(len(spins), spins[:0], spins[:0], 0.0, field)


def grid(shape: Sequence[int], coupling: ArrayLike, field: ArrayLike = 0.0, *, periodic: bool = False) -> IsingModel:
    """A lattice in any number of dimensions.

    Parameters
    ----------
    shape
        The number of spins along each side, such as (64, 64).
    coupling
        J: one number, or one for each edge in the order of `model.edges`.
    field
        h: one number, or one for each spin.
    periodic
        Whether each side wraps around, which makes a torus.

    Returns
    -------
    IsingModel
        The lattice, with its spins numbered in row-major order.

    Examples
    --------
    >>> grid((3, 3), coupling=0.2, periodic=True)
    IsingModel(9 spins, 18 edges)
    """
    if np.ndim(shape) != 1 or not len(shape):
        raise InputError(f"shape must list the sides, as in (64, 64), not {shape!r}.")
    sides = [check_count("Each side", side) for side in shape]
    spins = spin_range(math.prod(sides)).reshape(sides)
    ends = []
    for axis, side in enumerate(sides):
        with_next = np.stack([spins, np.roll(spins, -1, axis)])
        n_links = side if periodic else side - 1
        ends.append(with_next.take(range(n_links), axis + 1).reshape(2, -1))
    u, v = np.concatenate(ends, axis=1)
    return on_graph(spins.size, u, v, coupling, field)


def chain(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0, *, periodic: bool = False) -> IsingModel:
    """Spins in a line, each coupled to the next.

    Parameters
    ----------
    n_spins
        The number of spins.
    coupling
        J: one number, or one for each edge in the order of `model.edges`.
    field
        h: one number, or one for each spin.
    periodic
        Whether the last spin is coupled to the first, which makes a ring.

    Returns
    -------
    IsingModel
        The path or ring.

    Examples
    --------
    >>> chain(5, coupling=0.3), chain(5, coupling=0.3, periodic=True)
    (IsingModel(5 spins, 4 edges), IsingModel(5 spins, 5 edges))
    """
    return grid([check_count("n_spins", n_spins)], coupling, field, periodic=periodic)


def matching(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0) -> IsingModel:
    """Independent pairs of spins.

    Parameters
    ----------
    n_spins
        The number of spins. If it is odd, the last has no partner.
    coupling
        J: one number, or one for each edge in the order of `model.edges`.
    field
        h: one number, or one for each spin.

    Returns
    -------
    IsingModel
        The model with edges (0, 1), (2, 3) and so on.

    Examples
    --------
    >>> matching(6, coupling=0.3)
    IsingModel(6 spins, 3 edges)
    """
    spins = spin_range(n_spins)
    return on_graph(len(spins), spins[:-1:2], spins[1::2], coupling, field)


def curie_weiss(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0) -> IsingModel:
    """The mean-field model, in which every pair is coupled.

    Parameters
    ----------
    n_spins
        The number of spins.
    coupling
        J: one number, or one for each edge in the order of `model.edges`. It is not divided by n, so the critical point
        is near 1 / n.
    field
        h: one number, or one for each spin.

    Returns
    -------
    IsingModel
        The model on the complete graph.

    Examples
    --------
    >>> curie_weiss(10, coupling=0.05)
    IsingModel(10 spins, 45 edges)
    """
    n_spins = check_count("n_spins", n_spins)
    return on_graph(n_spins, *all_pairs(n_spins), coupling, field)
