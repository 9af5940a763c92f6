"""Communities of spins, by the Louvain method at a resolution that is fitted to the graph.

Plain modularity merges small communities, such as a questionnaire's weaker scales. It is the likelihood of a planted
partition only at one resolution, which follows from the partition, so the two are found in turn.

References
----------
Newman (2016), Equivalence between modularity optimization and maximum likelihood methods for community detection.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Integers
from rayising.core.seeds import derive

_ROUNDS = 3
_MOST_STARTS = 20
_EDGES_A_ROUND = 4000
"""A round has as many random starts as make about this many edges, and a larger graph has a single round."""


def communities(weights: "sp.csr_array[np.float64]", seed: int) -> Integers:
    """Each spin's community in a symmetric matrix of positive weights, numbered from the largest down."""
    import networkx as nx

    if not weights.nnz:
        return np.arange(weights.shape[0])
    graph = nx.from_scipy_sparse_array(weights)
    n_starts = min(_EDGES_A_ROUND // graph.number_of_edges(), _MOST_STARTS)
    resolution = 1.0
    for _ in range(_ROUNDS if n_starts else 1):
        seeds = [derive(seed, "communities", start) for start in range(max(n_starts, 1))]
        tries = [_numbered(nx.community.louvain_communities(graph, resolution=resolution, seed=one)) for one in seeds]
        shares = np.array([_shares_inside(weights, numbers) for numbers in tries])
        best = int(np.argmax(shares[:, 0] - resolution * shares[:, 1]))
        inside, expected = shares[best]
        if not expected < inside < 1 - 1e-9:
            break
        within = inside / expected
        between = (1 - inside) / (1 - expected)
        resolution = (within - between) / math.log(within / between)
    return tries[best]


def _numbered(found: list[set[Any]]) -> Integers:
    numbers = np.empty(sum(map(len, found)), np.int64)
    for number, members in enumerate(sorted(found, key=lambda members: (-len(members), min(members)))):
        numbers[list(members)] = number
    return numbers


def _shares_inside(weights: "sp.csr_array[np.float64]", numbers: Integers) -> tuple[float, float]:
    """The share of the weight that is within communities, and what chance would put there given the degrees."""
    edges = weights.tocoo()
    shares = edges.data / edges.data.sum()
    inside = shares[numbers[edges.row] == numbers[edges.col]].sum()
    return float(inside), float((np.bincount(numbers[edges.row], shares) ** 2).sum())
