"""The list of dependent pairs: scan down to a level, adjust, and count the tables of the pairs that are left."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Floats, frozen
from rayising.core.columns import float_column, number_column
from rayising.core.errors import InputError
from rayising.core.labels import Labels, label_column
from rayising.data.constants import constant_notes
from rayising.data.ranges import is_small
from rayising.data.rereadable import held_if_small, stored
from rayising.data.runs import RowLabels
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.engine.run import each
from rayising.inference.associations.attainable import Attainable
from rayising.inference.associations.tables import Below, summaries
from rayising.inference.network.groups import items_of, notes_of
from rayising.inference.prepare import Prepared
from rayising.scan.labelled import spins_of
from rayising.scan.strata import sorted_if_large
from rayising.scan.strongest import MAX_PAIRS
from rayising.scan.tiles import scan
from rayising.scan.triples import rows_within
from rayising.stats.batches import Batches, windows
from rayising.stats.centred_spins import MAX_SERIES, covariances
from rayising.stats.multiplicity import benjamini_hochberg, bonferroni

_CHANCE_PAIRS = 2**16
"""The first scan goes down to the level that this many independent pairs would reach."""
_BATCH = 2**16


class Listed(NamedTuple):
    """Pairs (2, pairs) by rising p-value."""

    ends: Array
    pvalues: Floats
    adjusted: Floats

    def take(self, index: slice) -> "Listed":
        return Listed(self.ends[:, index], self.pvalues[index], self.adjusted[index])


def run_associations(prepared: Prepared, alpha: float, error: str, *, whole: bool) -> pa.RecordBatchReader:
    """`whole` says that the caller will hold all the batches at once."""
    data = held_if_small(stored(prepared.data))
    listed = dependent_pairs(data, prepared.batches, alpha, error)
    if whole and len(listed.pvalues) > MAX_PAIRS:
        raise InputError(
            f"{len(listed.pvalues):,} pairs are past the limit of {MAX_PAIRS:,} in one table. Read them in batches "
            "with iter_associations, or write them to a file with the command."
        )
    schema = _rows(data.labels, listed.take(slice(0)), np.empty((6, 0))).schema
    described = {
        "n_pairs": str(len(listed.pvalues)),
        "notes": "\n".join([*notes_of(prepared), *constant_notes(data)]),
    }
    return pa.RecordBatchReader.from_batches(schema.with_metadata(described), _batches(data, listed))


def dependent_pairs(data: Source, batches: Batches | None, alpha: float, error: str) -> Listed:
    """The pairs whose adjusted p-value is at most alpha.

    The cut-off of Benjamini and Hochberg is not known beforehand. If it lies past the level that a scan went down to,
    the scan is repeated at a higher one.
    """
    attainable = Attainable.of(data)
    level = min(alpha, _CHANCE_PAIRS / math.comb(data.n_spins, 2))
    while True:
        ends, pvalues = _ranked(data, batches, level)
        n_tests = attainable.n_tests(pvalues)
        adjusted = bonferroni(pvalues, n_tests) if error == "fwer" else benjamini_hochberg(pvalues, n_tests)
        expected_false = level * attainable.n_tests(np.array([level]))[0]
        allowed_false = alpha * (1 if error == "fwer" else len(pvalues))
        if level >= alpha or expected_false > allowed_false:
            return Listed(ends, pvalues, adjusted).take(slice(np.count_nonzero(adjusted <= alpha)))
        level = min(alpha, 4 * level * allowed_false / expected_false)


def _ranked(data: Source, batches: Batches | None, level: float) -> tuple[Array, Floats]:
    """The pairs with a p-value of at most `level`, clearest first, and those p-values."""
    reducer = Below(level, data.strata is not None)
    summary = scan(sorted_if_large(data), reducer)
    ends = summary["ends"]
    pvalues = reducer.pvalues(summary["scores"])
    if batches is not None:
        starts = range(0, len(pvalues), MAX_SERIES)
        unit = partial(_dependent_rows_unit, data, windows(data, batches), batches, ends, pvalues, starts)
        corrected = each(unit, len(starts), "design effects") if is_small(data) else map(unit, range(len(starts)))
        pvalues = np.maximum(pvalues, np.concatenate([pvalues[:0], *corrected]))
    order = np.lexsort((-summary["scores"], pvalues))[: np.count_nonzero(pvalues <= level)]
    return ends[:, order], pvalues[order]


def _dependent_rows_unit(
    source: Source, strata: RowLabels | None, batches: Batches, ends: Array, plain: Floats, starts: range, index: int
) -> Floats:
    """The larger of some pairs' `plain` p-values and those within windows of time, given their design effects."""
    spins, (u, v) = spins_of(*ends[:, items_of(starts, index)].astype(np.int64))
    data = take_spins(source, spins)
    neg_log_ps = np.minimum(rows_within(data, strata).neg_log_ps(u, v), -np.log(plain[items_of(starts, index)]))
    return covariances(data, batches, u, v, strata).effects.corrected(neg_log_ps)


def _batches(data: Source, listed: Listed) -> Iterator[pa.RecordBatch]:
    starts = range(0, len(listed.pvalues), _BATCH)
    unit = partial(_count_batch, data, frozen(listed.ends), starts)
    counted = each(unit, len(starts), "tables", most=4) if is_small(data) else map(unit, range(len(starts)))
    for index, found in enumerate(counted):
        yield _rows(data.labels, listed.take(items_of(starts, index)), found)


def _count_batch(data: Source, ends: Array, starts: range, index: int) -> Floats:
    return summaries(data, ends[:, items_of(starts, index)])


def _rows(labels: Labels, listed: Listed, found: Floats) -> pa.RecordBatch:
    columns = {name: label_column(labels, spins) for name, spins in zip("uv", listed.ends, strict=True)}
    for name, counts in zip(("both", "only_u", "only_v", "neither"), found[:4], strict=True):
        columns[name] = number_column(counts.astype(np.int64))
    floats = {"correlation": found[4], "odds_ratio": found[5], "pvalue": listed.pvalues, "adjusted": listed.adjusted}
    return pa.record_batch(columns | {name: float_column(values) for name, values in floats.items()})
