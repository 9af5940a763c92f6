"""The growth rates in Daskalakis, Dikkala and Kamath: upper bounds (Table 1) and lower bounds (Theorems 13 to 15).

They leave out constants and logarithms. n is the spins, m the edges, J and h the largest coupling and field.
"""

import math
from typing import NamedTuple

from rayising.theory.alternatives import ZERO_FIELD_METHODS, Bounds


class LowerBound(NamedTuple):
    """No test does with fewer than a constant times `rate` samples. `value` is the rate at the user's numbers."""

    source: str
    rate: str
    value: float
    instance: str


def upper_rate(test: str, method: str, bounds: Bounds) -> str:
    algorithm = bounds.algorithm(method)
    fields = test == "identity" and bounds.max_field > 0
    if algorithm == "learn-then-test":
        return "(n^(11/3) J^2 + n^(5/3) h^2) / epsilon^2" if fields else "n^(10/3) J^2 / epsilon^2"
    if algorithm in ZERO_FIELD_METHODS:
        factor = "c(J) " if test == "identity" else ""
        return f"{factor}{'m' if algorithm == 'ferromagnet' else 'n'} / epsilon"
    return "(m^2 J^2 + n^2 h^2) / epsilon^2" if fields else "m^2 J^2 / epsilon^2"


def lower_bounds(test: str, bounds: Bounds, epsilon: float) -> list[LowerBound]:
    """The paper's lower bounds for this test, without those whose instances need a field that is ruled out."""
    n = bounds.n_spins
    identity = test == "identity"
    field = bounds.max_field
    matching = "a random matching"
    fields = "random fields"
    in_variation = ", with epsilon in total variation"
    listed = [
        LowerBound("Theorem 14", "n / epsilon", n / epsilon, matching),
        LowerBound("Remark 4", "n / epsilon^2", n / epsilon / epsilon, matching + in_variation),
    ]
    if identity and field > 0:
        listed += [
            LowerBound("Theorem 13", "sqrt(n) / epsilon", math.sqrt(n) / epsilon, fields),
            LowerBound("Remark 4", "sqrt(n) / epsilon^2", math.sqrt(n) / epsilon / epsilon, fields + in_variation),
            LowerBound("Theorem 15", "h / epsilon", field / epsilon, "one nearly frozen spin"),
        ]
    if identity or field > 0:
        listed.append(LowerBound("Theorem 15", "J / epsilon", bounds.max_coupling / epsilon, "a nearly frozen pair"))
    return [bound for bound in listed if 0 < bound.value < math.inf]
