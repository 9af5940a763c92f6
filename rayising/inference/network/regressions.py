"""Regressions that report on chosen contrasts: for one group, against a model, or as the difference of two groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.model import IsingModel
from rayising.engine.run import Summary
from rayising.inference.network.dependence import add_by_label, design_effects
from rayising.inference.network.fits import fit_all
from rayising.inference.network.groups import Group, Neighbours, Spins
from rayising.inference.network.series import Chunks, Series
from rayising.kernels.regression.contrasts import FOURTH, INFLATED, LIMIT, PRECISION, SCORE, WEIGHTED, regress
from rayising.kernels.regression.stratified import RIDGE
from rayising.kernels.tails.saddlepoint import normal_scores
from rayising.stats.design_effect import ProductSums
from rayising.stats.wald import two_sided

UNINFORMED = 0.8 / RIDGE
"""A coefficient with this variance is known little better than by its prior."""
_MAX_CORRELATION = 0.99
_MOST_CLUSTERS = 2**12
"""The subjects of tall groups are dealt into this many clusters, which are as independent as they."""


class Regression(NamedTuple):
    """A spin, the spins that it is regressed on, and rows (field, term 0, term 1, ...) of weights to report on."""

    spin: int
    terms: tuple[int, ...]
    contrasts: Floats
    tested: bool = False
    """Whether score tests are wanted. Each contrast must then hold the field, or else be a single term."""


class Findings(NamedTuple):
    """On the logit scale, where a coupling J is 4 J and a field h is 2 h. Against something, they are differences."""

    estimate: Floats
    variance: Floats
    z: Floats
    freedom: Floats
    """The degrees of freedom of the variance, which are infinite for independent rows."""


class Influences(NamedTuple):
    """A row's influence on estimate c is `weights[c]` times its values in the series `left[c]` and `right[c]`."""

    series: Series
    left: Integers
    right: Integers
    weights: Floats


class _Job(NamedTuple):
    """The arguments of `regress`. Its series, if any, are the residuals and then a direction for each contrast."""

    spin: int
    terms: tuple[int, ...]
    centre: Floats
    contrasts: Floats
    nulls: Floats
    n_series: int

    def run(self, spins: Spins, series: Array, whole: Floats | None = None) -> Floats:
        places = spins.places[self.spin], spins.at(self.terms)
        sums = regress(spins.background, spins.values, *places, self.centre, self.contrasts, self.nulls, series)
        if whole is not None and self.n_series:
            _about_whole(series, sums, whole)
        return sums

    @staticmethod
    def merge(left: Floats, right: Floats) -> Floats:
        return np.vstack([left[:LIMIT] + right[:LIMIT], np.maximum(left[LIMIT], right[LIMIT])])


def _about_whole(series: Array, part: Floats, whole: Floats) -> None:
    """Turn a part's residuals about its own estimates into those about the estimates of all parts, to first order.

    Otherwise every part's scores would add up to 0, and hide how much they vary from part to part.
    """
    scores = part[WEIGHTED] - part[PRECISION] * whole[WEIGHTED] / np.maximum(whole[PRECISION], 1e-300)
    moves = series[1:] * (abs(series[0]) * (1 - abs(series[0])))
    series[0] += np.linalg.lstsq(moves @ series[1:].T, scores, rcond=1e-6)[0].astype(np.float32) @ moves


@dataclass(frozen=True)
class Regressor:
    """One group, perhaps against a model with the same spins in the same order; or two groups."""

    groups: tuple[Group, ...]
    model: IsingModel | None = None
    subjects: tuple[Integers, Integers] | None = None
    """For two groups that share subjects, each row's subject, numbered from 0 up over both."""

    @property
    def tallest(self) -> Group:
        """The group that decides where units run."""
        return max(self.groups, key=lambda group: group.data.n_samples)

    def units(self, n_items: int, spins_each: int, most: int) -> range:
        """The `Group.units` that suit all groups."""
        return max((group.units(n_items, spins_each, most) for group in self.groups), key=len)

    def model_neighbours(self) -> Neighbours:
        """What each spin must be regressed on, whatever the data."""
        if self.model is None:
            return [()] * self.groups[0].data.n_spins
        couplings = self.model.couplings
        return [tuple(couplings.indices[start:stop].tolist()) for start, stop in pairwise(couplings.indptr)]

    def spin_work(self) -> Floats:
        """For each spin, the size of its regression on the model's neighbours: cells times terms squared."""
        data = self.groups[0].data
        degrees = np.zeros(data.n_spins) if self.model is None else np.diff(self.model.couplings.indptr)
        return np.asarray(np.minimum(data.n_samples, 2.0 ** np.minimum(degrees, 62)) * degrees**2)

    def work(self) -> float:
        """The same, added up over the regressions of the model's edges."""
        if self.model is None:
            return 0.0
        u, v, _ = self.model.edges
        return float(self.spin_work()[np.stack([u, v])].min(axis=0).sum())

    def pvalues(self, z: Floats, freedom: Floats) -> Floats:
        return np.maximum(two_sided(z, freedom), max(group.least_pvalue for group in self.groups))

    def run(self, regressions: Sequence[Regression]) -> Floats:
        """The `Findings` of all the contrasts in turn, as one array."""
        if len(self.groups) == 2:
            return self._differences(regressions)
        return self.fit(self.groups[0], regressions)[0]

    def fit(
        self, group: Group, regressions: Sequence[Regression], influence: bool = False
    ) -> tuple[Floats, Influences]:
        """One group's `Findings` as an array, and the rows' influences on them. Those can be read only if asked for."""
        jobs = []
        all_nulls = []
        for regression in regressions:
            spin, terms, contrasts, tested = regression
            centre, nulls = self._nulls(regression)
            to_test = nulls if tested and len(self.groups) == 1 else nulls[:0]
            n_series = 1 + len(contrasts) if influence or group.dependence else 0
            jobs.append(_Job(spin, terms, centre, contrasts, to_test, n_series))
            all_nulls.append(nulls)
        sums, series = fit_all(group, jobs)
        with np.errstate(divide="ignore", invalid="ignore"):
            estimate = sums[WEIGHTED] / sums[PRECISION] - np.concatenate(all_nulls)
            variance = 1 / sums[PRECISION]
        z = normal_scores(sums[SCORE : FOURTH + 1], sums[INFLATED], sums[LIMIT])
        owners = np.repeat(np.arange(len(jobs)), [len(nulls) for nulls in all_nulls])
        directions = np.arange(len(owners)) + owners + 1
        residuals = np.searchsorted(owners, owners) + owners
        effects, freedom = design_effects(group.dependence, series, residuals, directions)
        found = np.array([estimate, variance * effects, z / np.sqrt(effects), freedom])
        return found, Influences(series, residuals, directions, np.where(variance < np.inf, variance, 0.0))

    def _nulls(self, regression: Regression) -> tuple[Floats, Floats]:
        """The model's coefficients for the terms, and its values of the contrasts."""
        spin, terms, contrasts, _ = regression
        if self.model is None:
            return np.zeros(len(terms)), np.zeros(len(contrasts))
        couplings = self.model.couplings
        row = slice(couplings.indptr[spin], couplings.indptr[spin + 1])
        own = dict(zip(couplings.indices[row].tolist(), couplings.data[row].tolist(), strict=True))
        centre = 4 * np.array([own.get(term, 0.0) for term in terms])
        return centre, contrasts @ np.concatenate([[2 * self.model.fields[spin]], centre])

    def _differences(self, regressions: Sequence[Regression]) -> Floats:
        """Wald's tests of the differences. What either group does not inform is NaN."""
        paired = self.subjects is not None
        (one, one_influence), (two, two_influence) = (self.fit(group, regressions, paired) for group in self.groups)
        first = Findings(*one)
        second = Findings(*two)
        known = np.isfinite(first.variance + second.variance)
        variance = np.where(known, first.variance + second.variance, np.inf)
        if paired:
            covariance = self.covariance(one_influence, two_influence, first.variance, second.variance)
            variance[known] -= 2 * covariance[known]
        difference = first.estimate - second.estimate
        z = np.where(known, difference / np.sqrt(np.maximum(variance, 1e-300)), 0.0)
        return np.stack([difference, variance, z, np.minimum(first.freedom, second.freedom)])

    def covariance(self, one: Influences, two: Influences, one_variance: Floats, two_variance: Floats) -> Floats:
        """The covariance of two paired groups' estimates, from the influences of their rows.

        The subjects' summed influences give the correlation. Where their spread falls short of the stated variance,
        as it does for rare events, the rest counts as uncorrelated.
        """
        assert self.subjects is not None
        n_clusters = int(max(codes.max() for codes in self.subjects)) + 1
        if self.tallest.is_tall:
            n_clusters = min(n_clusters, _MOST_CLUSTERS)
        left, right = (
            own.series.fold(partial(_by_cluster, codes, n_clusters, own.left, own.right), "subjects")["sums"]
            * own.weights[:, None]
            for codes, own in zip(self.subjects, (one, two), strict=True)
        )
        with np.errstate(invalid="ignore"):
            scale = np.sqrt(one_variance * two_variance)
            spread = np.maximum((left**2).sum(axis=1), one_variance) * np.maximum((right**2).sum(axis=1), two_variance)
            correlation = np.nan_to_num((left * right).sum(axis=1) / np.sqrt(spread))
            return np.asarray(np.minimum(correlation, _MAX_CORRELATION) * scale)


def _by_cluster(subjects: Integers, n_clusters: int, left: Integers, right: Integers, chunks: Chunks) -> Summary:
    sums = ProductSums(np.zeros((len(left), n_clusters)), np.zeros(len(left)))
    for rows, values in chunks:
        add_by_label(values, left, right, subjects[rows.start : rows.stop] % n_clusters, sums)
    return {"sums": sums.by_batch}
