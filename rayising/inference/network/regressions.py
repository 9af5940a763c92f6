"""Regressions that report on chosen contrasts: for one group, against a model, or as the difference of two groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.model import IsingModel
from rayising.inference.network.groups import Group, Neighbours
from rayising.kernels.regression.contrasts import regress
from rayising.kernels.regression.stratified import RIDGE
from rayising.stats.wald import two_sided

UNINFORMED = 0.8 / RIDGE
"""A coefficient with this variance is known little better than by its prior."""
_MAX_CORRELATION = 0.99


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


@dataclass(frozen=True)
class Regressor:
    """One group, perhaps against a model with the same spins in the same order; or two groups."""

    groups: tuple[Group, ...]
    model: IsingModel | None = None
    subjects: tuple[Integers, Integers] | None = None
    """For two groups that share subjects, each row's subject, numbered from 0 up over both."""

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

    def fit(self, group: Group, regressions: Sequence[Regression], influence: bool = False) -> tuple[Floats, Array]:
        """One group's `Findings` as an array and, if asked for, each row's influence (contrasts, samples) on them."""
        spins = group.read(chain.from_iterable((one.spin, *one.terms) for one in regressions))
        wants_factors = influence or group.batches is not None
        findings = []
        factors = []
        for regression in regressions:
            spin, terms, contrasts, tested = regression
            centre, nulls = self._nulls(regression)
            own = np.zeros((1 + len(contrasts) if wants_factors else 0, group.data.n_samples), np.float32)
            to_test = nulls if tested and len(self.groups) == 1 else nulls[:0]
            place = spins.places[spin]
            found = regress(group.background, spins.values, place, spins.at(terms), centre, contrasts, to_test, own)
            found[0] -= nulls
            findings.append(found)
            factors.append(own)
        estimate, variance, z = np.hstack(findings)
        if not wants_factors:
            return np.stack([estimate, variance, z, np.full(len(z), np.inf)]), factors[0]
        # Each regression's residuals come first, and then a direction for each of its contrasts.
        sizes = np.array([len(own) for own in factors])
        firsts = np.cumsum(sizes) - sizes
        residuals = np.repeat(firsts, sizes - 1)
        directions = np.delete(np.arange(sizes.sum()), firsts)
        series = np.vstack(factors)
        effects, freedom = group.design_effects(series, residuals, directions)
        found = np.stack([estimate, variance * effects, z / np.sqrt(effects), freedom])
        if not influence:
            return found, series[:0]
        return found, series[residuals] * series[directions] * np.nan_to_num(variance, posinf=0)[:, None]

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

    def covariance(self, one: Array, two: Array, one_variance: Floats, two_variance: Floats) -> Floats:
        """The covariance of two paired groups' estimates, from the influences (contrasts, samples) of their rows.

        The subjects' summed influences give the correlation. Where their spread falls short of the stated variance,
        as it does for rare events, the rest counts as uncorrelated.
        """
        assert self.subjects is not None
        n_subjects = max(codes.max() for codes in self.subjects) + 1
        left, right = (
            np.array([np.bincount(codes, series, n_subjects) for series in influence])
            for codes, influence in zip(self.subjects, (one, two), strict=True)
        )
        with np.errstate(invalid="ignore"):
            scale = np.sqrt(one_variance * two_variance)
            spread = np.maximum((left**2).sum(axis=1), one_variance) * np.maximum((right**2).sum(axis=1), two_variance)
            correlation = np.nan_to_num((left * right).sum(axis=1) / np.sqrt(spread))
            return np.asarray(np.minimum(correlation, _MAX_CORRELATION) * scale)
