"""What an estimator returns, in the 0/1 form of `core.binary`."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Floats, Integers
from rayising.core.binary import from_binary
from rayising.core.errors import InputError, some
from rayising.core.model import IsingModel
from rayising.data.source import Source
from rayising.sampling.impute import ClampedGlauber
from rayising.scan.tiles import whole_tile

RIDGE = 1 / 16
"""The penalty RIDGE / 2 * W^2 is a standard normal prior on J = W / 4."""
RUNAWAY = 0.05
"""A Newton step this long that gains nothing is heading for infinity."""


class NotConverged(InputError):
    """A fit did not converge or did not reproduce its data, so there is no model."""


@dataclass(frozen=True)
class Estimate:
    """Edges (u, v, W), each once, and the thresholds t as (strata, n)."""

    edges: tuple[Integers, Integers, Floats]
    thresholds: Floats
    n_steps: int
    gradient: float
    """How far from the optimum it stopped, in standard errors."""
    log_likelihood: float | None = None
    notes: tuple[str, ...] = ()

    def model(self, stratum: int = 0) -> IsingModel:
        """One stratum's model in spin form, without labels."""
        return from_binary(IsingModel.from_edges(self.thresholds.shape[1], *self.edges, self.thresholds[stratum]))

    def glauber(self) -> ClampedGlauber:
        """Chains for the models of all strata."""
        weights: sp.csr_array[np.float64] = 4 * self.model().couplings
        return ClampedGlauber.from_binary(weights, self.thresholds)


def why_ridged(data: Source, ridged: Integers) -> str:
    """The note for a fit in which the couplings of these spins would be infinite without the prior."""
    cause = "some patterns never occur"
    if pairs := _lacking_a_pattern(data):
        cause = f"these pairs never show one of their four patterns: {pairs}"
    whose = "all spins" if len(ridged) == data.n_spins else some(repr(data.labels[u]) for u in ridged)
    return f"The couplings of {whose} were given a standard normal prior. Without it the fit is infinite, as {cause}."


def prior_notes(data: Source) -> tuple[str, ...]:
    """For a fit of all pairs with the prior: the pairs whose couplings the data leave unbounded."""
    if pairs := _lacking_a_pattern(data):
        return (f"Only the prior bounds the couplings of pairs that never show one of their four patterns: {pairs}.",)
    return ()


def _lacking_a_pattern(data: Source) -> str:
    both, first, second, total = whole_tile(data).tables
    rarest = np.minimum(np.minimum(both, first - both), np.minimum(second - both, total - first - second + both))
    return some(f"{data.labels[u]!r} - {data.labels[v]!r}" for u, v in np.argwhere(np.triu(rarest == 0, 1)))
