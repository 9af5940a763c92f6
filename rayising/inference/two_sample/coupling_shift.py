"""Do two groups differ in their couplings, whatever their fields?

If only the fields differ, the log odds that a row belongs to the first group are linear in its spins. So regress
the group on the spins, in each stratum on its own, and score what a product of two spins would add. A change of
fields moves correlations and odds ratios too, which is why those cannot be compared instead.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.seeds import numpy_generator
from rayising.data.samples import Samples
from rayising.fitting.design import Design
from rayising.fitting.estimate import RIDGE
from rayising.kernels.bits.packing import pack, unpack
from rayising.kernels.regression.logistic import minimise
from rayising.kernels.statistics.deviations import scores
from rayising.stats.evidence import MAX_WITNESSES, Witnesses, highest

MAX_REGRESSED_SPINS = 1000
ROWS_PER_SPIN = 3
"""A stratum counts only if its smaller group has this many rows for each spin."""
_MAX_CELLS = 2**24
_STRENGTH_SHARE = 0.25


@dataclass(frozen=True)
class Stratum:
    """The regression of the group on the spins. `centred` (rows, n) has weighted mean 0."""

    centred: Floats
    residuals: Floats
    weights: Floats

    @classmethod
    def fitted(cls, rows: Samples, in_first: Array) -> Self | None:
        design = Design.of(rows)
        fit = design.start(pack(in_first[:, None])[0], np.flatnonzero(design.spreads[:-1]))
        if not minimise(fit, 0.0, RIDGE):
            return None
        cells = unpack(rows.bits, len(rows))
        residuals = fit.residuals[: len(rows)]
        weights = fit.weights[: len(rows)]
        return cls(cells - weights @ cells / weights.sum(), residuals, weights)

    def screen(self) -> Floats:
        """Every pair's score, and a bound on its variance: (2, n, n)."""
        squares = self.centred**2
        return np.array([(self.centred.T * self.residuals) @ self.centred, (squares.T * self.weights) @ squares])

    def examine(self, u: Integers, v: Integers) -> Floats:
        """The score, its variance and its largest term for these pairs, then for all pairs together: (3, pairs + 1).

        Each product is first cleared of what the spins alone explain.
        """
        centred = self.centred
        weights = self.weights
        strength = (centred.sum(axis=1) ** 2 - (centred**2).sum(axis=1)) / 2
        products = np.column_stack([centred[:, u] * centred[:, v], strength])
        products -= weights @ products / weights.sum()
        weighted = centred.T * weights
        products -= centred @ np.linalg.solve(weighted @ centred + 1e-6 * np.eye(len(weighted)), weighted @ products)
        return np.array([self.residuals @ products, weights @ products**2, abs(products).max(axis=0)])


def coupling_shift(pooled: Samples, sizes: Integers, seed: int) -> tuple[float, Witnesses] | None:
    """A p-value and the pairs to blame, with their differences in J. None if the data cannot tell.

    Bennett's inequality and Bonferroni's give the tails. Their slack is what absorbs the regression's own error.
    """
    n_spins = pooled.n_spins
    strata = _strata(pooled, sizes, seed) if n_spins <= MAX_REGRESSED_SPINS else []
    if not strata:
        return None
    u, v = np.triu_indices(n_spins, 1)
    n_pairs = len(u)
    deviations, variances = np.sum([stratum.screen()[:, u, v] for stratum in strata], axis=0)
    top = highest(scores(deviations, variances))
    parts = np.array([stratum.examine(u[top], v[top]) for stratum in strata])
    (deviations, variances) = parts[:, :2].sum(axis=0)
    reach = np.maximum(parts[:, 2].max(axis=0), 0.25)
    tails = 2 * np.exp(-scores(deviations / reach, variances / reach**2))
    adjusted = tails[:-1] * n_pairs / (1 - _STRENGTH_SHARE)
    witnesses = Witnesses(u[top], v[top], deviations[:-1] / (variances[:-1] + RIDGE) / 4, adjusted)
    return float(min(1.0, adjusted.min(), tails[-1] / _STRENGTH_SHARE)), witnesses


def _strata(pooled: Samples, sizes: Integers, seed: int) -> list[Stratum]:
    """The strata that are large enough, thinned at random, the larger groups first, to fit in memory."""
    least = max(10, ROWS_PER_SPIN * pooled.n_spins)
    rng = numpy_generator(seed, "coupling shift")
    usable = np.flatnonzero(sizes.min(axis=1) >= least)
    starts = (np.cumsum(sizes) - sizes.ravel()).reshape(-1, 2)
    most = max(least, _MAX_CELLS // (2 * max(len(usable), 1) * max(pooled.n_spins, MAX_WITNESSES // 2)))
    strata = []
    for s in usable:
        ours, theirs = (
            start + (np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False)))
            for start, size in zip(starts[s], sizes[s], strict=True)
        )
        rows = np.concatenate([ours, theirs])
        strata.append(Stratum.fitted(pooled.take(rows), rows < starts[s, 1]))
    return [stratum for stratum in strata if stratum]
