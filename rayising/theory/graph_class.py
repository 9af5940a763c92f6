"""What the user states about the model behind a graph test."""

import math
from dataclasses import dataclass
from typing import Self

from rayising.core.errors import InputError, check_count, check_number
from rayising.theory.graph_correlations import curie_weiss_correlation, no_edge_bound

_MAX_COUPLING = 100.0
_MAX_SIZE = 10**6
_MEANINGS = {
    "min_coupling": "the weakest coupling that matters",
    "max_coupling": "a cap on every |coupling|",
    "max_degree": "a cap on every spin's number of neighbours",
}


@dataclass(frozen=True)
class GraphClass:
    """A question about a graph, and the limits stated for its model. `size` is the clique's, and 0 for other tests."""

    test: str
    n_spins: int
    size: int
    min_coupling: float | None
    max_coupling: float | None
    max_degree: int | None

    @classmethod
    def checked(
        cls,
        test: str,
        n_spins: object,
        size: object = None,
        min_coupling: object = None,
        max_coupling: object = None,
        max_degree: object = None,
    ) -> Self:
        if test != "clique" and size is not None:
            raise InputError(f"size belongs to the clique test, not to the {test} test.")
        members = check_count("size", size, least=3) if test == "clique" else 0
        if members > _MAX_SIZE:
            raise InputError(f"size must be at most {_MAX_SIZE:,}, not {members:,}.")
        spins = check_count("n_spins", n_spins, least=max(members, 3 if test == "cycle" else 2))
        low, high = (
            None if value is None else check_number(name, value, 0, _MAX_COUPLING)
            for name, value in (("min_coupling", min_coupling), ("max_coupling", max_coupling))
        )
        if low is not None and high is not None and low > high:
            raise InputError(f"min_coupling, {low:g}, must not be above max_coupling, {high:g}.")
        degree = None if max_degree is None else min(check_count("max_degree", max_degree), spins - 1)
        needed = {"connectivity": min(2, spins - 1), "cycle": 2, "clique": members - 1}.get(test, 1)
        if degree is not None and degree < needed:
            raise InputError(f"No graph with max_degree={degree} can pass this {test} test: it needs {needed} or more.")
        return cls(test, spins, members, low, high, degree)

    @classmethod
    def planned(
        cls, test: str, n_spins: object, size: object, coupling: object, low: object, high: object, max_degree: object
    ) -> Self:
        """For a plan, in which `coupling` stands for either limit that is not given."""
        low, high = (coupling if limit is None else limit for limit in (low, high))
        return cls.checked(test, n_spins, size, low, high, max_degree)

    def need(self, name: str, method: str) -> float:
        """The value of a limit without which `method` cannot go on."""
        if (value := getattr(self, name)) is None:
            flag = name.replace("_", "-")
            raise InputError(f"The {self.test} test by {method} needs {name}= (--{flag}), {_MEANINGS[name]}.")
        return float(value)

    @property
    def n_pairs(self) -> int:
        return math.comb(self.n_spins, 2)

    def null_moment(self) -> float:
        """Without the property, every witness has a pair whose moment is at most this."""
        if self.test == "connectivity":
            return 0.0
        cap = self.need("max_coupling", "screening")
        if self.test == "cycle":
            return math.tanh(cap) ** 2
        return no_edge_bound(int(self.need("max_degree", "screening")), cap)

    def witness_moment(self, coupling: float) -> float:
        """The least moment of a witness's edge in a ferromagnet, if its couplings reach this."""
        return curie_weiss_correlation(self.size, coupling) if self.size else math.tanh(coupling)
