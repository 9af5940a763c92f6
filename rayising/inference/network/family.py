"""All the tests of one network, adjusted together."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.inference.network.nodes import Comparison, EdgeSums, fields, symmetric
from rayising.inference.network.pairs import Conditioning
from rayising.inference.network.regressions import Findings, Regressor
from rayising.stats.multiplicity import ADJUSTMENTS, bonferroni
from rayising.stats.wald import two_sided

_CLEAR = 2.0
"""An estimate this many standard errors from 0 has a sign of its own."""


@dataclass(frozen=True)
class Family:
    """The pairs that were tested, sorted by (u, v). Against a model or a group, the fields are tested too."""

    conditioning: Conditioning
    error: str
    u: Integers
    v: Integers
    z: Floats
    pvalues: Floats
    adjusted: Floats
    fields: Findings | None
    fields_adjusted: Floats

    @classmethod
    def of(cls, regressor: Regressor, error: str, origin: float = 0.0) -> Self:
        """`origin` is that of `nodes.fields`."""
        conditioning = Conditioning.of(regressor)
        u, v = conditioning.candidates()
        z, freedom = conditioning.tests(u, v)
        pvalues = regressor.pvalues(z, freedom)
        spins = np.arange(len(conditioning.neighbours))
        found = fields(conditioning, spins, origin=origin, tested=True) if compares_fields(regressor) else None
        field_pvalues = np.empty(0) if found is None else regressor.pvalues(found.z, found.freedom)
        n_tests = math.comb(len(conditioning.neighbours), 2) + len(field_pvalues)
        adjusted = ADJUSTMENTS[error](np.concatenate([pvalues, field_pvalues]), n_tests)
        return cls(conditioning, error, u, v, z, pvalues, adjusted[: len(u)], found, adjusted[len(u) :])

    @property
    def n_spins(self) -> int:
        return len(self.conditioning.neighbours)

    def ranked(self) -> Integers:
        """The tested pairs, from the clearest down."""
        return np.lexsort((-abs(self.z), self.pvalues))

    def lookup(self, u: Integers, v: Integers) -> tuple[Floats, Floats]:
        """The p-values of any pairs with u < v, plain and adjusted. One that the scans passed over is adjusted to 1."""
        keys = np.append(self.u * self.n_spins + self.v, self.n_spins**2)
        at = np.searchsorted(keys, u * self.n_spins + v)
        tested = keys[at] == u * self.n_spins + v
        pvalues = np.empty(len(u))
        adjusted = np.ones(len(u))
        pvalues[tested] = self.pvalues[at[tested]]
        adjusted[tested] = self.adjusted[at[tested]]
        pvalues[~tested] = self.conditioning.regressor.pvalues(*self.conditioning.tests(u[~tested], v[~tested]))
        return pvalues, adjusted

    def strength(self, alpha: float) -> Comparison:
        """For two groups, each one's sum of |coupling| over the edges that the two show together.

        Those edges and their signs come from the pooled estimate, which is independent of the difference. So choosing
        them biases nothing. An edge that clearly has opposite signs in the two groups is left out.
        """
        one, two = self._by_group
        with np.errstate(invalid="ignore"):
            weighted = one.estimate / one.variance + two.estimate / two.variance
            pooled = np.nan_to_num(weighted / np.sqrt(1 / one.variance + 1 / two.variance))
            opposed = one.estimate * two.estimate < 0
        freedom = np.minimum(one.freedom, two.freedom)
        kept = ADJUSTMENTS[self.error](two_sided(pooled, freedom), math.comb(self.n_spins, 2)) <= alpha
        kept &= ~(opposed & (self.adjusted <= alpha) & (np.minimum(_size(one), _size(two)) > _CLEAR))
        signs = symmetric(self.n_spins, self.u[kept], self.v[kept], np.sign(pooled[kept]))
        return EdgeSums(self.conditioning, signs).overall()

    def largest_difference(self) -> Comparison:
        """For two groups, the pair with the smallest p-value, which is adjusted for all pairs."""
        if not len(self.u):
            return Comparison(math.nan, math.nan, math.nan, math.nan, 1.0)
        best = self.ranked()[:1]
        found = self.conditioning.estimates(self.u[best], self.v[best])
        first, second = (float(own.estimate[best[0]]) for own in self._by_group)
        pvalue = bonferroni(self.pvalues[best], math.comb(self.n_spins, 2))
        return Comparison(first, second, float(found.estimate[0]), math.sqrt(found.variance[0]), float(pvalue[0]))

    @cached_property
    def _by_group(self) -> list[Findings]:
        """Each group's own estimates of the tested pairs."""
        own = (self.conditioning.for_regressor(Regressor((group,))) for group in self.conditioning.regressor.groups)
        return [conditioning.estimates(self.u, self.v) for conditioning in own]


def _size(findings: Findings) -> Floats:
    return np.asarray(np.nan_to_num(abs(findings.estimate) / np.sqrt(findings.variance)))


def compares_fields(regressor: Regressor) -> bool:
    """Fields are compared where each side has just one for a spin, at the mean of any covariates that both have."""
    if regressor.model is not None:
        return not regressor.groups[0].is_adjusted
    return len(regressor.groups) == 2 and all(group.data.design.n_strata == 1 for group in regressor.groups)
