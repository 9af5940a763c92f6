"""Each spin's logistic regression on the others, which is its whole conditional law if the data are pairwise.

The fits have Firth's correction. Without it they are too extreme, and their residuals are biased along exactly the
quadratic terms that the test looks at.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import expit, logit

from rayising.arrays import Array, Floats
from rayising.fitting.estimate import RIDGE
from rayising.inference.goodness_of_fit.patterns import Chunks, Patterns, Table

_MOST_ROUNDS = 30
_STEPS_PER_ROUND = 3
_TOLERANCE = 0.05
"""A step shorter than this many standard errors ends a fit."""


class Design(NamedTuple):
    """One spin's regression on a chunk of patterns."""

    predictors: Floats
    """The other spins, and then an indicator for each stratum."""
    others: Floats
    outcomes: Array
    counts: Floats
    room: Floats
    """For one more array like `predictors`. Fresh ones would cost more in page faults than in arithmetic."""

    @classmethod
    def of(cls, u: int, n_strata: int, half: bool | None, patterns: Patterns) -> Self:
        """On the first `half` or the second, or on both."""
        cells, strata, counts, _ = patterns if half is None else patterns.half(half)
        n_others = cells.shape[1] - 1
        predictors, room = np.empty((2, len(counts), n_others + n_strata))
        predictors[:, :u] = cells[:, :u]
        predictors[:, u:n_others] = cells[:, u + 1 :]
        predictors[:, n_others:] = strata[:, None] == np.arange(n_strata)
        return cls(predictors, predictors[:, :n_others], cells[:, u], counts, room)


class Solution(NamedTuple):
    coefficients: Floats
    basis: Floats
    """In this basis the predictors' information is the identity."""


@dataclass(frozen=True)
class Regression:
    """A design at a solution. The arrays have an entry for each pattern."""

    design: Design
    probabilities: Floats
    residuals: Floats
    """For one row of the pattern, with Firth's correction, so that they sum to 0 against each predictor."""
    leverages: Floats
    """Of one row of the pattern."""
    whitened: Floats
    """The predictors in the solution's basis. They stand in the design's `room`, until that is next used."""

    @classmethod
    def at(cls, solution: Solution, design: Design) -> Self:
        probabilities = expit(design.predictors @ solution.coefficients)
        whitened = np.matmul(design.predictors, solution.basis, out=design.room)
        leverages = probabilities * (1 - probabilities) * np.einsum("pj,pj->p", whitened, whitened)
        residuals = design.outcomes - probabilities + leverages * (0.5 - probabilities)
        return cls(design, probabilities, residuals, leverages, whitened)

    @property
    def variances(self) -> Floats:
        """Of one row's outcome."""
        return self.probabilities * (1 - self.probabilities)

    def projection(self, terms: Floats) -> Floats:
        """This chunk's part in the coefficients of `terms` (patterns, terms) on the whitened predictors."""
        return self.whitened.T @ (terms * (self.design.counts * self.variances)[:, None])


def regress(
    table: Table, u: int, half: bool | None = None, whole: Solution | None = None
) -> tuple[Solution, Iterable[Regression]]:
    """Newton's method. Where they can be kept, the information and the leverages serve for a few steps each.

    A `half` starts from the solution for the `whole`. Returns the solution, and the chunks at it for one pass.
    """
    n_others = table.data.n_spins - 1
    n_strata = table.data.design.n_strata
    designs = Chunks(table, n_others + n_strata, partial(Design.of, u, n_strata, half))
    ridges = np.where(np.arange(n_others + n_strata) < n_others, RIDGE, 1e-6)
    n_steps = _STEPS_PER_ROUND if designs.only else 1

    def score_at(solution: Solution, fits: Iterable[Regression]) -> Floats:
        gradient = sum(fit.design.predictors.T @ (fit.design.counts * fit.residuals) for fit in fits)
        return np.asarray(solution.basis.T @ (gradient - ridges * solution.coefficients))

    if whole is None:
        coefficients = _without_couplings(designs, n_others)
    else:
        solution = whole._replace(basis=np.sqrt(2) * whole.basis)  # Half the rows have about half the information.
        fits = _at(solution, designs)
        coefficients = _improved(fits, solution, score_at(solution, fits()), ridges, n_steps)
    for _ in range(_MOST_ROUNDS):
        information = np.diag(ridges) + sum(_information(design, coefficients) for design in designs)
        basis = solve_triangular(cholesky(information, check_finite=False), np.eye(len(ridges)), check_finite=False)
        solution = Solution(coefficients, basis)
        fits = _at(solution, designs)
        score = score_at(solution, fits())
        if score @ score < _TOLERANCE**2 * len(score):
            break
        coefficients = _improved(fits, solution, score, ridges, n_steps)
    return solution, fits()


def _without_couplings(designs: Iterable[Design], n_others: int) -> Floats:
    sums = (np.array([counts * outcomes, counts]) @ both[:, n_others:] for both, _, outcomes, counts, _ in designs)
    ones, total = sum(sums, np.array([[0.5], [1.0]]))
    return np.append(np.zeros(n_others), logit(ones / total))


def _information(design: Design, coefficients: Floats) -> Floats:
    probabilities = expit(design.predictors @ coefficients)
    roots = np.sqrt(design.counts * probabilities * (1 - probabilities))
    scaled = np.multiply(design.predictors, roots[:, None], out=design.room)
    return np.asarray(scaled.T @ scaled)


def _at(solution: Solution, designs: Chunks[Design]) -> Callable[[], Iterable[Regression]]:
    """A function that gives a pass over the chunks at this solution."""
    if designs.only is None:
        return lambda: (Regression.at(solution, design) for design in designs)
    return [Regression.at(solution, designs.only)].copy


def _improved(
    fits: Callable[[], Iterable[Regression]], solution: Solution, score: Floats, ridges: Floats, n_steps: int
) -> Floats:
    """Steps in the metric of the solution's basis, each as long as the curvature along it allows.

    Firth's correction is a plain fit in which each row gains `leverages` rows, half of them ones.
    """
    coefficients, basis = solution
    for number in range(n_steps):
        if number:
            gradient = -ridges * coefficients
            for fit in fits():
                predictors, _, outcomes, counts, _ = fit.design
                expected = (1 + fit.leverages) * expit(predictors @ coefficients)
                gradient += predictors.T @ (counts * (outcomes + fit.leverages / 2 - expected))
            score = basis.T @ gradient
        step = basis @ score
        if n_steps == 1 and abs(step).sum() < 1:  # So short a step hardly changes the curvature.
            return coefficients + step
        curvature = ridges @ step**2
        longest = 0.0
        for fit in fits():
            log_odds, change = np.array([coefficients, step]) @ fit.design.predictors.T
            probabilities = expit(log_odds)
            curvature += (fit.design.counts * (1 + fit.leverages) * probabilities * (1 - probabilities)) @ change**2
            longest = max(longest, abs(change).max(initial=0.0))
        if not curvature > 0:
            break
        coefficients = coefficients + step * (score @ score) / max(curvature, (score @ score) * longest / 4)
    return coefficients
