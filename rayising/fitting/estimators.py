"""The estimators, behind one protocol."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.data.rereadable import held
from rayising.data.source import Source
from rayising.fitting import exact, nodewise
from rayising.fitting.check import Check
from rayising.fitting.estimate import RIDGE, Estimate, prior_notes
from rayising.fitting.missing import stochastic_em
from rayising.fitting.moment_matching import MomentMatcher

MAX_DENSE_SPINS = 256
"""Up to this many spins, moment matching gives every pair an edge."""
WEAK_PRIOR = 1.0
"""The standard deviation of the normal prior on each coupling."""
_ROWS_PER_NEIGHBOUR = 4
_MOST_RETRIES = 2
_MOST_EDGES = 2**17
_USE_DEFAULT = "The default fit takes any number."

EdgeFinder: TypeAlias = Callable[[Source, int], tuple[Integers, Integers]]
"""From data and a seed, the pairs (u, v) that a sparse fit starts with."""


class Estimator(Protocol):
    """A way to fit a model. It takes data in which no column is constant or a copy of another."""

    name: ClassVar[str]

    def estimate(self, data: Source, seed: int) -> Estimate:
        """The fit, or `NotConverged`."""

    def revised(self, data: Source, estimate: Estimate, check: Check) -> "Estimator | None":
        """What to refit with after that estimate failed that check, or None if nothing else is left to try."""

    def settings(self) -> dict[str, Any]:
        """The options that it ran with, for `model.info`."""


def _check_size(name: str, data: Source, most: int) -> None:
    if data.n_spins > most:
        raise InputError(
            f"The {name} fit takes at most {most:,} spins, not {data.n_spins:,}. Leave out {say('method')}."
        )


@dataclass(frozen=True)
class _Likelihood:
    """`prior` is the user's. Without one the weak prior serves, narrowed where the rows are too few for it."""

    prior: float | None = None
    retries: int = 0

    def _ridge(self, data: Source, degree: float) -> tuple[float, tuple[str, ...]]:
        """The penalty on W for a model with this mean degree, and a note if it is not the usual one."""
        if self.prior is not None:
            return RIDGE / self.prior**2, ()
        prior = WEAK_PRIOR * min(1.0, data.n_samples / (_ROWS_PER_NEIGHBOUR * max(degree, 1))) / 3**self.retries
        if prior == WEAK_PRIOR:
            return RIDGE, ()
        cause = "a wider one failed its check" if self.retries else f"{data.n_samples:,} rows are few for so many edges"
        return RIDGE / prior**2, (f"The prior on each coupling has standard deviation {prior:.2g}, as {cause}.",)

    def settings(self) -> dict[str, Any]:
        return {} if self.prior is None else {"prior": self.prior if math.isfinite(self.prior) else "none"}


@dataclass(frozen=True)
class Exact(_Likelihood):
    """Maximum likelihood by summing over all states."""

    name: ClassVar[str] = "exact"

    def estimate(self, data: Source, seed: int) -> Estimate:
        _check_size(self.name, data, exact.MAX_EXACT_SPINS)
        ridge, notes = self._ridge(data, data.n_spins - 1)
        found = exact.exact_fit(data, ridge)
        return replace(found, notes=(*found.notes, *notes))

    def revised(self, data: Source, estimate: Estimate, check: Check) -> None:
        return None


@dataclass(frozen=True)
class MomentMatching(_Likelihood):
    """Maximum likelihood by Monte Carlo: on all pairs, or with many spins on those that the data call for."""

    name: ClassVar[str] = "moment-matching"
    find_edges: EdgeFinder | None = None
    """Without one, a sparse fit starts with no edges."""
    edges: tuple[Integers, Integers] | None = None

    def estimate(self, data: Source, seed: int) -> Estimate:
        matcher, notes = self.matcher(data, seed)
        matcher.approach()
        return replace(matcher.average(), notes=notes)

    def matcher(self, data: Source, seed: int) -> tuple[MomentMatcher, tuple[str, ...]]:
        """The fit at its start, and its notes."""
        if self.prior == math.inf:
            raise InputError(f"Moment matching needs a prior. Make it finite, or use {say('method', 'exact')}.")
        if data.n_spins <= MAX_DENSE_SPINS:
            u, v = np.triu_indices(data.n_spins, 1)
            notes = prior_notes(data)
        else:
            u, v = self.edges or (self.find_edges or _no_edges)(data, seed)
            notes = ("With so many spins, only the network's pairs and those that the check found lacking have edges.",)
        ridge, narrowed = self._ridge(data, 2 * len(u) / data.n_spins)
        edges = np.ascontiguousarray(u), np.ascontiguousarray(v)
        return MomentMatcher(data, edges, ridge, seed, effort=2**self.retries), (*notes, *narrowed)

    def revised(self, data: Source, estimate: Estimate, check: Check) -> Self | None:
        """Add the edges that are lacking, if there are any. Otherwise draw more, under a narrower prior."""
        edges = np.vstack([np.column_stack(estimate.edges[:2]), check.lacking])
        if len(check.lacking) and len(edges) <= _MOST_EDGES:
            return replace(self, edges=(edges[:, 0], edges[:, 1]))
        if len(check.lacking) or self.retries == _MOST_RETRIES:
            return None
        return replace(self, retries=self.retries + 1, edges=(edges[:, 0], edges[:, 1]))


def _no_edges(data: Source, seed: int) -> tuple[Integers, Integers]:
    return np.empty(0, np.int64), np.empty(0, np.int64)


@dataclass(frozen=True)
class PseudoLikelihood:
    """A logistic regression of each spin on all others."""

    name: ClassVar[str] = "pseudo-likelihood"

    def estimate(self, data: Source, seed: int) -> Estimate:
        _check_size(self.name, data, nodewise.MAX_PLAIN_SPINS)
        return stochastic_em(
            held(data, _USE_DEFAULT),
            partial(nodewise.nodewise_fit, regress=nodewise.plain_neighbourhood, both=True),
            seed,
        )

    def revised(self, data: Source, estimate: Estimate, check: Check) -> None:
        return None

    def settings(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class L1:
    """The same with an L1 penalty, chosen for each spin by EBIC."""

    name: ClassVar[str] = "l1"
    gamma: float = 0.25
    rule: str = "and"

    def estimate(self, data: Source, seed: int) -> Estimate:
        regress = partial(nodewise.l1_neighbourhood, gamma=self.gamma)
        return stochastic_em(
            held(data, _USE_DEFAULT), partial(nodewise.nodewise_fit, regress=regress, both=self.rule == "and"), seed
        )

    def revised(self, data: Source, estimate: Estimate, check: Check) -> None:
        return None

    def settings(self) -> dict[str, Any]:
        return {"gamma": self.gamma, "rule": self.rule}


def default_estimator(data: Source, prior: float | None, find_edges: EdgeFinder | None = None) -> Estimator:
    """Maximum likelihood, by exact summation where that is quick."""
    return Exact(prior) if exact.is_quick(data) else MomentMatching(prior, find_edges=find_edges)
