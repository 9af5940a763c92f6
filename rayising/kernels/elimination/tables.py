"""Variable elimination, and exact moments from its tables.

Spins are numbered in postorder. Spin u's separator is `members[starts[u]:starts[u + 1]]`, in rising order, and its
first member is u's parent. A table over the separator starts at `offsets[u]`; member j is bit j of its index.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import helper, kernel

_VISIT = 16
"""What a visit to a spin costs, in table entries."""


@helper
def _project(starts: Integers, members: Integers, child: int, index: Array) -> None:
    """For each state of the parent's separator, the index of the child's where the parent is -1."""
    parent = members[starts[child]]
    shared = 1
    index[0] = 0
    for j in range(starts[parent + 1] - starts[parent]):
        step = 0
        half = 1 << j
        if (
            starts[child] + shared < starts[child + 1]
            and members[starts[child] + shared] == members[starts[parent] + j]
        ):
            step = 1 << shared
            shared = shared + 1
        for state in range(half):
            index[half + state] = index[state] + step


@kernel
def eliminate(
    starts: Integers,
    members: Integers,
    offsets: Integers,
    couplings: Floats,
    fields: Floats,
    largest: int,
    stack: Floats,
    probabilities: Floats,
) -> float:
    """Return log Z, and fill `probabilities`, unless it is empty, with each spin's P(+1) given its separator.

    The messages that wait for their parent lie on `stack`, as logarithms shifted to a maximum of 0.
    """
    down = np.empty(largest)
    up = np.empty(largest)
    index = np.empty(largest, np.int32)
    waiting = np.empty(len(fields), np.int64)
    n_waiting = 0
    top = 0
    total = 0.0
    for u in range(len(fields)):
        size = offsets[u + 1] - offsets[u]
        up[0] = fields[u]
        for j in range(starts[u + 1] - starts[u]):
            for state in range(1 << j):
                up[(1 << j) + state] = up[state] + couplings[starts[u] + j]
                up[state] -= couplings[starts[u] + j]
        for state in range(size):
            down[state] = -up[state]
        while n_waiting and members[starts[waiting[n_waiting - 1]]] == u:
            n_waiting -= 1
            child = waiting[n_waiting]
            top -= offsets[child + 1] - offsets[child]
            _project(starts, members, child, index)
            for state in range(size):
                down[state] += stack[top + index[state]]
                up[state] += stack[top + index[state] + 1]
        peak = -np.inf
        for state in range(size):
            odds = math.exp(-abs(up[state] - down[state]))
            if len(probabilities):
                probabilities[offsets[u] + state] = (1.0 if up[state] > down[state] else odds) / (1 + odds)
            up[state] = max(up[state], down[state]) + math.log(1 + odds)
            peak = max(peak, up[state])
        total += peak
        if size > 1:
            for state in range(size):
                stack[top + state] = up[state] - peak
            waiting[n_waiting] = u
            n_waiting = n_waiting + 1
            top = top + size
    return total


@helper
def _descend(
    starts: Integers, members: Integers, offsets: Integers, probabilities: Floats, u: int, joint: Floats, index: Array
) -> float:
    """Fill u's part of `joint` (entries, 2) from its parent's, and return the sum of x_u over it."""
    if starts[u] == starts[u + 1]:
        joint[offsets[u], 0] = 1.0
    else:
        for entry in range(offsets[u], offsets[u + 1]):
            joint[entry, 0] = 0.0
        _project(starts, members, u, index)
        parent = members[starts[u]]
        for state in range(offsets[parent + 1] - offsets[parent]):
            for spin in range(2):
                joint[offsets[u] + index[state] + spin, 0] += joint[offsets[parent] + state, spin]
    total = 0.0
    for entry in range(offsets[u], offsets[u + 1]):
        joint[entry, 1] = joint[entry, 0] * probabilities[entry]
        joint[entry, 0] -= joint[entry, 1]
        total += joint[entry, 1] - joint[entry, 0]
    return total


@kernel
def marginals(
    starts: Integers, members: Integers, offsets: Integers, probabilities: Floats, largest: int
) -> tuple[Floats, Floats]:
    """The joint law (entries, 2) of each separator with its spin, and the spins' means."""
    joint = np.empty((len(probabilities), 2))
    means = np.empty(len(starts) - 1)
    index = np.empty(largest, np.int32)
    for u in range(len(means) - 1, -1, -1):
        means[u] = _descend(starts, members, offsets, probabilities, u, joint, index)
    return joint, means


@kernel
def pair_moments(
    starts: Integers,
    members: Integers,
    offsets: Integers,
    probabilities: Floats,
    largest: int,
    joint: Floats,
    first: Integers,
    second: Integers,
    budget: int,
    out: Floats,
) -> bool:
    """E[x_a x_b] for sorted pairs a < b; `out` is left alone for those in different trees.

    E[x_a | separator] is carried up to the common ancestor, and the joint law weighted by it down to b; pairs with
    one a share these passes. With an empty `out`, it only tells whether they fit in `budget` table entries.
    """
    n_spins = len(starts) - 1
    counting = len(out) == 0
    weighted = np.empty(joint.shape)
    index = np.empty(largest, np.int32)
    given = np.empty(2 * largest)
    lifted = np.empty(2 * largest)
    found = np.empty(n_spins)
    owner = np.full(n_spins, -1)
    path = np.empty(n_spins, np.int64)
    top = -1
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        if pair == 0 or a != first[pair - 1]:
            top = -1
        bit = 0
        for j in range(starts[a + 1] - starts[a]):
            bit |= (members[starts[a] + j] == b) << j
        if bit:
            budget -= offsets[a + 1] - offsets[a]
            if not counting:
                total = 0.0
                for state in range(offsets[a + 1] - offsets[a]):
                    mean = joint[offsets[a] + state, 1] - joint[offsets[a] + state, 0]
                    total += mean if state & bit else -mean
                out[pair] = total
            continue
        while top < 0 or (top < b and starts[top] < starts[top + 1]):
            child = top
            top = a if top < 0 else members[starts[top]]
            owner[top], size = a, offsets[top + 1] - offsets[top]
            budget -= size + _VISIT
            if counting:
                continue
            if child >= 0:
                _project(starts, members, child, index)
            total = 0.0
            for state in range(size):
                low, high = (-1.0, 1.0) if child < 0 else (given[index[state]], given[index[state] + 1])
                entry = offsets[top] + state
                lifted[state] = low + (high - low) * probabilities[entry]
                weighted[entry, 0], weighted[entry, 1] = joint[entry, 0] * low, joint[entry, 1] * high
                total += weighted[entry, 1] - weighted[entry, 0]
            found[top], given, lifted = total, lifted, given
        if top < b:
            continue
        length = 0
        u = b
        while owner[u] != a:
            path[length] = u
            owner[u] = a
            length = length + 1
            u = members[starts[u]]
            budget -= offsets[u + 1] - offsets[u] + _VISIT
        if not counting:
            for step in range(length - 1, -1, -1):
                found[path[step]] = _descend(starts, members, offsets, probabilities, path[step], weighted, index)
            out[pair] = found[b]
        elif budget < 0:
            break
    return budget >= 0
