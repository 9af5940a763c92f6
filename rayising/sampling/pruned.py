"""Sum out the spins with at most two neighbours, again and again. The core that is left is still an Ising model.

It is smaller and warmer, so any sampler draws it faster. The other spins then follow from it exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rayising.arrays import Array, Floats, Integers, Words
from rayising.core.model import IsingModel
from rayising.core.seeds import derive, numpy_generator
from rayising.data.source import ALIGNMENT
from rayising.kernels.elimination.ancestral import draw_ancestral
from rayising.sampling.elimination import fixed_point
from rayising.sampling.glauber import Sampler, rows_at_once
from rayising.sampling.parts import Part
from rayising.sampling.structure import MAX_FLOAT64_PULL, abs_coupling_sums

_WORTHWHILE = 0.25
"""The share of the spins that must go, in all."""
_STALLED = 0.02
"""Pruning ends with a round that takes less than this share of the spins that are left."""
_SIGNS = np.array([[-1, 1, -1, 1], [-1, -1, 1, 1]])


class Pruned(NamedTuple):
    """Spins `order`, the core's last. Each of the others has two later `parents`, and P(+1) in their 4 states."""

    core: IsingModel
    order: Integers
    parents: Integers
    probabilities: Floats


def prune(model: IsingModel) -> Pruned | None:
    """Sum out spins in rounds, no two neighbours in one round. None if too few spins would go."""
    rng = numpy_generator(0, "pruning")
    n_spins = model.n_spins
    left = np.arange(model.n_spins)
    rounds = []
    while True:
        degrees = np.diff(model.couplings.indptr)
        u, v, _ = model.edges
        going = (degrees > 0) & (degrees <= 2)
        ranks = rng.permutation(len(left)) + len(left) * degrees
        going[np.where(ranks[u] > ranks[v], u, v)] = False
        if going.sum() < _STALLED * len(left):
            break
        model, parents, probabilities = _summed_out(model, going)
        rounds.append((left[going], left[parents], probabilities))
        left = left[~going]
    if len(left) > (1 - _WORTHWHILE) * n_spins:
        return None
    gone, parents, probabilities = map(np.concatenate, zip(*rounds, strict=True))
    order = np.append(gone, left)
    return Pruned(model, order, np.argsort(order)[parents], probabilities)


def _summed_out(model: IsingModel, going: Array) -> tuple[IsingModel, Integers, Floats]:
    """The others' model, and the parents and probabilities of those going. A lone neighbour is listed twice."""
    starts = model.couplings.indptr
    slots = np.column_stack([starts[:-1][going], starts[1:][going] - 1])
    parents = model.couplings.indices[slots].astype(np.int64)
    weights = model.couplings.data[slots]
    two = slots[:, 0] < slots[:, 1]
    weights[:, 1] *= two
    local = model.fields[going, None] + weights[:, :1] * _SIGNS[0] + weights[:, 1:] * _SIGNS[1]
    logs = np.logaddexp(local, -local) / 4
    pushes = np.column_stack([(logs * signs).sum(axis=1) for signs in _SIGNS])
    fields = model.fields + np.bincount(parents.ravel(), pushes.ravel(), model.n_spins)
    u, v, couplings = model.edges
    places = np.cumsum(~going) - 1
    kept = ~(going[u] | going[v])
    ends = places[np.append(u[kept], parents[two, 0])], places[np.append(v[kept], parents[two, 1])]
    couplings = np.append(couplings[kept], (logs[two] * _SIGNS.prod(axis=0)).sum(axis=1))
    return IsingModel.from_edges(int(places[-1]) + 1, *ends, couplings, fields[~going]), parents, expit(2 * local)


@dataclass(frozen=True)
class _Regrown:
    core: Sampler
    tables: tuple[Integers, Integers, Integers, Integers, Integers]

    @property
    def cost(self) -> float:
        return self.core.cost + 0.12 * len(self.tables[0])

    @property
    def alignment(self) -> int:
        return rows_at_once(self.core) if 2 * self.core.cost > self.cost else ALIGNMENT

    def draw(self, key: int, words: range) -> Words:
        order = self.tables[-1]
        out = np.empty((len(order), len(words)), np.uint64)
        out[order[len(self.tables[0]) - 1 :]] = self.core.draw(derive(key, "core"), words)
        draw_ancestral(*self.tables, derive(key, "pruned"), words.start, out)
        return out


def pruned_part(model: IsingModel, cover: Callable[[IsingModel], Part | None]) -> Part | None:
    """The whole model, if pruning pays and `cover` can draw the whole core."""
    if abs_coupling_sums(model).max() > MAX_FLOAT64_PULL:
        return None
    pruned = prune(model)
    if pruned is None:
        return None
    core = cover(pruned.core)
    if core is None:
        return None
    steps = np.arange(len(pruned.parents) + 1)
    tables = 2 * steps, pruned.parents.ravel(), 4 * steps, fixed_point(pruned.probabilities.ravel()), pruned.order
    methods = dict.fromkeys(["elimination", *core.info["method"].split("+")])
    diagnostics = core.info["diagnostics"] | {"core_spins": pruned.core.n_spins}
    info = core.info | {"method": "+".join(methods), "diagnostics": diagnostics}
    return Part(np.arange(model.n_spins), _Regrown(core.sampler, tables), info)
