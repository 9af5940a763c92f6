"""The options for reading samples, checked once."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Self, TypeAlias, get_args

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, check_choice, check_count, check_names
from rayising.core.hints import say
from rayising.core.rows import Rows

Columns: TypeAlias = tuple[int | str, ...]

LAYOUT = ("header", "header_rows", "skip")
TEXT_ONLY = (*LAYOUT, "separator", "encoding")
GENOTYPES_ONLY = ("genotypes", "allele", "chromosomes")
CODING = ("yes", "no", "na", "coding")
TABLES_ONLY = (*CODING, "counts", "long", "all_samples", "transpose", "axes", "first_spin")
FOR_SOME_FILES = (*TEXT_ONLY, *GENOTYPES_ONLY, "table", "shot_bits")
"""The options that only some formats take, and no data in memory."""
AXES = ("subject", "sample", "spin")
_MOST_COLUMNS = {"counts": 1, "subjects": 4}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "none": ""}


@dataclass(frozen=True, eq=False)
class Options:
    """See `read_samples`. `counts`, `strata` and `subjects` name columns, or are arrays with one value a row."""

    columns: Columns | None = None
    exclude: Columns | None = None
    counts: Columns | Array | None = None
    strata: Columns | Array | None = None
    subjects: Columns | Array | None = None
    rows: Rows | None = None
    missing: str | None = None
    yes: tuple[Any, ...] | None = None
    no: tuple[Any, ...] | None = None
    na: tuple[Any, ...] | None = None
    coding: tuple[tuple[Columns, str, tuple[Any, ...]], ...] | None = None
    where: tuple[tuple[Columns, tuple[Any, ...]], ...] | None = None
    long: Columns | None = None
    all_samples: int | str | tuple[Any, ...] | None = None
    transpose: bool | None = None
    axes: tuple[str, ...] | None = None
    first_spin: str | None = None
    table: str | None = None
    header: bool | None = None
    header_rows: int | None = None
    separator: str | None = None
    skip: int | None = None
    encoding: str | None = None
    genotypes: str | None = None
    allele: str | None = None
    chromosomes: tuple[Any, ...] | None = None
    shot_bits: int | None = None

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        check_names(given, [field.name for field in fields(cls)])
        return cls(**{name: _checked(name, value) for name, value in given.items() if value is not None})

    def assuming(self, answers: list[dict[str, Any]]) -> Self:
        """These options and the assumed answers to questions, which add to any list that is there."""
        options = self
        for answer in answers:
            for name, value in answer.items():
                new = _checked(name, value)
                if isinstance(old := getattr(options, name), tuple) and isinstance(new, tuple):
                    new = old + new
                options = replace(options, **{name: new})
        return options

    def of_rows(self, kept: Array) -> Self:
        """These options, with those that hold one value a row cut down to the rows where `kept` is true."""
        by_row: dict[str, Any] = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        for name, values in by_row.items():
            if values.shape != kept.shape:
                raise InputError(f"{name} must hold one value for each of the table's {len(kept):,} rows.")
            by_row[name] = values[kept]
        return replace(self, **by_row)

    @property
    def given(self) -> set[str]:
        """The options that ask for something. False does so only for `header`."""
        return {
            name for name, value in vars(self).items() if value is not None and (value is not False or name == "header")
        }

    def refuse(self, names: tuple[str, ...], what: str) -> None:
        """Refuse options that would have no effect, since their user expects one."""
        for name in names:
            if name in self.given:
                raise InputError(f"The option {say(name)} does not apply to {what}.")


def _checked(name: str, value: Any) -> Any:
    match name:
        case "counts" | "strata" | "subjects" if _has_one_a_row(name, value):
            return np.asarray(value)
        case "columns" | "exclude" | "counts" | "strata" | "subjects" | "long":
            listed = _columns(name, value)
            return listed if listed or name == "columns" else None
        case "yes" | "no" | "na" | "chromosomes":
            return _values(name, value) or None
        case "coding":
            entries = _entries(name, value, 3, {"Q1:Q9": {"yes": ">=2"}})
            return tuple(
                (
                    _columns(name, columns),
                    check_choice("A meaning in coding", meaning, CODING[:3]),
                    _values(name, values),
                )
                for columns, meaning, values in entries
            )
        case "where":
            entries = _entries(name, value, 2, {"arm": "1,2"})
            return tuple((_columns(name, columns), _values(name, values)) for columns, values in entries)
        case "all_samples":
            return _all_samples(value)
        case "axes":
            axes = tuple(part.strip() for item in _listed(name, value, (str,), "names") for part in item.split(","))
            if sorted(axes) not in (sorted(AXES), sorted(AXES[1:])):
                raise InputError(
                    f"axes must list sample, spin and perhaps subject, in the array's order, not {value!r}."
                )
            return axes
        case "first_spin":
            return check_choice(name, value, ("left", "right"))
        case "header_rows" | "shot_bits":
            return check_count(name, value)
        case "table" if not isinstance(value, str):
            raise InputError(f"table must be the name of a sheet or a variable, not {value!r}.")
        case "rows":
            return check_choice(name, value, get_args(Rows))
        case "missing":
            if value not in ("pairwise", "drop"):
                raise InputError(f"missing must be 'pairwise' or 'drop', not {value!r}. Name markers with {say('na')}.")
        case "genotypes":
            return check_choice(name, value, ("dominant", "recessive"))
        case "allele":
            return check_choice(name, value, ("A1", "A2"))
        case "skip":
            return check_count(name, value, least=0)
        case "transpose" | "header" if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}.")
        case "separator":
            mark = _SEPARATORS.get(value, value) if isinstance(value, str) else "unusable"
            if len(mark) > 1 or not mark.isascii() or mark.isalnum() or mark in ('"', "\n", "\r"):
                raise InputError(f"separator must be a punctuation mark, 'tab', 'space' or 'none', not {value!r}.")
            return mark
        case "encoding" if not isinstance(value, str):
            raise InputError(f"encoding must be a name, such as 'utf-16', not {value!r}.")
    return value


def _columns(name: str, value: Any) -> Columns:
    listed = _listed(name, value, (str, Integral), "columns, by label or by position")
    if any(isinstance(item, bool | np.bool_) for item in listed):
        raise InputError(f"{name} must name columns by label or by position, not by True and False.")
    return listed


def _values(name: str, value: Any) -> tuple[Any, ...]:
    return _listed(name, value, (str, Real, np.bool_), "values, such as 1, 'agree', '1-3' or '>=2'")


def _entries(name: str, value: Any, length: int, example: dict[str, Any]) -> list[Any]:
    """Nested dicts as tuples of their keys and the innermost value. A command gives such tuples itself."""

    def flattened(inner: Any) -> list[tuple[Any, ...]]:
        if not isinstance(inner, Mapping):
            return [(inner,)]
        return [(key, *rest) for key, deeper in inner.items() for rest in flattened(deeper)]

    entries = list(value) if isinstance(value, list | tuple) else flattened(value)
    if not all(isinstance(entry, list | tuple) and len(entry) == length for entry in entries):
        raise InputError(f"{name} must be like {say(name, example)}, not {value!r}.")
    return entries


def _all_samples(value: Any) -> int | str | tuple[Any, ...]:
    """A number, the path of a list, or the list."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 19:
        value = int(value)
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    return tuple(value) if hasattr(value, "__iter__") else check_count("all_samples", value)


def _has_one_a_row(name: str, value: Any) -> bool:
    """Whether `value` holds one value for each row, rather than naming columns.

    A list of columns has no repeats, and there is only one column of counts. Ids need not repeat, so they are told
    from columns by their number.
    """
    if isinstance(value, list | tuple | range):
        return len(value) > min(len(set(map(str, value))), _MOST_COLUMNS.get(name, len(value)))
    return hasattr(value, "__array__") and np.ndim(value) > 0


def _listed(name: str, value: Any, kinds: tuple[type, ...], what: str) -> tuple[Any, ...]:
    several = hasattr(value, "__iter__") and not isinstance(value, str | bytes | dict)
    items = tuple(value) if several else (value,)
    for item in items:
        if not isinstance(item, kinds):
            raise InputError(f"{name} must list {what}, not {item!r}.")
    return items
