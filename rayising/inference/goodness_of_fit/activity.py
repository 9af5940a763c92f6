"""Collective activity: does a spin's log odds bend with the number of other spins at +1?

A pairwise model makes it linear in the other spins. A hidden common input bends it, in every regression alike, so the
scores of all spins are added up.
"""

from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats
from rayising.engine.run import Summary
from rayising.inference.goodness_of_fit.patterns import Chunks, Patterns, Table
from rayising.inference.goodness_of_fit.scores import RowScores, SpinFit

_LEAST_VARIANCE = 0.05


class Activity(NamedTuple):
    """Uncorrelated z-scores, one for each way to bend, and the matrix that makes them from the scores."""

    z: Floats
    whitening: Floats


def _count_sums(patterns: Patterns) -> Summary:
    sums = patterns.cells.sum(axis=1, dtype=np.int64)
    return {"rows": np.bincount(sums, patterns.counts, patterns.cells.shape[1] + 1)}


def activity_terms(table: Table) -> Floats:
    """(n, terms): an even and an odd bend, for each number of other spins at +1. Three spins allow only one.

    They grow no faster than the number itself, so that a few bursts do not decide the score. They are smooth and use
    just its mean and variance: terms made from its histogram would let each row bend them its own way.
    """
    n_spins = table.data.n_spins
    shares = Chunks(table, n_spins, _count_sums).total(dict, "sums")["rows"] / table.data.n_samples
    counts = np.arange(n_spins + 1)
    shares = ((n_spins - counts) * shares)[:-1] + (counts * shares)[1:]  # With one spin left out.
    shares = shares / n_spins + 1e-9
    centred = counts[:-1] - shares @ counts[:-1]
    scaled = centred / np.sqrt(shares @ centred**2 + 0.25)
    hyperbola = np.sqrt(1 + scaled**2)
    terms = np.column_stack([np.ones(len(scaled)), scaled, hyperbola, scaled / hyperbola])[:, :n_spins]
    orthonormal = terms @ np.linalg.inv(np.linalg.qr(terms * np.sqrt(shares)[:, None], mode="r"))
    return np.asarray(orthonormal[:, 2:])


def activity_scores(scores: RowScores, products: Floats, spins: list[SpinFit]) -> Activity:
    """The sum over the regressions, less as much of its bias as might be left.

    A bias that is small in each regression adds up over the spins. It comes from fitting, so two halves that are
    fitted apart have at least twice as much: their excess over the whole bounds it, as in the half-sample jackknife.
    """
    covariance = scores.covariance(products) + _LEAST_VARIANCE * np.eye(len(scores.total))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance))
    z = whitening @ scores.total
    excess = whitening @ sum(spin.activity_in_halves for spin in spins) - z
    share = np.clip(z @ excess / (excess @ excess + 1e-300), 0, 1)
    return Activity(z - share * excess, whitening)
