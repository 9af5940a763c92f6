"""Which columns a user means, and which of them are spins."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.io.options import Columns, Options
from rayising.io.questions import Unsettled

_NOT_SPINS = {
    "counts": r"(num_?)?occurrences|counts?|freq|frequency",
    "strata": r"group|stratum|strata",
    "exclude": r"id|index|weights?",
}
"""Names under which a column of 0s and 1s is probably not a spin, and the option that probably applies."""
_NOT_SPIN = re.compile("|".join(f"(?P<{option}>{names})" for option, names in _NOT_SPINS.items()), re.IGNORECASE)
_WHO = "subject|subj|participant|person|patient|respondent|individual|family|household"
_WHOSE_ID = "sub|usubj|part|pat|resp|ind|fam|hh|user|student|child|twin|pair|animal|mouse|worker|record|[pifsu]"
_ID_NAME = re.compile(rf"id|seqn|({_WHO})([ _.-]?(id|no|nr|num|number|code))?|({_WHOSE_ID})[ _.-]?id", re.IGNORECASE)

_ANNOTATION = re.compile(
    r"annotation|product|description|function|chr(om)?|start|end|length|(non-unique )?gene[ _.]?name"
    r"|no\. (isolates|sequences)|avg sequences per isolate|(genome|accessory) fragment"
    r"|(accessory )?order with(in)? fragment|qc|(min|max|avg) group size nuc",
    re.IGNORECASE,
)


def is_annotation_name(name: object) -> bool:
    """Whether a column of a transposed table is named like one that describes the spins, as in Roary's."""
    return _ANNOTATION.fullmatch(str(name).strip()) is not None


def is_id_name(name: object) -> bool:
    return _ID_NAME.fullmatch(str(name).strip()) is not None


def likely_option(name: object) -> str | None:
    """The option that probably applies to a column of this name, if it is not a spin's."""
    found = _NOT_SPIN.fullmatch(str(name))
    return found.lastgroup if found else None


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
    hint: str = ""
    """What to add to the message for a label that is not there."""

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

        A number is a position. Text is a label, or failing that a position, a range, a pattern or a list with commas.
        """
        found: list[int] = []
        for item in wanted:
            whole = not isinstance(item, str) or item in self._places
            for part in [item] if whole else [part.strip() for part in str(item).split(",")]:
                is_pattern = isinstance(part, str) and "*" in part and part not in self._places
                found += self._matching(option, str(part)) if is_pattern else self._span(option, part)
        return list(dict.fromkeys(found))

    def _matching(self, option: str, pattern: str) -> list[int]:
        """The columns whose labels fit a pattern in which * stands for any text. Letter case is tried first."""
        literal = re.sub(r"[?\[]", r"[\g<0>]", pattern)
        for spelled in (str, str.casefold):
            if found := [at for at, name in enumerate(self.names) if fnmatchcase(spelled(str(name)), spelled(literal))]:
                return found
        raise InputError(
            f"{option} names {pattern!r}, which fits no column. They are {some(map(repr, self.names), 8)}."
        )

    def has_labels(self, item: int | str) -> bool:
        """Whether an item of an option names columns here by their labels, and not by position."""
        if not (self.labelled and isinstance(item, str)) or re.fullmatch(r"@?-?\d+(-\d+)?|-?\d*:-?\d*", item):
            return False
        try:
            return bool(self.find("", (item,)))
        except InputError:
            return False

    def spelled(self, columns: Iterable[int]) -> str:
        """Text that names just these columns, with ranges for neighbours."""
        parts = []
        for _, pairs in groupby(enumerate(sorted(columns)), lambda pair: pair[1] - pair[0]):
            run = [column for _, column in pairs]
            ends = run if len(run) < 3 else [run[0], run[-1]]
            if not self.labelled:
                parts.append(("," if ends is run else "-").join(map(str, ends)))
            elif all(map(self._is_plain, ends)):
                parts.append(("," if ends is run else ":").join(str(self.names[end]) for end in ends))
            else:
                parts.append(f"@{run[0]}" if len(run) == 1 else f"@{run[0]}-{run[-1]}")
        return ",".join(parts)

    def _is_plain(self, column: int) -> bool:
        name = str(self.names[column])
        fits_a_list = name.isprintable() and name == name.strip() and re.fullmatch(r"[^,:]{1,60}", name)
        return bool(fits_a_list) and len(self._places[name]) == 1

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
                raise InputError(
                    f"{option} names {item!r}, but the columns have no labels. Give a position, from 0.{self.hint}"
                )
            close = difflib.get_close_matches(item, list(self._places)[:5000], 1)
            advice = f"Did you mean {close[0]!r}?" if close else f"They are {some(map(repr, self.names), 8)}."
            raise InputError(f"{option} names {item!r}, which is not one of the columns. {advice}{self.hint}")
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
            left_out.update(column for wanted, _ in options.where or () for column in self.find("where", wanted))
        chosen = range(len(self.names)) if options.columns is None else self.named("columns", options)
        spins = [column for column in chosen if column not in left_out]
        if not spins:
            raise InputError("The data have no columns left to read as spins.")
        return np.array(spins, np.int64)

    def check_spin_names(self, spins: Integers, open_ended: Iterable[int] = ()) -> None:
        """Refuse binary columns whose names say that they are something else. A cut-off makes even ids binary."""
        if not self.labelled:
            return
        ids = {column for column in open_ended if is_id_name(self.names[column])}
        for column in spins.tolist():
            name = self.names[column]
            if option := likely_option(name) or (column in ids and "exclude"):
                ways = " or ".join(say(way, name) for way in dict.fromkeys((option, "exclude")))
                raise Unsettled(
                    f"By its name, column {name!r} is not a spin. Give {ways}; or, if it is one, take every column "
                    f"with {say('columns', ':')}.",
                    **{option: name},
                )
