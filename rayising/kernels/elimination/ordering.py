"""Greedy elimination orders. Eliminating a spin joins its remaining neighbours, which are its separator."""

import heapq

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import kernel

MAX_WIDTH = 24
BY_DEGREE, BY_RANK, BY_FILL = range(3)
"""Which spin goes next: the fewest neighbours, the first in a given order, or the fewest new edges."""
_TOO_WIDE = 2**30


@kernel
def greedy_order(
    starts: Integers, neighbours: Integers, components: Integers, ranks: Integers, rule: int, spare: Floats
) -> tuple[Integers, Array, Array]:
    """Each spin's turn, and the (owner, member) pairs of the separators, for a CSR graph with sorted rows.

    A separator of width w takes 2**w from its component's `spare`. A component is given up when that is negative.
    """
    n = len(components)
    degrees = starts[1:] - starts[:-1]
    turns = np.full(n, -1)
    keys = np.empty(n, np.int64)
    # New edges are kept twice: as a set, and as one linked list for each spin.
    added = {-1}
    last = np.zeros(n, np.int64)
    earlier = [0]
    ends = [0]
    owners = [0]
    members = [0]
    heap = [n * (_TOO_WIDE + 1)]
    near = np.empty(MAX_WIDTH, np.int64)
    around = np.empty(MAX_WIDTH, np.int64)

    def remaining(u: int, found: Integers) -> None:
        count = 0
        link = last[u]
        for edge in range(starts[u], starts[u + 1]):
            if turns[neighbours[edge]] < 0:
                found[count] = neighbours[edge]
                count += 1
        while link:
            if turns[ends[link]] < 0:
                found[count] = ends[link]
                count += 1
            link = earlier[link]

    def joined(u: int, v: int) -> bool:
        low = starts[u]
        high = starts[u + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if neighbours[middle] <= v else (low, middle)
        return bool(neighbours[low] == v or min(u, v) * n + max(u, v) in added)

    def queue(u: int) -> None:
        score = degrees[u]
        if rule == BY_RANK and score > 2:
            score = 3 + ranks[u]
        elif score > MAX_WIDTH:
            score = _TOO_WIDE
        elif rule == BY_FILL:
            remaining(u, around)
            for i in range(degrees[u]):
                for j in range(i):
                    score += 0 if joined(around[i], around[j]) else MAX_WIDTH + 1
        keys[u] = score * n + u
        heapq.heappush(heap, keys[u])

    for u in range(n):
        if spare[components[u]] >= 0:
            queue(u)
    turn = 0
    alive = (spare >= 0).sum()
    while alive and len(heap) > 1:
        key = heapq.heappop(heap)
        u = key % n
        width, component = degrees[u], components[u]
        if key != keys[u] or turns[u] >= 0 or spare[component] < 0:
            continue
        spare[component] -= 1 << width if width <= MAX_WIDTH else np.inf
        if spare[component] < 0:
            alive -= 1
            continue
        remaining(u, near)
        turns[u] = turn
        turn += 1
        for i in range(width):
            owners.append(u)
            members.append(near[i])
            degrees[near[i]] -= 1
            for j in range(i):
                if not joined(near[i], near[j]):
                    added.add(min(near[i], near[j]) * n + max(near[i], near[j]))
                    for one, other in ((near[i], near[j]), (near[j], near[i])):
                        earlier.append(last[one])
                        ends.append(other)
                        last[one] = len(ends) - 1
                        degrees[one] += 1
        for i in range(width):
            queue(near[i])
    return turns, np.array(owners)[1:], np.array(members)[1:]


@kernel
def postorder(parents: Integers) -> Integers:
    """New numbers in which each subtree is a range that ends at its root. Parents come later; a root's is n."""
    n = len(parents)
    sizes = np.ones(n + 1, np.int64)
    numbers = np.empty(n, np.int64)
    free = np.full(n + 1, n)
    for u in range(n):
        sizes[parents[u]] += sizes[u]
    for u in range(n - 1, -1, -1):
        numbers[u] = free[u] = free[parents[u]] - 1
        free[parents[u]] -= sizes[u]
    return numbers
