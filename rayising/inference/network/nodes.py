"""What belongs to single spins and to the whole graph: fields, sums of edges and overall strength."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Floats, Integers
from rayising.engine.run import Summary, add, each, fold
from rayising.inference.network.groups import items_of
from rayising.inference.network.pairs import Conditioning
from rayising.inference.network.regressions import Findings, Regression

_SPINS_EACH = 16


class Comparison(NamedTuple):
    """One quantity in two groups, on the logit scale."""

    first: float
    second: float
    difference: float
    se: float
    pvalue: float


def fields(conditioning: Conditioning, spins: Integers, *, origin: float, tested: bool) -> Findings:
    """Each spin's logit where all that it is regressed on stands at `origin`: 0 for a field, -1/2 for a threshold."""
    units = conditioning.regressor.groups[0].units(len(spins), _SPINS_EACH, 256)
    unit = partial(_field_unit, conditioning, spins, origin, tested, units)
    return Findings(*np.hstack(list(each(unit, len(units), "fields"))))


def _field_unit(
    conditioning: Conditioning, spins: Integers, origin: float, tested: bool, units: range, index: int
) -> Floats:
    regressions = []
    for spin in spins[items_of(units, index)].tolist():
        terms = conditioning.terms(spin)
        contrast = np.full((1, 1 + len(terms)), origin)
        contrast[0, 0] = 1
        regressions.append(Regression(spin, terms, contrast, tested))
    return conditioning.regressor.run(regressions)


@dataclass(frozen=True)
class EdgeSums:
    """Sums of each spin's couplings over its edges in a symmetric matrix of `signs`, from that spin's regression."""

    conditioning: Conditioning
    signs: "sp.csr_array[np.float64]"

    @property
    def _units(self) -> range:
        return self.conditioning.regressor.groups[0].units(self.signs.shape[0], _SPINS_EACH, 256)

    def by_spin(self) -> tuple[Findings, Findings]:
        """The findings on each spin's sum with those signs, which is its strength, and on its plain sum."""
        found = np.hstack(list(each(self._by_spin, len(self._units), "spins")))
        return Findings(*found[:, 0::2]), Findings(*found[:, 1::2])

    def overall(self) -> Comparison:
        """For two groups. The variances come from each row's influence, added up over the spins' regressions."""
        regressor = self.conditioning.regressor
        summary = fold(self._overall, add, len(self._units), "overall strength")
        influences = [summary[f"influence {side}"][None] for side in range(2)]
        variances = []
        freedom = np.full(1, np.inf)
        for group, influence, halves in zip(regressor.groups, influences, summary["variances"], strict=True):
            factors = np.vstack([influence / (abs(influence).max() or 1), np.ones_like(influence)]).astype(np.float32)
            effect, own_freedom = group.design_effects(factors, np.array([0]), np.array([1]))
            # A few rare events understate their own spread. The two halves of an edge vary together, hence twice.
            variances.append(np.maximum(effect * (influence**2).sum(), 2 * halves))
            freedom = np.minimum(freedom, own_freedom)
        variance = variances[0] + variances[1]
        if regressor.subjects is not None:
            variance -= 2 * regressor.covariance(influences[0], influences[1], variances[0], variances[1])
        first, second = summary["sums"].tolist()
        se = np.sqrt(variance)
        pvalue = regressor.pvalues((first - second) / np.maximum(se, 1e-300), freedom)
        return Comparison(first, second, first - second, float(se[0]), float(pvalue[0]))

    def _regressions(self, index: int) -> list[Regression]:
        regressions = []
        for spin in range(self.signs.shape[0])[items_of(self._units, index)]:
            row = slice(self.signs.indptr[spin], self.signs.indptr[spin + 1])
            ends = self.signs.indices[row].tolist()
            terms = tuple(dict.fromkeys((*ends, *self.conditioning.terms(spin)))) if ends else ()
            contrasts = np.zeros((2, 1 + len(terms)))
            contrasts[0, 1 : 1 + len(ends)] = self.signs.data[row]
            contrasts[1, 1 : 1 + len(ends)] = 1
            regressions.append(Regression(spin, terms, contrasts))
        return regressions

    def _by_spin(self, index: int) -> Floats:
        return self.conditioning.regressor.run(self._regressions(index))

    def _overall(self, index: int) -> Summary:
        regressor = self.conditioning.regressor
        # Every edge is met from both of its ends.
        halved = [one._replace(contrasts=one.contrasts[:1] / 2) for one in self._regressions(index)]
        summary = {"sums": np.zeros(2), "variances": np.zeros(2)}
        for side, group in enumerate(regressor.groups):
            found, influence = regressor.fit(group, halved, influence=True)
            summary["sums"][side] = np.nansum(found[0])
            summary["variances"][side] = np.nan_to_num(found[1], posinf=0).sum()
            summary[f"influence {side}"] = influence.sum(axis=0)
        return summary


def symmetric(n_spins: int, u: Integers, v: Integers, values: Floats) -> "sp.csr_array[np.float64]":
    half = sp.coo_array((values, (u, v)), shape=(n_spins, n_spins))
    return sp.csr_array(half + half.T)
