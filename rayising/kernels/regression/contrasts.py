"""Estimates and score tests for linear combinations of a regression's field and coefficients, on the logit scale.

A contrast is a row (field, term 0, term 1, ...). The field is the mean over the rows of their strata's fields.
"""

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import kernel, reordered
from rayising.kernels.regression.lapack import whiten
from rayising.kernels.regression.stratified import (
    LEAST_FREEDOM,
    RIDGE,
    Fitted,
    add_columns,
    dot,
    inflations,
    maximise,
    set_probabilities,
    start,
)
from rayising.kernels.regression.tables import Background, Table, row_residuals, spread, tabulate

WEIGHTED, PRECISION, SCORE, SECOND, THIRD, FOURTH, INFLATED, LIMIT = range(8)
"""The rows of what `regress` returns. All but the last add up over parts of the rows, and that one is a maximum.

They are the estimate times its precision, and that precision; the score, and its terms' second to fourth moments; the
second moment with allowance for leverage; and the largest term.
"""
_PINNED = 1e9
"""The precision that holds a coefficient at its null value."""
_NEARLY_LINEAR = 1.0
"""Up to this distance from the estimate, one step along the profile finds the fit under the null."""


@kernel
def _padded(table: Table, by_term: Floats) -> Floats:
    """A value for every column: 0 for the covariates."""
    values = np.zeros(len(table.columns))
    for j in range(len(by_term)):
        values[j] = by_term[j]
    return values


@kernel
def _value(table: Table, fit: Fitted, contrast: Floats) -> float:
    value = dot(contrast[1:], fit.coefficients)
    if contrast[0] != 0:
        fields = fit.logits.copy()
        add_columns(table.columns, -fit.coefficients, fields)
        value += contrast[0] * dot(table.total, fields) / table.total.sum()
    return value


@kernel
def _profile(table: Table, fit: Fitted, contrast: Floats) -> tuple[float, Floats]:
    """The contrast's variance, and how the logits move with it while all else is refitted. `fit` is whitened."""
    loadings = _padded(table, contrast[1:])
    direction = np.zeros(len(fit.logits))
    variance = 0.0
    if contrast[0] != 0:
        shares = np.zeros(table.n_strata)
        per_row = contrast[0] / table.total.sum()
        for c in range(len(direction)):
            shares[table.stratum[c]] += per_row * table.total[c]
        for j in range(len(loadings)):
            loadings[j] -= dot(fit.means[j], shares)
        steps = shares / fit.stratum_weights
        variance = dot(shares, steps)
        for c in range(len(direction)):
            direction[c] = steps[table.stratum[c]]
    if len(loadings):
        whiten(fit.factor, loadings.reshape(len(loadings), 1))
    add_columns(fit.centred, loadings, direction)
    variance += dot(loadings, loadings)
    for c in range(len(direction)):
        direction[c] /= max(variance, 1e-300)
    return variance, direction


@reordered
def _score(
    table: Table, fit: Fitted, variances: Floats, variance: float, direction: Floats, null: Floats, out: Floats
) -> None:
    """Write to `out` the sums for the score along `direction`, where the probabilities are `null`.

    Each row's variance is divided by 1 less its leverage on the other terms. Given only strata, that is the variance
    of the Cochran-Mantel-Haenszel statistic.
    """
    total = inflated = second = third = fourth = limit = 0.0
    for c in range(len(direction)):
        size = direction[c]
        row_variance = null[c] * (1 - null[c])
        moment = table.total[c] * row_variance * size * size
        leverage = fit.weights[c] / table.total[c] * (variances[c] - variance * size * size)
        total += (table.ones[c] - table.total[c] * null[c]) * size
        inflated += moment / max(1 - leverage, LEAST_FREEDOM)
        second += moment
        third += moment * size * (1 - 2 * null[c])
        fourth += moment * size * size * (1 - 3 * row_variance)
    for c in range(len(direction)):
        limit = max(limit, abs(direction[c]))
    for place, value in enumerate((total, second, third, fourth, inflated, limit)):
        out[SCORE + place] = value


@kernel
def _refitted_score(table: Table, fit: Fitted, centre: Floats, contrast: Floats, out: Floats) -> None:
    """The score of a contrast that is one term, from the exact fit with that term held at its centre."""
    term = np.argmax(contrast[1:])
    coefficients = fit.coefficients.copy()
    coefficients[term] = centre[term]
    precision = np.full(len(centre), RIDGE)
    precision[term] = _PINNED
    null = start(table, coefficients)
    variances = maximise(table, null, centre, precision, False)
    variance, direction = _profile(table, null, contrast)
    _score(table, null, variances, variance, direction, null.probability, out)


@kernel
def _scores(table: Table, fit: Fitted, centre: Floats, contrasts: Floats, nulls: Floats, out: Floats) -> None:
    variances = maximise(table, fit, centre, np.full(len(centre), RIDGE), False)
    null = np.empty(len(fit.logits))
    for i in range(len(nulls)):
        distance = _value(table, fit, contrasts[i]) - nulls[i]
        if contrasts[i, 0] == 0 and abs(distance) > _NEARLY_LINEAR:
            _refitted_score(table, fit, centre, contrasts[i], out[:, i])
        else:
            variance, direction = _profile(table, fit, contrasts[i])
            set_probabilities(fit.logits - distance * direction, null)
            _score(table, fit, variances, variance, direction, null, out[:, i])


@kernel
def regress(
    background: Background,
    values: Array,
    response: int,
    terms: Integers,
    centre: Floats,
    contrasts: Floats,
    nulls: Floats,
    factors: Array,
) -> Floats:
    """(LIMIT + 1, contrasts): the sums for Firth's estimate and for a score test. With no rows they are 0.

    The first `len(nulls)` contrasts are tested for those values. One that leaves out the field must be a single term,
    and its null that term's `centre`. If `factors` (1 + contrasts, samples) has rows, the first gets the residuals and
    the others each contrast's direction. Their product times the variance is a row's influence on the estimate.
    """
    found = np.zeros((LIMIT + 1, len(contrasts)))
    table = tabulate(background, values, response, terms)
    if not len(table.total):
        return found
    centre = _padded(table, centre)
    fit = start(table, centre)
    if len(nulls):
        _scores(table, fit, centre, contrasts, nulls, found)
    variances = maximise(table, fit, centre, np.full(len(centre), RIDGE), True)
    if len(factors):
        row_residuals(table, values[response], fit.probability, factors[0])
    for i in range(len(contrasts)):
        variance, direction = _profile(table, fit, contrasts[i])
        found[PRECISION, i] = 1 / max(variance, 1e-200)
        found[WEIGHTED, i] = _value(table, fit, contrasts[i]) * found[PRECISION, i]
        if len(factors):
            spread(table, direction * np.sqrt(inflations(table, fit, variances)), factors[1 + i])
    return found
