"""The class of models against which a distribution test promises power."""

import math
from dataclasses import dataclass
from typing import Self

from rayising.core.errors import InputError, check_count, check_number

ZERO_FIELD_METHODS = ("forest", "ferromagnet", "high-temperature-ferromagnet")
MAX_PLANNED_SPINS = 10**12


@dataclass(frozen=True)
class Bounds:
    """What is assumed of the data's model and, for identity, of the null too. No bound is an infinite one."""

    n_spins: int
    max_coupling: float
    max_field: float
    max_degree: int
    max_edges: int

    @classmethod
    def checked(
        cls,
        method: str,
        n_spins: int,
        max_coupling: float | None = None,
        max_field: float | None = None,
        max_degree: int | None = None,
        max_edges: int | None = None,
    ) -> Self:
        """The user's bounds, each tightened by the others and by what the method assumes."""
        if (n := check_count("n_spins", n_spins)) > MAX_PLANNED_SPINS:
            raise InputError(f"n_spins must be at most {MAX_PLANNED_SPINS:,}, not {n:,}.")
        coupling = math.inf if max_coupling is None else check_number("max_coupling", max_coupling, 0, closed=True)
        field = 0.0 if method in ZERO_FIELD_METHODS else math.inf
        if max_field is not None:
            field = check_number("max_field", max_field, 0, closed=True)
        degree = n - 1 if max_degree is None else min(n - 1, check_count("max_degree", max_degree, least=0))
        edges = min(n * degree // 2, n - 1 if method == "forest" else n * n)
        if max_edges is not None:
            edges = min(edges, check_count("max_edges", max_edges, least=0))
        return cls(n, coupling if edges else 0.0, field, min(degree, edges), edges)

    @property
    def influence(self) -> float:
        """The most that the sum over v of tanh|J_uv| can be. Below 1, the temperature is high."""
        return self.max_degree * math.tanh(self.max_coupling)

    def algorithm(self, method: str) -> str:
        """The method that runs: one that needs zero field gives way to a general one if a field is allowed."""
        if method in ZERO_FIELD_METHODS and self.max_field > 0:
            return "learn-then-test" if method == "high-temperature-ferromagnet" else "localization"
        return method


def default_hypotheses(test: str, bounds: Bounds) -> int:
    """The paper's n^(2 - tau): tau is 4/3, and 5/3 for identity in a field."""
    exponent = 1 / 3 if test == "identity" and bounds.max_field > 0 else 2 / 3
    return math.ceil(math.pow(bounds.n_spins, exponent) - 1e-9)
