"""States in different basins, for trial chains. Random starts alone can all fall into the same wrong one."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from rayising.arrays import Array, Floats, Integers
from rayising.core.model import IsingModel
from rayising.core.seeds import numpy_generator


def satisfying(n_spins: int, u: Integers, v: Integers, couplings: Floats) -> Array:
    """Signs that satisfy all these edges, with 0 throughout a component that is frustrated."""
    # Node u stands for x_u = +1 and node n + u for x_u = -1; an edge links the values that satisfy it.
    crossed = n_spins * (couplings < 0)
    ends = np.append(u, u + n_spins), np.append(v + crossed, v + n_spins - crossed)
    labels = connected_components(sp.coo_array((np.ones(2 * len(u)), ends), shape=(2 * n_spins,) * 2), False)[1]
    return np.asarray(np.sign(labels[n_spins:] - labels[:n_spins]))


def strongest_forest(model: IsingModel) -> tuple[Integers, Integers, Floats]:
    """The spanning forest of the largest couplings, as (u, v, coupling)."""
    forest = minimum_spanning_tree(-abs(model.couplings)).tocoo()
    u, v = forest.row.astype(np.int64), forest.col.astype(np.int64)
    return u, v, np.asarray(model.couplings[u, v]) if len(u) else np.empty(0)


def _leading_direction(model: IsingModel) -> Floats:
    """Nearly the top eigenvector of the couplings, which is the pattern that orders first on cooling."""
    direction, shift = numpy_generator(0, "leading direction").random(model.n_spins) - 0.5, 0.0
    for _ in range(100):
        pulled = np.asarray(model.couplings @ direction)
        shift = max(shift, abs(pulled).max())
        direction = pulled + shift * direction
        direction /= abs(direction).max() or 1.0
    return direction


def landmarks(model: IsingModel, forest: tuple[Integers, Integers, Floats]) -> Array:
    """(4, n) booleans: all up, along the fields, satisfying the forest, and along the leading direction."""
    signs = np.ones(model.n_spins), model.fields, satisfying(model.n_spins, *forest), _leading_direction(model)
    return np.array(signs) >= 0
