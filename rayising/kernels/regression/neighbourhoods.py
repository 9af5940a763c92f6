"""A spin's neighbourhood by forward selection, and its residuals given a neighbourhood."""

import math

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import kernel, reordered
from rayising.kernels.regression.stratified import RIDGE, Fitted, dot, inflations, maximise, start
from rayising.kernels.regression.tables import Background, Table, row_residuals, spread, tabulate
from rayising.kernels.tails.saddlepoint import normal_score

EVENTS_PER_NEIGHBOUR = 3
"""A spin may have one neighbour, and one more for this many rows with its rarer value."""


@kernel
def _fit(table: Table, guess: Floats) -> tuple[Fitted, Floats]:
    """The whitened fit, and the variances of its logits."""
    fit = start(table, guess)
    return fit, maximise(table, fit, np.zeros(len(guess)), np.full(len(guess), RIDGE), False)


@kernel
def fill_residuals(background: Background, values: Array, response: int, terms: Integers, out: Array) -> Floats:
    """Write the regression's residuals to `out` (samples,).

    Returns (2, 1): the sum of the rows' variances with each divided by 1 less its leverage, and their plain sum.
    """
    sums = np.zeros((2, 1))
    table = tabulate(background, values, response, terms)
    if not len(table.total):
        out[:] = 0
        return sums
    fit, variances = _fit(table, np.zeros(len(table.columns)))
    row_residuals(table, values[response], fit.probability, out)
    sums[0, 0] = dot(fit.weights, inflations(table, fit, variances))
    sums[1, 0] = fit.weights.sum()
    return sums


@reordered
def _centre(background: Background, spin: Array, out: Array) -> float:
    """A 0/1 spin less its mean in each stratum, with 0 for a missing cell. Returns 1 - 2 p for its mean p."""
    total = np.int32(0)
    seen = np.int32(0)
    for row in range(len(spin)):
        total += spin[row]
        seen += spin[row] != 0
    mean = np.float32(total / seen if seen else 0.0)
    n_strata = background.stratum.max() + 1
    if n_strata == 1:
        for row in range(len(spin)):
            out[row] = (spin[row] - mean) / np.float32(2) if spin[row] else 0
        return float(-mean)
    sums = np.zeros((n_strata, 2))
    for row in range(len(spin)):
        stratum = background.stratum[background.group[row]]
        sums[stratum, 0] += spin[row]
        sums[stratum, 1] += spin[row] != 0
    for row in range(len(spin)):
        stratum = background.stratum[background.group[row]]
        out[row] = (spin[row] - sums[stratum, 0] / sums[stratum, 1]) / 2 if spin[row] else 0
    return float(-mean)


@reordered
def _weighted_squares(series: Array, weights: Array) -> float:
    total = np.float32(0)
    for row in range(len(series)):
        total += series[row] * series[row] * weights[row]
    return float(total)


@kernel
def _entry_scores(table: Table, fit: Fitted, response: Array, centred: Array, skews: Floats) -> Floats:
    """Roughly, the z of each candidate's score test. Its tail is Poisson's, with jumps that suit the two means."""
    series = np.empty((2 + len(fit.centred), len(response)), np.float32)
    row_weights = fit.weights / table.total
    row_residuals(table, response, fit.probability, series[0])
    spread(table, row_weights, series[1])
    for j in range(len(fit.centred)):
        spread(table, row_weights * fit.centred[j], series[2 + j])
    sums = np.dot(centred, series.T)
    own_skew = 1 - 2 * table.ones.sum() / table.total.sum()
    information = fit.weights.sum()
    scores = np.zeros(len(centred))
    for i in range(len(centred)):
        variance = _weighted_squares(centred[i], series[1]) - sums[i, 1] ** 2 / information
        for j in range(2, len(series)):
            variance -= sums[i, j] ** 2
        skew = own_skew * skews[i]
        scores[i] = abs(normal_score(float(sums[i, 0]), max(variance, 0.0) + 1e-3, skew, skew * skew, 1.0))
    return scores


@kernel
def select(
    background: Background, values: Array, response: int, known: Integers, candidates: Integers, bar: float, most: int
) -> Integers:
    """The `known` neighbours, and then the best of the candidates for as long as one has a z of `bar`."""
    centred = np.empty((len(candidates), values.shape[1]), np.float32)
    skews = np.empty(len(candidates))
    for i in range(len(candidates)):
        skews[i] = _centre(background, values[candidates[i]], centred[i])
    chosen = np.empty(len(known) + len(candidates), np.int64)
    size = len(known)
    for j in range(size):
        chosen[j] = known[j]
    left = candidates.copy()
    guess = np.zeros(size + len(background.covariates))
    while len(left) and size < most:
        table = tabulate(background, values, response, chosen[:size])
        n_ones = table.ones.sum()
        if size >= math.ceil(min(n_ones, table.total.sum() - n_ones) / EVENTS_PER_NEIGHBOUR):
            break
        fit, _ = _fit(table, guess)
        scores = _entry_scores(table, fit, values[response], centred[: len(left)], skews)
        best = np.argmax(scores)
        if scores[best] < bar:
            break
        chosen[size] = left[best]
        last = len(left) - 1
        left[best] = left[last]
        skews[best] = skews[last]
        for row in range(values.shape[1]):
            centred[best, row] = centred[last, row]
        left = left[:last]
        guess = np.zeros(len(guess) + 1)
        for j in range(len(fit.coefficients)):
            guess[j + (j >= size)] = fit.coefficients[j]
        size += 1
    return chosen[:size]
