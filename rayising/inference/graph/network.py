"""A monotone property, shown by the edges of the network at a family-wise level.

With probability 1 - alpha every edge that is found is real. If those edges have the property, so has the graph.
This needs no caps, and allows fields, strata, missing cells and rows that depend on each other.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.data.source import Source
from rayising.inference.graph.cycles import weakest_edge
from rayising.inference.graph.screening import Search
from rayising.inference.network.blame import around
from rayising.inference.network.family import Family
from rayising.inference.network.groups import Group
from rayising.inference.network.pairs import Conditioning
from rayising.inference.network.regressions import Regressor
from rayising.inference.network.run import assumptions
from rayising.stats.batches import Batches
from rayising.stats.evidence import Component, Evidence, Witnesses
from rayising.stats.multiplicity import bonferroni

MAX_JOINED_SPINS = 2048
"""Past this many spins, a test that has a bound of its own does without the whole network, which takes ten scans."""
_FEW_PAIRS = 128
_SPARE_EDGES = 4096
"""A witness is sought among the pairs with an adjusted p-value below 1, and among this many more."""
_DOUBT = "The witnesses are the likeliest edges, but one with a large p-value may not be an edge."


@dataclass(frozen=True)
class NetworkEdges:
    data: Source
    batches: Batches | None

    @cached_property
    def _regressor(self) -> Regressor:
        return Regressor((Group.of(self.data, batches=self.batches),))

    @cached_property
    def _family(self) -> Family:
        return Family.of(self._regressor, "fwer")

    def evidence(self, search: Search) -> Evidence:
        """The evidence of the first witness among the edges, from the clearest down."""
        family = self._family
        ranked = family.ranked()
        ranked = ranked[~family.conditioning.gates.holds(family.u[ranked], family.v[ranked])]
        ranked = ranked[: np.count_nonzero(family.adjusted[ranked] < 1) + _SPARE_EDGES]
        chosen = ranked[search(family.n_spins, family.u[ranked], family.v[ranked])]
        witnesses = _witnesses(family.conditioning, family.u[chosen], family.v[chosen], family.adjusted[chosen])
        evidence = weakest_edge(witnesses, "coupling").noting(*assumptions(family.conditioning))
        if self.batches is None:
            return replace(evidence, calibration="approximate", route="network")
        group = self._regressor.groups[0]
        return replace(
            evidence,
            calibration="approximate",
            route="design-effect",
            design_effect=group.typical_effect,
            n_effective_batches=group.n_effective_batches,
            independent_pvalue=NetworkEdges(self.data, None).evidence(search).pvalue,
        )

    def judged(self, pairs: Witnesses) -> Witnesses:
        """These pairs as edges, in the same order: their couplings, and the adjusted p-values of those."""
        u, v = np.sort([pairs.u, pairs.v], axis=0)
        if not len(u):
            return pairs
        if self.data.n_spins <= MAX_JOINED_SPINS or len(u) > _FEW_PAIRS:
            return _witnesses(self._family.conditioning, u, v, self._family.lookup(u, v)[1])
        conditioning = around(self._regressor, np.union1d(u, v))
        pvalues = self._regressor.pvalues(*conditioning.tests(u, v))
        return _witnesses(conditioning, u, v, bonferroni(pvalues, math.comb(self.data.n_spins, 2)))

    def joined(self, bound: Evidence, search: Search, alpha: float) -> Evidence:
        """A test by a bound and the network's, each at half the level. Only the network says which pairs are edges."""
        if len(self._family.conditioning.gates.keys):  # The bound allows for skip logic in full.
            return self.verified(bound, alpha)
        network = self.evidence(search)
        parts = sorted({"bound": bound, "network": network}.items(), key=lambda part: part[1].pvalue)
        decisive = parts[0][1]
        plain = [part.independent_pvalue for _, part in parts if part.independent_pvalue is not None]
        pvalue = float(bonferroni(decisive.pvalue, 2))
        # The bound's reasons for finding nothing are idle once the network has found something.
        notes = network.notes if pvalue <= alpha < bound.pvalue else (*bound.notes, *network.notes)
        evidence = replace(
            decisive,
            pvalue=pvalue,
            notes=notes,
            components=[Component(name, part.components[0].statistic, part.pvalue) for name, part in parts],
            independent_pvalue=float(bonferroni(min(plain), 2)) if plain else None,
        )
        return _shown_by(
            evidence, network.witnesses if len(network.witnesses.u) else self.judged(bound.witnesses), alpha
        )

    def verified(self, bound: Evidence, alpha: float) -> Evidence:
        """A test by a bound alone, whose witnesses are then tested as edges."""
        if bound.pvalue > alpha and len(bound.witnesses.u) > _FEW_PAIRS and self._regressor.tallest.is_tall:
            return self.doubted(bound, alpha)  # The witnesses of no finding are not worth the whole network.
        return _shown_by(bound, self.judged(bound.witnesses), alpha)

    def doubted(self, screened: Evidence, alpha: float) -> Evidence:
        """The same for a method that reports moments, whose witnesses keep those and their order."""
        pvalues = np.ones(len(screened.witnesses.u))
        if screened.pvalue <= alpha:
            pvalues = self.judged(screened.witnesses).pvalue
        return _noting_doubt(replace(screened, witnesses=screened.witnesses._replace(pvalue=pvalues)), alpha)


def _witnesses(conditioning: Conditioning, u: Integers, v: Integers, pvalues: Floats) -> Witnesses:
    return Witnesses(u, v, np.nan_to_num(conditioning.estimates(u, v).estimate) / 4, pvalues)


def _shown_by(evidence: Evidence, witnesses: Witnesses, alpha: float) -> Evidence:
    shown = weakest_edge(witnesses.take(np.argsort(witnesses.pvalue, kind="stable")), "coupling")
    evidence = replace(evidence, witnesses=shown.witnesses, effect=shown.effect, effect_name=shown.effect_name)
    return _noting_doubt(evidence, alpha)


def _noting_doubt(evidence: Evidence, alpha: float) -> Evidence:
    in_doubt = evidence.pvalue <= alpha < evidence.witnesses.pvalue.max(initial=0.0)
    return evidence.noting(_DOUBT) if in_doubt else evidence
