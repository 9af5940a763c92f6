"""What each value in a table means. A cell's code is one byte of flags, so that a column's codes can be ORed."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, some
from rayising.io.samples.values import MISSING, Labelled, Values, canonical, in_order, is_whole, shown
from rayising.kernels.bits.tokens import MOST_TEXTS, Vocabulary, vocabulary

UP, OBSERVED, ZERO, MINUS, NUMBER, WORD, FILLED, UNKNOWN = (1 << bit for bit in range(8))
YES = OBSERVED | UP
NO = OBSERVED
MEANINGS = {"yes": YES, "no": NO, "missing": 0}

_OPTIONS = {"yes": YES, "no": NO, "na": 0}
_NUMBERS = {1.0: YES | NUMBER, 0.0: NO | NUMBER | ZERO, -1.0: NO | NUMBER | MINUS}
_WORDS = dict.fromkeys(("y", "yes", "yea", "t", "true"), YES | WORD)
_WORDS |= dict.fromkeys(("n", "no", "nay", "f", "false"), NO | WORD)
_LARGEST_RECORDED = 999
_QUALTRICS = '{"importid"'


class Coding:
    """The meaning of each value, and a record of those that the spins held.

    Naming a number as yes or no withdraws the usual meanings of all numbers, and likewise for the usual words, so
    that a stray 0 among 1s and 2s is refused. A value that is named outranks a cut-off, and a cut-off outranks "*".
    """

    def __init__(
        self, yes: Sequence[Any] = (), no: Sequence[Any] = (), na: Sequence[Any] = (), *, first: Iterable[str] = ()
    ) -> None:
        """The options in `first` win where another names the same value."""
        self.given = {"yes": yes, "no": no, "na": na}
        sides = {code: Values.named(name, self.given[name]) for name, code in _OPTIONS.items()}
        self._first = tuple(first)
        winning = [_OPTIONS[name] for name in first]
        self.named = _listed({code: values for code, values in sides.items() if code not in winning})
        self.named |= _listed({code: sides[code] for code in winning})
        _check_cut_offs(sides[YES], sides[NO])
        self.cut_offs = [(cut_off, code) for code, values in sides.items() for cut_off in values.cut_offs]
        self.other_values = next((code for code in (YES, NO) if sides[code].any_other), UNKNOWN)
        self._other_numbers = self.other_values
        for code, opposite in ((YES, NO), (NO, YES)):
            if sides[code].cut_offs and not sides[opposite].has_numbers:
                self._other_numbers = opposite
        self._codes: dict[Any, int] = dict.fromkeys(MISSING, 0) | _usual(sides[YES], sides[NO]) | self.named
        self.seen: dict[float | str, int] = {}
        self.seen_labels: dict[tuple[float, str], int] = {}
        self._seen_others: set[int] = set()
        self._spellings: dict[bytes, int] = {}
        self.vocabulary: Vocabulary | None = None
        """The cells of text that have been seen, byte for byte. It is replaced, never changed, as threads share it."""

    def overridden(self, own: dict[str, Sequence[Any]]) -> Self:
        """The coding of columns that have these options of their own. Their yes or no replaces both of ours."""
        inherited = ["na"] if own.keys() & {"yes", "no"} else ["yes", "no"]
        return type(self)(**{name: self.given[name] for name in inherited} | own, first=own)

    def afresh(self) -> Self:
        """The same coding, with nothing seen yet."""
        return type(self)(**self.given, first=self._first)

    @property
    def is_open_ended(self) -> bool:
        """Whether it gives a meaning to values that nobody listed."""
        return bool(self.cut_offs) or self.other_values != UNKNOWN

    @property
    def has_two_kinds_of_no(self) -> bool:
        """Whether blanks were read as no beside cells that said so themselves."""
        return self.seen.get("") == NO and any(code & YES == NO and code & FILLED for code in self.seen.values())

    def code(self, value: object, *, wildcard: bool = True) -> int:
        """A value's code. Without `wildcard`, text that only "*" would take is unknown."""
        form = canonical(value)
        code = self._codes.get(form)
        if code is None and isinstance(form, float):
            code = next((code for cut_off, code in self.cut_offs[::-1] if cut_off.holds(form)), self._other_numbers)
        elif code is None:
            code = self.other_values if wildcard and not str(form).startswith(_QUALTRICS) else UNKNOWN
        if isinstance(value, Labelled):
            code = self._by_label(canonical(value.label), code)
        return code | (0 if form == "" else FILLED)

    def _by_label(self, label: float | str, by_number: int) -> int:
        """What the user named comes first, and then a label such as "No", since 1 may stand for it."""
        if label in self.named:
            return self.named[label]
        word = self._codes.get(label, 0)
        if not (word & WORD and by_number & (NUMBER | UNKNOWN)):
            return by_number
        return word & YES if word & YES == by_number & YES else word

    def learn(self, value: object) -> int:
        """The code of a value that a spin holds. The value is recorded, unless it is one of endlessly many."""
        if (code := self.code(value)) & UNKNOWN:
            return code
        form = canonical(value)
        if isinstance(value, Labelled):
            self.seen_labels[float(value), shown(value)] = code
        elif form in self._codes or (is_whole(form) and abs(float(form)) <= _LARGEST_RECORDED):
            self.seen[form] = code
        else:
            self._seen_others.add(code & YES)
        return code

    def remember(self, spellings: Iterable[bytes], values: Sequence[str]) -> None:
        """Add to the vocabulary values that `learn` has seen, as a file spells them."""
        if len(values) > MOST_TEXTS:
            return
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
        if self.is_open_ended and cells.dtype != bool:
            return self._encode_many(flat).reshape(cells.shape)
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

    def _encode_many(self, numbers: Array) -> Array:
        """By one pass for each cut-off, since measurements may all differ. Only the few recorded ones go singly."""
        codes = np.full(len(numbers), self._other_numbers | FILLED, np.uint8)
        for cut_off, code in self.cut_offs:
            codes[cut_off.holds(numbers)] = code | FILLED
        recorded = (np.abs(numbers) <= _LARGEST_RECORDED) & (numbers == np.floor(numbers))
        recorded |= (numbers != numbers) | np.isin(numbers, [form for form in self._codes if isinstance(form, float)])
        self._seen_others.update((np.unique(codes[~recorded]) & YES).tolist())
        values, index = np.unique(numbers[recorded], return_inverse=True)
        codes[recorded] = self.encode_indexed(index, values.tolist())
        return codes

    def mapping(self) -> dict[str, list[str]]:
        """The values that were read as each of yes, no and missing."""
        seen = [(shown(value).strip("'"), self.seen[value]) for value in in_order(self.seen)]
        seen += [(text, code) for (_, text), code in sorted(self.seen_labels.items())]
        seen += [("other values", code) for code in self._seen_others]
        return {name: [text for text, code in seen if code & YES == meaning] for name, meaning in MEANINGS.items()}

    def sentence(self) -> str:
        """How the values were read, for a note."""
        readings = zip(self.mapping().values(), ("+1", "-1", "missing"), strict=True)
        return "; ".join(f"{some(values, 8)} = {to}" for values, to in readings if values)


def _listed(sides: dict[int, Values]) -> dict[float | str, int]:
    named: dict[float | str, int] = {}
    for code, values in sides.items():
        if twice := values.listed & named.keys():
            raise InputError(f"{some(sorted(map(shown, twice)))} can be in only one of yes, no and na.")
        named |= dict.fromkeys(values.listed, code)
    return named


def _usual(yes: Values, no: Values) -> dict[Any, int]:
    """The meanings that need no option, less those that the options withdraw."""
    for wild, other in ((yes, no), (no, yes)):
        if wild.any_other and other.listed - set(MISSING):
            return {}
    usual: dict[Any, int] = {}
    if not (yes.has_numbers or no.has_numbers):
        usual.update(_NUMBERS)
    if not (yes.listed | no.listed) & _WORDS.keys():
        usual.update(_WORDS)
    return usual


def _check_cut_offs(yes: Values, no: Values) -> None:
    for _, bound in yes.cut_offs + no.cut_offs:
        for number in (bound, math.nextafter(bound, math.inf), math.nextafter(bound, -math.inf)):
            if all(any(cut_off.holds(number) for cut_off in side.cut_offs) for side in (yes, no)):
                raise InputError(f"The cut-offs of yes and no overlap near {bound:g}.")
