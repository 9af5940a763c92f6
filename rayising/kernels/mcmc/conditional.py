"""Exact draws of each row's missing spins given its observed ones.

The observed spins become fields on the missing ones, whose graph usually falls into small clusters. Leaves are summed
out one by one. What is left of a cluster is enumerated if it is small, and else drawn by coupling from the past with
a bounding chain. Graphs are in CSR form (starts, neighbours, couplings), in the spin convention. A spin is +1 or -1,
and 0 while it is unknown.
"""

import math
from typing import TypeAlias

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.rng import random_word, reseed, uniform

Graph: TypeAlias = tuple[Integers, Integers, Floats]

MAX_ENUMERATED = 12
MAX_SWEEPS = 128
"""Coupling from the past starts at most this many sweeps back."""
_ANNEALING_SWEEPS = 256
_SWEEPS_A_CLUSTER_MOVE = 8


@helper
def _threshold(state: Words) -> float:
    """A logistic variate: a spin is +1 if its local field is above it."""
    chance = uniform(state)
    return 0.5 * math.log(chance / (1 - chance))


@helper
def _local_field(graph: Graph, fields: Floats, spins: Floats, u: int) -> float:
    starts, neighbours, couplings = graph
    total = fields[u]
    for edge in range(starts[u], starts[u + 1]):
        total += couplings[edge] * spins[neighbours[edge]]
    return float(total)


@kernel
def _subgraph(graph: Graph, members: Integers, places: Integers) -> Graph:
    """The graph among `members`, numbered in their order. `places` is scratch, and all -1 before and after."""
    starts, neighbours, couplings = graph
    room = 0
    for i, u in enumerate(members):
        places[u] = i
        room += starts[u + 1] - starts[u]
    own_starts = np.zeros(len(members) + 1, np.int64)
    own_neighbours = np.empty(room, np.int64)
    own_couplings = np.empty(room)
    size = 0
    for i, u in enumerate(members):
        for edge in range(starts[u], starts[u + 1]):
            own_neighbours[size] = places[neighbours[edge]]
            own_couplings[size] = couplings[edge]
            size += places[neighbours[edge]] >= 0
        own_starts[i + 1] = size
    for u in members:
        places[u] = -1
    return own_starts, own_neighbours, own_couplings


@kernel
def _enumerate(graph: Graph, fields: Floats, state: Words, spins: Floats) -> None:
    """Draw from the list of all states. Bit u of a state's number is spin u, and each spin doubles the list."""
    starts, neighbours, couplings = graph
    n_spins = len(fields)
    log_weights = np.zeros(1 << n_spins)
    for u in range(n_spins):
        earlier = np.zeros(n_spins)
        gains = log_weights[1 << u :]
        gains[0] = 2 * fields[u]
        for edge in range(starts[u], starts[u + 1]):
            earlier[neighbours[edge]] = 4 * couplings[edge]
            gains[0] -= 2 * couplings[edge]
        for v in range(u):
            for lower in range(1 << v):
                gains[(1 << v) + lower] = gains[lower] + earlier[v]
        for lower in range(1 << u):
            gains[lower] += log_weights[lower]
    peak = log_weights.max()
    total = 0.0
    for number in range(len(log_weights)):
        total += math.exp(log_weights[number] - peak)
        log_weights[number] = total
    target = uniform(state) * total
    drawn = 0
    while log_weights[drawn] < target:
        drawn += 1
    for u in range(n_spins):
        spins[u] = 2.0 * (drawn >> u & 1) - 1


@kernel
def _bounding_sweeps(graph: Graph, fields: Floats, key: int, n_sweeps: int, spins: Floats) -> None:
    """The last `n_sweeps` heat-bath sweeps before time 0. A spin stays 0 where unknown neighbours could decide it."""
    starts, neighbours, couplings = graph
    state = np.empty(4, np.uint64)
    for sweep in range(n_sweeps, 0, -1):
        reseed(state, key, sweep)
        for u in range(len(fields)):
            excess = fields[u] - _threshold(state)
            doubt = 0.0
            for edge in range(starts[u], starts[u + 1]):
                spin = spins[neighbours[edge]]
                excess += couplings[edge] * spin
                doubt += abs(couplings[edge]) * (spin == 0)
            spins[u] = math.copysign(1.0, excess) if abs(excess) >= doubt else 0.0


@kernel
def _flip_clusters(graph: Graph, fields: Floats, factor: float, state: Words, spins: Floats) -> None:
    """One Swendsen-Wang step of the model times `factor`. Each cluster takes its sign from its total field."""
    starts, neighbours, couplings = graph
    reached = np.zeros(len(fields), np.bool_)
    queue = np.empty(len(fields), np.int64)
    for root in range(len(fields)):
        if reached[root]:
            continue
        reached[root] = True
        queue[0] = root
        size = 1
        done = 0
        field = 0.0
        while done < size:
            u = queue[done]
            done += 1
            field += fields[u] * spins[u]
            for edge in range(starts[u], starts[u + 1]):
                v = neighbours[edge]
                bond = factor * couplings[edge] * spins[u] * spins[v]
                if not reached[v] and bond > 0 and uniform(state) > math.exp(-2 * bond):
                    reached[v] = True
                    queue[size] = v
                    size += 1
        if factor * field < _threshold(state):
            for u in queue[:size]:
                spins[u] = -spins[u]


@kernel
def _from_the_past(graph: Graph, fields: Floats, state: Words, spins: Floats) -> bool:
    """Draw by coupling from the past, and say whether the chains met.

    If they did not, the same sweeps are run from an annealed state. So the draw differs from an exact one only then.
    """
    key = int(np.int64(random_word(state)))
    n_sweeps = 4
    while n_sweeps < MAX_SWEEPS:
        n_sweeps *= 2
        spins[:] = 0
        _bounding_sweeps(graph, fields, key, n_sweeps, spins)
        if spins.all():
            return True
    for sweep in range(_ANNEALING_SWEEPS):
        factor = min(1.0, 1.25 * sweep / _ANNEALING_SWEEPS)
        for u in range(len(fields)):
            spins[u] = math.copysign(1.0, factor * _local_field(graph, fields, spins, u) - _threshold(state))
        if sweep % _SWEEPS_A_CLUSTER_MOVE == 0:
            _flip_clusters(graph, fields, factor, state, spins)
    _bounding_sweeps(graph, fields, key, n_sweeps, spins)
    return False


@helper
def _log_cosh(x: float) -> float:
    """Up to a constant."""
    return abs(x) + math.log1p(math.exp(-2 * abs(x)))


@kernel
def _peel(graph: Graph, fields: Floats, left: Array) -> Integers:
    """Sum out leaves into their neighbours' `fields` until none is `left`. Returns them in that order."""
    starts, neighbours, couplings = graph
    degrees = np.empty(len(fields), np.int64)
    leaves = np.empty(len(fields), np.int64)
    size = 0
    for u in range(len(fields)):
        degrees[u] = starts[u + 1] - starts[u]
        leaves[size] = u
        size += degrees[u] <= 1
    done = 0
    while done < size:
        u = leaves[done]
        done += 1
        left[u] = False
        for edge in range(starts[u], starts[u + 1]):
            v = neighbours[edge]
            if left[v]:
                fields[v] += (_log_cosh(fields[u] + couplings[edge]) - _log_cosh(fields[u] - couplings[edge])) / 2
                degrees[v] -= 1
                if degrees[v] == 1:
                    leaves[size] = v
                    size += 1
    return leaves[:size]


@kernel
def _take_cluster(graph: Graph, root: int, left: Array, queue: Integers) -> Integers:
    """The spins that are `left` and joined to `root`, which are then left no more."""
    starts, neighbours, _ = graph
    left[root] = False
    queue[0] = root
    size = 1
    done = 0
    while done < size:
        u = queue[done]
        done += 1
        for v in neighbours[starts[u] : starts[u + 1]]:
            if left[v]:
                left[v] = False
                queue[size] = v
                size += 1
    return queue[:size]


@kernel
def _draw(graph: Graph, fields: Floats, places: Integers, state: Words, spins: Floats) -> bool:
    """Draw all of `spins`, which start as 0, and say whether the draw is exact. `fields` is used up."""
    exact = True
    left = np.ones(len(fields), np.bool_)
    queue = np.empty(len(fields), np.int64)
    leaves = _peel(graph, fields, left)
    for root in range(len(fields)):
        if not left[root]:
            continue
        members = _take_cluster(graph, root, left, queue)
        cluster = _subgraph(graph, members, places)
        own_fields = np.empty(len(members))
        own_spins = np.empty(len(members))
        for i, u in enumerate(members):
            own_fields[i] = fields[u]
        if len(members) <= MAX_ENUMERATED:
            _enumerate(cluster, own_fields, state, own_spins)
        else:
            exact &= _from_the_past(cluster, own_fields, state, own_spins)
        for i, u in enumerate(members):
            spins[u] = own_spins[i]
    for u in leaves[::-1]:
        spins[u] = math.copysign(1.0, _local_field(graph, fields, spins, u) - _threshold(state))
    return exact


@kernel
def _fill_isolated(graph: Graph, fields: Floats, state: Words, values: Words, seen: Words) -> np.uint64:
    """In one word of each spin, draw the missing cells whose neighbours are all observed, which is most of them.

    They then count as `seen`. Returns the rows that still have missing cells.
    """
    starts, neighbours, couplings = graph
    unfinished = np.uint64(0)
    for u in range(len(fields)):
        isolated = ~seen[u]
        for edge in range(starts[u], starts[u + 1]):
            isolated &= seen[neighbours[edge]]
        seen[u] |= isolated
        unfinished |= ~seen[u]
        while isolated:
            bit = isolated & ~(isolated - np.uint64(1))
            isolated ^= bit
            field = fields[u]
            for edge in range(starts[u], starts[u + 1]):
                field += couplings[edge] * (2.0 * (values[neighbours[edge]] & bit != 0) - 1)
            values[u] |= bit * np.uint64(uniform(state) * (1 + math.exp(-2 * field)) < 1)
    return unfinished


@kernel
def fill_missing(graph: Graph, fields: Floats, observed: Words, rows: tuple[int, int], key: int, bits: Words) -> int:
    """Draw the missing cells of `bits` (n, words) in place, and count the rows whose draw is not known to be exact.

    `rows` is the range of rows that `bits` holds. It starts at a multiple of 64, and a word's random numbers depend on
    `key` and on its number alone.
    """
    n_spins = len(bits)
    places = np.full(n_spins, -1)
    members = np.empty(n_spins, np.int64)
    row_spins = np.empty(n_spins)
    values = np.empty(n_spins, np.uint64)
    seen = np.empty(n_spins, np.uint64)
    state = np.empty(4, np.uint64)
    n_inexact = 0
    for word in range(bits.shape[1]):
        n_rows = min(64, rows[1] - rows[0] - 64 * word)
        padding = ~(~np.uint64(0) >> np.uint64(64 - n_rows))
        for u in range(n_spins):
            values[u] = bits[u, word]
            seen[u] = observed[u, word] | padding
        reseed(state, key, rows[0] // 64 + word)
        unfinished = _fill_isolated(graph, fields, state, values, seen)
        for u in range(n_spins):
            bits[u, word] = values[u]
        for lane in range(n_rows):
            bit = np.uint64(1) << np.uint64(lane)
            if not unfinished & bit:
                continue
            size = 0
            for u in range(n_spins):
                row_spins[u] = 2.0 * (values[u] & bit != 0) - (seen[u] & bit != 0)
                members[size] = u
                size += seen[u] & bit == 0
            own_fields = np.empty(size)
            for i in range(size):
                own_fields[i] = _local_field(graph, fields, row_spins, members[i])
            spins = np.zeros(size)
            n_inexact += not _draw(_subgraph(graph, members[:size], places), own_fields, places, state, spins)
            for i in range(size):
                if spins[i] > 0:
                    bits[members[i], word] |= bit
    return n_inexact
