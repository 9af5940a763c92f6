"""Glauber chains that provably forget their start, under Dobrushin's condition."""

import numpy as np

from rayising.arrays import Floats
from rayising.core.model import IsingModel
from rayising.kernels.mcmc.influence import sweeps_to_forget
from rayising.sampling.glauber import fastest_glauber
from rayising.sampling.parts import Part, described
from rayising.sampling.structure import (
    MAX_FLOAT32_PULL,
    abs_coupling_sums,
    adjacency,
    components,
    couplings_within,
    restricted,
)

TOTAL_VARIATION = 1e-12
"""How far one row may be from the model's law, rounding aside."""
_MAX_SWEEPS = 2000


def influences(model: IsingModel) -> Floats:
    """For each stored coupling [u, v], a bound on how much flipping v changes u's probability of +1.

    It is (tanh(r + |J|) - tanh(r - |J|)) / 2, where r is the closest that the rest of u's local field comes to 0.
    """
    degrees = np.diff(model.couplings.indptr)
    sizes = abs(model.couplings.data)
    u = np.repeat(np.arange(model.n_spins), degrees)
    rest = abs(model.fields[u]) - (abs_coupling_sums(model)[u] - sizes)
    # Where u's couplings are equal in size, the rest moves in steps of 2 |J| and may never reach 0.
    equal = np.bincount(u, sizes != sizes[model.couplings.indptr[u]], model.n_spins)[u] == 0
    stepped = abs((rest + sizes) % (2 * sizes) - sizes)
    closest = np.where(rest > 0, rest, np.where(equal, stepped, 0.0))
    return np.asarray((np.tanh(closest + sizes) - np.tanh(closest - sizes)) / 2)


def certified_part(model: IsingModel) -> Part | None:
    """A Glauber sampler for the components whose influences die out; None if there are none."""
    labels = components(model)
    layout = np.argsort(labels, kind="stable"), np.concatenate([[0], np.cumsum(np.bincount(labels))])
    with np.errstate(all="ignore"):
        bounds = influences(model)
    needed = sweeps_to_forget(*adjacency(model), bounds, *layout, TOTAL_VARIATION / model.n_spins, _MAX_SWEEPS)[labels]
    spins = np.flatnonzero((needed > 0) & couplings_within(model, labels, MAX_FLOAT32_PULL)[labels])
    if not len(spins):
        return None
    sweeps = int(needed[spins].max())
    info = described("glauber", "certified", sweeps, total_variation_per_row=TOTAL_VARIATION)
    return Part(spins, fastest_glauber(restricted(model, spins), sweeps), info)
