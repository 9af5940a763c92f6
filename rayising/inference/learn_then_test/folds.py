"""The disjoint parts of the data that learn-then-test uses."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError
from rayising.core.seeds import numpy_generator
from rayising.data.loading import load
from rayising.data.rereadable import MAX_STREAMED_SPINS
from rayising.data.samples import Samples
from rayising.data.source import ALIGNMENT, Source
from rayising.kernels.bits.reorder import take_groups
from rayising.sampling.stream import Stream


class Folds(NamedTuple):
    """Rows 2i and 2i + 1 of each part are in one stratum. If `whole` is not stored, the parts make it up."""

    whole: Source
    learning: list[Source]
    held_out: Source


def split(source: Source, n_folds: int, seed: int) -> Folds:
    """Half the rows to learn from, and half to test on.

    Stored rows may be sorted, so they are dealt at random. A long stream is cut into ranges, and drawn only once.
    """
    length = source.n_samples // 2 // n_folds // ALIGNMENT * ALIGNMENT
    if isinstance(source, Stream) and length and source.n_spins <= MAX_STREAMED_SPINS:
        rows = range(source.n_samples)
        parts: list[Source] = [source.part(rows[i * length : (i + 1) * length]) for i in range(n_folds)]
        return Folds(source, parts, source.part(rows[n_folds * length :]))
    data = load(source)
    rng = numpy_generator(seed, "folds")
    order = rng.permutation(data.n_samples)
    seconds = np.arange(1, len(order), 2)
    if data.strata is not None:
        order = order[np.argsort(data.strata[order], kind="stable")]
        places = np.arange(len(order)) - np.searchsorted(data.strata[order], data.strata[order])
        seconds = rng.permutation(np.flatnonzero(places % 2))
    learn, held = np.split(order[np.column_stack([seconds - 1, seconds])], [len(seconds) // 2])
    if len(learn) < n_folds:
        raise InputError(
            f"{n_folds:,} hypotheses need {2 * n_folds:,} pairs of rows, each within a stratum, but these "
            f"{data.n_samples:,} rows make {len(seconds):,}. Ask for fewer hypotheses, or use another method."
        )
    sizes = np.array([part.size for part in (*np.array_split(learn, n_folds), held)])
    *learning, held_out = _parts(data, np.concatenate([learn, held]).ravel(), sizes)
    return Folds(data, learning, held_out)


def _parts(data: Samples, rows: Integers, sizes: Integers) -> Iterator[Source]:
    """Those rows in parts of these sizes, without labels or strata."""
    bits, starts = take_groups(data.bits, rows, sizes)
    observed = None if data.observed is None else take_groups(data.observed, rows, sizes)[0]
    for size, (start, stop) in zip(sizes, pairwise(starts), strict=True):
        yield Samples(bits[:, start:stop], size, observed=None if observed is None else observed[:, start:stop])
