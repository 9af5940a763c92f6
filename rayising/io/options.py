"""The options for reading samples, checked once."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self, TypeAlias, get_args

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, check_choice, check_count, check_names
from rayising.core.hints import say
from rayising.core.rows import Rows

Columns: TypeAlias = tuple[int | str, ...]

TEXT_ONLY = ("header", "separator", "skip", "encoding")
PLINK_ONLY = ("genotypes", "allele")
TABLES_ONLY = ("counts", "yes", "no", "na", "long", "transpose")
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
    long: Columns | None = None
    transpose: bool | None = None
    header: bool | None = None
    separator: str | None = None
    skip: int | None = None
    encoding: str | None = None
    genotypes: str | None = None
    allele: str | None = None

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        check_names(given, [field.name for field in fields(cls)])
        return cls(**{name: _checked(name, value) for name, value in given.items() if value is not None})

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
            listed = _listed(name, value, (str, Integral), "columns, by label or by position")
            if any(isinstance(item, bool | np.bool_) for item in listed):
                raise InputError(f"{name} must name columns by label or by position, not by True and False.")
            return listed if listed or name == "columns" else None
        case "yes" | "no" | "na":
            return _listed(name, value, (str, Real, np.bool_), "values, such as 1, 'agree' or '1-3'") or None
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
