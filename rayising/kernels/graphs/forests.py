"""The graph algorithms that run inside a scan, without the GIL: on a tile's dense scores, and on ranked edges.

Scores arrive as int32, larger for stronger pairs and 0 for none, with each row's `maxima`. Row u is vertex u, and
column v is vertex `shift` + v, where `shift` is 0 on a diagonal tile and the number of rows elsewhere.
"""

import numpy as np

from rayising.arrays import Array, Integers
from rayising.kernels.base.jit import helper, kernel


@helper
def find_root(parents: Array, vertex: int) -> int:
    while parents[vertex] != vertex:
        parents[vertex] = parents[parents[vertex]]
        vertex = parents[vertex]
    return vertex


@kernel
def row_maxima(scores: Array) -> Array:
    maxima = np.empty(len(scores), np.int32)
    for u in range(len(scores)):
        line = scores[u]
        best = np.int32(0)
        for v in range(len(line)):
            best = max(best, line[v])
        maxima[u] = best
    return maxima


@kernel
def _best_outside(line: Array, u: int, own: int, groups: Array, column_best: Array, column_row: Array) -> int:
    """The row's best score outside its group. Each column keeps its own best, and the row that gave it."""
    best = np.int32(0)
    row = np.int32(u)
    group = np.int32(own)
    for v in range(len(line)):
        score = np.int32(line[v] * (groups[v] != group))
        best = max(best, score)
        held = column_best[v]
        holder = column_row[v]
        column_row[v] = row if score > held else holder
        column_best[v] = max(score, held)
    return int(best)


@kernel
def boruvka(scores: Array, maxima: Array, shift: int) -> Integers:
    """The cells (m, 2) of a maximum spanning forest. A row with no pair outside its group is never read again."""
    n_rows, n_columns = scores.shape
    n = max(n_rows, shift + n_columns)
    parents = np.arange(n)
    groups = np.arange(n).astype(np.int32)
    cells = np.empty((n, 2), np.int64)
    size = 0
    alive = maxima.copy()
    while alive.any():
        column_best = np.zeros(n_columns, np.int32)
        column_row = np.zeros(n_columns, np.int32)
        offers = np.zeros((n, 3), np.int64)
        theirs = groups[shift : shift + n_columns]
        for u in range(n_rows):
            if alive[u]:
                alive[u] = _best_outside(scores[u], u, groups[u], theirs, column_best, column_row)
                if alive[u] > offers[groups[u], 0]:
                    offers[groups[u], 0] = alive[u]
                    offers[groups[u], 1] = u
                    offers[groups[u], 2] = -1
        for v in range(n_columns):
            if column_best[v] > offers[theirs[v], 0]:
                offers[theirs[v], 0], offers[theirs[v], 1], offers[theirs[v], 2] = column_best[v], column_row[v], v
        for group in range(n):
            score = offers[group, 0]
            u = offers[group, 1]
            v = offers[group, 2]
            if not score:
                continue
            if v < 0:
                line = scores[u]
                v = 0
                while line[v] != score or theirs[v] == group:
                    v += 1
            left = find_root(parents, u)
            right = find_root(parents, shift + v)
            if left != right:
                parents[right] = left
                cells[size, 0] = u
                cells[size, 1] = v
                size += 1
        for vertex in range(n):
            groups[vertex] = find_root(parents, vertex)
        if size == n - 1:
            break
    return cells[:size]


@kernel
def kruskal(u: Array, v: Array, n: int) -> Integers:
    """Add edges in order. For each, the size of the largest group before it; 0 if it closes a cycle."""
    parents = np.arange(n).astype(np.int32)
    sizes = np.ones(n, np.int32)
    before = np.zeros(len(u), np.int64)
    largest = 1
    for edge in range(len(u)):
        left = find_root(parents, u[edge])
        right = find_root(parents, v[edge])
        if left != right:
            if sizes[left] < sizes[right]:
                left, right = right, left
            parents[right] = left
            before[edge] = largest
            sizes[left] += sizes[right]
            largest = max(largest, sizes[left])
    return before


@kernel
def among_first(u: Array, v: Array, n: int, count: int) -> Array:
    """Which edges are among the first `count` of one of their ends."""
    degrees = np.zeros(n, np.int32)
    kept = np.empty(len(u), np.bool_)
    for edge in range(len(u)):
        degrees[u[edge]] += 1
        degrees[v[edge]] += 1
        kept[edge] = min(degrees[u[edge]], degrees[v[edge]]) <= count
    return kept


@kernel
def partner_cells(scores: Array, maxima: Array, count: int) -> Integers:
    """Cells (m, 2) that include the best `count` of every row and of every column, and few others.

    A row's columns are dealt into `count` hands; the least of the hands' maxima is at most its `count`-th best.
    Columns are dealt likewise. Of the cells that tie with such a bar, a row or column takes only `count`.
    """
    n_rows, n_columns = scores.shape
    hands = np.zeros((count, n_columns), np.int32)
    row_bars = np.zeros(n_rows, np.int32)
    alive = np.flatnonzero(maxima)
    for u in alive:
        line = scores[u]
        hand = hands[u % count]
        for v in range(n_columns):
            hand[v] = max(hand[v], line[v])
        row_bars[u] = row_maxima(line[: n_columns // count * count].reshape(count, n_columns // count)).min()
    column_bars = hands[0].copy()
    for hand in hands:
        for v in range(n_columns):
            column_bars[v] = min(column_bars[v], hand[v])
    cells = np.empty((len(alive) * n_columns + 1, 2), np.int32)
    size = 0
    column_ties = np.zeros(n_columns, np.int32)
    for u in alive:
        line = scores[u]
        bar = row_bars[u]
        ties = 0
        for v in range(n_columns):
            score = line[v]
            if score >= max(1, min(bar, column_bars[v])):
                ties += score == bar
                column_ties[v] += score == column_bars[v]
                in_row = score > bar or (score == bar and ties <= count)
                if in_row or score > column_bars[v] or (score == column_bars[v] and column_ties[v] <= count):
                    cells[size, 0] = u
                    cells[size, 1] = v
                    size += 1
    return cells[:size].astype(np.int64)


@kernel
def worst_fit(
    both: Array, ones: Integers, k: int, first: int, parents: Integers, links: Array
) -> tuple[float, int, int]:
    """The largest |sample moment - product of `links` along a forest's path|, and its pair.

    `both` holds the overlaps of spins `first` onwards with all spins up to the last of them. A parent comes before
    its children. A root is its own parent, with a link of 0.
    """
    fitted = np.zeros(both.shape[1])
    above = np.full(both.shape[1], -1)
    worst = 0.0
    at_u = 0
    at_v = 1
    for row in range(len(both)):
        u = vertex = first + row
        fitted[u] = 1.0
        while parents[vertex] != vertex:
            fitted[parents[vertex]] = fitted[vertex] * links[vertex]
            above[parents[vertex]] = u
            vertex = parents[vertex]
        for v in range(u):
            if above[v] != u:
                # Products this small are 0 to any sample, and would soon be slow subnormal numbers.
                moment = fitted[parents[v]] * links[v]
                fitted[v] = moment if abs(moment) > 1e-100 else 0.0
            deviation = abs(1 - 2 * (ones[u] + ones[v] - 2 * both[row, v]) / k - fitted[v])
            if deviation > worst:
                worst = deviation
                at_u = v
                at_v = u
    return worst, at_u, at_v
