"""The spins whose rows are selected by the values of others, as the follow-up items of skip logic are.

Each pair's own test holds under such a selection. A permutation of the columns does not, since it parts the selecting
values from the masks. Nor do the sums' variances, since spins that select together are correlated on the selected rows.
Neither fault grows with the number of rows, so a few thousand of them show any selection that matters.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats
from rayising.data.source import Source
from rayising.data.views import take_rows, take_spins
from rayising.kernels.bits.packing import unpack
from rayising.kernels.statistics.deviations import FLOOR, bennett
from rayising.scan.margins import margins_of

_ROWS = 4096
_MASKS = 32
_LEAST_MISSING = 0.05
"""A mask with a smaller share of missing cells leaves the other rows much as they were."""
_RISK = 0.1
"""A loose bound on the probability of a false alarm, which costs only power."""
_PANEL = 512


def selected_spins(source: Source) -> Array:
    """For each spin, whether it misses about as many cells as one whose mask was found to depend on the values."""
    if not source.has_missing:
        return np.zeros(source.n_spins, bool)
    if source.n_samples > _ROWS:
        source = take_rows(source, np.linspace(0, source.n_samples - 1, _ROWS).astype(np.int64))
    missing = 1 - margins_of(source).total / source.n_samples
    # Spins that miss equally many cells mostly miss the same ones, so one of them is tested.
    shares, spins = np.unique(missing, return_index=True)
    spins = spins[(shares >= _LEAST_MISSING) & (shares < 1)]
    spins = spins[np.linspace(0, len(spins) - 1, min(len(spins), _MASKS)).astype(np.int64)]
    if not len(spins):
        return np.zeros(source.n_spins, bool)
    masks = 1 - _cells(take_spins(source, spins), range(len(spins)))[1]
    least = missing[spins[_depend_on_values(source, masks)]].min(initial=np.inf)
    return np.asarray(missing >= 0.9 * least)


def _cells(source: Source, spins: range) -> tuple[Array, Array]:
    """(rows, spins): the values as 0 and 1, and the observed cells."""
    bits, observed, n_rows = source.block(spins, range(source.n_samples))
    values = unpack(bits, n_rows).astype(np.float32)
    return values, np.ones_like(values) if observed is None else unpack(observed, n_rows).astype(np.float32)


def _depend_on_values(source: Source, masks: Array) -> Array:
    """For each of the (rows, masks): whether it goes with some spin, or with how much a row's spins agree."""
    strongest = np.zeros(masks.shape[1])
    sums = np.zeros(source.n_samples)
    squares = np.zeros(source.n_samples)
    for first in range(0, source.n_spins, _PANEL):
        values, seen = _cells(source, range(source.n_spins)[first : first + _PANEL])
        n_seen = np.maximum(seen.sum(axis=0), 1)
        rates = values.sum(axis=0) / n_seen
        centred = values - seen * rates
        masked = masks.T @ seen
        variances = masked * (1 - masked / n_seen) * rates * (1 - rates)
        strongest = np.maximum(strongest, bennett(masks.T @ centred, variances + FLOOR).max(axis=1))
        sums += centred.sum(axis=1)
        squares += (centred**2).sum(axis=1)
    agreement: Floats = (masks - masks.mean(axis=0)) * (sums**2 - squares)[:, None]
    exponents = agreement.sum(axis=0) ** 2 / (2 * (agreement**2).sum(axis=0) + 1e-12)
    bar = math.log(4 * masks.shape[1] / _RISK)
    return np.asarray((strongest > bar + math.log(source.n_spins)) | (exponents > bar))
