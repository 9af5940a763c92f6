"""What each value in a table means. A cell's code is one byte of flags, so that a column's codes can be ORed."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.io.options import Options
from rayising.kernels.bits.tokens import MOST_TEXTS, Vocabulary, vocabulary

UP, OBSERVED, ZERO, MINUS, NUMBER, WORD, FILLED, UNKNOWN = (1 << bit for bit in range(8))

_NUMBERS = {1.0: OBSERVED | NUMBER | UP, 0.0: OBSERVED | NUMBER | ZERO, -1.0: OBSERVED | NUMBER | MINUS}
_WORDS = dict.fromkeys(("y", "yes", "yea", "t", "true"), OBSERVED | WORD | UP)
_WORDS |= dict.fromkeys(("n", "no", "nay", "f", "false"), OBSERVED | WORD)
MISSING = ("", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null")
_LONGEST_RANGE = 10_000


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
    if re.fullmatch(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|[0-9]+,00?)", text):
        return float(text.replace(",", ".")) + 0.0
    return text


def shown(value: object) -> str:
    """A value as messages and notes print it."""
    if isinstance(form := canonical(value), float):
        return f"{form:.15g}"
    text = str(value).strip()
    return "blank" if not form else repr(text if len(text) <= 30 else f"{text[:30]}...")


def _expanded(name: str, items: Iterable[Any]) -> set[float | str]:
    """The values that an option names. Text may list several with commas, and whole numbers as 1-3."""
    values = set()
    for item in items:
        for part in item.split(",") if isinstance(item, str) else [item]:
            values.add(canonical(part))
            if isinstance(part, str) and (ends := re.fullmatch(r"\s*(-?\d+)-(-?\d+)\s*", part)):
                if not 0 <= int(ends[2]) - int(ends[1]) <= _LONGEST_RANGE:
                    raise InputError(f"The range {part} in {name} must rise, by at most {_LONGEST_RANGE:,}.")
                values.update(map(float, range(int(ends[1]), int(ends[2]) + 1)))
        if isinstance(item, str) and re.search(r"[^\W\d], ", item):
            values.add(canonical(item))
    return values


class Coding:
    """The meaning of each value, and a record of those that the spins held.

    Naming a number as yes or no withdraws the usual meanings of all numbers, and likewise for the usual words, so
    that a stray 0 among 1s and 2s is refused.
    """

    def __init__(self, options: Options) -> None:
        named: dict[float | str, int] = {}
        for name, code in (("yes", OBSERVED | UP), ("no", OBSERVED), ("na", 0)):
            values = _expanded(name, getattr(options, name) or ())
            if twice := values & named.keys():
                raise InputError(f"{some(sorted(map(shown, twice)))} can be in only one of yes, no and na.")
            named |= dict.fromkeys(values, code)
        mapped = {value for value, code in named.items() if code}
        self._codes: dict[Any, int] = dict.fromkeys(MISSING, 0)
        if not any(isinstance(value, float) for value in mapped):
            self._codes.update(_NUMBERS)
        if not mapped & _WORDS.keys():
            self._codes.update(_WORDS)
        self._codes.update(named)
        self.named = named
        self.seen: dict[float | str, int] = {}
        self._spellings: dict[bytes, int] = {}
        self.vocabulary: Vocabulary | None = None
        """The cells of text that have been seen, byte for byte. It is replaced, never changed, as threads share it."""

    def code(self, value: object) -> int:
        form = canonical(value)
        return self._codes.get(form, UNKNOWN) | (0 if form == "" else FILLED)

    def learn(self, value: object) -> int:
        """The code of a value that a spin holds. The value is recorded in `seen`."""
        if not (code := self.code(value)) & UNKNOWN:
            self.seen[canonical(value)] = code
        return code

    def remember(self, spellings: Iterable[bytes], values: Iterable[str]) -> None:
        """Add to the vocabulary values that `learn` has seen, as a file spells them."""
        codes = ((raw, self.code(value)) for raw, value in zip(spellings, values, strict=True))
        known = self._spellings | {raw: code for raw, code in codes if not code & UNKNOWN}
        if len(known) <= MOST_TEXTS:
            self._spellings = known
            self.vocabulary = vocabulary(known)

    def encode_indexed(self, index: Array, values: Sequence[object]) -> Array:
        """The codes of `values[index]`, where every value is in use."""
        return np.array([self.learn(value) for value in values], np.uint8).take(index)

    def encode_numbers(self, cells: Array) -> Array:
        """The codes of an array of numbers, by one pass for each distinct value. It stops at an unknown one."""
        if cells.flags.f_contiguous and not cells.flags.c_contiguous:
            return self.encode_numbers(cells.T).T
        flat = cells.ravel()
        codes = np.zeros(flat.shape, np.uint8)
        waiting = np.ones(flat.shape, bool)
        while flat.size and waiting[at := waiting.argmax()]:
            same = flat == flat[at] if flat[at] == flat[at] else flat != flat
            code = self.learn(flat[at].item())
            codes |= same.view(np.uint8) * np.uint8(code)
            waiting ^= same
            if code & UNKNOWN:
                break
        return codes.reshape(cells.shape)

    def check(self, flags: Array, names: Sequence[object]) -> None:
        """Refuse codings that leave the meaning open. `flags` holds each spin's ORed codes."""
        if len(mixed := np.flatnonzero(flags & (NUMBER | WORD) == NUMBER | WORD)):
            raise InputError(
                f"Column {names[mixed[0]]!r} mixes numbers with words such as yes and no. If that is meant, name the "
                f"values with {say('yes')} and {say('no')}."
            )
        zero, minus = (np.flatnonzero(flags & flag) for flag in (ZERO, MINUS))
        if len(zero) and len(minus):
            raise InputError(
                f"The data mix the codings 0/1 and -1/+1: column {names[zero[0]]!r} holds 0, and column "
                f"{names[minus[0]]!r} holds -1. If one of the two marks missing cells, name it, as in {say('na', 0)}. "
                f"If both mean no, give {say('yes', 1)} and {say('no', '0,-1')}."
            )
        meanings = {code & (OBSERVED | UP) for code in self.seen.values()}
        if meanings == {OBSERVED | UP, 0} and "" in self.seen and "" not in self.named:
            raise InputError(
                f"Every cell is a yes or is missing. If a blank cell means no, give {say('no', '')}; if it is missing, "
                f"give {say('na', '')}."
            )

    def mapping(self) -> dict[str, list[str]]:
        """The values that were read as each of yes, no and missing."""
        values = sorted(self.seen, key=lambda value: (isinstance(value, str), value))
        meanings = {"yes": OBSERVED | UP, "no": OBSERVED, "missing": 0}
        return {
            name: [shown(value).strip("'") for value in values if self.seen[value] & (OBSERVED | UP) == code]
            for name, code in meanings.items()
        }

    def sentence(self) -> str:
        """The note that tells a user how the values were read."""
        readings = zip(self.mapping().values(), ("+1", "-1", "missing"), strict=True)
        return f"Values were read as: {'; '.join(f'{some(values, 8)} = {to}' for values, to in readings if values)}."
