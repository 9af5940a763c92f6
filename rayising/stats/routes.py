"""The choice between resampling and one pass over the pairs. It depends on shapes alone, never on a clock."""

from typing import Literal, NamedTuple

from rayising.stats.evidence import DECISIVE

CHEAP_NANOSECONDS = 2e9
"""Resamples that cost more than this in all give way to one pass."""
QUICK_NANOSECONDS = 1e8
"""Resamples that cost less than this in all are drawn even if a bound is decisive."""
SETTLED = "A bound was decisive by itself, so the data were not resampled."


class Route(NamedTuple):
    name: Literal["resampling", "one-pass"]
    bound_first: bool
    """Whether to work out a bound for the strongest spin or pair first, in case it settles the test."""

    def is_settled_by(self, bound: float, alpha: float) -> bool:
        return self.bound_first and bound <= min(DECISIVE, alpha)


def choose_route(
    method: str,
    nanoseconds: float,
    *,
    can_resample: bool,
    can_pass_once: bool = True,
    budget: float = CHEAP_NANOSECONDS,
) -> Route:
    """The route for a method, given the cost of all its resamples. A method other than "auto" names its route."""
    if method != "auto":
        return Route("one-pass" if method == "one-pass" and can_pass_once else "resampling", bound_first=False)
    resample = not can_pass_once or (can_resample and nanoseconds <= budget)
    return Route("resampling" if resample else "one-pass", bound_first=nanoseconds > QUICK_NANOSECONDS)
