"""Which coding each column has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.io.options import Columns, Options
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import MEANINGS, NUMBER, OBSERVED, UNKNOWN, WORD, Coding
from rayising.io.samples.columns import Header


def common_coding(options: Options) -> Coding:
    return Coding(options.yes or (), options.no or (), options.na or ())


def _rules(options: Options) -> dict[Columns, dict[str, Any]]:
    """For each set of columns that `coding` names, its own yes, no and na."""
    rules: dict[Columns, dict[str, Any]] = {}
    for columns, meaning, values in options.coding or ():
        own = rules.setdefault(columns, {})
        own[meaning] = own.get(meaning, ()) + values
    return rules


class AnyCoding:
    """All the codings at once, for judging a file's first rows before its columns have names."""

    def __init__(self, options: Options) -> None:
        common = common_coding(options)
        self._codings = [common, *map(common.overridden, _rules(options).values())]
        self.has_cut_offs = any(coding.cut_offs for coding in self._codings)
        self.takes_any_text = any(coding.other_values != UNKNOWN for coding in self._codings)

    def code(self, value: object) -> int:
        """A spin's code if any coding gives one. A label would pass for "*", so that is not counted."""
        codes = [coding.code(value, wildcard=False) for coding in self._codings]
        return max(codes, key=lambda code: (code & OBSERVED, not code & UNKNOWN))


@dataclass(frozen=True)
class Codings:
    """Spin i is column `columns[i]` of the header, and has the coding `codings[choice[i]]`."""

    header: Header
    columns: Integers
    codings: list[Coding]
    choice: Integers

    @classmethod
    def of(cls, header: Header, columns: Integers, options: Options, common: Coding | None = None) -> Self:
        """Where two entries of `coding` name one column, the later overrides the earlier."""
        codings = [common or common_coding(options)]
        choice = np.zeros(len(columns), np.int64)
        for wanted, own in _rules(options).items():
            named = np.isin(columns, header.find("coding", wanted))
            if not named.any():
                raise InputError(f"coding names {', '.join(map(repr, wanted))}, but no such column is read as a spin.")
            for earlier in np.unique(choice[named]):
                choice[named & (choice == earlier)] = len(codings)
                codings.append(codings[earlier].overridden(own))
        return cls(header, columns, codings, choice)

    def __iter__(self) -> Iterator[tuple[Coding, Integers]]:
        """Each coding that is in use, and its spins."""
        for number, coding in enumerate(self.codings):
            if len(spins := np.flatnonzero(self.choice == number)):
                yield coding, spins

    def subset(self, spins: Array) -> Self:
        return type(self)(self.header, self.columns[spins], self.codings, self.choice[spins])

    def encode(self, cells: Cells) -> Array:
        """The (rows, spins) codes."""
        if len(self.codings) == 1:
            return cells.codes(self.columns, self.codings[0])
        codes = np.empty((len(cells), len(self.columns)), np.uint8)
        for coding, spins in self:
            codes[:, spins] = cells.codes(self.columns[spins], coding)
        return codes

    def check_spin_names(self) -> None:
        open_ended = [column for coding, spins in self if coding.is_open_ended for column in self.columns[spins]]
        self.header.check_spin_names(self.columns, open_ended)

    def described(self, table: Table, *notes: str) -> dict[str, Any]:
        """The `info` of samples read from a table. Plain numbers and booleans in memory need no note."""
        all_notes = [*table.notes, *notes]
        values: dict[str, dict[str, None]] = {name: {} for name in MEANINGS}
        for coding, spins in self:
            for name, held in coding.mapping().items():
                values[name] |= dict.fromkeys(held)
            if coding is not self.codings[0]:
                which = self.header.spelled(self.columns[spins].tolist())
                which = which if len(which) < 80 else f"{which[:60]}..."
                all_notes.append(f"Values in {which} were read as: {coding.sentence()}.")
            elif table.is_text or len(self.codings) > 1 or not _is_obvious(coding):
                all_notes.append(f"Values were read as: {coding.sentence()}.")
        if self.codings[0].has_two_kinds_of_no and len(self.columns) > 1:
            all_notes.append(f"If a blank means no only in some columns, name those with {say('coding')} instead.")
        return {"values": {name: list(held) for name, held in values.items()}, "notes": all_notes}


def _is_obvious(coding: Coding) -> bool:
    return not (coding.named or coding.seen_labels) and all(
        not code & OBSERVED or code & NUMBER or (code & WORD and value in ("true", "false"))
        for value, code in coding.seen.items()
    )
