"""Columns that are not spins: counts, and the keys that name strata, samples and spins."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import Cells
from rayising.io.samples.values import MISSING, canonical, is_whole, shown


def read_counts(cells: Cells, column: int, name: object) -> Integers:
    index, values = cells.distinct(column)
    counts = np.zeros(len(values), np.int64)
    for at, value in enumerate(values):
        number = canonical(value)
        thousands = isinstance(value, str) and re.fullmatch(r"\s*[1-9][0-9]{0,2}\.000\s*", value)
        if thousands or not (isinstance(number, float) and number.is_integer() and 0 <= number < 2**53):
            raise InputError(
                f"The counts in column {name!r} must be plain whole numbers from 0 up, but "
                f"{cells.place(int(np.argmax(index == at)))} has {value!r}."
            )
        counts[at] = number
    return counts[index]


def read_keys(cells: Cells, column: int, name: object) -> tuple[Array, list[Any]]:
    """Each row's index into a column's distinct values, and those values. No cell may be missing."""
    index, values = cells.distinct(column)
    for at, value in enumerate(values):
        if (value is None or value != value or isinstance(value, str)) and canonical(value) in MISSING:
            where = {str(name) if name != "" else f"@{column}": "*"}
            raise Unsettled(
                f"Every row needs a value in column {name!r}, but {cells.place(int(np.argmax(index == at)))} has "
                f"{shown(value)}. To leave out such rows, give {say('where', where)}.",
                where=where,
            )
    return index, list(map(as_key, values))


def as_key(value: Any) -> Any:
    """One form for a name, whatever type its format gives it."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    return int(value) if is_whole(value) else value


class Keys:
    """Collects the values of one key column, batch by batch, and numbers them at the end."""

    def __init__(self, name: object, *, case_matters: bool = False) -> None:
        self.name = name
        self.case_matters = case_matters
        self._places: dict[Any, int] = {}
        self._parts: list[Array] = []

    def add(self, index: Array, values: list[Any]) -> None:
        places = [self._places.setdefault(value, len(self._places)) for value in values]
        self._parts.append(np.array(places, np.int32)[index])

    def finish(self, *, sort_text: bool) -> tuple[Array, list[Any]]:
        """Each row's code, and the values in code order: numbers and dates rise, and other text may keep its order."""
        values = list(self._places)
        if all(isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values):
            values = list(map(int, values))
        self._check_spelling(values)
        forms: list[Any] = [value if isinstance(value, int) else canonical(value) for value in values]
        if any(isinstance(form, str) for form in forms):
            forms = list(map(str, values))
            if not (sort_text or are_dates(forms)):
                forms = list(range(len(values)))
        order = sorted(range(len(values)), key=forms.__getitem__)
        return np.argsort(order).astype(np.int32)[np.concatenate(self._parts)], [values[at] for at in order]

    def _check_spelling(self, values: list[Any]) -> None:
        """Refuse two spellings of one name, which would quietly split a group or a spin in two."""
        first: dict[object, str] = {}
        for value in (value for value in values if isinstance(value, str)):
            text = unicodedata.normalize("NFKC", value).rstrip(".")
            number = canonical(text) if len(text) < 16 else text
            if not self.case_matters:
                text = text.casefold()
            form = number if isinstance(number, float) else text
            if (other := first.setdefault(form, value)) != value:
                raise InputError(f"Column {self.name!r} holds both {other!r} and {value!r}. Spell each name one way.")


def are_dates(values: Sequence[object]) -> bool:
    return all(re.match(r"\d{4}-\d\d-\d\d", str(value)) for value in values)


def crossed(columns: Sequence[tuple[Array, list[Any]]]) -> tuple[Array, list[Any]]:
    """The strata that one or more columns of codes make, and their names: lists, if there are several columns."""
    if len(columns) == 1:
        return columns[0]
    combined = np.zeros(len(columns[0][0]), np.int64)
    for codes, values in columns:
        _, first, combined = np.unique(combined * len(values) + codes, return_index=True, return_inverse=True)
    return combined, [[values[codes[row]] for codes, values in columns] for row in first]
