"""Folding over the rows of a source, a strip at a time, on the workers."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from rayising.arrays import Integers
from rayising.data.ranges import rows_of
from rayising.data.runs import stretches
from rayising.engine.run import Merge, Summary, add, fold

_FEW_UNITS = 16
_STRIPS_A_UNIT = 16


def fold_rows(count: Callable[[range], Summary], starts: range, label: str, merge: Merge = add) -> Summary:
    """Merge `count(rows)` over the strips that begin at `starts`, which come from `row_ranges`."""
    if len(starts) == 1:
        return count(rows_of(starts, 0))
    return fold(partial(_on_strip, count, starts), merge, len(starts), label)


def _on_strip(count: Callable[[range], Summary], starts: range, index: int) -> Summary:
    return count(rows_of(starts, index))


def fold_chunks(
    add_up: Callable[[list[range]], Summary], starts: range, n_units: int, label: str, merge: Merge = add
) -> Summary:
    """`fold_rows` for summaries that are large beside a strip: each of about `n_units` units adds up many strips."""
    n_units = min(max(n_units, 1), len(starts))
    return fold(partial(_on_chunk, add_up, starts, n_units), merge, n_units, label)


def _on_chunk(add_up: Callable[[list[range]], Summary], starts: range, n_units: int, index: int) -> Summary:
    own = range(index * len(starts) // n_units, (index + 1) * len(starts) // n_units)
    return add_up([rows_of(starts, strip) for strip in own])


def fold_outer(unit: Callable[[int], Summary], merge: Merge, n_units: int, n_inner: int, label: str) -> Summary:
    """`fold`, for units that each fold over about `n_inner` strips themselves.

    Only one of the two loops can go to the workers. If the units are few, they run here and send their strips.
    """
    if n_units <= _FEW_UNITS and n_inner > _STRIPS_A_UNIT * (n_units - 1) + 1:
        return reduce(merge, map(unit, range(n_units)))
    return fold(unit, merge, n_units, label)


def fold_strata(
    on_short: Callable[[range], Summary], on_long: Callable[[int], Summary], sizes: Integers, depth: int, label: str
) -> Summary:
    """Add up something that needs each stratum's counts whole, for rows that are sorted by stratum.

    `on_short(strata)` reads a stretch of strata at once. `on_long(stratum)` folds over one of more than `depth` rows.
    """
    short = [strata for strata in stretches(sizes, depth) if sizes[strata.start] <= depth]
    long = np.flatnonzero(sizes > depth).tolist()
    sums = [fold(partial(_on_item, on_short, short), add, len(short), label)] if short else []
    if long:
        sums.append(fold_outer(partial(_on_item, on_long, long), add, len(long), int(sizes.max()) // depth + 1, label))
    return reduce(add, sums)


def _on_item(count: Callable[[Any], Summary], items: list[Any], index: int) -> Summary:
    return count(items[index])
