"""A network as a run folder keeps it: its tables, without the data."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from rayising.inference.network.nodes import symmetric
from rayising.inference.network.result import Network


@dataclass(frozen=True)
class StoredNetwork:
    """Those attributes of a `Network` that its figures need."""

    edges: pa.Table
    nodes: pa.Table
    alpha: float
    form: str
    against: str | None

    @property
    def labels(self) -> list[str]:
        return list(self.nodes["spin"].to_pylist())

    @property
    def n_spins(self) -> int:
        return len(self.nodes)

    def to_scipy(self) -> "sp.csr_array[np.float64]":
        u, v = (pc.index_in(self.edges[end], self.nodes["spin"].combine_chunks()).to_numpy() for end in "uv")
        return symmetric(self.n_spins, u, v, self.edges["coupling"].fill_null(0.0).to_numpy())


AnyNetwork = Network | StoredNetwork
