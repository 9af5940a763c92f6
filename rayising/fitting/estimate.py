"""What an estimator returns, in 0/1 form: P(y) is proportional to exp(sum W[u, v] y[u] y[v] + sum t[u] y[u])."""

from dataclasses import dataclass

from rayising.arrays import Floats, Integers
from rayising.errors import InputError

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
