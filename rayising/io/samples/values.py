"""The values in cells, and the ways in which an option names them."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple, Self

from rayising.core.errors import InputError

MISSING = ("", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null")
_LONGEST_RANGE = 10_000
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, ">": operator.gt, "<": operator.lt}
_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|[0-9]+,00?)")


class Labelled(float):
    """A number with a value label, as SPSS and Stata keep them."""

    label: str

    def __new__(cls, number: float, label: str) -> Self:
        value = super().__new__(cls, number)
        value.label = label
        return value


def canonical(value: object) -> float | str:
    """One form for all spellings of a value: a float for a number, and otherwise trimmed lower-case text."""
    if value is None:
        return ""
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value) if value == value else "nan"
    return _canonical(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


@lru_cache(maxsize=4096)
def _canonical(raw: str) -> float | str:
    text = raw.strip().strip('"').strip().casefold().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) + 0.0 if _NUMBER.fullmatch(text) else text


def is_whole(form: object) -> bool:
    return isinstance(form, float) and form.is_integer()


def shown(value: object) -> str:
    """A value as messages and notes print it."""
    if isinstance(value, Labelled):
        return f"{value:.15g} ({shown(value.label)})"
    if isinstance(form := canonical(value), float):
        return f"{form:.15g}"
    text = str(value).strip()
    return "blank" if not form else repr(text if len(text) <= 30 else f"{text[:30]}...")


def in_order(values: Iterable[Any]) -> list[Any]:
    """Numbers as they rise, and then text."""
    return sorted(values, key=lambda value: (isinstance(form := canonical(value), str), form))


class CutOff(NamedTuple):
    """A comparison such as >=2."""

    sign: str
    bound: float

    def holds(self, numbers: Any) -> Any:
        return _COMPARISONS[self.sign](numbers, self.bound)


@dataclass(frozen=True)
class Values:
    """What an option names: single values, cut-offs, and with "*" any other value that is not missing."""

    listed: frozenset[float | str] = frozenset()
    cut_offs: tuple[CutOff, ...] = ()
    any_other: bool = False

    @classmethod
    def named(cls, option: str, items: Iterable[Any]) -> Self:
        """Text may list several values with commas, and whole numbers as 1-3."""
        listed = set()
        cut_offs = []
        for item in items:
            for part in item.split(",") if isinstance(item, str) else [item]:
                listed.add(form := canonical(part))
                if not isinstance(form, str):
                    continue
                if ends := re.fullmatch(r"(-?\d{1,18})-(-?\d{1,18})", form):
                    if not 0 <= int(ends[2]) - int(ends[1]) <= _LONGEST_RANGE:
                        raise InputError(f"The range {part} in {option} must rise, by at most {_LONGEST_RANGE:,}.")
                    listed.update(map(float, range(int(ends[1]), int(ends[2]) + 1)))
                if (cut := re.fullmatch(r"([<>]=?|!=)(.+)", form)) and isinstance(bound := canonical(cut[2]), float):
                    cut_offs.append(CutOff(cut[1], bound))
            if isinstance(item, str) and re.search(r"[^\W\d], ", item):
                listed.add(canonical(item))
        return cls(frozenset(listed), tuple(cut_offs), "*" in listed)

    @property
    def has_numbers(self) -> bool:
        return bool(self.cut_offs) or any(isinstance(form, float) for form in self.listed)

    def __contains__(self, value: object) -> bool:
        form = canonical(value)
        if form in self.listed or (isinstance(value, Labelled) and canonical(value.label) in self.listed):
            return True
        if isinstance(form, float) and any(cut_off.holds(form) for cut_off in self.cut_offs):
            return True
        return self.any_other and form not in MISSING
