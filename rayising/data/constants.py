"""Finding the spins that never change."""

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import some
from rayising.data.samples import Samples
from rayising.data.source import ALIGNMENT, Block, Source

_FEW_MISSING = 0.05
_PANEL = 1024
_MOST_CELLS = 2**30
"""How much of a source that is not in memory may be read for the sake of a note."""


def counts_of(block: Block | Samples) -> tuple[Integers, Integers]:
    """For each spin, its number of +1s and of observed cells."""
    ones = np.bitwise_count(block.bits).sum(axis=1, dtype=np.int64)
    if block.observed is None:
        return ones, np.full(len(ones), block.n_samples)
    return ones, np.bitwise_count(block.observed).sum(axis=1, dtype=np.int64)


def may_be_tick_boxes(samples: Samples) -> Array:
    """For each spin, whether it holds only yes and missing cells, and more of those than nonresponse explains.

    Nonresponse explains one cell; or up to 5% of the rows, if a spin that has a no misses half as many.
    """
    if not samples.has_missing:
        return np.zeros(samples.n_spins, bool)
    ones, total = counts_of(samples)
    absent = samples.n_samples - total
    has_no = ones < total
    explained = max(1, min(_FEW_MISSING * samples.n_samples, 2 * absent[has_no].max(initial=0)))
    return np.asarray(~has_no & (ones > 0) & (absent > explained))


def constant_spins(source: Source) -> tuple[Integers, int]:
    """The spins that lack a +1 or a -1, and the number of rows that this was seen on.

    Most spins show both within the first rows, so ever longer ranges are read only of panels that still hold a doubt.
    """
    has_up = np.zeros(source.n_spins, bool)
    has_down = np.zeros(source.n_spins, bool)
    doubtful = np.arange(source.n_spins)
    budget = np.inf if isinstance(source, Samples) else _MOST_CELLS
    n_read = 0
    while len(doubtful) and n_read < source.n_samples:
        rows = range(source.n_samples)[n_read : 4 * n_read or ALIGNMENT]
        panels = np.split(doubtful, np.flatnonzero(np.diff(doubtful // _PANEL)) + 1)
        budget -= len(rows) * min(len(panels) * _PANEL, source.n_spins)
        if budget < 0 and n_read:
            break
        for panel in panels:
            spins = range(panel[0], panel[-1] + 1)
            ones, total = counts_of(source.block(spins, rows))
            has_up[spins.start : spins.stop] |= ones > 0
            has_down[spins.start : spins.stop] |= ones < total
        doubtful = np.flatnonzero(~(has_up & has_down))
        n_read = rows.stop
    return doubtful, n_read


def constant_notes(source: Source) -> list[str]:
    """A note that names the constant spins, if there are any. A sampler's stream is not drawn again for it."""
    if not source.stored:
        return []
    spins, n_rows = constant_spins(source)
    if not len(spins):
        return []
    names = some((repr(source.labels[u]) for u in spins.tolist()), 10)
    if n_rows < source.n_samples:
        return [f"Constant columns in the first {n_rows:,} rows: {names}."]
    return [f"Constant columns, which can show no dependence: {names}."]
