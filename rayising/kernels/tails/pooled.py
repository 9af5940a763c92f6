"""Exact tests that two spins are independent within strata, and given a third spin as well if there is one.

The rows are sorted by stratum, and stratum s ends before row `ends[s]`. Under the null the overlaps of its 2 x 2 tables
(both, a, b, k) are independent and hypergeometric. The statistic is their sum, as in Birch's (1964) exact form of the
Cochran-Mantel-Haenszel test.
"""

import math

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import popcount
from rayising.kernels.statistics.deviations import bennett
from rayising.kernels.tails.hypergeometric import Table, overlap_moments, pmf_ratio

NO_SPIN = -1
_ALL = np.uint64(2**64 - 1)
_NEGLIGIBLE = 1e-36
_LOST = 1e-24
"""More than all the negligible terms can add up to. It is added to the tail."""
_MOST_PRODUCTS = 5e7


@helper
def rows_in_word(word: int, start: int, stop: int) -> np.uint64:
    """The bits of a word that stand for the rows from `start` to `stop`, of which it must hold some."""
    return (_ALL << np.uint64(max(start - 64 * word, 0))) & (_ALL >> np.uint64(max(64 * word + 64 - stop, 0)))


@helper
def _table(bits: Words, observed: Words, u: int, v: int, w: int, side: int, start: int, stop: int) -> Table:
    """The table of the rows from `start` to `stop` in which all are observed, and w is up or, on `side` 1, down.

    `observed` may be one row that stands for every spin.
    """
    last = len(observed) - 1
    words = slice(start >> 6, (stop + 63) >> 6)
    left = bits[u][words]
    right = bits[v][words]
    left_seen = observed[min(u, last)][words]
    right_seen = observed[min(v, last)][words]
    given = left_seen if w == NO_SPIN else bits[w][words]
    given_seen = left_seen if w == NO_SPIN else observed[min(w, last)][words]
    flip = _ALL if side else np.uint64(0)
    first_rows = _ALL << np.uint64(start & 63)
    last_rows = _ALL >> np.uint64(-stop & 63)
    both = a = b = k = 0
    for word in range(len(left)):
        rows = left_seen[word] & right_seen[word] & (given[word] ^ flip) & given_seen[word]
        rows &= (first_rows if word == 0 else _ALL) & (last_rows if word == len(left) - 1 else _ALL)
        both += popcount(left[word] & right[word] & rows)
        a += popcount(left[word] & rows)
        b += popcount(right[word] & rows)
        k += popcount(rows)
    return both, a, b, k


@kernel
def add_tables(
    bits: Words, observed: Words, ends: Integers, places: Integers, triples: Integers, out: Integers
) -> None:
    """For each (u, v, w) in `triples` (3, any), add the tables of stratum s to `out` (any, sides, place of s, 4)."""
    for i in range(triples.shape[1]):
        u, v, w = triples[0, i], triples[1, i], triples[2, i]
        for side in range(1 if w == NO_SPIN else 2):
            start = 0
            for s in range(len(ends)):
                for cell, count in enumerate(_table(bits, observed, u, v, w, side, start, ends[s])):
                    out[i, side, places[s], cell] += count
                start = ends[s]


@kernel
def _count_tables(bits: Words, observed: Words, ends: Integers, u: int, v: int, w: int, tables: Integers) -> int:
    """Write the tables of each stratum that are not empty, and return their number."""
    n_tables = 0
    for side in range(1 if w == NO_SPIN else 2):
        start = 0
        for stop in ends:
            both, a, b, k = _table(bits, observed, u, v, w, side, start, stop)
            tables[n_tables, 0], tables[n_tables, 1], tables[n_tables, 2], tables[n_tables, 3] = both, a, b, k
            n_tables += k > 0
            start = stop
    return n_tables


@kernel
def _add_moments(tables: Integers, sums: Floats) -> None:
    for i in range(len(tables)):
        both, a, b, k = float(tables[i, 0]), float(tables[i, 1]), float(tables[i, 2]), float(tables[i, 3])
        if not k:
            continue
        deviation, variance = overlap_moments(both, a, b, k)
        sums[0] += deviation
        sums[1] += variance
        sums[2] += a * (1 - a / k)
        sums[3] += b * (1 - b / k)
        sums[4] += k


@kernel
def pooled_moments(bits: Words, observed: Words, ends: Integers, u: Integers, v: Integers, w: Integers) -> Floats:
    """(pairs, 5): the overlap less its mean, its variance, each spin's sum of squares, and the number of rows."""
    tables = np.empty((2 * len(ends), 4), np.int64)
    sums = np.zeros((len(u), 5))
    for i in range(len(u)):
        _add_moments(tables[: _count_tables(bits, observed, ends, u[i], v[i], w[i], tables)], sums[i])
    return sums


@kernel
def _overlap_law(a: int, b: int, k: int) -> tuple[int, Floats]:
    """The least overlap that is not negligible, and the probabilities from there on."""
    mode = (a + 1) * (b + 1) // (k + 2)
    low = mode
    term = 1.0
    while low > max(0, a + b - k) and term > _NEGLIGIBLE:
        low -= 1
        term /= pmf_ratio(low, a, b, k)
    terms = [term]
    while term > _NEGLIGIBLE or low + len(terms) <= mode:
        term *= pmf_ratio(low + len(terms) - 1, a, b, k)
        terms.append(term)
    law = np.array(terms)
    return low, law / law.sum()


@kernel
def _convolved(one: Floats, two: Floats) -> Floats:
    law = np.zeros(len(one) + len(two) - 1)
    for shift, weight in enumerate(two):
        shifted = law[shift:]
        for i in range(len(one)):
            shifted[i] += weight * one[i]
    return law


@kernel
def tables_neg_log_p(tables: Integers) -> float:
    """Minus the log of twice the tail of the summed overlap, on its observed side of the mean.

    Far out in the tail, and where the convolution would be slow, it is Bennett's lower bound.
    """
    sums = np.zeros(5)
    _add_moments(tables, sums)
    deviation = sums[0]
    variance = sums[1]
    if variance < 1e-12:
        return 0.0
    bound = max(0.0, float(bennett(deviation, variance)) - math.log(2))
    # Each law matters over some 25 standard deviations, and the tables' widths are largest if they are equal.
    if bound > -math.log(_LOST) or 625 * variance * math.sqrt(len(tables)) > _MOST_PRODUCTS:
        return bound
    law = np.ones(1)
    place = 0  # Of the observed sum in `law`.
    for both, a, b, k in tables:
        if 0 < a < k and 0 < b < k:
            low, own = _overlap_law(a, b, k)
            law = _convolved(law, own)
            kept = np.flatnonzero(law > _NEGLIGIBLE)
            law = law[kept[0] : kept[-1] + 1]
            place += both - low - kept[0]
    tail = law[max(place, 0) :].sum() if deviation >= 0 else law[: max(place + 1, 0)].sum()
    return max(bound, -math.log(2 * (tail + _LOST)))


@kernel
def pooled_neg_log_ps(bits: Words, observed: Words, ends: Integers, u: Integers, v: Integers, w: Integers) -> Floats:
    """`tables_neg_log_p` for each pair (u, v), given its stratum and w."""
    tables = np.empty((2 * len(ends), 4), np.int64)
    found = np.empty(len(u))
    for i in range(len(u)):
        found[i] = tables_neg_log_p(tables[: _count_tables(bits, observed, ends, u[i], v[i], w[i], tables)])
    return found


@kernel
def moments_of_tables(tables: Integers) -> Floats:
    """The `pooled_moments` of pairs whose tables (pairs, any, 4) have been counted."""
    sums = np.zeros((len(tables), 5))
    for i in range(len(tables)):
        _add_moments(tables[i], sums[i])
    return sums
