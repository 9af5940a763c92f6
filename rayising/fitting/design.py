"""Logistic regressions on the spins of complete data."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from rayising.arrays import Floats, Integers, Words, frozen
from rayising.data.samples import Samples
from rayising.kernels.bits.packing import all_up
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.regression import logistic
from rayising.kernels.regression.logistic_passes import predict


@dataclass(frozen=True)
class Design:
    """The spins' bits with a row of ones below them, and each row's standard deviation."""

    bits: Words
    spreads: Floats
    n_samples: int

    @classmethod
    def of(cls, data: Samples) -> Self:
        bits = np.vstack([data.bits, all_up(data.n_samples)])
        rates = count_ones(bits) / data.n_samples
        return cls(bits, np.sqrt(rates * (1 - rates)), data.n_samples)

    @property
    def n_spins(self) -> int:
        return len(self.bits) - 1

    def start(self, target: Words, spins: Integers, *, without: int | None = None) -> logistic.Regression:
        """A regression of `target`, which must vary, with these spins active at 0 and the intercept fitted."""
        bits, target, spreads = frozen(self.bits), target.copy(), self.spreads.copy()
        if without is not None:
            spreads[without] = 0
        room, rate = min(len(bits), logistic.MAX_ACTIVE), int(np.bitwise_count(target).sum()) / self.n_samples
        active, coefficients = np.full(room, self.n_spins), np.zeros(room)
        active[1 : len(spins) + 1], coefficients[0] = spins, math.log(rate / (1 - rate))
        residuals, weights, hessian_weights = np.empty((3, 64 * len(target)))
        loss = predict(bits, target, active[:1], coefficients, residuals, weights)
        return logistic.Regression(
            design=bits,
            target=target,
            spreads=spreads,
            noise=math.sqrt(self.n_samples * rate * (1 - rate)),
            active=active,
            coefficients=coefficients,
            hessian=np.empty((room, room)),
            residuals=residuals,
            weights=weights,
            hessian_weights=hessian_weights,
            state=logistic.initial_state(len(spins) + 1, loss),
        )
