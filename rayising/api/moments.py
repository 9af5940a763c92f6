"""Means, pair moments and correlations."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.api.data import as_source
from rayising.arrays import Array, Integers
from rayising.errors import InputError, check_count, check_number
from rayising.scan.moments import all_moments, named_moments
from rayising.scan.strongest import MAX_PAIRS, Strongest
from rayising.scan.tiles import scan
from rayising.values.labels import Labels, label_column, positions


def correlations(data: Any, *, top: int | None = None, above: float | None = None) -> pa.Table:
    """Pearson correlations (u, v, correlation), largest in absolute value first.

    `top` keeps that many pairs, and `above` those with |correlation| above it; with neither, all pairs are given.
    A pair uses the rows where both spins are observed, and is left out if one of them is constant there.

    Examples
    --------
    >>> correlations([[0, 0, 1], [1, 1, 1], [0, 0, 0], [1, 1, 0]], top=1).to_pylist()
    [{'u': 0, 'v': 1, 'correlation': 1.0}]
    """
    source = as_source(data)
    n_pairs = max(1, math.comb(source.n_spins, 2))
    top = n_pairs if top is None else min(n_pairs, check_count("top", top))
    floor = 0.0 if above is None else math.nextafter(check_number("above", above, 0, 1, closed=True), 2)
    if above is None:
        _check_size(top, "Ask for the strongest with top= or above=.")
    pairs, _ = Strongest.result(scan(source, Strongest(top, floor)))
    labelled = {"u": label_column(source.labels, pairs.u), "v": label_column(source.labels, pairs.v)}
    return pa.table(labelled | {"correlation": pairs.correlation})


def moments(data: Any, pairs: Iterable[tuple[Any, Any]] | None = None) -> pa.Table:
    """Means and pair moments of samples or of a model, as rows (u, v, moment, error, n_samples).

    A row with a null v is the mean of spin u; the others are the means of x_u x_v, for all pairs or those named.
    `error` is a standard error, and 0 where a model's moments are exact.
    """
    if pairs is None and hasattr(data := _accepted(data), "n_spins"):
        _check_size(math.comb(data.n_spins, 2), "Name some with pairs=, or read them in batches with iter_moments.")
    return iter_moments(data, pairs).read_all()


def iter_moments(data: Any, pairs: Iterable[tuple[Any, Any]] | None = None) -> pa.RecordBatchReader:
    """The rows of `moments`, in batches as they are ready. Read it inside the `cluster` block, if any."""
    source = _accepted(data)
    labels = source.labels
    rows = all_moments(source) if pairs is None else iter([named_moments(source, *_named(labels, pairs))])
    nothing = np.empty(0, np.int64)

    def batches() -> Iterator[pa.RecordBatch]:
        for u, v, moment, count in rows:
            yield _batch(labels, u, v, moment, np.sqrt((1 - moment**2) / np.maximum(count, 1)), count)

    return pa.RecordBatchReader.from_batches(_batch(labels, *[nothing] * 5).schema, batches())


def _accepted(data: Any) -> Any:
    return as_source(data)


def _check_size(n_pairs: int, advice: str) -> None:
    if n_pairs > MAX_PAIRS:
        raise InputError(f"{n_pairs:,} pairs are past the limit of {MAX_PAIRS:,} in one table. {advice}")


def _named(labels: Labels, pairs: Iterable[tuple[Any, Any]]) -> tuple[Integers, Integers]:
    """Every spin's mean, then the named pairs, by position."""
    listed = list(pairs)
    if any(isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2 for pair in listed):
        raise InputError("pairs must list pairs of labels, as in [(0, 1), (0, 2)].")
    u, v = positions(labels, (end for pair in listed for end in pair)).reshape(-1, 2).T
    return np.concatenate([np.arange(len(labels)), u]), np.concatenate([np.full(len(labels), -1), v])


def _batch(labels: Labels, u: Array, v: Array, moment: Array, error: Array, count: Array) -> pa.RecordBatch:
    floats = {
        name: pa.array(values.astype(float), from_pandas=True)
        for name, values in (("moment", moment), ("error", error))
    }
    ends = {"u": label_column(labels, u), "v": label_column(labels, v)}
    return pa.record_batch(ends | floats | {"n_samples": count.astype(np.int64)})
