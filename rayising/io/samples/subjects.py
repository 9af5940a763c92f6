"""Whose rows they are: the subjects that columns name, and left-out columns that may name them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.core.rows import subject_numbers
from rayising.io.options import Options
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import Cells
from rayising.io.samples.coding import UNKNOWN, Coding
from rayising.io.samples.columns import Header, is_id_name
from rayising.io.samples.groups import crossed
from rayising.io.samples.values import MISSING

_ABSENT = 0


def subjects_of(columns: Sequence[tuple[Array, list[Any]]]) -> Integers | None:
    """Each row's subject, from the codes and values of its columns. Tables with the same ids get the same numbers."""
    if not columns:
        return None
    numbered = [(codes, subject_numbers(np.array(ids, object), len(ids)).tolist()) for codes, ids in columns]
    codes, ids = crossed(numbered)
    return subject_numbers(np.array(list(map(str, ids))) if len(columns) > 1 else ids, len(ids))[codes]


def left_out_ids(header: Header, used: Iterable[int], options: Options) -> list[int]:
    """The unused columns that are named like an id, unless the user has said how the rows are related."""
    if options.subjects is not None or options.rows is not None or not header.labelled:
        return []
    unused = np.setdiff1d(np.arange(len(header.names)), np.fromiter(used, np.int64))
    return [column for column in unused.tolist() if is_id_name(header.names[column])]


@dataclass(frozen=True)
class Ids:
    """A left-out column, as no more than it takes to see whether its values repeat."""

    hashes: Integers
    """A number for each row's value, which is 0 for a missing one."""
    binary: bool = False
    """Whether every value reads as a yes or a no, as in an item that is called "family"."""

    @classmethod
    def of(cls, index: Array, values: list[Any], binary: bool = False) -> Self:
        texts = ("" if value is None else str(value).strip() for value in values)
        hashes = [_ABSENT if text.casefold() in MISSING else hash(text) for text in texts]
        return cls(np.array(hashes, np.int64)[index], binary)

    @classmethod
    def read(cls, cells: Cells, column: int, coding: Coding) -> Self:
        try:
            index, values = cells.distinct(column)
        except InputError:  # A frame's column of lists or bytes, which could not name subjects either.
            return cls(np.full(len(cells), _ABSENT))
        return cls.of(
            index, values, not any(coding.code(value) & UNKNOWN for value in values) and not coding.is_open_ended
        )

    def check(self, name: object, strata: Array | None) -> None:
        """Ask what repeated ids mean. One id for all rows of a stratum leaves nothing to ask."""
        present = self.hashes != _ABSENT
        ids = self.hashes[present]
        n_ids = len(np.unique(ids))
        if self.binary or n_ids == len(ids):
            return
        if value_of_each(np.zeros(len(ids), np.int32) if strata is None else strata[present], ids)[1] is None:
            return
        raise Unsettled(
            f"Column {name!r} is named like an id, and its values repeat ({n_ids:,} values in {len(ids):,} rows). "
            f"If rows with the same value come from one person, family or the like, give {say('subjects', name)}. "
            f"If they are independent all the same, give {say('rows', 'independent')}.",
            rows="independent",
        )


def joined_ids(header: Header, columns: list[int], batches: list[list[Ids]]) -> Iterator[tuple[object, Ids]]:
    """Each column's name and all its rows, from batches that each hold some rows of every column."""
    for column, parts in zip(columns, zip(*batches, strict=True), strict=True):
        hashes = np.concatenate([part.hashes for part in parts])
        yield header.names[column], Ids(hashes, all(part.binary for part in parts))


def value_of_each(groups: Array, values: Array) -> tuple[Array, int | None]:
    """One of the values of each group, and the first row whose group has another value too, if there is one."""
    chosen = np.zeros(groups.max() + 1, values.dtype)
    chosen[groups] = values
    differs = chosen[groups] != values
    return chosen, int(differs.argmax()) if differs.any() else None
