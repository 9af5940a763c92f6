"""Logistic regression of one bit column on others, plain or along an L1 path, by Newton steps on an active set.

The design is that of `logistic_passes`. The Hessian is kept from step to step and from penalty to penalty, gains a
row when a spin enters, and is computed anew only when progress slows.
"""

import math
from typing import NamedTuple

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.regression.cholesky import factorise, solve
from rayising.kernels.regression.logistic_passes import masked_sums, predict

TOLERANCE = 1e-5
"""The largest breach of the optimality conditions, in standard deviations of the gradient."""
MAX_STEPS = 200
MAX_ACTIVE = 2048


class Regression(NamedTuple):
    """A problem and the solver's state. The first `used[0]` places of `active` count, the intercept first."""

    design: Words
    target: Words
    spreads: Floats
    """Each predictor's standard deviation, which scales its penalty. 0 leaves it out."""
    noise: float
    """The standard deviation of the gradient along a predictor of spread 1."""
    active: Integers
    coefficients: Floats
    used: Integers
    """The number of active predictors, and of those with a row in `hessian`."""
    hessian: Floats
    rows: Floats
    """Residuals, weights, and the weights that `hessian` was made from."""
    progress: Floats
    """The loss, the steps taken, the last step's length and the last breach."""


@kernel
def _update_hessian(fit: Regression) -> None:
    if not fit.used[1]:
        for i in range(fit.rows.shape[1]):
            fit.rows[2, i] = fit.rows[1, i]
    for j in range(fit.used[1], fit.used[0]):
        masked_sums(fit.design, fit.active[: j + 1], fit.active[j], fit.rows[2], fit.hessian[j])
    fit.used[1] = fit.used[0]


@kernel
def _descend(fit: Regression, hessian: Floats, slope: Floats, penalty: float, accuracy: float, step: Floats) -> None:
    """Coordinate descent on the quadratic model plus the penalty. Only `step` has a place for the intercept."""
    for _ in range(1000):
        largest = 0.0
        for i in range(1, len(step)):
            spread, curvature = fit.spreads[fit.active[i]], hessian[i - 1, i - 1] + 1e-12
            before = fit.coefficients[i] + step[i]
            pull = slope[i - 1] + curvature * before
            after = math.copysign(max(abs(pull) - penalty * spread, 0.0), pull) / curvature
            if after != before:
                step[i], largest = after - fit.coefficients[i], max(largest, abs(after - before) * curvature / spread)
                for j in range(len(slope)):
                    slope[j] -= (after - before) * hessian[i - 1, j]
        if largest < accuracy * fit.noise:
            return


@kernel
def _direction(fit: Regression, penalty: float, ridge: float, accuracy: float, step: Floats) -> bool:
    """Turn the gradient in `step` into the step that minimises the quadratic model. False if that is singular."""
    size, hessian = len(step), fit.hessian
    # The intercept is eliminated, which centres the predictors; coordinate descent would crawl without that.
    centred, slope = np.empty((size - 1, size - 1)), np.empty(size - 1)
    for i in range(1, size):
        mean = hessian[i, 0] / hessian[0, 0]
        slope[i - 1], step[i] = step[i] - mean * step[0], 0.0
        for j in range(1, i + 1):
            centred[i - 1, j - 1] = centred[j - 1, i - 1] = hessian[i, j] - mean * hessian[j, 0]
        centred[i - 1, i - 1] += ridge
    if penalty:
        _descend(fit, centred, slope, penalty, accuracy, step)
    elif factorise(centred, size - 1):
        solve(centred, size - 1, slope)
        for i in range(1, size):
            step[i] = slope[i - 1]
    else:
        return False
    for i in range(1, size):
        step[0] -= hessian[i, 0] * step[i]
    step[0] /= hessian[0, 0]
    return True


@helper
def _charge(fit: Regression, coefficients: Floats, penalty: float, ridge: float) -> float:
    total = 0.0
    for j in range(1, fit.used[0]):
        total += penalty * fit.spreads[fit.active[j]] * abs(coefficients[j]) + 0.5 * ridge * coefficients[j] ** 2
    return total


@kernel
def minimise(fit: Regression, penalty: float, ridge: float) -> bool:
    """Minimise loss + penalty * sum(spread |b|) + ridge / 2 * sum(b^2) over the active set. True if it converged."""
    size, before = fit.used[0], math.inf
    active, step, trial = fit.active[:size], np.empty(size), np.empty(size)
    for _ in range(MAX_STEPS):
        masked_sums(fit.design, active, active[0], fit.rows[0], step)
        breach = abs(step[0]) / fit.noise
        for j in range(1, size):
            value, spread = fit.coefficients[j], fit.spreads[active[j]]
            step[j] -= ridge * value
            gap = abs(step[j] - math.copysign(penalty * spread, value)) if value else abs(step[j]) - penalty * spread
            breach = max(breach, gap / (spread * fit.noise))
        fit.progress[3] = breach
        if breach < TOLERANCE:
            return True
        if breach > 0.05 * before:
            fit.used[1] = 0
        before = breach
        _update_hessian(fit)
        if not _direction(fit, penalty, ridge, 1e-3 * breach, step):
            return False
        longest, bar = 0.0, (fit.progress[0] + _charge(fit, fit.coefficients, penalty, ridge)) * (1 + 1e-11)
        for j in range(size):
            longest = max(longest, abs(step[j]))
        length = min(1.0, 4 / longest)
        while True:
            for j in range(size):
                trial[j] = fit.coefficients[j] + length * step[j]
            loss = predict(fit.design, fit.target, active, trial, fit.rows)
            if loss + _charge(fit, trial, penalty, ridge) <= bar:
                break
            length /= 2
            if not length > 1e-12:
                return False
        for j in range(size):
            fit.coefficients[j] = trial[j]
        fit.progress[0], fit.progress[1], fit.progress[2] = loss, fit.progress[1] + 1, length * longest
    return False


@kernel
def follow_path(fit: Regression, fractions: Floats, edge_cost: float, patience: float, best: Floats) -> Floats:
    """From the intercept alone, lower the penalty through these fractions of the one at which a first spin enters.

    `best` (n + 1,) gets the coefficients with the least EBIC, 2 loss + edge_cost * edges. Returns (penalty, loss,
    EBIC) for each penalty visited, or no rows if one did not converge. The path ends where no later point can
    be expected to win: when the EBIC is above its least by two edges and `patience` times the deviance that the
    gradient still promises.
    """
    n_spins = len(fit.design) - 1
    everyone, entered = np.arange(n_spins + 1), np.zeros(n_spins, np.bool_)
    gradient, weights, path = np.empty(n_spins + 1), np.empty(n_spins + 1), np.empty((len(fractions), 3))
    masked_sums(fit.design, everyone, fit.active[0], fit.rows[0], gradient)
    top, least, null_loss = 0.0, math.inf, fit.progress[0]
    for v in range(n_spins):
        top = max(top, abs(gradient[v]) / fit.spreads[v] if fit.spreads[v] else 0.0)
    for point in range(len(fractions)):
        penalty, solved = top * fractions[point], False
        while True:
            for v in range(n_spins):
                spread = fit.spreads[v]
                if spread and not entered[v] and abs(gradient[v]) > spread * (penalty + TOLERANCE * fit.noise):
                    if fit.used[0] == len(fit.active):
                        return path[:0]
                    fit.active[fit.used[0]], fit.coefficients[fit.used[0]], entered[v], solved = v, 0.0, True, False
                    fit.used[0] += 1
            if solved:
                break
            solved = minimise(fit, penalty, 0.0)
            if not solved:
                return path[:0]
            masked_sums(fit.design, everyone, fit.active[0], fit.rows[0], gradient)
        loss, charge = fit.progress[0], 0.0
        for j in range(1, fit.used[0]):
            charge += edge_cost * (fit.coefficients[j] != 0)
        path[point, 0], path[point, 1], path[point, 2] = penalty, loss, 2 * loss + charge
        if 2 * loss + charge < least:
            least = 2 * loss + charge
            for j in range(fit.used[0]):
                best[fit.active[j]] = fit.coefficients[j]
        if loss < 1e-3 * null_loss:  # The spin is all but determined by the others; glmnet stops here too.
            return path[: point + 1]
        excess = 2 * loss + charge - least - 2 * edge_cost
        if excess > 0:
            masked_sums(fit.design, everyone, fit.active[0], fit.rows[1], weights)
            promised = 0.0
            for v in range(n_spins):
                if fit.spreads[v]:
                    promised += gradient[v] ** 2 / max(weights[v] * (1 - weights[v] / weights[n_spins]), 1e-12)
            if excess > patience * min(promised, loss / 2):
                return path[: point + 1]
    return path
