"""The edges that a fit of many spins starts with: those of the network."""

import numpy as np

from rayising.arrays import Integers
from rayising.core.rows import RowDesign
from rayising.data.source import Source
from rayising.data.views import with_design
from rayising.inference.methods import find_method
from rayising.inference.prepare import prepare

_FALSE_SHARE = 0.2
"""A false edge costs a fit one coupling near 0, while a missed one costs it another round."""


def network_edges(data: Source, seed: int) -> tuple[Integers, Integers]:
    """By position. The edges are no claim, so rows that depend on each other are taken as they come."""
    from rayising.inference.network.run import Side, run_network  # Small fits never load its kernels.

    prepared = prepare(with_design(data, RowDesign("independent", data.strata)), find_method("network"), seed)
    couplings = run_network(Side(prepared), None, alpha=_FALSE_SHARE, error="fdr", seed=seed).to_scipy().tocoo()
    u, v = np.array(couplings.coords, np.int64)
    return u[u < v], v[u < v]
