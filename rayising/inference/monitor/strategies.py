"""What to bet on, given the deviations since a change is supposed to have begun."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from rayising.arrays import Array, Floats
from rayising.inference.monitor.bets import Bets, Features

STRATEGIES = (
    "the temperature",
    "a few fields or couplings",
    "many of the fields and the model's couplings",
    "many pairs that the model does not couple",
    "all fields in one direction",
)
DAMPING = 4.0
"""Added to a deviation's variance, so that a feature which hardly ever varies does not decide a bet."""
_SINGLE_SIZE = 16.0
_COLLECTIVE_SIZE = 6.0
"""The z squared that one batch is expected to give a lone feature that has moved, and a collective one."""


class History(NamedTuple):
    """For each supposed beginning: the sums of the features' deviations (beginnings, features), and their rows."""

    deviations: Floats
    n_rows: Floats
    variances: Floats
    """Of each feature's deviation in one row."""

    @property
    def z(self) -> Floats:
        return np.asarray(self.deviations / np.sqrt(np.outer(self.n_rows, self.variances) + DAMPING))


def usable_strategies(features: Features) -> Array:
    """A mask of those that have something to bet on."""
    return np.array([features.values.any(), True, True, (features.values[features.v >= 0] == 0).any(), True])


def next_bets(history: History, features: Features, centres: Floats, batch_rows: int) -> Bets:
    """One bet for each beginning and strategy. Each expects the posterior mean of the drift, under its own prior."""
    n_rows = np.maximum(history.n_rows, 1)[:, None]
    n_batches = n_rows / batch_rows
    variances = history.variances + DAMPING / n_rows
    means = history.deviations / n_rows
    squares = history.z**2

    share = _SINGLE_SIZE * n_batches / (1 + _SINGLE_SIZE * n_batches)
    log_odds = share * squares / 2
    few = share * np.exp(log_odds - logsumexp(log_odds, axis=1, keepdims=True))
    own = (features.v < 0) | (features.values != 0)
    learnt = [part * means for part in (few, _james_stein(squares, own), _james_stein(squares, ~own))]
    bets = [(expected / variances, (expected**2 / variances).sum(axis=1)) for expected in learnt]

    share = _COLLECTIVE_SIZE * n_batches / (1 + _COLLECTIVE_SIZE * n_batches)
    for place, direction in ((0, _energy(features, centres)), (4, (features.v < 0) * 1.0)):
        shifts = (share * means) @ direction
        bets.insert(place, (np.outer(np.sign(shifts), direction), abs(shifts)))
    weights, shifts = (np.stack(part, axis=1) for part in zip(*bets, strict=True))
    scales = abs(weights).max(axis=2) + 1e-300
    # Weights far below float32's range would be denormal numbers, which are slow.
    weights = np.where(abs(weights) > 1e-6 * scales[..., None], weights / scales[..., None], 0).astype(np.float32)
    return Bets(weights.reshape(-1, len(features.u)), (shifts / scales).ravel())


def _james_stein(squares: Floats, among: Floats) -> Floats:
    """The share of each chosen deviation that is taken for real."""
    return np.asarray(among * np.maximum(1 - among.sum() / (squares @ among + 1e-300), 0)[:, None])


def _energy(features: Features, centres: Floats) -> Floats:
    """The weights under which the centred features add up to minus the energy, but for a constant."""
    pairs = features.v >= 0
    weights = features.values.copy()
    np.add.at(weights, features.u[pairs], features.values[pairs] * centres[features.v[pairs]])
    np.add.at(weights, features.v[pairs], features.values[pairs] * centres[features.u[pairs]])
    return weights
