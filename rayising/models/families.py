"""The usual graphs, each built in time linear in its edges."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, check_count, check_number
from rayising.core.model import IsingModel
from rayising.core.seeds import numpy_generator, resolve_seed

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


def _spins(n_spins: int) -> Integers:
    n_spins = check_count("n_spins", n_spins)
    check_size(n_spins)
    return np.arange(n_spins)


def _all_pairs(n_spins: int) -> tuple[Array, Array]:
    check_size(n_spins, math.comb(n_spins, 2))
    u, v = np.triu_indices(n_spins, 1)
    return u, v


def empty(n_spins: int, field: ArrayLike = 0.0) -> IsingModel:
    """Independent spins."""
    spins = _spins(n_spins)
    return on_graph(len(spins), spins[:0], spins[:0], 0.0, field)


def grid(shape: Sequence[int], coupling: ArrayLike, field: ArrayLike = 0.0, *, periodic: bool = False) -> IsingModel:
    """A lattice in any number of dimensions, with spins in row-major order; a torus if `periodic`.

    Examples
    --------
    >>> grid((3, 3), coupling=0.2, periodic=True)
    IsingModel(9 spins, 18 edges)
    """
    if np.ndim(shape) != 1 or not len(shape):
        raise InputError(f"shape must list the sides, as in (64, 64), not {shape!r}.")
    sides = [check_count("Each side", side) for side in shape]
    spins = _spins(math.prod(sides)).reshape(sides)
    ends = []
    for axis, side in enumerate(sides):
        with_next = np.stack([spins, np.roll(spins, -1, axis)])
        n_links = side if periodic else side - 1
        ends.append(with_next.take(range(n_links), axis + 1).reshape(2, -1))
    u, v = np.concatenate(ends, axis=1)
    return on_graph(spins.size, u, v, coupling, field)


def chain(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0, *, periodic: bool = False) -> IsingModel:
    """A path; a ring if `periodic`."""
    return grid([check_count("n_spins", n_spins)], coupling, field, periodic=periodic)


def matching(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0) -> IsingModel:
    """The edges (0, 1), (2, 3) and so on."""
    spins = _spins(n_spins)
    return on_graph(len(spins), spins[:-1:2], spins[1::2], coupling, field)


def random_tree(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0, *, seed: int | None = None) -> IsingModel:
    """A uniformly random labelled tree, by Aldous's (1990) construction."""
    spins = _spins(n_spins)
    rng = numpy_generator(resolve_seed(seed), "random tree")
    parents = np.minimum(spins[:-1], rng.integers(len(spins), size=len(spins) - 1))
    names = rng.permutation(spins)
    return on_graph(len(spins), names[parents], names[1:], coupling, field)


def random_regular(
    n_spins: int, degree: int, coupling: ArrayLike, field: ArrayLike = 0.0, *, seed: int | None = None
) -> IsingModel:
    """A random graph in which every spin has `degree` neighbours; close to uniform when the degree is small."""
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
        u, v = _all_pairs(n_spins)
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
    """Each pair is an edge with this probability."""
    spins = _spins(n_spins)
    probability = check_number("probability", probability, 0, 1, closed=True)
    n_pairs = math.comb(len(spins), 2)
    rng = numpy_generator(resolve_seed(seed), "erdos renyi")
    check_size(len(spins), n_pairs * probability)
    pairs = rng.choice(n_pairs, rng.binomial(n_pairs, probability), replace=False)
    before = spins * (spins - 1) // 2
    v = np.searchsorted(before, pairs, side="right") - 1
    return on_graph(len(spins), pairs - before[v], v, coupling, field)


def curie_weiss(n_spins: int, coupling: ArrayLike, field: ArrayLike = 0.0) -> IsingModel:
    """Every pair has this coupling, which is not divided by n: the critical point is near 1 / n."""
    n_spins = check_count("n_spins", n_spins)
    return on_graph(n_spins, *_all_pairs(n_spins), coupling, field)


def sherrington_kirkpatrick(
    n_spins: int, coupling: float, field: ArrayLike = 0.0, *, seed: int | None = None
) -> IsingModel:
    """Every pair has a normal coupling of standard deviation `coupling` / sqrt(n): glassy above 1."""
    n_spins = check_count("n_spins", n_spins)
    u, v = _all_pairs(n_spins)
    normal = numpy_generator(resolve_seed(seed), "sherrington kirkpatrick").standard_normal(len(u))
    return on_graph(n_spins, u, v, normal * (check_number("coupling", coupling) / math.sqrt(n_spins)), field)
