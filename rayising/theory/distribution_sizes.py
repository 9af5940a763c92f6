"""How many samples give the independence and identity tests their power (Daskalakis, Dikkala and Kamath, Table 1).

Each method turns a symmetric KL divergence of epsilon into a signal that one of its statistics must find.
"""

import math
from dataclasses import dataclass

from rayising.core.errors import InputError, check_count, check_number
from rayising.theory.alternatives import ZERO_FIELD_METHODS, Bounds, default_hypotheses
from rayising.theory.detection import (
    finds_magnetization,
    learns_covariances,
    learns_deviations,
    smallest_covariance,
    smallest_deviation,
)
from rayising.theory.search import least

MAX_POWER = 0.999
REFUSAL_RATE = 2e-4
"""The most often that the checks of a method's assumptions refuse good data. It comes out of the power."""
GENERAL_METHODS = ("auto", "resampling", "one-pass")
METHODS = {
    "independence": ("localization", "learn-then-test", *ZERO_FIELD_METHODS),
    "identity": ("localization", "learn-then-test", "forest"),
}
_TRIED = range(8, 2**120)


@dataclass(frozen=True)
class Promise:
    """Rejection at `alpha`, with probability `power`, of every model within `bounds` and `epsilon` from the null."""

    test: str
    method: str
    bounds: Bounds
    epsilon: float
    alpha: float
    power: float
    hypotheses: int | None = None

    def sample_size(self) -> int:
        """The fewest rows from which the promise is proved."""
        self._require_bounds()
        holds = self._independence if self.test == "independence" else self._identity
        return max(least(holds, _TRIED, "Raise epsilon, or tighten the bounds."), 4 * (self.hypotheses or 0))

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning if no model within the bounds is epsilon from the null, so that the promise says nothing."""
        bounds = self.bounds
        identity = self.test == "identity"
        # An edge's covariance is at most tanh|J| in a forest, and tanh|J| / (1 - influence) at high temperature.
        spectral_gap = 1.0 if self.method == "forest" and not identity else 1 - bounds.influence
        known = spectral_gap > 0 and not (identity and bounds.max_field)
        moment = min(1.0, math.tanh(bounds.max_coupling) / spectral_gap) if known else 1.0
        farthest = bounds.max_edges * bounds.max_coupling * moment
        if identity:
            farthest = 4 * (farthest + bounds.n_spins * bounds.max_field)
        if farthest < self.epsilon:
            return (f"The guarantee is empty: no model within these bounds is more than {farthest:.3g} from the null.",)
        return ()

    @property
    def _algorithm(self) -> str:
        return self.bounds.algorithm(self.method)

    @property
    def _miss(self) -> float:
        return 1 - self.power - REFUSAL_RATE

    @property
    def _level(self) -> float:
        """Each statistic's share of alpha. The general methods keep their promise by running localization too."""
        if self._algorithm == "learn-then-test" and self.test == "identity" and self.bounds.max_field > 0:
            return self.alpha / 3
        return self.alpha if self._algorithm in ("localization", "forest", "ferromagnet") else self.alpha / 2

    def _require_bounds(self) -> None:
        bounds = self.bounds
        identity = self.test == "identity"
        needed = {
            "max_coupling": bounds.max_coupling if identity or not self._structured else 0.0,
            "max_field": bounds.max_field if identity else 0.0,
        }
        if missing := [name for name, bound in needed.items() if bound == math.inf]:
            listed = " and ".join(f"{name}= (--{name.replace('_', '-')})" for name in missing)
            raise InputError(f"Give {listed}: without that, no sample size guarantees the power of {self.method}.")
        if not (bounds.max_coupling or (identity and bounds.max_field)):
            raise InputError("No model within these bounds differs from the null. Allow a coupling or an edge.")

    @property
    def _structured(self) -> bool:
        return self._algorithm in ZERO_FIELD_METHODS

    def _independence(self, k: int) -> bool:
        bounds = self.bounds
        epsilon = self.epsilon
        algorithm = self._algorithm
        found = smallest_covariance(k, bounds.n_spins, self._level, self._miss)
        # In a zero-field forest or ferromagnet |moment| >= tanh|J|, so a pair that is not found has a weak coupling.
        coupling = min(bounds.max_coupling, math.atanh(found) if self._structured and found < 1 else math.inf)
        if bounds.max_edges * coupling * found <= epsilon:
            return True
        if algorithm == "high-temperature-ferromagnet":
            return finds_magnetization(k, bounds.n_spins, epsilon / coupling, self._level, self._miss)
        return algorithm == "learn-then-test" and learns_covariances(
            k, bounds, epsilon / coupling, self._n_hypotheses, self._level, self._miss
        )

    def _identity(self, k: int) -> bool:
        bounds = self.bounds
        epsilon = self.epsilon
        forest = self._algorithm == "forest"
        coupling = bounds.max_coupling
        field = bounds.max_field
        found = smallest_deviation(k, bounds.n_spins, self._level, self._miss, exact=forest)
        change = min(coupling, found * forest_stiffness(coupling)) if forest else coupling
        if 2 * (bounds.max_edges * change + bounds.n_spins * field) * found <= epsilon:
            return True
        sizes = {pairs: size for pairs, size in ((True, coupling), (False, field)) if size}
        return self._algorithm == "learn-then-test" and all(
            learns_deviations(
                k, bounds, epsilon / (2 * size * len(sizes)), self._n_hypotheses, self._level, self._miss, pairs=pairs
            )
            for pairs, size in sizes.items()
        )

    @property
    def _n_hypotheses(self) -> int:
        return self.hypotheses or default_hypotheses(self.test, self.bounds)


def forest_stiffness(max_coupling: float) -> float:
    """The most that two zero-field forests' couplings differ, over the most that their pair moments do."""
    if max_coupling > 300:
        return math.inf
    slope = math.tanh(max_coupling)
    return (1 + 2 * slope) * max_coupling / slope * math.cosh(max_coupling) ** 2


def checked_promise(
    test: str, method: str, bounds: Bounds, epsilon: float, alpha: float, power: float, hypotheses: int | None
) -> Promise:
    if check_number("power", power, 0, 1) > MAX_POWER:
        raise InputError(f"power must be at most {MAX_POWER}, not {power}: a test may refuse good data once in 1,000.")
    epsilon, alpha = check_number("epsilon", epsilon, 0), check_number("alpha", alpha, 0, 1)
    count = None if hypotheses is None else check_count("hypotheses", hypotheses)
    return Promise(test, method, bounds, epsilon, alpha, power, count)
