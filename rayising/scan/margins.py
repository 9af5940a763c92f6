"""Each spin's own counts, for the scans whose reducer depends on them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Source
from rayising.engine.run import Summary, fold, joined
from rayising.kernels.pairs.counts import count_ones
from rayising.scan.tiles import PANEL, Reducer, Tile, by_samples, scan, whole_tile


class Margins(NamedTuple):
    """For each spin, its number of +1s and of observed cells."""

    ones: Integers
    total: Integers

    @property
    def rarer(self) -> Integers:
        return np.asarray(np.minimum(self.ones, self.total - self.ones))

    @property
    def weights(self) -> Array:
        """Weights under which one chance coincidence of rare spins adds about one chi-square unit at most."""
        return np.asarray(np.minimum(1.0, self.rarer / np.sqrt(np.maximum(self.total, 1))))


def _count_margins(source: Source, index: int) -> Summary:
    spins = range(source.n_spins)[index * 8 * PANEL : (index + 1) * 8 * PANEL]
    counts = np.zeros((2, len(spins)), np.int64)
    step = max(2**26 // len(spins) // 64, 1) * 512
    for start in range(0, source.n_samples, step):
        block = source.block(spins, range(source.n_samples)[start : start + step])
        counts[0] += count_ones(block.bits)
        counts[1] += block.n_samples if block.observed is None else count_ones(block.observed)
    return {"counts": counts}


def margins_of(source: Source) -> Margins:
    """Count the margins of a stored source, a panel of spins at a time."""
    n_units = -(-source.n_spins // (8 * PANEL))
    return Margins(*fold(partial(_count_margins, source), joined, n_units, "margins")["counts"])


class Scannable:
    """A source with its margins, for scans whose reducer depends on them. A stream is drawn once for both."""

    def __init__(self, source: Source, counted: Tile | None = None) -> None:
        """`counted` is the source's `whole_tile`, if that is at hand."""
        self.source = source = source if counted else make_rereadable(source)
        self.whole = counted or (whole_tile(source) if by_samples(source) else None)
        if self.whole is None:
            self.margins = margins_of(source)
        else:
            both, _, _, total = self.whole.tables
            self.margins = Margins(both.diagonal().copy(), np.broadcast_to(total, both.shape).diagonal().copy())

    def scan(self, reducer: Reducer) -> Summary:
        return scan(self.source, reducer) if self.whole is None else reducer.reduce(self.whole)
