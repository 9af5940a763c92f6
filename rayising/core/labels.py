"""The names of spins. A `range` stands for no labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Integers
from rayising.core.columns import number_column, text_column
from rayising.core.errors import InputError, some

Labels: TypeAlias = range | tuple[int, ...] | tuple[str, ...]


class ColumnNumbers(tuple[int, ...]):
    """The columns of a file without a header that were read as spins. They are shown, but are not names."""


def are_names(labels: Labels) -> bool:
    return not isinstance(labels, range | ColumnNumbers)


def column_numbers(columns: Sequence[int]) -> ColumnNumbers | None:
    """The labels of these columns of a table that has none. Merely reordered columns are numbered anew."""
    return None if max(columns) < len(columns) else ColumnNumbers(columns)


def check_labels(labels: Iterable[object] | None, n_spins: int) -> Labels:
    """Distinct labels: whole numbers if all of them are, and text otherwise."""
    if labels is None or (isinstance(labels, range) and labels == range(n_spins)):
        return range(n_spins)
    given: list[Any] = list(labels)
    if len(given) != n_spins:
        raise InputError(f"There are {len(given):,} labels for {n_spins:,} spins.")
    whole = all(issubclass(kind, Integral) for kind in set(map(type, given)))
    names: Labels = tuple(map(int, given)) if whole else tuple(map(str, given))
    if len(set(names)) < n_spins:
        repeated = (repr(name) for name, times in Counter(names).items() if times > 1)
        raise InputError(f"Labels must differ, but these are repeated: {some(repeated)}.")
    return labels if isinstance(labels, ColumnNumbers) else names


def label_column(labels: Labels, spins: Array) -> pa.Array:
    """The labels of these spins as an Arrow array; a negative index gives null."""
    index = spins.astype(np.int64, copy=False)
    null = spins < 0
    if isinstance(labels, range):
        return number_column(index, null)
    if len(spins) > len(labels):
        return label_column(labels, np.arange(len(labels))).take(number_column(index, null))
    chosen = [labels[u] for u in index.tolist()]
    return (
        text_column(map(str, chosen), null)
        if isinstance(labels[0], str)
        else number_column(np.array(chosen, np.int64), null)
    )


def positions(labels: Labels, wanted: Iterable[object]) -> Integers:
    """Where the wanted labels stand, by their text."""
    place = {str(label): i for i, label in enumerate(labels)}
    names = list(wanted)
    if unknown := [repr(name) for name in names if str(name) not in place]:
        raise InputError(f"No spin is labelled {some(unknown)}. The labels are {some(map(repr, labels))}.")
    return np.array([place[str(name)] for name in names], np.int64)


def pair_positions(labels: Labels, pairs: Iterable[tuple[Any, Any]]) -> Integers:
    """(2, pairs): where the two labels of each pair stand."""
    listed = list(pairs)
    if any(isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2 for pair in listed):
        raise InputError("pairs must list pairs of labels, as in [(0, 1), (0, 2)].")
    return positions(labels, (end for pair in listed for end in pair)).reshape(-1, 2).T


def numbered_order(labels: Sequence[object]) -> Integers | None:
    """Where 0, 1, 2 and so on stand, if the labels are just those numbers in some order."""
    place = {str(label): i for i, label in enumerate(labels)}
    if all(str(number) in place for number in range(len(labels))):
        return np.array([place[str(number)] for number in range(len(labels))], np.int64)
    return None


def match(ours: Labels, theirs: Labels, we: str, they: str) -> Integers:
    """For each of our spins, its position among theirs: by label, or by position if a side has no labels.

    A label is matched by its text, because a file's header cannot tell 7 from "7". Unlabelled spins are 0 to
    n - 1, so they match those same numbers by label. So do `ColumnNumbers`, which otherwise count as no labels.
    """
    if isinstance(ours, ColumnNumbers) or isinstance(theirs, ColumnNumbers):
        both_unnamed = not (are_names(ours) or are_names(theirs))
        if both_unnamed or set(map(str, ours)) != set(map(str, theirs)):
            ours = ours if are_names(ours) else range(len(ours))
            theirs = theirs if are_names(theirs) else range(len(theirs))
    if isinstance(ours, range) or isinstance(theirs, range):
        if len(ours) != len(theirs):
            raise InputError(f"There are {len(ours):,} spins in {we} and {len(theirs):,} in {they}.")
        if not isinstance(theirs, range) and (order := numbered_order(theirs)) is not None:
            return order
        if not isinstance(ours, range) and (order := numbered_order(ours)) is not None:
            return np.argsort(order)
        return np.arange(len(ours))
    left = tuple(map(str, ours))
    right = tuple(map(str, theirs))
    sides = ((we, sorted(set(left) - set(right))), (they, sorted(set(right) - set(left))))
    if unmatched := [f"only in {side}: {some(map(repr, names))}" for side, names in sides if names]:
        raise InputError(f"The labels do not match; {'; '.join(unmatched)}.")
    return positions(right, left)
