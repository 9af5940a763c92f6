"""What is known of a distance: its estimates, and all that widens their limits."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rayising.inference.discriminants import Discriminant
from rayising.inference.distance.estimate import SHOWN, Estimates
from rayising.inference.distance.result import Interval
from rayising.stats.quadratic import Quadratic

_NOT_ISING_RISK = 1e-4
_DISCRIMINANT_SHARE = 0.1
"""The discriminants' share of the risk that a lower limit is too high."""
_MISFIT_MARGIN = 10
"""Data that fit no Ising model are still within a tolerance that leaves room for this many times the misfit seen."""


class _LowerBound(NamedTuple):
    """The distance is at least `found` less `excess`. The bound gets this `share` of the risk."""

    found: Quadratic
    excess: float
    share: float


@dataclass(frozen=True)
class Limits:
    estimates: Estimates
    discriminants: list[Discriminant]
    """On independent rows. They give lower limits."""
    ceilings: list[Discriminant]
    """On all rows. The upper limit must leave room for what they see."""
    is_examined: bool
    """Whether the model's modes were examined. Without that there is no upper limit."""
    n_samples: int
    usual_share: float = 1.0
    least_share: float = 1.0
    """Missing cells are drawn from the model. That leaves about the first share of an error, or the second."""
    saved_by_temperature: float | None = None
    """The discriminants saw the model at its first fit. The last step in the temperature took this off the distance."""

    @cached_property
    def remainder_is_shown(self) -> bool:
        return self.estimates.remainder.above(0) < SHOWN

    @cached_property
    def _curvature(self) -> tuple[float, float]:
        """How far a remainder may be too large, and too small, for being estimated only to first order.

        The worst case is one collective mode. A Gaussian one whose variance changes by the share t gives t^2 / 2, where
        the truth is that over 1 + t.
        """
        if not self.remainder_is_shown:
            return 0.0, 0.0
        estimate = self.estimates.remainder.estimate
        change = math.sqrt(2 * estimate)
        return estimate - estimate / (1 + change), estimate / (1 - min(change, 0.5)) - estimate

    @property
    def is_bounded(self) -> bool:
        return self.is_examined and not self.estimates.rare.runaway.any()

    @property
    def _rare_excess(self) -> float:
        """The logarithm of a small count is biased, by at most about what one row is worth."""
        return float(self.estimates.rare.faint.sum()) / self.n_samples

    def _lower_bounds(self) -> list[_LowerBound]:
        """The regressions' part alone is the sharper one, unless the remainder is large."""
        found = self.estimates
        excess = self._rare_excess + self._curvature[0]
        if not found.remainder.noise or found.remainder.below(0) < SHOWN:
            return [_LowerBound(found.total, excess, 1 - _DISCRIMINANT_SHARE)]
        return [_LowerBound(found.regressed, self._rare_excess, 0.7), _LowerBound(found.total, excess, 0.2)]

    def upper_bounds(self) -> list[Quadratic]:
        """Each is too low if anything, so the highest limit counts. The first two assume an Ising source."""
        found = self.estimates
        shortfall = self._rare_excess + found.rare.prior_pull
        bounds = [
            found.regressed.floored().raised(shortfall),
            found.total.floored().raised(shortfall + self._curvature[1]),
        ]
        for one in self.ceilings:
            bounds.append(one.divergence.raised(-(self.saved_by_temperature or 0)).floored())
        return bounds

    @property
    def _floors(self) -> list[Discriminant]:
        """Those whose bounds hold for this distance. Another temperature may escape them, if the rows are Ising."""
        return self.discriminants if self.saved_by_temperature is None or self.misfit is not None else []

    @cached_property
    def misfit(self) -> Discriminant | None:
        """A discriminant that shows more distance than an Ising model with the data's couplings could have."""
        floors = [one.least_divergence(_NOT_ISING_RISK / len(self.discriminants)) for one in self.discriminants]
        if not floors or max(floors) <= 0 or self.estimates.rare.runaway.any():
            return None
        if max(floors) <= max(bound.high(0.01) for bound in self.upper_bounds()[:2]) + (self.saved_by_temperature or 0):
            return None
        return self.discriminants[int(np.argmax(floors))]

    def interval(self, alpha: float) -> Interval:
        low = max(0.0, *(bound.found.low(bound.share * alpha / 2) - bound.excess for bound in self._lower_bounds()))
        for one in self._floors:
            low = max(low, one.least_divergence(_DISCRIMINANT_SHARE * alpha / 2 / len(self._floors)))
        if self.misfit is not None:
            return Interval(max(low, self.misfit.least_divergence(0.5)), low, math.inf)
        high = max(bound.high(alpha / 2) for bound in self.upper_bounds()) if self.is_bounded else math.inf
        high = max(self._undiluted(high), low)
        shown = self.estimates.total if self.estimates.remainder.above(0) < alpha / 2 else self.estimates.regressed
        return Interval(min(max(shown.estimate / self.usual_share**2, low), high), low, high)

    def on_edges(self, alpha: float) -> Interval:
        found = self.estimates.regressed
        return self._part(found, found.low(alpha / 2) - self._rare_excess, self.upper_bounds()[0].high(alpha / 2))

    def root_of(self, square: Quadratic, alpha: float) -> Interval:
        return Interval(*map(math.sqrt, self._part(square, square.low(alpha / 2), square.high(alpha / 2))))

    def _part(self, found: Quadratic, low: float, high: float) -> Interval:
        estimate = max(found.estimate, 0) / self.usual_share**2
        high = math.inf if self.estimates.rare.runaway.any() else self._undiluted(high)
        return Interval(estimate, max(low, 0.0), max(high, estimate))

    def _undiluted(self, high: float) -> float:
        return high / self.least_share**2 if self.least_share > 0 else math.inf

    def farther(self, tolerance: float) -> float:
        """The p-value of the hypothesis that the distance is at most `tolerance`."""
        pvalue = min(bound.found.above(tolerance + bound.excess) / bound.share for bound in self._lower_bounds())
        for one in self._floors:
            pvalue = min(pvalue, one.above(tolerance) * len(self._floors) / _DISCRIMINANT_SHARE)
        return min(pvalue, 1.0)

    def within(self, tolerance: float) -> float:
        """The p-value of the hypothesis that the distance is at least `tolerance`."""
        room = tolerance * max(self.least_share, 0) ** 2
        if self.misfit is not None:
            room -= _MISFIT_MARGIN * self.misfit.least_divergence(0.5)
        if not self.is_bounded or room <= 0:
            return 1.0
        return max(bound.below(room) for bound in self.upper_bounds())
