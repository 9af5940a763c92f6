"""Conditioning on all other spins, which assumes nothing of the graph, for the spins whose rows allow it."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.data.folding import fold_rows
from rayising.data.ranges import read_range, row_ranges, sample_ranges
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import Summary, add, fold
from rayising.inference.network.groups import Neighbours, items_of
from rayising.inference.network.regressions import Findings, Regression, Regressor
from rayising.kernels.bits.packing import all_up
from rayising.kernels.pairs.counts import count_ones
from rayising.scan.margins import Margins, margins_of

_MAX_TABLE_CELLS = 2**24
_TABLED_TERMS = 12
"""A regression on so few spins has a small table of patterns, and costs little however many the rows."""


class Demand(NamedTuple):
    """What it takes for a spin to be regressed on all others."""

    events_per_term: float
    share_of_rows: float
    """Spins with many missing cells are left to selection, so that this share of the rows is complete."""
    max_spins: int


CHEAP = Demand(5.0, 0.8, 100)
"""Met, it costs so little power that there is no reason to assume a sparse graph."""
NEEDED = Demand(1.25, 0.4, 400)
"""For data that selected neighbours fail to explain."""


@dataclass(frozen=True)
class Saturated:
    """The `responses` are each regressed on all of the `core`, and on their own neighbours outside it."""

    core: tuple[int, ...] = ()
    responses: tuple[int, ...] = ()

    @classmethod
    def allowed(cls, regressor: Regressor, demand: Demand, *, however_dear: bool = False) -> Self:
        groups = regressor.groups
        n_spins = groups[0].data.n_spins
        cells = max(min(group.data.n_samples, len(group.background.stratum) << n_spins) for group in groups)
        if n_spins > demand.max_spins or (n_spins * cells > _MAX_TABLE_CELLS and not however_dear):
            return cls()
        core = np.arange(n_spins)
        for group in groups:
            core = np.intersect1d(core, _well_observed(group.data, demand.share_of_rows))
        if 2 * len(core) <= n_spins:
            return cls()
        able = np.ones(len(core), bool)
        for group in groups:
            margins = _complete_margins(group.data, core)
            n_terms = (len(core) + len(group.background.covariates)) * group.typical_effect
            able &= margins.rarer >= demand.events_per_term * n_terms
            able &= margins.total >= 2 * (n_terms + group.data.design.n_strata)
        return cls(tuple(core.tolist()), tuple(core[able].tolist()))

    def unsettled(self, n_spins: int) -> Integers:
        """The spins that have a pair which no saturated regression holds."""
        spins = np.arange(n_spins)
        return np.setdiff1d(spins, self.responses) if len(self.core) == n_spins else spins

    def terms(self, spin: int, neighbours: Neighbours) -> tuple[int, ...]:
        """What the spin is regressed on, whether it is a response here or not."""
        if spin not in self.responses:
            return neighbours[spin]
        return tuple(term for term in dict.fromkeys((*self.core, *neighbours[spin])) if term != spin)

    def findings(self, regressor: Regressor, neighbours: Neighbours) -> Floats | None:
        """(findings, spins, spins) for the pairs that these regressions hold, and NaN for the others.

        A pair that two regressions hold gets the means of their findings. The two are strongly correlated, so the
        mean of their standard errors is only just above the standard error of their mean.
        """
        if not self.responses:
            return None
        n_spins = len(neighbours)
        directed = np.full((len(Findings._fields), n_spins, n_spins), np.nan)
        units = regressor.units(len(self.responses), 1, len(self.responses) if regressor.tallest.is_tall else 1)
        unit = partial(self._regress, regressor, neighbours, units)
        terms = [self.terms(spin, neighbours) for spin in self.responses]
        places = np.repeat(self.responses, list(map(len, terms))), np.concatenate(terms).astype(np.int64)
        directed[:, *places] = np.hstack(list(regressor.tallest.each(unit, len(units), "regressions")))
        directed[1] **= 0.5
        mirrored = directed.swapaxes(1, 2)
        both = (np.where(np.isnan(directed), mirrored, directed) + np.where(np.isnan(mirrored), directed, mirrored)) / 2
        both[1] **= 2
        return np.asarray(both)

    def _regress(self, regressor: Regressor, neighbours: Neighbours, units: range, index: int) -> Floats:
        regressions = []
        for spin in self.responses[items_of(units, index)]:
            terms = self.terms(spin, neighbours)
            regressions.append(Regression(spin, terms, np.eye(len(terms), 1 + len(terms), 1), tested=True))
        return regressor.run(regressions)


def is_dense(neighbours: Neighbours) -> bool:
    """Whether, among many rows, one regression for each spin costs less than one for each of its neighbours."""
    degrees = np.array([len(terms) for terms in neighbours])
    return int((degrees[degrees > _TABLED_TERMS] ** 3).sum()) > len(neighbours) ** 3


def _complete_margins(data: Source, spins: Integers) -> Margins:
    """The margins of these spins, in the rows where all of them are observed."""
    starts = row_ranges(data.n_samples, len(spins))
    return Margins(*fold_rows(partial(_count_margins, take_spins(data, spins)), starts, "margins")["counts"])


def _count_margins(data: Source, rows: range) -> Summary:
    block = data.block(range(data.n_spins), rows)
    complete = all_up(len(rows)) if block.observed is None else np.bitwise_and.reduce(block.observed, keepdims=True)
    return {"counts": np.array([count_ones(block.bits & complete), np.repeat(count_ones(complete), data.n_spins)])}


def _well_observed(data: Source, share_of_rows: float) -> Array:
    """As many of the spins with the fewest missing cells as are observed together in this share of the rows."""
    if not data.has_missing:
        return np.arange(data.n_spins)
    order = np.argsort(-margins_of(data).total, kind="stable")
    starts = sample_ranges(data)
    complete = fold(partial(_count_complete, data, order, starts), add, len(starts), "complete rows")["rows"]
    return order[complete >= share_of_rows * data.n_samples]


def _count_complete(data: Source, order: Array, starts: range, index: int) -> Summary:
    block = read_range(data, starts, index)
    if block.observed is None:
        return {"rows": np.full(len(order), block.n_samples)}
    return {"rows": count_ones(np.bitwise_and.accumulate(block.observed[order]))}
