"""Drawing from a model."""

import numpy as np

from rayising.errors import MixingError, check_count
from rayising.sampling.glauber import fastest_glauber
from rayising.sampling.stream import Stream, gather
from rayising.values.keys import derive, resolve_seed
from rayising.values.model import IsingModel
from rayising.values.samples import Samples


def stream(
    model: IsingModel, n_samples: int | None = None, *, seed: int | None = None, sweeps: int | None = None
) -> Stream:
    """Samples that are drawn by the workers as a test reads them."""
    length = None if n_samples is None else check_count("n_samples", n_samples)
    seed, guarantee = resolve_seed(seed), "unchecked"
    if sweeps is None:
        influence = abs(model.couplings).tanh().sum(axis=1).max()
        if influence >= 1:
            raise MixingError("Dobrushin's condition fails for this model. Give sweeps= to run it unchecked.")
        guarantee, sweeps = "certified", int(np.log(model.n_spins * 1e12) / -np.log(max(influence, 1e-300))) + 1
    info = {"method": "glauber", "guarantee": guarantee, "sweeps": sweeps, "seed": seed}
    return Stream(
        fastest_glauber(model, check_count("sweeps", sweeps)), derive(seed, "sample"), model.labels, length, info
    )


def sample(model: IsingModel, n_samples: int, *, seed: int | None = None, sweeps: int | None = None) -> Samples:
    """Independent draws from the model."""
    return gather(stream(model, n_samples, seed=seed, sweeps=sweeps))
