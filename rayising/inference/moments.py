"""Means and pair moments with their standard errors, of samples or of a model, in batches."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Floats, Integers
from rayising.core.columns import float_column, number_column, text_column
from rayising.core.labels import Labels, label_column, pair_positions
from rayising.core.model import IsingModel
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Source
from rayising.data.views import take_rows
from rayising.inference.prepare import Prepared
from rayising.scan.moments import all_moments, named_moments
from rayising.scan.tiles import Tiling, pair_cells
from rayising.stats.batches import Batches
from rayising.stats.centred_spins import MAX_SERIES, Series, moment_effects

Named = tuple[Integers, Integers] | None
"""The means and pairs that are wanted, by position; None for all."""


def sample_moments(prepared: Prepared, pairs: Iterable[tuple[Any, Any]] | None) -> pa.RecordBatchReader:
    data = prepared.data
    named = None if pairs is None else _named(data.labels, pairs)
    if data.strata is None:
        return pa.RecordBatchReader.from_batches(
            _schema(data.labels), _sample_batches(data, named, dependent=bool(prepared.batches))
        )
    schema = _schema(data.labels).insert(0, pa.field("stratum", pa.string()))
    return pa.RecordBatchReader.from_batches(schema, _stratum_batches(data, named, dependent=bool(prepared.batches)))


def model_moments(
    model: IsingModel, pairs: Iterable[tuple[Any, Any]] | None, draw: Callable[[], Source]
) -> pa.RecordBatchReader:
    """Where the moments cannot be had exactly, they are estimated from `draw()`."""
    wanted = _all_pairs(model.n_spins) if pairs is None else [_named(model.labels, pairs)]
    return pa.RecordBatchReader.from_batches(_schema(model.labels), _model_batches(model, wanted, draw))


def _schema(labels: Labels) -> pa.Schema:
    return _batch(labels, *[np.empty(0, np.int64)] * 5).schema


def _sample_batches(source: Source, named: Named, *, dependent: bool) -> Iterator[pa.RecordBatch]:
    for u, v, moment, count in all_moments(source) if named is None else [named_moments(source, *named)]:
        error = _error(moment, count)
        if dependent:
            # No error is larger than that of a single row.
            error = np.minimum(error * _error_factors(source, u, v), _error(moment, np.ones(1)))
        yield _batch(source.labels, u, v, moment, error, count)


def _error_factors(source: Source, u: Integers, v: Integers) -> Floats:
    """By how much rows that depend on each other widen the errors of these moments."""
    batches = Batches.of(source.design, source.n_samples)
    factors = np.ones(len(u))
    for kind in (np.flatnonzero(v < 0), np.flatnonzero(v >= 0)):
        for start in range(0, len(kind), MAX_SERIES):
            some = kind[start : start + MAX_SERIES]
            factors[some] = moment_effects(source, batches, [Series(u[some], v[some])])[0].error_factors()
    return factors


def _stratum_batches(data: Source, named: Named, *, dependent: bool) -> Iterator[pa.RecordBatch]:
    order, sizes = data.design.stacked(data.n_samples)
    names = data.info.get("strata_names", range(len(sizes)))
    for name, rows in zip(names, np.split(order, np.cumsum(sizes)[:-1]), strict=True):
        text = ", ".join(map(str, name)) if isinstance(name, list) else str(name)
        for batch in _sample_batches(take_rows(data, rows), named, dependent=dependent):
            yield batch.add_column(0, "stratum", text_column([text] * len(batch)))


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


def _model_batches(
    model: IsingModel, wanted: Iterable[tuple[Integers, Integers]], draw: Callable[[], Source]
) -> Iterator[pa.RecordBatch]:
    from rayising.sampling.exact import exact_moments

    draws = cache(lambda: make_rereadable(draw()))
    for u, v in wanted:
        if (exact := exact_moments(model, u, v)) is not None:
            yield _batch(model.labels, u, v, exact, np.zeros(len(u)), np.zeros(len(u)))
        else:
            _, _, moment, count = named_moments(draws(), u, v)
            # A pair that agreed in every draw is not thereby exact: the error is at least that of one exception.
            yield _batch(model.labels, u, v, moment, np.maximum(_error(moment, count), 2 / count), count)


def _named(labels: Labels, pairs: Iterable[tuple[Any, Any]]) -> tuple[Integers, Integers]:
    """Every spin's mean, then the named pairs, by position."""
    u, v = pair_positions(labels, pairs)
    return np.concatenate([np.arange(len(labels)), u]), np.concatenate([np.full(len(labels), -1), v])


def _batch(labels: Labels, u: Array, v: Array, moment: Array, error: Array, count: Array) -> pa.RecordBatch:
    ends = {"u": label_column(labels, u), "v": label_column(labels, v)}
    floats = {"moment": float_column(moment), "error": float_column(error)}
    return pa.record_batch(ends | floats | {"n_samples": number_column(count.astype(np.int64))})
