"""Summing a row's missing spins out of a model, where few of them are coupled to each other."""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import kernel


@kernel
def _log_partition(fields: Floats, couplings: Floats) -> float:
    """Over all states, which are built by doubling. Only the lower triangle of `couplings` is read."""
    exponents = np.zeros(1 << len(fields))
    for spin in range(len(fields)):
        for state in range(1 << spin):
            local = fields[spin]
            for earlier in range(spin):
                local += couplings[spin, earlier] * (2 * (state >> earlier & 1) - 1)
            exponents[state | 1 << spin] = exponents[state] + local
            exponents[state] -= local
    top = exponents.max()
    total = 0.0
    for exponent in exponents:
        total += math.exp(exponent - top)
    return float(top + math.log(total))


@kernel
def sum_out(
    starts: Integers, neighbours: Integers, weights: Floats, fields: Floats, rows: Array, most: int, is_left: Array
) -> float:
    """The sum over the rows of log Z of their missing spins, in the fields that their observed spins exert.

    `rows` is int8 (rows, spins) with 0 for a missing cell, and the couplings are in compressed rows. A row in which
    more than `most` missing spins have a missing neighbour adds nothing, and is marked in `is_left`.
    """
    total = 0.0
    places = np.empty(rows.shape[1], np.int64)
    local_fields = np.empty(most)
    couplings = np.empty((most, most))
    for i in range(len(rows)):
        row = rows[i]
        lone = 0.0
        size = 0
        for u in range(len(row)):
            if row[u]:
                continue
            local = fields[u]
            is_lone = True
            for edge in range(starts[u], starts[u + 1]):
                local += weights[edge] * row[neighbours[edge]]
                is_lone &= row[neighbours[edge]] != 0
            if is_lone:
                lone += abs(local) + math.log1p(math.exp(-2 * abs(local)))
                continue
            if size == most:
                is_left[i] = True
                break
            places[u] = size
            local_fields[size] = local
            couplings[size] = 0
            for edge in range(starts[u], starts[u + 1]):
                if neighbours[edge] < u and not row[neighbours[edge]]:
                    couplings[size, places[neighbours[edge]]] = weights[edge]
            size += 1
        if not is_left[i]:
            total += lone + (_log_partition(local_fields[:size], couplings) if size else 0.0)
    return total
