"""The routes that rest on diagnostics, and the same chains run unchecked for a given number of sweeps."""

import numpy as np

from rayising.core.errors import InputError, MixingError
from rayising.core.model import IsingModel
from rayising.sampling.chains import Restarted, swendsen_wang, tempering
from rayising.sampling.diagnosis import diagnose
from rayising.sampling.glauber import Sampler, fastest_glauber
from rayising.sampling.parts import Part, described, joined
from rayising.sampling.starts import satisfying
from rayising.sampling.structure import MAX_FLOAT32_PULL, MAX_FLOAT64_PULL, abs_coupling_sums, components, restricted

_MAX_CLUSTER_SPACING = 256
"""Where clusters work at all they work within tens of sweeps."""
_MAX_LADDERS = 32


def check_coupling_sums(model: IsingModel, method: str) -> None:
    """Refuse couplings so large that the method's arithmetic would lose a spin's odds."""
    limit = MAX_FLOAT64_PULL if method == "swendsen-wang" else MAX_FLOAT32_PULL
    if (largest := abs_coupling_sums(model).max()) > limit:
        raise InputError(
            f"The couplings of one spin add up to {largest:.3g} in size, and {method} would round its odds away past "
            f"{limit:g}. Scale the model down, or merge the spins that such couplings lock together."
        )


def clustered_part(model: IsingModel, budget: float, *, frustrated_too: bool = False) -> Part | None:
    """Swendsen–Wang, by default for the components that are ferromagnets once some spins are flipped."""
    spins = np.flatnonzero((satisfying(model.n_spins, *model.edges) != 0) | frustrated_too)
    if not len(spins):
        return None
    check_coupling_sums(part := restricted(model, spins), "swendsen-wang")
    try:
        sweeps, figures = diagnose(part, chain := swendsen_wang(part), budget, _MAX_CLUSTER_SPACING)
    except MixingError as failure:
        raise MixingError(f"swendsen-wang did not mix: {failure}") from None
    return Part(spins, Restarted(chain, sweeps), described("swendsen-wang", "diagnosed", sweeps, **figures))


def tempered_part(model: IsingModel, budget: float) -> Part:
    """Parallel tempering, with a ladder for each component, or for each of a few groups where there are many."""
    check_coupling_sums(model, "tempering")
    groups, parts = components(model) % _MAX_LADDERS, []
    for group in range(groups.max() + 1):
        spins = np.flatnonzero(groups == group)
        chain = tempering(part := restricted(model, spins))
        share = budget * len(spins) / model.n_spins - chain.tuning_cost
        try:
            sweeps, figures = diagnose(part, chain := chain.tuned() if share > 0 else chain, share)
        except MixingError as failure:
            raise MixingError(f"tempering did not mix: {failure}") from None
        info = described("tempering", "diagnosed", sweeps, **figures, rungs=len(chain.coldness))
        parts.append(Part(spins, Restarted(chain, sweeps), info))
    return joined(parts)


def unchecked(model: IsingModel, method: str, sweeps: int) -> Sampler:
    check_coupling_sums(model, method)
    if method == "glauber":
        return fastest_glauber(model, sweeps)
    return Restarted(swendsen_wang(model) if method == "swendsen-wang" else tempering(model).tuned(), sweeps)
