"""Batch sums without the differences between strata, which are no sign of rows that depend on each other.

An edge shows more in the strata where its spins vary more. If those strata follow one another, the batch sums of its
score rise and fall with them, as those of a random walk would.
"""

import numpy as np

from rayising.arrays import Array, Floats

_LONG = 16
"""A stratum's own mean is moved if it spans this many times the memory of the series. Otherwise that mean holds too
much of the variation that is to be measured."""


def levelled(by_batch: Floats, by_stratum: Floats, rows: Floats) -> Floats:
    """The sums (series, batches), with the means of long strata no further apart than the variation within them gives.

    `by_stratum` (series, strata) has the sums over the same rows by stratum, and `rows` (strata, batches) their number.
    """
    sizes = rows.sum(axis=1)
    spans = sizes**2 / np.maximum((rows**2).sum(axis=1), 1)
    if np.count_nonzero(spans >= _LONG) < 2:
        return by_batch
    trial = by_batch - _deviations(by_stratum, sizes, spans[None] >= _LONG) @ rows
    residuals = trial - np.outer(trial.sum(axis=1), rows.sum(axis=0) / sizes.sum())
    squares = (residuals**2).sum(axis=1) + 1e-300
    correlation = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / squares
    # In batches, for an autoregression of order 1.
    memory = np.maximum((1 + correlation) / (1 - correlation), 1)
    long = spans >= _LONG * memory[:, None]
    deviations = _deviations(by_stratum, sizes, long)
    expected = np.maximum(long.sum(axis=1) - 1, 0) * memory * squares / sizes.sum()
    kept = np.sqrt(np.minimum(expected / (deviations**2 @ sizes + 1e-300), 1))
    return np.asarray(by_batch - (1 - kept[:, None]) * deviations @ rows)


def _deviations(by_stratum: Floats, sizes: Floats, chosen: Array) -> Floats:
    """Each `chosen` stratum's mean (series, strata) less that of all the chosen ones, and 0 for the others."""
    common = (by_stratum * chosen).sum(axis=1) / np.maximum(chosen @ sizes, 1)
    return np.asarray(chosen * (by_stratum / np.maximum(sizes, 1) - common[:, None]))
