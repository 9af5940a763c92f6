"""Logistic regression on a table of counts, with a field for each stratum, by Newton's method.

The fields never enter a matrix: centring the columns within strata, with the current weights, absorbs them.
A weak ridge keeps the coefficients finite under separation. Firth's correction, if asked for, removes their bias.

References
----------
Firth (1993), Bias reduction of maximum likelihood estimates.
"""

import math
from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats
from rayising.kernels.base.jit import kernel, reordered
from rayising.kernels.regression.lapack import factorise, solve, whiten
from rayising.kernels.regression.tables import Table

RIDGE = 1 / 16
"""The precision of a normal prior on each log odds ratio. For a coupling, its standard deviation is 1."""
LEAST_FREEDOM = 0.05
"""A floor for 1 less a leverage, which is 0 for a row that is fitted exactly."""
_STRAY = 1e-3
"""A stratum with a constant response is given this much of one other response, so that its field is finite."""
_LONGEST_STEP = 2.5
_MAX_STEPS = 80
_DECREMENT = 1e-2
"""Newton's method stops after a step of a tenth of a standard error, which leaves about a hundredth."""


class Fitted(NamedTuple):
    """A point on the way to a fit, and the curvature there."""

    coefficients: Floats
    logits: Floats
    probability: Floats
    weights: Floats
    """(cells,): the variance of each cell's count."""
    stratum_weights: Floats
    means: Floats
    """(columns, strata): the weighted means."""
    centred: Floats
    """(columns, cells). Once fitted, they are multiplied by the inverse of `factor`."""
    factor: Floats
    """The Cholesky factor of the information about the coefficients, with the ridge."""


@kernel
def _stratum_sums(table: Table, by_cell: Floats) -> Floats:
    sums = np.zeros(table.n_strata)
    if table.n_strata == 1:
        sums[0] = _sum(by_cell)
    else:
        for c in range(len(by_cell)):
            sums[table.stratum[c]] += by_cell[c]
    return sums


@reordered
def _sum(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@reordered
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@reordered
def add_columns(columns: Floats, coefficients: Floats, out: Floats) -> None:
    """Add `coefficients @ columns` to `out`."""
    for j in range(len(columns)):
        column = columns[j]
        coefficient = coefficients[j]
        if coefficient != 0:
            for c in range(len(out)):
                out[c] += coefficient * column[c]


@kernel
def start(table: Table, coefficients: Floats) -> Fitted:
    """These coefficients, with fields that put each stratum's mean logit at that of its share of ones."""
    n_columns, n_cells = table.columns.shape
    logits = np.zeros(n_cells)
    add_columns(table.columns, coefficients, logits)
    sizes = _stratum_sums(table, table.total)
    ones = _stratum_sums(table, table.ones)
    fields = _stratum_sums(table, table.total * logits)
    for s in range(table.n_strata):
        fields[s] = math.log(max(ones[s], _STRAY) / max(sizes[s] - ones[s], _STRAY)) - fields[s] / sizes[s]
    for c in range(n_cells):
        logits[c] += fields[table.stratum[c]]
    return Fitted(
        coefficients.copy(),
        logits,
        np.empty(n_cells),
        np.empty(n_cells),
        np.empty(table.n_strata),
        np.empty((n_columns, table.n_strata)),
        np.empty((n_columns, n_cells)),
        np.empty((n_columns, n_columns)),
    )


@kernel
def set_probabilities(logits: Floats, out: Floats) -> None:
    for c in range(len(logits)):
        out[c] = 1 / (1 + math.exp(-min(max(logits[c], -30.0), 30.0)))


@kernel
def _set_curvature(table: Table, fit: Fitted, sizes: Floats, precision: Floats) -> None:
    """Bring the weights, the centred columns and the factor up to the probabilities, for cells of these sizes."""
    n_columns, n_cells = table.columns.shape
    for c in range(n_cells):
        fit.weights[c] = sizes[c] * fit.probability[c] * (1 - fit.probability[c])
    stratum_weights = _stratum_sums(table, fit.weights)
    for s in range(table.n_strata):
        fit.stratum_weights[s] = stratum_weights[s]
    weighted = np.empty((n_columns, n_cells))
    for j in range(n_columns):
        column = table.columns[j]
        centred = fit.centred[j]
        if table.n_strata == 1:
            fit.means[j, 0] = mean = dot(column, fit.weights) / stratum_weights[0]
            for c in range(n_cells):
                centred[c] = column[c] - mean
        else:
            sums = _stratum_sums(table, column * fit.weights)
            for s in range(table.n_strata):
                fit.means[j, s] = sums[s] / stratum_weights[s]
            for c in range(n_cells):
                centred[c] = column[c] - fit.means[j, table.stratum[c]]
        for c in range(n_cells):
            weighted[j, c] = centred[c] * fit.weights[c]
    if n_columns:
        np.dot(weighted, fit.centred.T, fit.factor)
    for j in range(n_columns):
        fit.factor[j, j] += precision[j]
    factorise(fit.factor)


@reordered
def _whitened(table: Table, fit: Fitted) -> Floats:
    """Whiten the centred columns in place, and return each cell's variance of its fitted logit."""
    variances = np.empty(len(fit.logits))
    for c in range(len(variances)):
        variances[c] = 1 / fit.stratum_weights[table.stratum[c]]
    if len(fit.centred):
        whiten(fit.factor, fit.centred)
    for j in range(len(fit.centred)):
        column = fit.centred[j]
        for c in range(len(variances)):
            variances[c] += column[c] * column[c]
    return variances


@kernel
def _strays(table: Table) -> Floats:
    """The counts of ones, moved off 0 or the total in the strata where the response is constant."""
    sizes = _stratum_sums(table, table.total)
    stratum_ones = _stratum_sums(table, table.ones)
    ones = table.ones.copy()
    for c in range(len(ones)):
        s = table.stratum[c]
        if stratum_ones[s] == 0:
            ones[c] += _STRAY * table.total[c] / sizes[s]
        elif stratum_ones[s] == sizes[s]:
            ones[c] -= _STRAY * table.total[c] / sizes[s]
    return ones


@kernel
def maximise(table: Table, fit: Fitted, centre: Floats, precision: Floats, firth: bool) -> Floats:
    """Move `fit` to the maximum, under a normal prior on the coefficients with this centre and precision.

    The curvature is then that of the data and the `RIDGE`, whitened. Returns the variances of the cells' logits.
    Firth's correction adds half of each cell's leverage to its ones, and half to its zeros.
    """
    n_columns, n_cells = table.columns.shape
    ones = _strays(table)
    sizes = table.total.copy()
    residuals = np.empty(n_cells)
    gradient = np.empty(n_columns)
    change = np.empty(n_cells)
    set_probabilities(fit.logits, fit.probability)
    for _ in range(_MAX_STEPS):
        _set_curvature(table, fit, sizes, precision)
        if firth:
            centred = fit.centred.copy()
            variances = _whitened(table, fit)
            for c in range(n_cells):
                sizes[c] = table.total[c] + variances[c] * fit.weights[c]
        else:
            centred = fit.centred
        for c in range(n_cells):
            residuals[c] = ones[c] + (sizes[c] - table.total[c]) / 2 - sizes[c] * fit.probability[c]
        for j in range(n_columns):
            gradient[j] = dot(centred[j], residuals) - precision[j] * (fit.coefficients[j] - centre[j])
        step = gradient.copy()
        solve(fit.factor, step)
        field_gradient = _stratum_sums(table, residuals)
        field_step = field_gradient / fit.stratum_weights
        for c in range(n_cells):
            change[c] = field_step[table.stratum[c]]
        add_columns(centred, step, change)
        longest = 0.0
        for c in range(n_cells):
            longest = max(longest, abs(change[c]))
        length = _LONGEST_STEP / max(longest, _LONGEST_STEP)
        for j in range(n_columns):
            fit.coefficients[j] += length * step[j]
        for c in range(n_cells):
            fit.logits[c] += length * change[c]
        set_probabilities(fit.logits, fit.probability)
        if longest < 0.5 and dot(step, gradient) + dot(field_step, field_gradient) < _DECREMENT:
            break
    _set_curvature(table, fit, table.total, np.full(n_columns, RIDGE))
    return _whitened(table, fit)


@kernel
def inflations(table: Table, fit: Fitted, variances: Floats) -> Floats:
    """For each cell, 1 / (1 - the leverage of one of its rows). Fitting shrinks a squared residual by so much."""
    found = np.empty(len(variances))
    for c in range(len(found)):
        found[c] = 1 / max(1 - variances[c] * fit.weights[c] / table.total[c], LEAST_FREEDOM)
    return found
