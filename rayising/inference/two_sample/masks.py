"""Making the rows of two groups exchangeable where their cells go missing in different ways.

A permutation moves each row with its mask. If one group misses more cells, or misses them in other patterns, the
resamples are unlike the data even when the values have one law. Cells are then hidden until the masks look alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rayising.arrays import Floats, Integers, Words, frozen
from rayising.core.seeds import derive, numpy_generator
from rayising.data.gathering import as_block, gather
from rayising.data.ranges import is_small
from rayising.data.rereadable import copied, held_if_small
from rayising.data.runs import Runs
from rayising.data.samples import observed_cells
from rayising.data.source import Block, Source
from rayising.data.views import View, pick_rows, take_rows, take_spins
from rayising.inference.two_sample.block_permutation import block_permutation_test
from rayising.inference.two_sample.means import cell_counts
from rayising.kernels.resampling.dealing import random_cells
from rayising.scan.margins import margins_of

_LEVEL = 0.05
"""Masks that are wrongly found to differ cost a little power, and no level."""
_DRAWS = 199
_MOST_TESTED = 256
_DONOR_BITS = 2**26
_FEWEST_DONORS = 1024
"""Past _DONOR_BITS in all, a group's masks are lent by a random choice of its rows, but by no fewer than this."""


@dataclass(frozen=True, eq=False)
class _Masks(View):
    """Whether each cell is observed, as a table of its own."""

    @property
    def has_missing(self) -> bool:
        return False

    def block(self, spins: range, samples: range) -> Block:
        return Block(frozen(observed_cells(self.source.block(spins, samples))), None, len(samples))


@dataclass(frozen=True, eq=False)
class _Hidden(View):
    """The source, with only those cells observed that `shown(spins, samples)` has set."""

    shown: Callable[[range, range], Words]

    def block(self, spins: range, samples: range) -> Block:
        block = self.source.block(spins, samples)
        observed = observed_cells(block) & self.shown(spins, samples)
        return as_block([block.bits & observed, observed], len(samples))


def exchangeable_cells(pooled: Source, sizes: Integers, seed: int) -> Source:
    """`pooled` itself if the groups' masks look alike, and otherwise the same with more cells missing."""
    if not pooled.has_missing or not _masks_differ(pooled, sizes, seed):
        return pooled
    thinned = held_if_small(_Hidden(pooled, _thinning(pooled, sizes, seed)))
    if not _masks_differ(thinned, sizes, seed):
        return thinned
    return held_if_small(_Hidden(pooled, _donors(pooled, sizes, seed)))


def _masks_differ(pooled: Source, sizes: Integers, seed: int) -> bool:
    """The two-sample test itself, on the masks of the spins that vary most in whether they are observed."""
    seen = margins_of(pooled).total
    rarer = np.minimum(seen, pooled.n_samples - seen)
    spins = np.argsort(-rarer, kind="stable")[: min(_MOST_TESTED, np.count_nonzero(rarer))]
    if not len(spins):
        return False
    masks = _Masks(take_spins(pooled, spins))
    found = block_permutation_test(masks, sizes, alpha=_LEVEL, seed=derive(seed, "masks"), draws=_DRAWS)
    return found.evidence.pvalue <= _LEVEL


def _thinning(pooled: Source, sizes: Integers, seed: int) -> Callable[[range, range], Words]:
    """Show cells at random, so that in each stratum a spin is observed as often in one group as in the other."""
    rates = cell_counts(pooled, sizes)[1] / sizes
    kept = rates.min(axis=2, keepdims=True) / np.maximum(rates, 1e-12)
    return partial(_random_cells, kept.reshape(len(kept), -1), Runs.of(sizes.ravel()), derive(seed, "hidden cells"))


def _random_cells(probabilities: Floats, cells: Runs, key: int, spins: range, samples: range) -> Words:
    here = cells[samples.start : samples.stop]
    own = np.ascontiguousarray(probabilities[spins.start : spins.stop, here.labels])
    return random_cells(own, here.ends, key, spins.start, samples.start // 64)


def _donors(pooled: Source, sizes: Integers, seed: int) -> Callable[[range, range], Words]:
    """For each row, the mask of a row of the other group in its stratum. With that added, it has one from each."""
    rng = numpy_generator(seed, "donors")
    starts = (np.cumsum(sizes) - sizes.ravel()).reshape(-1, 2)
    most = max(_FEWEST_DONORS, _DONOR_BITS // max(pooled.n_spins, 64) // sizes.size)
    donors = [
        start + rng.choice(n_rows, min(n_rows, most), replace=False)
        for start, n_rows in zip(starts[:, ::-1].ravel().tolist(), sizes[:, ::-1].ravel().tolist(), strict=True)
    ]
    rows = np.concatenate(donors)
    masks: Source = _Masks(take_rows(View(pooled), rows))
    # A few donors are read from all over the source, which the workers share. Many are spooled.
    masks = _Masks(pick_rows(pooled, rows)) if is_small(masks) else copied(masks)
    return partial(_lent_masks, masks, Runs.of(sizes.ravel()), np.array([len(own) for own in donors]))


def _lent_masks(masks: Source, cells: Runs, n_donors: Integers, spins: range, samples: range) -> Words:
    """The rows of a cell take its donors' masks in turn."""
    cell = np.asarray(cells[samples.start : samples.stop])
    turn = np.arange(samples.start, samples.stop) % n_donors[cell]
    return gather(masks, spins, (np.cumsum(n_donors) - n_donors)[cell] + turn).bits
