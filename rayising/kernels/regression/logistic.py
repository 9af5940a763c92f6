"""Logistic regression of one bit column on others, plain or along an L1 path, by Newton steps on an active set.

The design is that of `logistic_passes`. The Hessian is kept from step to step and from penalty to penalty, gains a
row when a spin enters, and is computed anew only when progress slows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.regression.lapack import factorise, solve
from rayising.kernels.regression.logistic_passes import masked_sums, predict

TOLERANCE = 1e-5
"""The largest violation of the optimality conditions, in standard deviations of the gradient."""
MAX_STEPS = 200
MAX_ACTIVE = 2048

STATE = np.dtype(
    [
        ("n_active", np.int64),  # The predictors in use, the intercept included.
        ("n_hessian_rows", np.int64),  # How many of them have their row in the Hessian.
        ("n_steps", np.int64),
        ("loss", np.float64),  # Minus the log-likelihood, without the penalty.
        ("last_step", np.float64),  # The largest change of a coefficient in the last step.
        ("violation", np.float64),  # Of the optimality conditions, on the scale of TOLERANCE.
    ]
)
"""The numbers that the solver updates. They are one record, since a kernel cannot assign to a tuple's field."""
_STATE_WITH_ATTRIBUTES = np.dtype((np.record, STATE))


def initial_state(n_active: int, loss: float) -> np.record:
    """The `STATE` of a solver that has taken no step."""
    state: np.record = np.zeros(1, _STATE_WITH_ATTRIBUTES)[0]
    state["n_active"] = n_active
    state["loss"] = loss
    return state


class Regression(NamedTuple):
    """A problem and the solver's state. The first `state.n_active` places of `active` count, the intercept first."""

    design: Words
    target: Words
    spreads: Floats
    """Each predictor's standard deviation, which scales its penalty. 0 leaves it out."""
    noise: float
    """The standard deviation of the gradient along a predictor of spread 1."""
    active: Integers
    coefficients: Floats
    hessian: Floats
    residuals: Floats
    """y - p for each row, padded to whole words."""
    weights: Floats
    """p (1 - p) for each row, padded likewise."""
    hessian_weights: Floats
    """The weights that `hessian` was made from."""
    state: Any
    """A record of type `STATE`."""


@kernel
def _update_hessian(fit: Regression) -> None:
    if not fit.state.n_hessian_rows:
        for i in range(len(fit.weights)):
            fit.hessian_weights[i] = fit.weights[i]
    for j in range(fit.state.n_hessian_rows, fit.state.n_active):
        masked_sums(fit.design, fit.active[: j + 1], fit.active[j], fit.hessian_weights, fit.hessian[j])
    fit.state.n_hessian_rows = fit.state.n_active


@kernel
def _descend(fit: Regression, hessian: Floats, slope: Floats, penalty: float, accuracy: float, step: Floats) -> None:
    """Coordinate descent on the quadratic model plus the penalty. Only `step` has a place for the intercept."""
    for _ in range(1000):
        largest = 0.0
        for i in range(1, len(step)):
            spread = fit.spreads[fit.active[i]]
            curvature = hessian[i - 1, i - 1] + 1e-12
            before = fit.coefficients[i] + step[i]
            unshrunk = slope[i - 1] + curvature * before
            after = math.copysign(max(abs(unshrunk) - penalty * spread, 0.0), unshrunk) / curvature
            if after != before:
                step[i] = after - fit.coefficients[i]
                largest = max(largest, abs(after - before) * curvature / spread)
                for j in range(len(slope)):
                    slope[j] -= (after - before) * hessian[i - 1, j]
        if largest < accuracy * fit.noise:
            return


@kernel
def _direction(fit: Regression, penalty: float, ridge: float, accuracy: float, step: Floats) -> bool:
    """Turn the gradient in `step` into the step that minimises the quadratic model. False if that is singular."""
    size = len(step)
    hessian = fit.hessian
    # The intercept is eliminated, which centres the predictors; coordinate descent would crawl without that.
    centred = np.empty((size - 1, size - 1))
    slope = np.empty(size - 1)
    for i in range(1, size):
        mean = hessian[i, 0] / hessian[0, 0]
        slope[i - 1] = step[i] - mean * step[0]
        step[i] = 0.0
        for j in range(1, i + 1):
            centred[i - 1, j - 1] = centred[j - 1, i - 1] = hessian[i, j] - mean * hessian[j, 0]
        centred[i - 1, i - 1] += ridge
    if penalty:
        _descend(fit, centred, slope, penalty, accuracy, step)
    elif factorise(centred):
        solve(centred, slope)
        for i in range(1, size):
            step[i] = slope[i - 1]
    else:
        return False
    for i in range(1, size):
        step[0] -= hessian[i, 0] * step[i]
    step[0] /= hessian[0, 0]
    return True


@helper
def _penalty_term(fit: Regression, coefficients: Floats, penalty: float, ridge: float) -> float:
    total = 0.0
    for j in range(1, fit.state.n_active):
        total += penalty * fit.spreads[fit.active[j]] * abs(coefficients[j]) + 0.5 * ridge * coefficients[j] ** 2
    return total


@kernel
def minimise(fit: Regression, penalty: float, ridge: float) -> bool:
    """Minimise loss + penalty * sum(spread |b|) + ridge / 2 * sum(b^2) over the active set. True if it converged."""
    size = fit.state.n_active
    before = math.inf
    active = fit.active[:size]
    step = np.empty(size)
    trial = np.empty(size)
    for _ in range(MAX_STEPS):
        masked_sums(fit.design, active, active[0], fit.residuals, step)
        violation = abs(step[0]) / fit.noise
        for j in range(1, size):
            value = fit.coefficients[j]
            spread = fit.spreads[active[j]]
            step[j] -= ridge * value
            slack = abs(step[j] - math.copysign(penalty * spread, value)) if value else abs(step[j]) - penalty * spread
            violation = max(violation, slack / (spread * fit.noise))
        fit.state.violation = violation
        if violation < TOLERANCE:
            return True
        if violation > 0.05 * before:
            fit.state.n_hessian_rows = 0
        before = violation
        _update_hessian(fit)
        if not _direction(fit, penalty, ridge, 1e-3 * violation, step):
            return False
        longest = 0.0
        ceiling = (fit.state.loss + _penalty_term(fit, fit.coefficients, penalty, ridge)) * (1 + 1e-11)
        for j in range(size):
            longest = max(longest, abs(step[j]))
        length = min(1.0, 4 / longest)
        while True:
            for j in range(size):
                trial[j] = fit.coefficients[j] + length * step[j]
            loss = predict(fit.design, fit.target, active, trial, fit.residuals, fit.weights)
            if loss + _penalty_term(fit, trial, penalty, ridge) <= ceiling:
                break
            length /= 2
            if not length > 1e-12:
                return False
        for j in range(size):
            fit.coefficients[j] = trial[j]
        fit.state.loss = loss
        fit.state.n_steps += 1
        fit.state.last_step = length * longest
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
    everyone = np.arange(n_spins + 1)
    entered = np.zeros(n_spins, np.bool_)
    gradient = np.empty(n_spins + 1)
    weights = np.empty(n_spins + 1)
    path = np.empty((len(fractions), 3))
    masked_sums(fit.design, everyone, fit.active[0], fit.residuals, gradient)
    top = 0.0
    least = math.inf
    null_loss = fit.state.loss
    for v in range(n_spins):
        top = max(top, abs(gradient[v]) / fit.spreads[v] if fit.spreads[v] else 0.0)
    for point in range(len(fractions)):
        penalty = top * fractions[point]
        solved = False
        while True:
            for v in range(n_spins):
                spread = fit.spreads[v]
                if spread and not entered[v] and abs(gradient[v]) > spread * (penalty + TOLERANCE * fit.noise):
                    if fit.state.n_active == len(fit.active):
                        return path[:0]
                    fit.active[fit.state.n_active] = v
                    fit.coefficients[fit.state.n_active] = 0.0
                    fit.state.n_active += 1
                    entered[v] = True
                    solved = False
            if solved:
                break
            solved = minimise(fit, penalty, 0.0)
            if not solved:
                return path[:0]
            masked_sums(fit.design, everyone, fit.active[0], fit.residuals, gradient)
        loss = fit.state.loss
        edge_term = 0.0
        for j in range(1, fit.state.n_active):
            edge_term += edge_cost * (fit.coefficients[j] != 0)
        path[point, 0] = penalty
        path[point, 1] = loss
        path[point, 2] = 2 * loss + edge_term
        if 2 * loss + edge_term < least:
            least = 2 * loss + edge_term
            for j in range(fit.state.n_active):
                best[fit.active[j]] = fit.coefficients[j]
        if loss < 1e-3 * null_loss:  # The spin is all but determined by the others; glmnet stops here too.
            return path[: point + 1]
        excess = 2 * loss + edge_term - least - 2 * edge_cost
        if excess > 0:
            masked_sums(fit.design, everyone, fit.active[0], fit.weights, weights)
            promised = 0.0
            for v in range(n_spins):
                if fit.spreads[v]:
                    promised += gradient[v] ** 2 / max(weights[v] * (1 - weights[v] / weights[n_spins]), 1e-12)
            if excess > patience * min(promised, loss / 2):
                return path[: point + 1]
    return path
