"""Do two groups differ in their couplings, whatever their fields?

If only the fields differ, the log odds that a row belongs to the first group are linear in its spins. So regress
the group on the spins, in each stratum on its own, and score what a product of two spins would add. A change of
fields moves correlations and odds ratios too, which is why those cannot be compared instead.

With missing cells the log odds are still linear in a row whose changed fields are all observed. So rows that lack such
a spin are left out as far as that can be afforded, and each score gives up what the others could add to it.
"""

import math
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.core.seeds import numpy_generator
from rayising.data.ranges import is_small
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.views import pick_rows
from rayising.engine.run import once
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
_SLAB_CELLS = 2**22
_STRENGTH_SHARE = 0.25
_CHANGED_FIELD = 3.0
"""The z-score past which a spin's field is taken to differ."""
_LEAST_KEPT = 0.2
"""The least share of the rows that is kept when those which lack a changed field are left out."""


@dataclass(frozen=True)
class Stratum:
    """The regression of the group on the spins. `centred` (rows, n) has weighted mean 0."""

    centred: Floats
    factors: Floats
    """`centred`, with 0 in the missing cells."""
    residuals: Floats
    weights: Floats
    leak: float
    """The square of what missing cells of changed fields could add to a z-score."""

    @classmethod
    def fitted(cls, rows: Samples, in_first: Array, least: int, rng: np.random.Generator) -> Self | None:
        seen = None
        leak = 0.0
        if rows.observed is not None:
            seen = unpack(rows.observed, len(rows)).view(bool)
            cells = unpack(rows.bits, len(rows)).view(bool)
            coins = rng.random(cells.shape) < cells.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
            cells = np.where(seen, cells, coins)
            kept, leak = _usable_rows(cells, seen, in_first, least)
            rows = Samples(pack(cells[kept]), int(kept.sum()))
            in_first = in_first[kept]
            seen = seen[kept]
        design = Design.of(rows)
        fit = design.start(pack(in_first[:, None])[0], np.flatnonzero(design.spreads[:-1]))
        if not minimise(fit, 0.0, RIDGE):
            return None
        cells = unpack(rows.bits, len(rows))
        residuals = fit.residuals[: len(rows)]
        weights = fit.weights[: len(rows)]
        centred = cells - weights @ cells / weights.sum()
        return cls(centred, centred if seen is None else centred * seen, residuals, weights, leak)

    def screen(self) -> Floats:
        """Every pair's score, and a bound on its variance: (2, n, n)."""
        squares = self.factors**2
        return np.array([(self.factors.T * self.residuals) @ self.factors, (squares.T * self.weights) @ squares])

    def examine(self, u: Integers, v: Integers) -> Floats:
        """The score, its variance and its largest term for these pairs, then for all pairs together: (3, pairs + 1).

        Each product is first cleared of what the spins alone explain.
        """
        centred = self.centred
        weights = self.weights
        factors = self.factors
        strength = (factors.sum(axis=1) ** 2 - np.einsum("ku,ku->k", factors, factors)) / 2
        weighted = centred.T * weights
        inverse = np.linalg.inv(weighted @ centred + 1e-6 * np.eye(len(weighted)))

        def examined(products: Floats) -> Floats:
            products -= weights @ products / weights.sum()
            products -= centred @ (inverse @ (weighted @ products))
            return np.array([self.residuals @ products, weights @ products**2, abs(products).max(axis=0)])

        step = max(1, _SLAB_CELLS // len(factors))
        slabs = [
            examined(factors[:, u[at : at + step]] * factors[:, v[at : at + step]]) for at in range(0, len(u), step)
        ]
        return np.hstack([*slabs, examined(strength[:, None])])


def _usable_rows(cells: Array, seen: Array, in_first: Array, least: int) -> tuple[Array, float]:
    """Which rows to regress, and the leak in them. `cells` (rows, n) has random values where it is not `seen`."""

    def are_enough(kept: Array, share: float) -> bool:
        return bool(min(kept[in_first].sum(), kept[~in_first].sum()) >= least and kept.mean() >= share)

    complete = np.asarray(seen.all(axis=1))
    if are_enough(complete, 0.8):
        return complete, 0.0
    # Each field's change, from the first Newton step of the regression.
    centred = cells - cells.mean(axis=0)
    information = in_first.var() * centred.T @ centred + 1e-3 * np.eye(cells.shape[1])
    covariance = np.linalg.inv(information)
    changes = covariance @ (in_first @ centred)
    z = abs(changes) / np.sqrt(covariance.diagonal())
    kept = np.ones(len(cells), bool)
    for u in np.argsort(-z * (1 - seen.mean(axis=0)), kind="stable"):
        if z[u] > _CHANGED_FIELD and are_enough(kept & seen[:, u], _LEAST_KEPT):
            kept &= seen[:, u]
    # The missing cells' part of the log odds, in the regression's own norm and less its noise. The random values
    # have shrunk each change by the share of its cells that are missing.
    shares = (1 - seen[kept].mean(axis=0)) / np.maximum(seen.mean(axis=0), _LEAST_KEPT)
    norm = information * np.outer(shares, shares) * kept.mean()
    return kept, max(0.0, float(changes @ norm @ changes - (norm * covariance).sum()))


def coupling_shift(pooled: Source, sizes: Integers, seed: int) -> tuple[float, Witnesses] | None:
    """A p-value and the pairs to blame, with their differences in J. None if the data cannot tell."""
    rng = numpy_generator(seed, "coupling shift")
    if pooled.n_spins > MAX_REGRESSED_SPINS or not (tables := _subsamples(pooled, sizes, rng)):
        return None
    return once(partial(_test, tables, seed), away=not is_small(pooled))


def _test(tables: list[tuple[Samples, Array]], seed: int) -> tuple[float, Witnesses] | None:
    """Bennett's inequality and Bonferroni's give the tails. Their slack is what absorbs the regression's own error."""
    n_spins = tables[0][0].n_spins
    rng = numpy_generator(seed, "coupling shift coins")
    strata = [stratum for table in tables if (stratum := Stratum.fitted(*table, _least_rows(n_spins), rng))]
    if not strata:
        return None
    u, v = np.triu_indices(n_spins, 1)
    n_pairs = len(u)
    deviations, variances = reduce(np.add, (stratum.screen()[:, u, v] for stratum in strata))
    top = highest(scores(deviations, variances))
    parts = np.array([stratum.examine(u[top], v[top]) for stratum in strata])
    (deviations, variances) = parts[:, :2].sum(axis=0)
    reach = np.maximum(parts[:, 2].max(axis=0), 0.25)
    leak = math.sqrt(sum(stratum.leak for stratum in strata))
    sure = np.maximum(abs(deviations) - leak * np.sqrt(variances), 0.0)
    tails = 2 * np.exp(-scores(sure / reach, variances / reach**2))
    adjusted = tails[:-1] * n_pairs / (1 - _STRENGTH_SHARE)
    witnesses = Witnesses(u[top], v[top], deviations[:-1] / (variances[:-1] + RIDGE) / 4, adjusted)
    return float(min(1.0, adjusted.min(), tails[-1] / _STRENGTH_SHARE)), witnesses


def _least_rows(n_spins: int) -> int:
    return max(10, ROWS_PER_SPIN * n_spins)


def _subsamples(pooled: Source, sizes: Integers, rng: np.random.Generator) -> list[tuple[Samples, Array]]:
    """The strata that are large enough, thinned at random to fit in memory; and which rows are the first group's."""
    least = _least_rows(pooled.n_spins)
    usable = np.flatnonzero(sizes.min(axis=1) >= least)
    if len(usable) > (most_strata := max(1, _MAX_CELLS // (2 * least * pooled.n_spins))):
        usable = np.sort(rng.choice(usable, most_strata, replace=False))
    starts = (np.cumsum(sizes) - sizes.ravel()).reshape(-1, 2)
    most = max(least, _MAX_CELLS // (2 * max(len(usable), 1) * max(pooled.n_spins, MAX_WITNESSES // 2)))
    tables = []
    for s in usable:
        ours, theirs = (
            start + (np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False)))
            for start, size in zip(starts[s], sizes[s], strict=True)
        )
        rows = np.concatenate([ours, theirs])
        tables.append((pick_rows(pooled, rows), rows < starts[s, 1]))
    return tables
