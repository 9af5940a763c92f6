"""What is known of a table's rows."""

import re
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.core.seeds import derive

Rows: TypeAlias = Literal["independent", "time-series", "unknown"]
_NULLS = ("None", "nan", "NaT", "<NA>")


@dataclass(frozen=True, eq=False)
class RowDesign:
    """How the rows came about, which decides what a method may assume of them."""

    order: Rows = "unknown"
    """Whether neighbouring rows are known to be independent, are known to follow in time, or neither."""
    strata: Array | None = None
    """Each row's group, as a code from 0 up. Groups may differ in their fields."""
    subjects: Array | None = None
    """Each row's subject, as a whole number. Rows of one subject may depend on each other in any way."""

    @property
    def n_strata(self) -> int:
        return 1 if self.strata is None else int(self.strata.max()) + 1

    def stacked(self, n_samples: int) -> tuple[Integers, Integers]:
        """The rows in order within each stratum, stratum after stratum; and the strata's sizes."""
        if self.strata is None:
            return np.arange(n_samples), np.array([n_samples])
        return np.argsort(self.strata, kind="stable"), np.bincount(self.strata)

    def take(self, rows: Integers) -> Self:
        """The design of these rows. The strata that are left keep their order, and are numbered from 0 again."""
        strata = None
        if self.strata is not None:
            present = np.bincount(self.strata[rows]) > 0
            strata = (np.cumsum(present, dtype=np.int32) - 1)[self.strata[rows]]
        return type(self)(self.order, strata, None if self.subjects is None else self.subjects[rows])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowDesign) and all(map(np.array_equal, vars(self).values(), vars(other).values()))


def strata_codes(strata: ArrayLike, n_samples: int) -> Array:
    """Each row's stratum as a code from 0 up, in the sorted order of the strata."""
    groups = _one_a_row(strata, n_samples, "strata", "stratum")
    if groups.dtype.kind == "i" and groups.min() == 0 and groups.max() < n_samples and np.bincount(groups).all():
        return groups.astype(np.int32)
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def subject_numbers(subjects: ArrayLike, n_samples: int) -> Integers:
    """Each row's subject as a whole number that depends on its id alone, so that two tables agree on it."""
    ids = _one_a_row(subjects, n_samples, "subjects", "subject")
    if ids.dtype.kind == "i":
        return ids.astype(np.int64, copy=False)
    distinct, index = np.unique(ids, return_inverse=True)
    return np.array([_subject_number(str(name)) for name in distinct], np.int64)[index]


def _subject_number(text: str) -> int:
    """7, 7.0 and "7" are one subject, since readers differ in the type that they give a column."""
    whole = re.fullmatch(r"(0|-?[1-9][0-9]{0,17})(\.0)?", text)
    return int(whole[1]) if whole else derive(0, f"subject {text}")


def _one_a_row(given: ArrayLike, n_samples: int, option: str, noun: str) -> Array:
    """The values as an array that can be sorted. None may be missing."""
    values = np.asarray(given)
    if values.shape != (n_samples,):
        raise InputError(f"{option} must hold one value for each of the {n_samples:,} rows, not shape {values.shape}.")
    if values.dtype == object:
        absent = np.array([not isinstance(value, str) and str(value) in _NULLS for value in values])
    else:
        absent = values != values
    if absent.any():
        raise InputError(f"Every row needs a {noun}, but row {np.argmax(absent)} has none.")
    return values.astype(str) if values.dtype == object else values
