"""What every sampler asks of a model: its components, the size of its numbers, and what was worked out before."""

import hashlib
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from rayising.arrays import Array, Floats, Integers
from rayising.core.model import IsingModel

T = TypeVar("T")

MAX_FLOAT32_PULL = 1e3
MAX_FLOAT64_PULL = 1e8
"""The largest `abs_coupling_sums` at which rounding in those types leaves a spin's odds intact."""
_DECISIVE = 400.0
_memory: dict[int, tuple[bytes, dict[Hashable, Any]]] = {}


def cached(model: IsingModel, name: Hashable, work: Callable[[], T]) -> T:
    """`work()`, done once for as long as the model lives and its numbers stay as they are."""
    digest = hashlib.sha256()
    for array in (model.couplings.indptr, model.couplings.indices, model.couplings.data, model.fields):
        digest.update(np.ascontiguousarray(array).data)
    if id(model) not in _memory:
        weakref.finalize(model, _memory.pop, id(model), None)
    entry = _memory.get(id(model))
    if entry is None or entry[0] != digest.digest():
        entry = _memory[id(model)] = digest.digest(), {}
    if name not in entry[1]:
        entry[1][name] = work()
    return cast(T, entry[1][name])


def components(model: IsingModel) -> Integers:
    """Each spin's component, numbered from 0."""
    return connected_components(model.couplings, connection="strong")[1].astype(np.int64)


def breadth_first(graph: "sp.csr_array[np.float64]") -> tuple[Integers, Integers]:
    """The spins as a search from the first of each component meets them, and their parents. A root is its own."""
    n = graph.shape[0]
    edges = graph.tocoo()
    roots = np.unique(connected_components(graph, directed=False)[1], return_index=True)[1]
    u: Array = np.append(edges.row, roots)
    v: Array = np.append(edges.col, np.full(len(roots), n))
    joined = sp.csr_array((np.ones(len(u)), (u, v)), shape=(n + 1, n + 1))
    order, parents = breadth_first_order(joined, n, directed=False)
    parents[roots] = roots
    return order[1:].astype(np.int64), parents[:n].astype(np.int64)


def restricted(model: IsingModel, spins: Integers) -> IsingModel:
    return model if len(spins) == model.n_spins else model.subset(spins)


def adjacency(model: IsingModel) -> tuple[Integers, Integers]:
    """The graph as (starts, neighbours)."""
    return model.couplings.indptr.astype(np.int64), model.couplings.indices.astype(np.int64)


def abs_coupling_sums(model: IsingModel) -> Floats:
    """The most that each spin's neighbours can add to its field."""
    with np.errstate(over="ignore"):
        return np.asarray(abs(model.couplings).sum(axis=1))


def couplings_within(model: IsingModel, labels: Integers, limit: float) -> Array:
    """For each component, whether none of its `abs_coupling_sums` is past the limit."""
    return np.asarray(np.bincount(labels, abs_coupling_sums(model) > limit) == 0)


def clip_fields(model: IsingModel) -> IsingModel:
    """An unlabelled copy with the same law, in which no field is so large that rounding hides the couplings."""
    limits = abs_coupling_sums(model) + _DECISIVE
    return IsingModel(model.couplings, np.clip(model.fields, -limits, limits))
