"""Incomplete rows for the identity test: each missing cell is drawn from the model, given its row's observed cells.

Let a row be missing at random, so that the probability g_m of its mask m depends on the cells that m shows. If it
follows the model q, the filled row has the law sum_m q(x_obs) g_m(x_obs) q(x_mis | x_obs) = q(x). So any test for
complete rows keeps its level.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Floats, Words, frozen
from rayising.core.errors import InputError
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.ranges import read_range, rows_of, sample_ranges
from rayising.data.rereadable import held_if_small, stored
from rayising.data.samples import Samples, observed_cells
from rayising.data.source import Block, Source
from rayising.data.views import View
from rayising.engine.run import each
from rayising.inference.identity.residuals import Conditionals, Partners, Scores, fit_factor
from rayising.kernels.bits.packing import row_sums
from rayising.kernels.mcmc.conditional import MAX_ENUMERATED, Graph, fill_missing
from rayising.stats.evidence import Evidence

_MOST_DOUBLINGS = 8
_SLOPE_SPAN = 4
"""The slope of the score is taken over this many standard errors to either side of its root."""
_DRAWN = "Missing cells were drawn from the model. Whether a cell is missing may depend on observed cells only (MAR)."
_INEXACT = (
    "In {:,} rows, so many strongly coupled spins are missing that they were drawn by a Markov chain whose mixing "
    "is not guaranteed."
)


@dataclass(frozen=True, eq=False)
class _Filled(View):
    graph: Graph
    fields: Floats
    key: int

    @classmethod
    def of(cls, source: Source, model: IsingModel, seed: int) -> Self:
        couplings = model.couplings
        graph = couplings.indptr.astype(np.int64), couplings.indices.astype(np.int64), couplings.data
        return cls(source, graph, model.fields, derive(seed, "missing cells"))

    @property
    def has_missing(self) -> bool:
        return False

    @property
    def stored(self) -> bool:
        return False

    @property
    def row_nanoseconds(self) -> float:
        return 10.0 * self.n_spins + len(self.graph[1])

    def block(self, spins: range, samples: range) -> Block:
        bits, _ = self.draw(samples)
        return Block(frozen(bits[spins.start : spins.stop]), None, len(samples))

    def draw(self, samples: range) -> tuple[Words, int]:
        """All spins of these rows, and the number of rows whose draw is not known to be exact."""
        block = self.source.block(range(self.n_spins), samples)
        if block.observed is None:
            return block.bits, 0
        bits = block.bits.copy()
        graph = frozen(self.graph[0]), frozen(self.graph[1]), frozen(self.graph[2])
        rows = samples.start, samples.stop
        return bits, fill_missing(graph, frozen(self.fields), frozen(block.observed), rows, self.key, bits)


class Imputed(NamedTuple):
    """Complete rows in their original order, and what a result must say about their making."""

    data: Source
    notes: tuple[str, ...] = ()
    exact: bool = True
    error_ratio: float = 1.0
    """The standard error of a fitted temperature, over that which the filled rows suggest."""

    def qualify(self, evidence: Evidence) -> Evidence:
        """The evidence of a test on the filled rows, as evidence about the incomplete ones."""
        details = dict(evidence.details)
        if "inverse_temperature_error" in details:
            details["inverse_temperature_error"] *= self.error_ratio
        calibration = evidence.calibration if self.exact else "approximate"
        return replace(evidence, calibration=calibration, details=details).noting(*self.notes)


def imputed(source: Source, model: IsingModel, seed: int, *, fit_temperature: bool = False) -> Imputed:
    """Fill the missing cells. The rows of large data are filled once into a spool, if there is room for one."""
    if source.has_missing:
        source = held_if_small(source)
    if not source.has_missing:
        return Imputed(source)
    filled = (_at_fitted_temperature if fit_temperature else _filled)(source, model, seed)
    with suppress(InputError):
        return filled._replace(data=stored(filled.data))
    return filled


def _filled(source: Source, model: IsingModel, seed: int) -> Imputed:
    """Samples in memory stay so. Any other source is filled as it is read."""
    view = _Filled.of(source, model, seed)
    starts = sample_ranges(view)
    filled: Source = view
    if isinstance(source, Samples):
        parts, counts = zip(*each(partial(_draw_range, view, starts), len(starts), "missing cells"), strict=True)
        filled = source.replace(bits=np.hstack(parts), observed=None, info=source.info)
    else:
        counts = tuple(each(partial(_count_inexact, view, starts), len(starts), "missing cells"))
    if n_inexact := sum(counts):
        return Imputed(filled, (_DRAWN, _INEXACT.format(n_inexact)), exact=False)
    return Imputed(filled, (_DRAWN,))


def _draw_range(view: _Filled, starts: range, index: int) -> tuple[Words, int]:
    return view.draw(rows_of(starts, index))


def _count_inexact(view: _Filled, starts: range, index: int) -> int:
    block = read_range(view.source, starts, index)
    if view.n_spins - row_sums(frozen(observed_cells(block)), block.n_samples).min() <= MAX_ENUMERATED:
        return 0
    return _draw_range(view, starts, index)[1]


def _at_fitted_temperature(data: Source, model: IsingModel, seed: int) -> Imputed:
    """Fill at the temperature that the filled rows then fit best: the fixed point of stochastic EM."""
    from scipy.optimize import brentq  # It is slow to load, and seldom needed.

    conditionals = Conditionals.of(model)

    def fill(factor: float) -> Imputed:
        return _filled(data, model.scaled(factor), seed)

    @cache
    def scores(factor: float) -> Scores:
        return conditionals.scores(fill(factor).data, Partners.none(data.n_spins), factor)

    # Fair coins in the missing cells weaken every coupling, so this first fit is too hot.
    low = 0.0
    high, error = fit_factor(conditionals, fill(0.0).data)
    if not high:
        return fill(0.0)
    for _ in range(_MOST_DOUBLINGS):
        if scores(high).slope <= 0:
            break
        low = high
        high *= 2
    else:
        return fill(high)
    factor = brentq(lambda factor: scores(factor).slope, low, high, xtol=error / 20)
    # The score is as noisy as that of complete rows, but only the observed cells give it a slope.
    filled = fill(factor)
    _, error = fit_factor(conditionals, filled.data)
    below = max(0.0, factor - _SLOPE_SPAN * error)
    above = factor + _SLOPE_SPAN * error
    slope = (scores(below).slope - scores(above).slope) / (above - below)
    curvature = scores(factor).curvature
    return filled._replace(error_ratio=max(1.0, curvature / max(slope, 0.01 * curvature)))
