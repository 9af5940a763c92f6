"""Independence by resampling: permute each column within its strata."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words, frozen
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.core.seeds import derive
from rayising.data.rereadable import held
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.inference.question import Question
from rayising.kernels.bits.reorder import take_groups
from rayising.kernels.resampling import permute_columns
from rayising.kernels.statistics.deviations import bennett
from rayising.scan.margins import margins_of
from rayising.scan.tiles import overlaps
from rayising.stats.evidence import Component, Evidence, Witnesses, combine_components, highest
from rayising.stats.monte_carlo import Resamples, resample
from rayising.stats.multiplicity import bonferroni
from rayising.stats.routes import SETTLED, Route, choose_route
from rayising.stats.schemes import Resampler

STATISTICS = ("max", "squares", "sum", "eigenvalue")
MAX_PERMUTED_SPINS = 4096
EFFECT = "root mean square correlation beyond chance"


def resample_nanoseconds(data: Source) -> float:
    """The rough cost of one resample, from the shape alone."""
    n = data.n_spins
    k = data.n_samples
    n_strata = 1 if data.strata is None else int(data.strata.max()) + 1
    return n * (0.15 * k + 100 * n_strata) + n * n * (2 + (k / 3000 + n_strata) * (4 if data.has_missing else 1))


def route_for(method: str, data: Source, question: Question) -> Route:
    nanoseconds = question.draws * resample_nanoseconds(data)
    return choose_route(method, nanoseconds, can_resample=data.n_spins <= MAX_PERMUTED_SPINS)


@dataclass(frozen=True)
class ColumnPermutations:
    """The data stacked by stratum, as `kernels.resampling.permute_columns` takes them."""

    stacked: tuple[Words, Words, Integers, Integers]
    roots: Floats
    n_statistics: int
    key: int

    @classmethod
    def of(cls, data: Samples, n_statistics: int, seed: int) -> Self:
        planes = [data.bits, data.bits[:0] if data.observed is None else data.observed]
        order, sizes = data.design.stacked(data.n_samples)
        starts = np.array([0, data.bits.shape[1]])
        if data.strata is not None:
            (bits, starts), (observed, _) = (take_groups(plane, order, sizes) for plane in planes)
            planes = [frozen(bits), frozen(observed)]
        roots = np.sqrt(margins_of(data).weights)
        return cls((planes[0], planes[1], starts, sizes), roots, n_statistics, derive(seed, "shuffles"))

    def __call__(self, resamples: range) -> Floats:
        out = np.empty((len(resamples), len(STATISTICS)))
        with_eigenvalue = self.n_statistics == len(STATISTICS)
        permute_columns.permuted_statistics(*self.stacked, self.roots, with_eigenvalue, self.key, resamples.start, out)
        return out[:, : self.n_statistics]


def resampled_rows(source: Source) -> Samples:
    """The data in memory, unless they are too large to resample."""
    if source.n_spins > MAX_PERMUTED_SPINS:
        raise InputError(
            f"Resampling takes at most {MAX_PERMUTED_SPINS:,} spins, not {source.n_spins:,}. "
            f"Give {say('method', 'auto')}."
        )
    return held(source, f"Give {say('method', 'auto')}.")


def permutation_test(
    source: Source,
    question: Question,
    *,
    max_only: bool = False,
    screened: Evidence | None = None,
    route: Route | None = None,
) -> Evidence:
    """Compare all four statistics, or the largest pair alone, with their values on rearranged columns.

    The witnesses and the effect are those of `screened`, if the pairs have been screened already.
    If the `route` allows, a decisive bound ends the test: a sum of overlaps over strata is a sum of independent coins.
    """
    names = STATISTICS[:1] if max_only else STATISTICS
    data = resampled_rows(source)
    resamples = ColumnPermutations.of(data, len(names), question.seed)
    observed = resamples(range(-1, 0))[0]
    union = partial(_union_bound, source.n_spins)
    if route and route.is_settled_by(float(union(observed[0])), question.alpha):
        blamed, size = _blame(resamples, union)
        strongest = Component("max", observed[0], float(union(observed[0])))
        return combine_components(
            [strongest], calibration="bound", witnesses=blamed, effect=size, effect_name=EFFECT, notes=(SETTLED,)
        )
    null: Resamples = resamples
    if scheme := question.scheme:
        null = Resampler(scheme(data, question.seed), partial(_statistics, data, len(names)))
    found = resample(names, observed, null, draws=question.draws, nanoseconds=resample_nanoseconds(source))
    witnesses, effect = (
        (screened.witnesses, screened.effect) if screened else _blame(resamples, partial(found.tail, "max"))
    )
    return found.evidence(witnesses=witnesses, effect=effect, effect_name=EFFECT)


def _statistics(data: Samples, n_statistics: int, bits: Words) -> Floats:
    """The statistics of the data with other bits."""
    return np.asarray(ColumnPermutations.of(data.replace(bits=bits), n_statistics, 0)(range(-1, 0))[0])


def _union_bound(n_spins: int, score: Array) -> Floats:
    return bonferroni(2 * np.exp(-score), math.comb(n_spins, 2))


def _blame(resamples: ColumnPermutations, adjusted: Callable[[Floats], Floats]) -> tuple[Witnesses, float]:
    """The strongest pairs, with correlations pooled over strata and the `adjusted` p-values of their scores."""
    bits, observed, starts, sizes = resamples.stacked
    pairs = np.empty((2, len(bits), len(bits)))
    permute_columns.pair_deviations(bits.copy(), observed.copy(), starts, sizes, pairs)  # As writable as a resample's.
    u, v = np.nonzero(pairs[1] > 1e-12)
    deviation, variance = pairs[:, u, v]
    score = bennett(deviation, variance)
    rows = sizes.sum() if not len(observed) else overlaps(observed, observed, upper=True)[u, v]
    freedom = np.maximum(rows - len(sizes), 1)
    correlation = np.clip(deviation / np.sqrt(variance * freedom), -1, 1)
    weights = (resamples.roots[u] * resamples.roots[v]) ** 2
    excess = (weights @ (correlation**2 - 1 / freedom)) / weights.sum() if len(u) else 0.0
    top = highest(score)
    witnesses = Witnesses(u[top], v[top], correlation[top], adjusted(score[top]))
    return witnesses.notable(), math.sqrt(max(excess, 0.0))
