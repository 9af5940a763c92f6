"""Variable elimination on the components that are narrow enough: the order, the tables, and exact draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Integers, Words
from rayising.core.model import IsingModel
from rayising.kernels.elimination import ancestral, ordering
from rayising.kernels.elimination.tables import eliminate
from rayising.sampling.parts import Part, described
from rayising.sampling.structure import MAX_FLOAT64_PULL, adjacency, breadth_first, components, couplings_within

_FREE_PER_SPIN = 8
"""Table entries that count against no budget, so that forests and ladders of any size are in reach."""
_GOOD_PER_SPIN = 64
_MAX_SPINS_BY_FILL = 20_000


@dataclass(frozen=True)
class Elimination:
    """Spins `order` in the layout of `kernels.elimination.tables`, with their couplings to their separators."""

    order: Integers
    starts: Integers
    members: Integers
    couplings: Floats
    fields: Floats

    @cached_property
    def widths(self) -> Integers:
        return np.diff(self.starts)

    @cached_property
    def layout(self) -> tuple[Integers, Integers, Integers]:
        return self.starts, self.members, np.concatenate([[0], np.cumsum(1 << self.widths)])

    @property
    def largest(self) -> int:
        return 1 << int(self.widths.max())

    def log_partition(self) -> float:
        """log Z, with memory for a few tables only."""
        return self._run(np.empty(0))

    def probabilities(self) -> Floats:
        """Each spin's probability of +1 for each state of its separator, table after table."""
        probabilities = np.empty(self.layout[2][-1])
        self._run(probabilities)
        return probabilities

    def _run(self, probabilities: Floats) -> float:
        sent = np.where(self.widths > 0, 1 << self.widths, 0)
        taken = np.bincount(self.members[self.starts[:-1][sent > 0]], sent[sent > 0], len(sent))
        stack = np.empty(int(np.cumsum(sent - taken).max()))
        return eliminate(*self.layout, self.couplings, self.fields, self.largest, stack, probabilities)


def out_of_reach(budget: int) -> str:
    return (
        f"the model is past the limits of elimination (width {ordering.MAX_WIDTH}, {budget:,} table entries, "
        f"couplings of {MAX_FLOAT64_PULL:g})"
    )


def plan_elimination(model: IsingModel, budget: int) -> Elimination | None:
    """The components whose tables fit in `budget` entries together, smallest first; None if there are none."""
    labels = components(model)
    sizes = np.bincount(labels)
    free = _FREE_PER_SPIN * sizes
    precise = couplings_within(model, labels, MAX_FLOAT64_PULL)
    entries, turns, owners, members = _best_orders(model, labels, np.where(precise, free + budget, -1.0))
    charged = np.maximum(entries - free, 0)
    cheapest = np.argsort(charged, kind="stable")
    kept = np.empty(len(sizes), bool)
    kept[cheapest] = np.cumsum(charged[cheapest]) <= budget
    if not kept.any():
        return None
    spins = np.flatnonzero(kept[labels])
    pairs = kept[labels[owners]]
    return _laid_out(model, spins[np.argsort(turns[spins], kind="stable")], owners[pairs], members[pairs])


def _best_orders(model: IsingModel, labels: Integers, limits: Floats) -> tuple[Floats, Integers, Integers, Integers]:
    """Try each greedy rule on the components that are still costly: (entries, turns, owners, members) of the best."""
    graph = adjacency(model)
    sizes = np.bincount(labels)
    entries = np.full(len(sizes), np.inf)
    turns = np.zeros(model.n_spins, np.int64)
    owners = members = np.empty(0, np.int64)
    # Each spin takes at most MAX_WIDTH edges with it, so no order suits a denser component.
    sparse = np.bincount(labels, np.diff(graph[0])) <= 2 * ordering.MAX_WIDTH * sizes
    for rule in (ordering.BY_DEGREE, ordering.BY_RANK, ordering.BY_FILL):
        costly = sparse & (entries > _GOOD_PER_SPIN * sizes)
        wanted = costly & ((rule != ordering.BY_FILL) | (sizes <= _MAX_SPINS_BY_FILL))
        if not wanted.any():
            continue
        allowed = np.where(wanted, np.minimum(limits, entries - 1), -1.0)
        spare = allowed.copy()
        ranks = np.zeros(model.n_spins, np.int64)
        if rule == ordering.BY_RANK:
            ranks[_moving_front(model)] = np.arange(model.n_spins)
        new_turns, new_owners, new_members = ordering.greedy_order(*graph, labels, ranks, rule, spare)
        entries = np.where(spare >= 0, allowed - spare, entries)
        better = (spare >= 0)[labels]
        turns = np.where(better, new_turns, turns)
        old = ~better[owners]
        new = better[new_owners]
        owners = np.append(owners[old], new_owners[new])
        members = np.append(members[old], new_members[new])
    return entries, turns, owners, members


def _moving_front(model: IsingModel) -> Integers:
    """The reverse Cuthill-McKee order, which is the best for a lattice. scipy's own breaks ties by the CPU's type."""
    by_degree = np.argsort(np.diff(model.couplings.indptr), kind="stable")
    return by_degree[breadth_first(model.couplings[by_degree][:, by_degree])[0][::-1]]


def _laid_out(model: IsingModel, order: Integers, owners: Integers, members: Integers) -> Elimination:
    size = len(order)
    place = np.empty(model.n_spins, np.int64)
    place[order] = np.arange(size)
    parents = np.full(size, size)
    np.minimum.at(parents, place[owners], place[members])
    place[order] = ordering.postorder(parents)
    order = order[np.argsort(place[order])]
    couplings: Array = model.couplings[owners, members] if len(owners) else np.empty(0)
    table = sp.coo_array((couplings, (place[owners], place[members])), shape=(size, size)).tocsr()
    table.sort_indices()
    starts = table.indptr.astype(np.int64)
    later = table.indices.astype(np.int64)
    return Elimination(order, starts, later, table.data, model.fields[order])


@dataclass(frozen=True)
class Ancestral:
    """Draws the spins in the reverse of their elimination order."""

    tables: tuple[Integers, Integers, Integers, Integers, Integers]
    cost: float

    def draw(self, key: int, words: range) -> Words:
        out = np.empty((len(self.tables[-1]), len(words)), np.uint64)
        ancestral.draw_ancestral(*self.tables, key, words.start, out)
        return out


def fixed_point(probabilities: Floats) -> Integers:
    """Probabilities as the integers that `kernels.elimination.ancestral` takes. The argument is overwritten."""
    scale = 2.0**ancestral.DIGITS
    probabilities *= scale
    np.rint(probabilities, out=probabilities)
    np.clip(probabilities, 0, scale - 1, out=probabilities)
    return probabilities.astype(np.int64)


def eliminated_part(model: IsingModel, budget: int) -> Part | None:
    """An exact sampler for the components whose tables fit in `budget` entries; None if there are none."""
    plan = plan_elimination(model, budget)
    if plan is None:
        return None
    spins, rows = np.unique(plan.order, return_inverse=True)
    cost = np.where(plan.widths <= ancestral.MAX_SLICED, 0.04 * (1 + plan.widths), 0.5 + 0.05 * plan.widths).sum()
    width = int(plan.widths.max())
    info = described({0: "product", 1: "forest"}.get(width, "elimination"), "exact", None, width=width)
    sampler = Ancestral((*plan.layout, fixed_point(plan.probabilities()), rows), float(cost))
    return Part(spins, sampler, info)
