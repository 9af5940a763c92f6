"""A model's energy on data in any form."""

from typing import Any

import numpy as np

from rayising.api.data import as_source
from rayising.arrays import Floats
from rayising.core.labels import match
from rayising.core.model import IsingModel
from rayising.data.ranges import strip_depth, strips
from rayising.data.samples import Samples

_STRIP_CELLS = 2**22


def energy(model: IsingModel, data: Any) -> Floats:
    """See `IsingModel.energy`."""
    if isinstance(data, np.ndarray | list | tuple) and (states := np.asanyarray(data)).dtype.names is None:
        if states.ndim not in (0, 2):  # One state, or a stack of tables.
            return energy(model, states.reshape(-1, states.shape[-1])).reshape(states.shape[:-1])
        if states.shape == (0, model.n_spins):
            return np.empty(0)
    source = as_source(data)
    order = match(model.labels, source.labels, "the model", "the data")
    energies = np.empty(source.n_samples)
    for rows, (bits, observed, n_rows) in strips(source, strip_depth(_STRIP_CELLS // source.n_spins)):
        spins = Samples(bits, n_rows, observed=observed).to_numpy()[:, order]
        energies[rows.start : rows.stop] = np.where(spins.all(axis=1), model.spin_energy(spins), np.nan)
    return energies
