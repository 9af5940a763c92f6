"""Exact tests that two spins are independent given a third.

Each value of the third spin gives a 2 x 2 table (both, a, b, k): the overlap of columns with a and b ones among k.
Under the null the two overlaps are independent and hypergeometric, and the statistic is their sum.
"""

import math
from typing import Any

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel, shared, typed
from rayising.kernels.base.simd import popcount
from rayising.kernels.tails.hypergeometric import Table, neg_log_p, overlap_moments, summed_neg_log_p


@shared
def bernstein(deviation: Any, variance: Any) -> Any:
    """A lower bound on `summed_neg_log_p`. It holds because a hypergeometric count is a sum of independent coins."""
    return deviation * deviation / (2 * (variance + np.abs(deviation) / 3) + 1e-9) - math.log(2)


@helper
def _bound(one: Table, two: Table) -> float:
    deviation, variance = overlap_moments(float(one[0]), float(one[1]), float(one[2]), float(one[3]))
    other_deviation, other_variance = overlap_moments(float(two[0]), float(two[1]), float(two[2]), float(two[3]))
    return float(bernstein(deviation + other_deviation, variance + other_variance))


@kernel
def _masked_table(bits: Words, u: int, v: int, mask: Words) -> Table:
    both = a = b = k = 0
    left, right = bits[u], bits[v]
    for word in range(len(mask)):
        both += popcount(left[word] & right[word] & mask[word])
        a += popcount(left[word] & mask[word])
        b += popcount(right[word] & mask[word])
        k += popcount(mask[word])
    return both, a, b, k


@helper
def _seen(observed: Words, spin: int) -> Words:
    """`observed` may be one row that stands for every spin."""
    return observed[min(spin, len(observed) - 1)]  # type: ignore[no-any-return]


@kernel
def _split_tables(bits: Words, observed: Words, u: int, v: int, w: int, mask: Words) -> tuple[Table, Table]:
    """The tables of u and v where w is up and where it is down, over the rows in which all three are observed."""
    first = _seen(observed, u)
    second = _seen(observed, v)
    third = _seen(observed, w)
    given = bits[w]
    for word in range(len(mask)):
        mask[word] = first[word] & second[word] & given[word]
    up = _masked_table(bits, u, v, mask)
    for word in range(len(mask)):
        mask[word] ^= first[word] & second[word] & third[word]
    return up, _masked_table(bits, u, v, mask)


@kernel
def pair_tables(bits: Words, observed: Words, u: Integers, v: Integers) -> Integers:
    """The tables (pairs, 4) of these pairs."""
    tables = np.empty((len(u), 4), np.int64)
    mask = np.empty(bits.shape[1], np.uint64)
    for i in range(len(u)):
        first = _seen(observed, u[i])
        second = _seen(observed, v[i])
        for word in range(len(mask)):
            mask[word] = first[word] & second[word]
        tables[i, 0], tables[i, 1], tables[i, 2], tables[i, 3] = _masked_table(bits, u[i], v[i], mask)
    return tables


@kernel
def neg_log_ps(tables: Integers) -> Floats:
    """Minus the log of Fisher's two-sided p-value for each table."""
    found = np.empty(len(tables))
    for i in range(len(tables)):
        found[i] = neg_log_p(tables[i, 0], tables[i, 1], tables[i, 2], tables[i, 3])
    return found


@kernel
def given_partners(
    bits: Words, observed: Words, u: Integers, v: Integers, starts: Integers, partners: Integers, floor: float
) -> Floats:
    """For each pair, its -log p given the partner of either spin that seems to explain it best; inf with none.

    A second row bounds its -log p given any of those partners from below.
    Spin u's partners are `partners[starts[u] : starts[u + 1]]`. One that takes the pair far below `floor` is enough.
    """
    found = np.full((2, len(u)), np.inf)
    mask = np.empty(bits.shape[1], np.uint64)
    for i in range(len(u)):
        least = np.inf
        best = typed(-1)
        for end in (u[i], v[i]):
            for w in partners[starts[end] : starts[end + 1]]:
                if w != u[i] and w != v[i] and least > floor / 8:
                    one, two = _split_tables(bits, observed, u[i], v[i], w, mask)
                    bound = _bound(one, two)
                    if bound < least:
                        least = bound
                        best = w
        if best >= 0:
            one, two = _split_tables(bits, observed, u[i], v[i], best, mask)
            found[0, i] = summed_neg_log_p(one, two)
            found[1, i] = least if least > floor / 8 else -np.inf
    return found


@helper
def _given(tables: Array, w: int) -> Table:
    return typed(tables[0, w]), typed(tables[1, w]), typed(tables[2, w]), typed(tables[3, w])


@kernel
def given_all(up: Array, down: Array, u: int, v: int, enough: float) -> float:
    """A pair's least -log p given any one other spin, from its tables (4, n) where that spin is up and down.

    Above `enough` the answer may be Bernstein's lower bound.
    """
    bounds = np.empty(up.shape[1])
    for w in range(len(bounds)):
        bounds[w] = _bound(_given(up, w), _given(down, w))
    bounds[u] = bounds[v] = least = np.inf
    for w in range(len(bounds)):
        if bounds[w] >= enough:
            least = min(least, bounds[w])
        elif bounds[w] < least:
            least = min(least, summed_neg_log_p(_given(up, w), _given(down, w)))
    return least
