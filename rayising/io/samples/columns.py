"""Which columns a user means, and which of them are spins."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.io.options import Columns, Options

_NOT_SPINS = {
    "counts": r"(num_?)?occurrences|counts?|freq|frequency",
    "strata": r"group|stratum|strata",
    "exclude": r"id|index|weights?",
}
"""Names under which a column of 0s and 1s is probably not a spin, and the option that probably applies."""


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        places.setdefault(name, []).append(position)
    return places


@dataclass(frozen=True)
class Header:
    """A table's column names, or a range if it has none. `row_names` are the columns that label its rows."""

    names: Sequence[object]
    row_names: tuple[int, ...] = ()

    @property
    def labelled(self) -> bool:
        return not isinstance(self.names, range)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        return _positions(map(str, self.names))

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return _positions(str(name).casefold() for name in self.names)

    def find(self, option: str, wanted: Columns) -> list[int]:
        """The positions of the wanted columns, each once.

        A number is a position. Text is a label, or failing that a position, a range, or a list with commas.
        """
        found: list[int] = []
        for item in wanted:
            whole = not isinstance(item, str) or item in self._places
            for part in [item] if whole else [part.strip() for part in str(item).split(",")]:
                found += self._span(option, part)
        return list(dict.fromkeys(found))

    def _span(self, option: str, item: int | str) -> range:
        ends: Sequence[int | str] = [item]
        if isinstance(item, str) and item not in self._places:
            if numbers := re.fullmatch(r"(\d+)-(\d+)|@(\d+)(?:-(\d+))?", item):
                ends = [int(end) for end in numbers.groups() if end]
            elif item.count(":") == 1:
                start, stop = item.split(":")
                return self._between(option, item, start or 0, stop or -1)
        numbered = [end for end in ends if not isinstance(end, str) and self.labelled and str(item)[:1] != "@"]
        if any(self._places.get(str(end), [end]) != [end] for end in numbered):
            as_labels = ":".join(map(str, ends))
            raise InputError(
                f"{option} names {item}, but the labels are numbers too. Write {as_labels!r}, as text, for labels, or "
                f"'@{item}' for positions."
            )
        return self._between(option, item, ends[0], ends[-1])

    def _between(self, option: str, item: int | str, start: int | str, stop: int | str) -> range:
        first = self._one(option, start)
        last = self._one(option, stop)
        if first > last:
            raise InputError(f"The range {item} in {option} runs backwards.")
        return range(first, last + 1)

    def _one(self, option: str, item: int | str) -> int:
        if isinstance(item, str) and (places := self._places.get(item) or self._folded.get(item.casefold())):
            if len(places) > 1:
                raise InputError(f"{option} names {item!r}, as do columns {some(places)}. Give a position instead.")
            return places[0]
        if isinstance(item, str) and not re.fullmatch(r"-?[0-9]+", item):
            if not self.labelled:
                raise InputError(f"{option} names {item!r}, but the columns have no labels. Give a position, from 0.")
            close = difflib.get_close_matches(item, list(self._places)[:5000], 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"They are {some(map(repr, self.names), 8)}."
            raise InputError(f"{option} names {item!r}, which is not one of the columns. {advice}")
        if not -len(self.names) <= int(item) < len(self.names):
            raise InputError(f"{option} names position {item}, but the columns run from 0 to {len(self.names) - 1}.")
        return int(item) % len(self.names)

    def named(self, option: str, options: Options) -> list[int]:
        """The columns that an option names; none if it is absent or holds one value a row."""
        wanted = getattr(options, option)
        return self.find(option, wanted) if isinstance(wanted, tuple) else []

    def spins(self, options: Options, taken: Iterable[int]) -> Integers:
        """The columns that are spins, in order, leaving out those `taken` for another use."""
        left_out = {*self.named("exclude", options), *taken}
        if options.columns is None:
            left_out.update(self.row_names)
        chosen = range(len(self.names)) if options.columns is None else self.named("columns", options)
        spins = [column for column in chosen if column not in left_out]
        if not spins:
            raise InputError("The data have no columns left to read as spins.")
        return np.array(spins, np.int64)

    def check_spin_names(self, spins: Integers) -> None:
        """Refuse binary columns whose names say that they are something else."""
        pattern = re.compile("|".join(f"(?P<{option}>{names})" for option, names in _NOT_SPINS.items()), re.IGNORECASE)
        for name in map(self.names.__getitem__, spins.tolist() if self.labelled else ()):
            if found := pattern.fullmatch(str(name)):
                ways = " or ".join(say(option, name) for option in dict.fromkeys((str(found.lastgroup), "exclude")))
                raise InputError(
                    f"By its name, column {name!r} is not a spin. Give {ways}; or, if it is one, take every column "
                    f"with {say('columns', ':')}."
                )
