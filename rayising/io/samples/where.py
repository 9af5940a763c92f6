"""Leaving out rows, before their cells are given a meaning."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, some
from rayising.io.options import Options
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.values import Values


class Selection:
    """The rows that meet `where`. Under `missing="drop"` they must also have their stratum and their subject."""

    def __init__(self, table: Table, options: Options) -> None:
        header = table.header
        self._conditions = [
            (column, Values.named("where", values))
            for wanted, values in options.where or ()
            for column in header.find("where", wanted)
        ]
        if options.missing == "drop":
            keys = header.named("strata", options) + header.named("subjects", options)
            self._conditions += [(column, Values(any_other=True)) for column in keys]
        self._names = some(dict.fromkeys(repr(header.names[column]) for column, _ in self._conditions))
        self._kept: dict[int, Array] = {}
        self.has_conditions = bool(self._conditions)
        self.table = replace(table, batches=self._batches(table)) if self._conditions else table

    def _batches(self, table: Table) -> Iterator[Callable[[], Cells]]:
        return (partial(self._filtered, number, parse) for number, parse in enumerate(table.batches))

    def _filtered(self, number: int, parse: Callable[[], Cells]) -> Cells:
        cells = parse()
        kept = np.ones(len(cells), bool)
        for column, wanted in self._conditions:
            index, values = cells.distinct(column)
            kept &= np.array([value in wanted for value in values], bool)[index]
        self._kept[number] = kept
        return cells if kept.all() else cells.take(np.flatnonzero(kept))

    def kept(self) -> Array | None:
        """Once the table has been read: for each row whether it was kept, or None if there was no condition."""
        if not self._kept:
            return None
        kept = np.concatenate([self._kept[number] for number in sorted(self._kept)])
        if len(kept) and not kept.any():
            raise InputError(f"None of the {len(kept):,} rows is left, for its value in {self._names}.")
        return kept

    def notes(self) -> list[str]:
        if (kept := self.kept()) is None or kept.all():
            return []
        return [f"{(~kept).sum():,} of {len(kept):,} rows were dropped for their value in {self._names}."]

    def of_kept_rows(self, options: Options) -> Options:
        """The options, with those that hold one value a row cut down to the rows that were kept."""
        return options if (kept := self.kept()) is None else options.of_rows(kept)
