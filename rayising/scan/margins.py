"""Each spin's own counts, for the scans whose reducer depends on them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.data.folding import fold_outer, fold_rows
from rayising.data.ranges import row_ranges
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Source
from rayising.engine.run import Summary, joined
from rayising.kernels.pairs.counts import count_ones
from rayising.scan.tiles import PANEL, Reducer, Tile, by_samples, scan, whole_tile

_PANEL = 8 * PANEL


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


def _count_strip(source: Source, spins: range, rows: range) -> Summary:
    bits, observed, n_rows = source.block(spins, rows)
    total = np.full(len(spins), n_rows) if observed is None else count_ones(observed)
    return {"counts": np.array([count_ones(bits), total])}


def _count_panel(source: Source, starts: range, index: int) -> Summary:
    spins = range(source.n_spins)[index * _PANEL : (index + 1) * _PANEL]
    return fold_rows(partial(_count_strip, source, spins), starts, "margins")


def margins_of(source: Source) -> Margins:
    """Count the margins, a panel of spins at a time."""
    starts = row_ranges(source.n_samples, min(source.n_spins, _PANEL))
    n_panels = -(-source.n_spins // _PANEL)
    return Margins(
        *fold_outer(partial(_count_panel, source, starts), joined, n_panels, len(starts), "margins")["counts"]
    )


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
