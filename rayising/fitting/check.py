"""Whether a fitted model reproduces its data, judged on fresh draws from it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Floats, Integers
from rayising.core.columns import float_column, number_column, text_column
from rayising.core.errors import InputError, MixingError
from rayising.core.labels import label_column
from rayising.core.seeds import derive
from rayising.data.source import Source
from rayising.fitting.comparison import Comparison, Moments
from rayising.fitting.draws import N_GROUPS, plan_draws
from rayising.fitting.estimate import Estimate
from rayising.fitting.missing import completed
from rayising.fitting.precision import matched_sizes

MOST_RMS = 1.2
"""The root mean square deviation that rates and pairs may have, in standard errors of the data."""
SUM_TOLERANCE = 0.1
"""The share by which the variance of the sum may be off, or three of its standard errors if that is more."""
_NOISE_ALLOWED = 3.0
"""Monte Carlo standard errors by which a limit must be passed."""
_SPACINGS = (2, 32)
"""Sweeps between draws. The second serves where a limit is passed, but by no more than the noise of the first."""
_LISTED_PAIRS = 2**15
_LACKING_PER_SPIN = 4
_COLUMNS = {
    "rate": ("u", "stratum"),
    "pair": ("u", "v"),
    "triplet": ("u", "v", "w"),
    "sum": ("count",),
    "variance of the sum": (),
}


@dataclass(frozen=True)
class Check:
    """`failure` says in what the model differs from the data, and is None if it passed."""

    table: pa.Table
    failure: str | None
    figures: dict[str, Any] = field(default_factory=dict)
    """The root mean square deviations of "rates" and "pairs", and the "sum_variance_ratio" of model to data."""
    lacking: Integers = field(default_factory=lambda: np.empty((0, 2), np.int64))
    """The pairs (u, v) without an edge whose covariance the model misses by more than chance would."""


class _Deviations:
    """A running summary of the z of one kind of moment."""

    def __init__(self) -> None:
        self.products = np.zeros((N_GROUPS, N_GROUPS))
        self.count = 0
        self.largest = 0.0

    def add(self, moments: Moments) -> "_Deviations":
        self.products += moments.products()
        self.count += len(moments.data)
        self.largest = (abs(moments.z) - 2 * _NOISE_ALLOWED * moments.noise).max(initial=self.largest)
        return self

    def _mean_square(self, groups: Integers) -> float:
        """Products of different groups have the mean of z squared, free of the draws' noise."""
        products = self.products[np.ix_(groups, groups)]
        return float(products.sum() - products.trace()) / (len(groups) * (len(groups) - 1) * max(self.count, 1))

    @property
    def rms(self) -> float:
        return math.sqrt(max(self._mean_square(np.arange(N_GROUPS)), 0.0))

    def objection(self, name: str) -> str | None:
        jackknife = [self._mean_square(np.delete(np.arange(N_GROUPS), group)) for group in range(N_GROUPS)]
        if self.rms**2 - _NOISE_ALLOWED * math.sqrt((N_GROUPS - 1) * np.var(jackknife)) > MOST_RMS**2:
            return f"its {name} are off by {self.rms:.3g} standard errors (root mean square)"
        if self.largest > _largest_by_chance(self.count) + 2:
            return f"one of its {name} is off by at least {self.largest:.3g} standard errors"
        return None


def _largest_by_chance(count: int) -> float:
    return math.sqrt(2 * math.log(count + 1))


def check_fit(estimate: Estimate, data: Source, seed: int, design_effect: float = 1.0) -> Check:
    """Compare the data, with their missing cells drawn from the estimate, with draws from the estimate."""
    sizes = matched_sizes(data)
    try:
        plan = plan_draws(estimate, sizes, derive(seed, "check"))
    except (MixingError, InputError) as error:
        return Check(_table(data, {}), f"it cannot be drawn from ({str(error).split('. ')[0]})")
    rows = completed(data, estimate.glauber(), seed)
    worth = min(data.n_samples / design_effect, float(sizes.sum()))
    for spacing in _SPACINGS:
        check = _judged(Comparison(rows, plan.groups(spacing), worth), estimate, data)
        figures = check.figures
        clear = max(figures["rates"], figures["pairs"]) <= MOST_RMS
        if check.failure or (clear and abs(figures["sum_variance_ratio"] - 1) <= SUM_TOLERANCE):
            break
    return check


def _judged(comparison: Comparison, estimate: Estimate, data: Source) -> Check:
    rates = comparison.rates()
    distribution, variance = comparison.sums()
    pairs, pair_deviations, lacking = _scan_pairs(comparison, estimate)
    rate_deviations = _Deviations().add(rates)
    ratio = float(variance.model[0] / max(variance.data[0], 1e-300))
    failure = rate_deviations.objection("rates") or pair_deviations.objection("pair moments")
    allowed = max(SUM_TOLERANCE * variance.data[0] / variance.errors[0], 3.0) + _NOISE_ALLOWED * variance.noise[0]
    if failure is None and abs(variance.z[0]) > allowed:
        failure = f"the variance of its sum is {ratio:.3g} times the data's"
    kinds = dict(zip(_COLUMNS, (rates, pairs, comparison.triplets(), distribution, variance), strict=True))
    figures = {"rates": rate_deviations.rms, "pairs": pair_deviations.rms, "sum_variance_ratio": ratio}
    return Check(_table(data, kinds), failure, figures, lacking)


def _scan_pairs(comparison: Comparison, estimate: Estimate) -> tuple[Moments, _Deviations, Integers]:
    """The pairs to list, the summary of all pairs, and the lacking edges. Of very many pairs, the worst are listed."""
    n_spins = estimate.thresholds.shape[1]
    deviations = _Deviations()
    listed: list[Moments] = []
    for tile in comparison.pairs():
        deviations.add(tile)
        listed = [_worst(Moments.joined([*listed, tile]), max(_LISTED_PAIRS, 2 * _LACKING_PER_SPIN * n_spins))]
    pairs = listed[0]
    u, v, _ = estimate.edges
    absent = ~np.isin(pairs.places[:, 0] * n_spins + pairs.places[:, 1], u * n_spins + v)
    notable = abs(pairs.z) > _largest_by_chance(n_spins)
    return pairs, deviations, _worst(pairs.take(absent & notable), _LACKING_PER_SPIN * n_spins).places


def _worst(moments: Moments, count: int) -> Moments:
    if len(moments.data) <= count:
        return moments
    return moments.take(np.sort(np.argpartition(-abs(moments.z), count)[:count]))


def _table(data: Source, kinds: dict[str, Moments]) -> pa.Table:
    def places(column: str) -> Integers:
        parts = [
            own.places[:, _COLUMNS[kind].index(column)] if column in _COLUMNS[kind] else np.full(len(own.data), -1)
            for kind, own in kinds.items()
        ]
        return np.concatenate([np.empty(0, np.int64), *parts])

    def values(name: str) -> Floats:
        return np.concatenate([np.empty(0), *(getattr(own, name) for own in kinds.values())])

    strata = places("stratum") if data.strata is not None else np.full(len(values("data")), -1)
    return pa.table(
        {
            "kind": text_column(kind for kind, own in kinds.items() for _ in own.data),
            **{end: label_column(data.labels, places(end)) for end in "uvw"},
            "stratum": label_column(tuple(map(str, stratum_names(data))), strata),
            "count": number_column(places("count"), places("count") < 0),
            "data": float_column(values("data")),
            "model": float_column(values("model")),
            "se": float_column(values("errors")),
            "z": float_column(values("z")),
        }
    )


def stratum_names(data: Source) -> list[Any]:
    """What the user calls each stratum, or its code."""
    return list(data.info.get("strata_names", range(data.design.n_strata)))
