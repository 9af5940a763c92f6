"""What belongs to single spins and to the whole graph: fields, sums of edges and overall strength."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Array, Floats, Integers
from rayising.engine.run import Summary, add, fold, joined
from rayising.inference.network.dependence import design_effects
from rayising.inference.network.groups import Group, items_of
from rayising.inference.network.pairs import Conditioning
from rayising.inference.network.regressions import Findings, Influences, Regression
from rayising.inference.network.series import Chunks, Held, Series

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
    units = conditioning.regressor.units(len(spins), _SPINS_EACH, 256)
    unit = partial(_field_unit, conditioning, spins, origin, tested, units)
    return Findings(*np.hstack(list(conditioning.regressor.tallest.each(unit, len(units), "fields"))))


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
        return self.conditioning.regressor.units(self.signs.shape[0], _SPINS_EACH, 256)

    def by_spin(self) -> tuple[Findings, Findings]:
        """The findings on each spin's sum with those signs, which is its strength, and on its plain sum."""
        found = np.hstack(list(self.conditioning.regressor.tallest.each(self._by_spin, len(self._units), "spins")))
        return Findings(*found[:, 0::2]), Findings(*found[:, 1::2])

    def overall(self) -> Comparison:
        """For two groups. The variances come from each row's influence, added up over the spins' regressions."""
        regressor = self.conditioning.regressor
        totals = []
        influences = []
        variances = []
        freedom = np.full(1, np.inf)
        ends = np.array([0]), np.array([1])
        for group in regressor.groups:
            (total, halves), series = self._summed(group)
            sizes = series.fold(_sizes, "overall strength", joined)
            scale = sizes["largest"].max(keepdims=True) + 1e-30
            series = series.mapped(partial(_scaled_with_ones, float(scale[0])), 2)
            effect, own_freedom = design_effects(group.dependence, series, *ends)
            totals.append(float(total))
            influences.append(Influences(series, *ends, scale))
            # A few rare events understate their own spread. The two halves of an edge vary together, hence twice.
            variances.append(np.maximum(effect * sizes["squares"].sum(), 2 * halves))
            freedom = np.minimum(freedom, own_freedom)
        variance = variances[0] + variances[1]
        if regressor.subjects is not None:
            variance -= 2 * regressor.covariance(influences[0], influences[1], variances[0], variances[1])
        first, second = totals
        se = np.sqrt(variance)
        pvalue = regressor.pvalues((first - second) / np.maximum(se, 1e-300), freedom)
        return Comparison(first, second, first - second, float(se[0]), float(pvalue[0]))

    def _regressions(self, units: range, index: int) -> list[Regression]:
        regressions = []
        for spin in range(self.signs.shape[0])[items_of(units, index)]:
            row = slice(self.signs.indptr[spin], self.signs.indptr[spin + 1])
            ends = self.signs.indices[row].tolist()
            terms = tuple(dict.fromkeys((*ends, *self.conditioning.terms(spin)))) if ends else ()
            contrasts = np.zeros((2, 1 + len(terms)))
            contrasts[0, 1 : 1 + len(ends)] = self.signs.data[row]
            contrasts[1, 1 : 1 + len(ends)] = 1
            regressions.append(Regression(spin, terms, contrasts))
        return regressions

    def _by_spin(self, index: int) -> Floats:
        return self.conditioning.regressor.run(self._regressions(self._units, index))

    def _summed(self, group: Group) -> tuple[Floats, Series]:
        """One group's strength and the sum of its parts' variances; and each row's influence on it, as one series."""
        n_spins = self.signs.shape[0]
        if group.is_tall:
            return self._halves(group, range(0, n_spins, n_spins), 0)
        units = group.units(n_spins, _SPINS_EACH, 256)
        summary = fold(partial(self._held_halves, group, units), add, len(units), "overall strength")
        return summary["sums"], Held(summary["influence"])

    def _held_halves(self, group: Group, units: range, index: int) -> Summary:
        sums, influence = self._halves(group, units, index)
        assert isinstance(influence, Held)
        return {"sums": sums, "influence": influence.values}

    def _halves(self, group: Group, units: range, index: int) -> tuple[Floats, Series]:
        # Every edge is met from both of its ends.
        halved = [one._replace(contrasts=one.contrasts[:1] / 2) for one in self._regressions(units, index)]
        found, influences = self.conditioning.regressor.fit(group, halved, influence=True)
        sums = np.array([np.nansum(found[0]), np.nan_to_num(found[1], posinf=0).sum()])
        return sums, influences.series.mapped(partial(_total_influence, influences.weights.astype(np.float32)), 1)


def _total_influence(weights: Array, values: Array) -> Array:
    """For regressions with one contrast each, whose residuals and directions alternate."""
    return np.asarray(np.einsum("c,cr,cr->r", weights, values[0::2], values[1::2]))[None]


def _sizes(chunks: Chunks) -> Summary:
    largest = squares = 0.0
    for _, values in chunks:
        largest = max(largest, float(abs(values).max()))
        squares += float(np.square(values, dtype=float).sum())
    return {"largest": np.array([largest]), "squares": np.array([squares])}


def _scaled_with_ones(scale: float, values: Array) -> Array:
    return np.vstack([values / scale, np.ones_like(values)])


def symmetric(n_spins: int, u: Integers, v: Integers, values: Floats) -> "sp.csr_array[np.float64]":
    half = sp.coo_array((values, (u, v)), shape=(n_spins, n_spins))
    return sp.csr_array(half + half.T)
