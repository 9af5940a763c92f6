"""The spins whose rows are selected by the values of others, as the follow-up items of skip logic are.

Each pair's own test holds under such a selection. A permutation of the columns does not, since it parts the selecting
values from the masks. Nor do the sums' variances, since spins that select together are correlated on the selected rows.
Neither fault grows with the number of rows, so a few thousand of them show any selection that matters.
"""

import math

import numpy as np

from rayising.arrays import Array, Floats, Words, frozen
from rayising.data.samples import observed_cells
from rayising.data.source import Source
from rayising.data.views import pick_rows, take_spins
from rayising.kernels.bits.packing import unpack
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.statistics.deviations import FLOOR, bennett
from rayising.scan.margins import margins_of
from rayising.scan.tiles import overlaps

_ROWS = 4096
_MASKS = 32
_LEAST_MISSING = 0.05
"""A mask with a smaller share of missing cells leaves the other rows much as they were."""
_RISK = 0.1
"""A loose bound on the probability of a false alarm, which costs only power."""
_AGREEING_SPINS = 64
_PANEL = 4096


def selected_spins(source: Source) -> Array:
    """For each spin, whether it misses about as many cells as one whose mask was found to depend on the values."""
    if not source.has_missing:
        return np.zeros(source.n_spins, bool)
    if source.n_samples > _ROWS:
        source = pick_rows(source, np.linspace(0, source.n_samples - 1, _ROWS).astype(np.int64))
    missing = 1 - margins_of(source).total / source.n_samples
    # Spins that miss equally many cells mostly miss the same ones, so one of them is tested.
    shares, spins = np.unique(missing, return_index=True)
    spins = spins[(shares >= _LEAST_MISSING) & (shares < 1)]
    spins = spins[np.linspace(0, len(spins) - 1, min(len(spins), _MASKS)).astype(np.int64)]
    if not len(spins):
        return np.zeros(source.n_spins, bool)
    masks = frozen(observed_cells(take_spins(source, spins).block(range(len(spins)), range(source.n_samples))))
    bar = math.log(4 * len(spins) / _RISK)
    found = (_strongest_spin(source, masks) > bar + math.log(source.n_spins)) | (_agreement(source, masks) > bar)
    return np.asarray(missing >= 0.9 * missing[spins[found]].min(initial=np.inf))


def _strongest_spin(source: Source, masks: Words) -> Floats:
    """For each mask, Bennett's exponent for the spin that goes with it most."""
    strongest = np.zeros(len(masks))
    for first in range(0, source.n_spins, _PANEL):
        block = source.block(range(source.n_spins)[first : first + _PANEL], range(source.n_samples))
        seen = frozen(observed_cells(block))
        n_seen = np.maximum(count_ones(seen), 1)
        rates = count_ones(block.bits) / n_seen
        shared = overlaps(masks, seen)
        deviations = overlaps(masks, block.bits) - shared * rates
        variances = shared * (1 - shared / n_seen) * rates * (1 - rates)
        strongest = np.maximum(strongest, bennett(deviations, variances + FLOOR).max(axis=1))
    return strongest


def _agreement(source: Source, masks: Words) -> Floats:
    """For each mask, z^2 / 2 for its covariance with how much a row's spins agree, as when only extremes are kept."""
    some = take_spins(source, np.arange(0, source.n_spins, -(-source.n_spins // _AGREEING_SPINS)))
    block = some.block(range(some.n_spins), range(source.n_samples))
    values, seen, rows = (
        unpack(plane, source.n_samples).astype(float) for plane in (block.bits, observed_cells(block), masks)
    )
    centred = values - seen * (values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
    products = centred.sum(axis=1) ** 2 - (centred**2).sum(axis=1)
    rows -= rows.mean(axis=0)
    return np.asarray((products @ rows) ** 2 / (2 * products**2 @ rows**2 + 1e-12))
