"""Means, pair moments and correlations."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.api.data import as_source
from rayising.arrays import Array, Integers
from rayising.core.columns import float_column, number_column, text_column
from rayising.core.errors import InputError, check_count, check_number
from rayising.core.labels import Labels, label_column, positions
from rayising.core.model import IsingModel
from rayising.data.loading import load
from rayising.data.rereadable import make_rereadable
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.scan.moments import all_moments, named_moments
from rayising.scan.strata import StrongestWithinStrata
from rayising.scan.strongest import MAX_PAIRS, Strongest
from rayising.scan.tiles import Tiling, pair_cells, scan
from rayising.stats.order.series import stacked

_MODEL_DRAWS = 2**15


def correlations(data: Any, *, top: int | None = None, above: float | None = None) -> pa.Table:
    """Pearson correlations (u, v, correlation), largest in absolute value first.

    `top` keeps that many pairs, and `above` those with |correlation| above it; with neither, all pairs are given.
    A pair uses the rows where both spins are observed, and is left out if one of them is constant there.
    With strata, each spin is centred within its stratum, which gives the correlation given the stratum.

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
    reducer = Strongest(top, floor) if source.strata is None else StrongestWithinStrata(top, floor)
    pairs, _ = Strongest.result(scan(source, reducer))
    labelled = {"u": label_column(source.labels, pairs.u), "v": label_column(source.labels, pairs.v)}
    return pa.table(labelled | {"correlation": float_column(pairs.correlation)})


def moments(data: Any, pairs: Iterable[tuple[Any, Any]] | None = None) -> pa.Table:
    """Means and pair moments of samples or of a model, as rows (u, v, moment, error, n_samples).

    A row with a null v is the mean of spin u; the others are the means of x_u x_v, for all pairs or those named.
    `error` is a standard error. Where a model's moments are exact, it and `n_samples` are 0; the others are
    estimated from 32,768 draws with seed 0. For a smaller error, pass a longer `stream` of the model.
    With strata, each has rows of its own, and a first column, `stratum`, names it.
    """
    if pairs is None and hasattr(data := _accepted(data), "n_spins"):
        n_strata = 1 if getattr(data, "strata", None) is None else int(data.strata.max()) + 1
        n_pairs = n_strata * math.comb(data.n_spins, 2)
        _check_size(n_pairs, "Name some with pairs=, or read them in batches with iter_moments.")
    return iter_moments(data, pairs).read_all()


def iter_moments(data: Any, pairs: Iterable[tuple[Any, Any]] | None = None) -> pa.RecordBatchReader:
    """The rows of `moments`, in batches as they are ready. Read it inside the `cluster` block, if any."""
    source = _accepted(data)
    labels = source.labels
    named = None if pairs is None else _named(labels, pairs)
    schema = _batch(labels, *[np.empty(0, np.int64)] * 5).schema
    if isinstance(source, IsingModel):
        batches = _model_batches(source, _all_pairs(source.n_spins) if named is None else [named])
    elif source.strata is None:
        batches = _sample_batches(source, named)
    else:
        schema = schema.insert(0, pa.field("stratum", pa.string()))
        batches = _stratum_batches(load(source), named)
    return pa.RecordBatchReader.from_batches(schema, batches)


def _sample_batches(source: Source, named: tuple[Integers, Integers] | None) -> Iterator[pa.RecordBatch]:
    for u, v, moment, count in all_moments(source) if named is None else [named_moments(source, *named)]:
        yield _batch(source.labels, u, v, moment, _error(moment, count), count)


def _stratum_batches(data: Samples, named: tuple[Integers, Integers] | None) -> Iterator[pa.RecordBatch]:
    order, sizes = stacked(data)
    names = data.info.get("strata_names", range(len(sizes)))
    pooled = data.replace(strata=None)
    for name, rows in zip(names, np.split(order, np.cumsum(sizes)[:-1]), strict=True):
        text = ", ".join(map(str, name)) if isinstance(name, list) else str(name)
        for batch in _sample_batches(pooled.take(rows), named):
            yield batch.add_column(0, "stratum", text_column([text] * len(batch)))


def _accepted(data: Any) -> Any:
    return data if isinstance(data, IsingModel) else as_source(data)


def _error(moment: Array, count: Array) -> Array:
    return np.asarray(np.sqrt((1 - moment**2) / np.maximum(count, 1)))


def _all_pairs(n_spins: int) -> Iterator[tuple[Integers, Integers]]:
    """The means and then the pairs, in the order that the moments of samples have."""
    yield np.arange(n_spins), np.full(n_spins, -1)
    tiling = Tiling(n_spins)
    for index in range(len(tiling)):
        rows, columns = tiling[index]
        u, v = pair_cells(rows, columns)
        yield u + rows.start, v + columns.start


def _model_batches(model: IsingModel, wanted: Iterable[tuple[Integers, Integers]]) -> Iterator[pa.RecordBatch]:
    from rayising.api.sampling import stream
    from rayising.sampling.exact import exact_moments

    draws = cache(lambda: make_rereadable(stream(model, _MODEL_DRAWS, seed=0)))
    for u, v in wanted:
        if (exact := exact_moments(model, u, v)) is not None:
            yield _batch(model.labels, u, v, exact, np.zeros(len(u)), np.zeros(len(u)))
        else:
            _, _, moment, count = named_moments(draws(), u, v)
            # A pair that agreed in every draw is not thereby exact: the error is at least that of one exception.
            yield _batch(model.labels, u, v, moment, np.maximum(_error(moment, count), 2 / count), count)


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
    ends = {"u": label_column(labels, u), "v": label_column(labels, v)}
    floats = {"moment": float_column(moment), "error": float_column(error)}
    return pa.record_batch(ends | floats | {"n_samples": number_column(count.astype(np.int64))})
