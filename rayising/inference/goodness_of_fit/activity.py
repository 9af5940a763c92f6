"""Collective activity: does a spin's log odds bend with the number of other spins at +1?

A pairwise model makes it linear in the other spins. A hidden common input bends it, in every regression alike, so the
scores of all spins are added up.
"""

from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats
from rayising.inference.goodness_of_fit.regressions import Patterns
from rayising.inference.goodness_of_fit.scores import RowScores, SpinScores

_LEAST_VARIANCE = 0.05


class Activity(NamedTuple):
    """Uncorrelated z-scores, one for each way to bend, and in proportion what a row of each pattern adds."""

    z: Floats
    rows: Floats


def activity_terms(patterns: Patterns) -> Floats:
    """(n, terms): an even and an odd bend, for each number of other spins at +1. Three spins allow only one.

    They grow no faster than the number itself, so that a few bursts do not decide the score. They are smooth and use
    just its mean and variance: terms made from its histogram would let each row bend them its own way.
    """
    sums = patterns.cells.sum(axis=1, dtype=np.int64)
    shares = np.bincount(sums, patterns.counts, patterns.n_spins + 1) / patterns.counts.sum()
    counts = np.arange(patterns.n_spins + 1)
    shares = ((patterns.n_spins - counts) * shares)[:-1] + (counts * shares)[1:]  # With one spin left out.
    shares = shares / patterns.n_spins + 1e-9
    centred = counts[:-1] - shares @ counts[:-1]
    scaled = centred / np.sqrt(shares @ centred**2 + 0.25)
    hyperbola = np.sqrt(1 + scaled**2)
    terms = np.column_stack([np.ones(len(scaled)), scaled, hyperbola, scaled / hyperbola])[:, : patterns.n_spins]
    orthonormal = terms @ np.linalg.inv(np.linalg.qr(terms * np.sqrt(shares)[:, None], mode="r"))
    return np.asarray(orthonormal[:, 2:])


def activity_scores(patterns: Patterns, spins: list[SpinScores]) -> Activity:
    """The sum over the regressions, less as much of its bias as might be left.

    A bias that is small in each regression adds up over the spins. It comes from fitting, so two halves that are
    fitted apart have at least twice as much: their excess over the whole bounds it, as in the half-sample jackknife.
    """
    scores = RowScores(*(np.sum(parts, axis=0) for parts in zip(*(spin.activity for spin in spins), strict=True)))
    covariance = scores.covariance(patterns.counts) + _LEAST_VARIANCE * np.eye(len(scores.total))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    z = whitening @ scores.total
    excess = whitening @ sum(spin.activity_in_halves for spin in spins) - z
    share = np.clip(z @ excess / (excess @ excess + 1e-300), 0, 1)
    rows = scores.rows @ whitening.T * np.sqrt(patterns.counts.sum())  # Of variance near 1.
    return Activity(z - share * excess, rows)
