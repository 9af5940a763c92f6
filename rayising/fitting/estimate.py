"""What an estimator returns, in the 0/1 form of `core.binary`."""

from dataclasses import dataclass

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import InputError, some
from rayising.data.samples import Samples
from rayising.scan.tiles import overlaps

RIDGE = 1 / 16
"""The penalty RIDGE / 2 * W^2 is a standard normal prior on J = W / 4. It is used where the plain fit is infinite."""
RUNAWAY = 0.05
"""A Newton step this long that gains nothing is heading for infinity."""


class NotConverged(InputError):
    """A fit did not converge, so there is no model."""


@dataclass(frozen=True)
class Estimate:
    """Edges (u, v, W), each once, and the thresholds t."""

    edges: tuple[Integers, Integers, Floats]
    thresholds: Floats
    n_steps: int
    gradient: float
    """How far from the optimum it stopped, in standard errors."""
    ridged: Integers
    """The spins whose couplings bear the ridge."""
    log_likelihood: float | None = None


def why_ridged(data: Samples, estimate: Estimate) -> str:
    """The note for a fit that needed the ridge."""
    both = overlaps(data.bits, data.bits, upper=False)
    ones = both.diagonal()[:, None]
    cells = np.array([both, ones - both, ones.T - both, data.n_samples - ones - ones.T + both])
    pairs = [f"{data.labels[u]!r} - {data.labels[v]!r}" for u, v in np.argwhere(np.triu(cells.min(axis=0) == 0, 1))]
    cause = (
        f"these pairs never show one of their four patterns: {some(pairs)}" if pairs else "some patterns never occur"
    )
    whose = "all spins" if len(estimate.ridged) == data.n_spins else some(repr(data.labels[u]) for u in estimate.ridged)
    return f"The couplings of {whose} were given a standard normal prior. Without it the fit is infinite, as {cause}."
