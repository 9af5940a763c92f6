"""The disjoint parts of the data that learn-then-test uses."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError
from rayising.core.rows import RowDesign
from rayising.core.seeds import numpy_generator
from rayising.data.limits import check_memory
from rayising.data.ranges import is_small
from rayising.data.rereadable import held_if_small, make_rereadable, stored
from rayising.data.samples import Samples
from rayising.data.sorting import in_order_of
from rayising.data.source import ALIGNMENT, Source
from rayising.data.views import View, take_rows, with_design
from rayising.kernels.bits.reorder import take_groups
from rayising.sampling.stream import Stream
from rayising.stats.order.memory import is_plainly_ordered

_BYTES_A_ROW = 48
_ADVICE = "Use fewer hypotheses and rows that are not sorted, or another method."


class Folds(NamedTuple):
    """Rows 2i and 2i + 1 of each part are in one stratum. If `whole` is not stored, the parts make it up."""

    whole: Source
    learning: list[Source]
    held_out: Source


def split(source: Source, n_folds: int, seed: int) -> Folds:
    """Half the rows to learn from, and half to test on.

    Rows may be sorted, so they are dealt at random. Large data that show no order are cut into ranges instead, which
    takes no memory, and draws a stream of few spins only once.
    """
    _check_pairs(source.n_samples // 2, n_folds, source.n_samples)
    length = source.n_samples // 2 // n_folds // ALIGNMENT * ALIGNMENT
    if length and not is_small(source) and source.strata is None and not is_plainly_ordered(source, seed):
        source = make_rereadable(source)
        rows = range(source.n_samples)
        ranges = [*(rows[i * length : (i + 1) * length] for i in range(n_folds)), rows[n_folds * length :]]
        bare = with_design(View(source), RowDesign())
        *learning, held_out = (
            source.part(own) if isinstance(source, Stream) else take_rows(bare, own) for own in ranges
        )
        return Folds(source, learning, held_out)
    check_memory(_BYTES_A_ROW * source.n_samples, f"The places of {source.n_samples:,} rows, dealt at random,", _ADVICE)
    data = stored(held_if_small(source))
    rng = numpy_generator(seed, "folds")
    order = rng.permutation(data.n_samples)
    seconds = np.arange(1, len(order), 2)
    if data.strata is not None:
        order = order[np.argsort(data.strata[order], kind="stable")]
        places = np.arange(len(order)) - np.searchsorted(data.strata[order], data.strata[order])
        seconds = rng.permutation(np.flatnonzero(places % 2))
    learn, held = np.split(order[np.column_stack([seconds - 1, seconds])], [len(seconds) // 2])
    _check_pairs(len(seconds), n_folds, data.n_samples)
    sizes = np.array([part.size for part in (*np.array_split(learn, n_folds), held)])
    *learning, held_out = _parts(data, np.concatenate([learn, held]).ravel(), sizes)
    return Folds(data, learning, held_out)


def _check_pairs(n_pairs: int, n_folds: int, n_samples: int) -> None:
    if n_pairs // 2 < n_folds:
        raise InputError(
            f"{n_folds:,} hypotheses need {2 * n_folds:,} pairs of rows, each within a stratum, but these "
            f"{n_samples:,} rows make {n_pairs:,}. Ask for fewer hypotheses, or use another method."
        )


def _parts(data: Source, rows: Integers, sizes: Integers) -> list[Source]:
    """Those rows in parts of these sizes, without labels or strata."""
    bounds = np.append(0, np.cumsum(sizes))
    if not isinstance(data, Samples):
        dealt = in_order_of(data, rows)
        return [take_rows(dealt, range(start, stop)) for start, stop in pairwise(bounds)]
    bits, starts = take_groups(data.bits, rows, sizes)
    observed = None if data.observed is None else take_groups(data.observed, rows, sizes)[0]
    return [
        Samples(bits[:, start:stop], size, observed=None if observed is None else observed[:, start:stop])
        for size, (start, stop) in zip(sizes, pairwise(starts), strict=True)
    ]
