"""Bit strings: whole lines of them, a column of them, or the keys of a dict of counts."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any, Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.io.options import CODING, Options
from rayising.io.samples.cells import Cells, Table, array_table
from rayising.io.samples.coding import Coding
from rayising.io.samples.columns import Header
from rayising.io.samples.values import shown

_BITS = re.compile(r"[01][01 ]*")


def order_note(options: Options) -> str:
    if options.first_spin is not None:
        return f"Spin 0 is the {options.first_spin}most character of each bit string."
    return (
        "Spin 0 is the leftmost character of each bit string. If it is the rightmost, as Qiskit writes qubit 0, give "
        f"{say('first_spin', 'right')}."
    )


def _as_array(strings: list[Any], width: int | None = None) -> Array:
    """(strings, bits) of 0 and 1. Blanks part registers, and are no spins."""
    width = len(strings[0].replace(" ", "")) if width is None else width
    text = "\n".join([*map(str, strings), ""]).replace(" ", "")
    characters = np.frombuffer(text.encode(errors="replace"), np.uint8)
    fits = len(characters) == len(strings) * (width + 1)
    if not fits or (bits := characters.reshape(-1, width + 1)[:, :-1] - np.uint8(ord("0"))).max(initial=0) > 1:
        odd = next(str(one) for one in strings if not re.fullmatch(f"[01]{{{width}}}", str(one).replace(" ", "")))
        raise InputError(
            f"Bit strings must all be {width:,} characters of 0 and 1, like the first, but one is {odd[:40]!r}. "
            "A program that reads them as numbers drops their leading zeros."
        )
    return np.asarray(bits)


def are_counts(data: Any) -> bool:
    """Whether this is a dict of outcomes and how often each was seen, rather than a dict of columns."""
    return isinstance(data, Mapping) and isinstance(next(iter(data.values()), None), Real)


def counts_table(counts: Mapping[Any, Any], options: Options) -> tuple[Table, Options]:
    options.refuse(("counts", "long", "transpose"), "counts of bit strings")
    if not (isinstance(first := next(iter(counts)), str) and _BITS.fullmatch(first)):
        raise InputError(f"The keys of counts must be bit strings such as '0110', not {shown(first)}.")
    table = replace(array_table(_as_array(list(counts))), is_bit_strings=True)
    return table, replace(options, counts=np.array(list(counts.values())))


@dataclass(frozen=True)
class _Spread:
    """Cells in which column `column` is spread over `width` columns at the front. The table's own follow."""

    cells: Cells
    column: int
    width: int

    def codes(self, columns: Integers, coding: Coding) -> Array:
        index, strings = self.cells.distinct(self.column)
        return coding.encode_numbers(_as_array(strings, self.width)[:, columns])[index]

    def distinct(self, column: int) -> tuple[Array, list[Any]]:
        if column >= self.width:
            return self.cells.distinct(column - self.width)
        index, strings = self.cells.distinct(self.column)
        values, inner = np.unique(_as_array(strings, self.width)[:, column], return_inverse=True)
        return inner[index], values.tolist()

    def place(self, row: int) -> str:
        return self.cells.place(row)

    def take(self, rows: Integers) -> Self:
        return replace(self, cells=self.cells.take(rows))

    def __len__(self) -> int:
        return len(self.cells)


def are_bit_strings(values: list[Any]) -> bool:
    """Whether a column's values are text of several bits."""
    if not all(isinstance(value, str) and _BITS.fullmatch(value.strip()) for value in values):
        return False
    return any(len(value.strip()) > 1 for value in values)


def are_surely_bit_strings(values: list[Any]) -> bool:
    """Whether they could not be numbers such as 10 and 11 either."""
    return are_bit_strings(values) and any(len(value) > 1 and value[0] == "0" for value in values)


def with_strings_spread(table: Table, spins: Integers, options: Options) -> tuple[Table, int]:
    """The table, and the length of its bit strings if its only spin is a column of them, or else 0.

    The bits then come first, and the table's own columns follow.
    """
    if len(spins) > 1 or table.is_bit_strings or options.given & set(CODING):
        return table, 0
    batches = iter(table.batches)
    if (parse := next(batches, None)) is None:
        return replace(table, batches=()), 0
    first = parse()
    again: Iterator[Callable[[], Cells]] = chain([lambda: first], batches)
    index, values = first.distinct(int(spins[0]))
    if not are_bit_strings(values):
        return replace(table, batches=again), 0
    width = len(values[index[0]].replace(" ", ""))

    def spread(parse: Callable[[], Cells]) -> Cells:
        return _Spread(parse(), int(spins[0]), width)

    header = Header([*range(width), *table.header.names])
    return replace(
        table, header=header, batches=(partial(spread, parse) for parse in again), is_bit_strings=True
    ), width
