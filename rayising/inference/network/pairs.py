"""The test and the estimate of any pair, given what its two spins are conditioned on.

A pair that a saturated regression holds is read from it. Any other is conditioned on the selected neighbours of both
of its spins (double selection), which is valid if the graph is sparse. Whether it is shows in the pairs that are not
clear neighbours: if their z spread too widely, more spins are saturated, and the other z are divided by that spread.

References
----------
Belloni, Chernozhukov and Wei (2016), Post-selection inference for generalized linear models with many controls.
Devlin and Roeder (1999), Genomic control for association studies.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np
from scipy.special import ndtri

from rayising.arrays import Array, Floats, Integers
from rayising.data.views import take_spins
from rayising.inference.network.gates import Gates
from rayising.inference.network.groups import Neighbours, items_of
from rayising.inference.network.regressions import Findings, Regression, Regressor
from rayising.inference.network.residuals import SPREAD_SPINS, pair_keys, product_tests, selected_pairs
from rayising.inference.network.saturated import CHEAP, NEEDED, Saturated, is_dense
from rayising.inference.network.selection import Search, clear_neighbours, find_neighbours
from rayising.inference.network.sides import Sides, sides_of

_BORROWED = 3
"""An estimate is adjusted for this many neighbours of the other spin, the first selected, besides the response's."""
_HUB = 6
"""A spin with more neighbours lends none: each says little of it, and was selected partly by chance."""
_LEAST_SPREAD_SPINS = 3
_TALL_SPREAD_PAIRS = 256
"""Among many dependent rows, the spread is measured on about this many pairs and one more for each spin."""
_MEDIAN_ERROR = 1.166
"""The relative standard error of the median of one |z|, asymptotically."""
_HALF_OF_A_DIFFERENCE = 2.0
"""A difference with a z of 3 or more has at least this z in one of the two groups."""


@dataclass(frozen=True)
class Conditioning:
    """What each spin is conditioned on, and the pairs that are worth a test."""

    regressor: Regressor
    neighbours: Neighbours
    proposed: Integers
    saturated: Saturated
    gates: Gates
    ungated: "Conditioning | None" = None
    """For one group with gates, the conditioning of the data without the gated spins."""
    held: Floats | None = None
    """The findings of the saturated regressions."""
    spread: float = 1.0
    """How much more widely than chance the z of unselected pairs spread."""

    @classmethod
    def of(cls, regressor: Regressor, gates: Gates | None = None) -> Self:
        n_spins = regressor.groups[0].data.n_spins
        gates = gates or Gates.of(regressor.groups)
        saturated = Saturated.allowed(regressor, CHEAP)
        known = regressor.model_neighbours()
        searches = [find_neighbours(group, known, saturated.unsettled(n_spins)) for group in regressor.groups]
        neighbours = [
            tuple(dict.fromkeys(chain(*own))) for own in zip(*(one.neighbours for one in searches), strict=True)
        ]
        self = cls(regressor, neighbours, np.hstack([one.proposed for one in searches]), saturated, gates)
        if regressor.tallest.is_tall and is_dense(neighbours):
            self = replace(self, saturated=Saturated.allowed(regressor, CHEAP, however_dear=True))
        if self._measured_spread(searches) > 1:
            however_dear = regressor.tallest.is_tall and n_spins <= CHEAP.max_spins
            self = replace(self, saturated=Saturated.allowed(regressor, NEEDED, however_dear=however_dear))
            self = replace(self, spread=self._measured_spread(searches))
        if len(gates.gated) and regressor.model is None and len(regressor.groups) == 1:
            others = replace(regressor.groups[0], data=take_spins(regressor.groups[0].data, gates.ungated))
            self = replace(self, ungated=cls.of(Regressor((others,)), Gates.none(others.data.n_spins)))
        return self.for_regressor(regressor)

    def for_regressor(self, regressor: Regressor) -> Self:
        """The same conditioning, for one of its groups or for all."""
        return replace(self, regressor=regressor, held=self.saturated.findings(regressor, self.neighbours))

    def terms(self, spin: int) -> tuple[int, ...]:
        return self.saturated.terms(spin, self.neighbours)

    def candidates(self) -> tuple[Integers, Integers]:
        """The pairs to test, with u < v, sorted. Leaving the others out costs only power."""
        n_spins = len(self.neighbours)
        ends = np.hstack([selected_pairs(self.neighbours), self.proposed])
        if self.held is not None:  # These are tested at no cost.
            ends = np.hstack([ends, np.nonzero(np.triu(~np.isnan(self.held[1]), 1))])
        u, v = np.divmod(np.unique(pair_keys(ends, n_spins)), n_spins)
        if len(self.regressor.groups) == 1 or self.regressor.tallest.is_tall:
            return u, v
        kept = self._is_held(u, v)
        for group in self.regressor.groups:
            rest = np.flatnonzero(~kept)
            kept[rest] = abs(product_tests(group, self.neighbours, u[rest], v[rest])[0]) >= _HALF_OF_A_DIFFERENCE
        return u[kept], v[kept]

    def tests(self, u: Integers, v: Integers) -> tuple[Floats, Floats]:
        """Each pair's z, and its degrees of freedom."""
        found, rest = self._held_findings(u, v)
        products = rest & self._null_is_no_edge(u, v)
        if self.regressor.tallest.is_tall and not self.regressor.tallest.dependence:
            products[:] = False  # Among so many rows neighbourhoods are whole, and regressions need only tables.
        regressed = rest & ~products
        found[2:, products] = product_tests(self.regressor.groups[0], self.neighbours, u[products], v[products])
        found[:, regressed] = self._regressed(u[regressed], v[regressed], tested=True)
        z = found[2] / np.where(rest, self.inflation, 1.0)
        gates = self.gates.may_hold(u, v)
        # With the gated spins, the choice of rows may tie such a pair. Without them, a common cause may.
        other = np.zeros(np.count_nonzero(gates))
        if self.ungated is not None:
            other = self.ungated.tests(*self._ungated_places(u[gates], v[gates]))[0]
        z[gates] = np.where(z[gates] * other > 0, np.sign(other) * np.minimum(abs(z[gates]), abs(other)), 0.0)
        return z, found[3]

    def estimates(self, u: Integers, v: Integers) -> Findings:
        """Each pair's estimate and its variance. Their `z` is not meant to be read."""
        found, rest = self._held_findings(u, v)
        found[:, rest] = self._regressed(u[rest], v[rest], tested=False)
        if self.ungated is not None:
            gates = self.gates.may_hold(u, v)
            found[:, gates] = self.ungated.estimates(*self._ungated_places(u[gates], v[gates]))
        return Findings(*found)

    def _ungated_places(self, u: Integers, v: Integers) -> Integers:
        return np.searchsorted(self.gates.ungated, np.stack([u, v]))

    @property
    def inflation(self) -> float:
        """Two groups are regressed on the same spins, so what the regressions leave out cancels unless it differs."""
        return self.spread if len(self.regressor.groups) == 1 else 1.0

    def _is_held(self, u: Integers, v: Integers) -> Array:
        return np.zeros(len(u), bool) if self.held is None else ~np.isnan(self.held[1, u, v])

    def _held_findings(self, u: Integers, v: Integers) -> tuple[Floats, Array]:
        """The findings of the saturated regressions, and which pairs have none."""
        found = np.full((len(Findings._fields), len(u)), np.nan) if self.held is None else self.held[:, u, v]
        return found, ~self._is_held(u, v)

    def _null_is_no_edge(self, u: Integers, v: Integers) -> Array:
        model = self.regressor.model
        if model is None or not len(u):
            return np.full(len(u), len(self.regressor.groups) == 1)
        return np.asarray(model.couplings[u, v] == 0)

    def _regressed(self, u: Integers, v: Integers, *, tested: bool) -> Floats:
        units = self.regressor.units(len(u), 8, 512)
        unit = partial(_regress_unit, self.regressor, self.neighbours, u, v, tested, units)
        return np.hstack(
            [np.empty((len(Findings._fields), 0)), *self.regressor.tallest.each(unit, len(units), "couplings")]
        )

    def _measured_spread(self, searches: list[Search]) -> float:
        """The median |z| of pairs given their clear neighbours, over that of chance. It is 1 unless clearly more.

        Neighbours that chance helped to select would hide a common cause from most pairs, and leave it to a few.
        """
        n_spins = len(self.neighbours)
        spins = np.setdiff1d(np.arange(n_spins), self.saturated.responses)
        if len(spins) < _LEAST_SPREAD_SPINS:
            return 1.0
        most = SPREAD_SPINS
        if self.regressor.tallest.is_tall:
            most = min(most, math.isqrt(2 * (_TALL_SPREAD_PAIRS + n_spins)))
        spins = spins[:: math.ceil(len(spins) / most)]
        known = self.regressor.model_neighbours()
        u, v = spins[np.array(np.triu_indices(len(spins), 1))]
        scores = []
        for group, search in zip(self.regressor.groups, searches, strict=True):
            if search.left_over is not None:
                scores.append(search.left_over)
                continue
            clear = clear_neighbours(group, known, self.neighbours, spins)
            apart = ~np.isin(u * n_spins + v, pair_keys(selected_pairs(clear), n_spins))
            scores.append(product_tests(group, clear, u[apart], v[apart])[0])
        z = np.concatenate(scores)
        if not len(z):
            return 1.0
        spread = float(np.median(abs(z)) / ndtri(0.75))
        return spread if spread > 1 + 2 * _MEDIAN_ERROR / math.sqrt(len(z)) else 1.0


def _regress_unit(
    regressor: Regressor, neighbours: Neighbours, u: Integers, v: Integers, tested: bool, units: range, index: int
) -> Floats:
    """The spin with fewer neighbours is regressed on the other, so that a hub's edges stay small regressions."""
    regressions = []
    pairs = list(zip(u[items_of(units, index)].tolist(), v[items_of(units, index)].tolist(), strict=True))
    for sides in sides_of(regressor.groups, neighbours, pairs):
        if len(sides.u_terms) > len(sides.v_terms):
            sides = Sides(sides.v, sides.u, sides.v_terms, sides.u_terms)
        borrowed = sides.v_terms[:_BORROWED] if len(sides.v_terms) <= _HUB else ()
        terms = tuple(dict.fromkeys((sides.v, *sides.u_terms, *borrowed)))
        contrast = np.zeros((1, 1 + len(terms)))
        contrast[0, 1] = 1
        regressions.append(Regression(sides.u, terms, contrast, tested))
    return regressor.run(regressions)
