"""The message for values that have no meaning yet, with the options that could give them one."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import some
from rayising.core.hints import say
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import Cells
from rayising.io.samples.coding import UNKNOWN, Coding
from rayising.io.samples.codings import Codings
from rayising.io.samples.columns import is_annotation_name, is_id_name, likely_option
from rayising.io.samples.doubts import non_answers
from rayising.io.samples.values import MISSING, canonical, in_order, is_whole, shown

_JUDGED_COLUMNS = 64
_MOST_ANSWERS = 12


@dataclass(frozen=True)
class Odd:
    """A column's values, the first of them that is not known, and where that stands."""

    name: object
    values: list[Any]
    value: Any
    place: str
    n_rows: int

    @classmethod
    def first_in(cls, cells: Cells, column: int, name: object, coding: Coding) -> "Odd":
        index, values = cells.distinct(column)
        row = int(np.array([coding.code(value) & UNKNOWN for value in values], bool)[index].argmax())
        return cls(name, values, values[index[row]], cells.place(row), len(index))

    @property
    def forms(self) -> set[float | str]:
        return set(map(canonical, self.values)) - set(MISSING)

    def __str__(self) -> str:
        held = some(dict.fromkeys(map(shown, in_order(self.values))), 7)
        return (
            f"Column {self.name!r} holds {held}, and {shown(self.value)} on {self.place} is not known as a yes, a no "
            "or a missing value."
        )


def naming_values(forms: set[float | str], coding: Coding) -> tuple[str, dict[str, Any]]:
    """Advice on giving these values a meaning, and one way to do so."""
    general = f"Say what the values mean with {say('yes')}, {say('no')} and {say('na')}"
    unknown = [form for form in in_order(forms) if coding.code(form) & UNKNOWN]
    if coding.given["yes"]:
        return general, {"na": unknown}
    if any(isinstance(form, str) for form in unknown):
        return f"{general}, where {say('yes', '*')} takes any text", {"yes": "*"}
    apart = non_answers(forms)
    scale = [form for form in in_order(forms) if isinstance(form, float) and form not in apart]
    example: dict[str, Any] = {"yes": f">{scale[0]:g}" if scale else ">0"}
    if scale in ([1.0, 2.0], [2.0]):
        general = "If it is coded 1/2, say which is yes"
        example = {"yes": 2, "no": 1}
    elif set(scale) <= {0.0, 1.0}:
        example = {}
    elif len(scale) > 1 and all(map(is_whole, scale)):
        example = {"yes": f">={scale[1]:g}"}
    if apart:
        example["na"] = ",".join(map(str, apart))
    if not example:
        return general, {"na": unknown}
    return f"{general}, as in {' and '.join(say(name, value) for name, value in example.items())}", example


def ask_about_values(odd: Odd, coding: Coding) -> Unsettled:
    """For a column that can only hold spins' values."""
    advice, assumed = naming_values(odd.forms, coding)
    return Unsettled(f"{odd} {advice}.", **assumed)


def ask_about_columns(cells: Cells, codings: Codings, spins: Integers, *, transposed: bool = False) -> Unsettled:
    """For these spins, whose columns hold unknown values and might be something else. It speaks of the first."""
    header = codings.header
    columns = codings.columns[spins].tolist()
    own = [codings.codings[choice] for choice in codings.choice[spins[:_JUDGED_COLUMNS]]]
    odds = [Odd.first_in(cells, at, header.names[at], coding) for at, coding in zip(columns, own, strict=False)]
    are_items = _are_items(odds, own, len(codings.columns))
    if transposed and not any(are_items) and spins[-1] > len(spins):  # Annotations would all stand at the front.
        are_items = [not is_annotation_name(odd.name) for odd in odds]
    alike = [at for at, is_item in enumerate(are_items) if is_item == are_items[0]]
    odd = odds[0]
    found = str(odd)
    if others := [repr(odds[at].name) for at in alike[1:]]:
        more = ", and further ones" if len(columns) > len(odds) else ""
        found += f" Other such columns: {some(others)}{more}."
    forms = set().union(*(odds[at].forms for at in alike)) if are_items[0] else odd.forms
    advice, assumed = naming_values(forms, own[0])
    ways = [advice]
    if own[0] is not codings.codings[0] or (not are_items[0] and own[0].given["yes"]):
        ways = [f"Say what its values mean with {say('coding', {header.spelled(columns[:1]): {'yes': '...'}})}"]
    if not transposed:
        ways += _other_uses(odd, len(columns), len(header.names))
    left_out = header.spelled(columns[at] for at in alike)
    option = None if transposed else likely_option(odd.name)
    if option or not are_items[0]:
        assumed = {option: header.spelled(columns[:1])} if option else {"exclude": left_out}
    if are_items[0] and len(columns) > len(odds):
        return Unsettled(f"{found} {'; '.join(ways)}.", **assumed)
    which = "them" if others else "it"
    return Unsettled(f"{found} {'; '.join(ways)}; or leave {which} out with {say('exclude', left_out)}.", **assumed)


def _are_items(odds: list[Odd], codings: list[Coding], n_spins: int) -> list[bool]:
    """Which columns seem to be spins whose values need a name: they share a few answers, or no others are left."""
    unknown = [
        {form for form in odd.forms if coding.code(form) & UNKNOWN} if len(odd.forms) <= _MOST_ANSWERS else set()
        for odd, coding in zip(odds, codings, strict=True)
    ]
    times = Counter(form for forms in unknown for form in forms)
    named_otherwise = [
        bool(likely_option(odd.name)) or is_id_name(odd.name) or is_annotation_name(odd.name) for odd in odds
    ]
    shared = [any(times[form] > 1 for form in forms) for forms in unknown]
    if not any(shared) and len(odds) >= min(n_spins * 0.8, _JUDGED_COLUMNS):
        shared = [True] * len(odds)
    return [is_shared and not named for is_shared, named in zip(shared, named_otherwise, strict=True)]


def _other_uses(odd: Odd, n_odd: int, width: int) -> list[str]:
    ways = []
    if is_id_name(odd.name):
        ways.append(f"if it says whose rows they are, give {say('subjects', odd.name)}")
    elif all(is_whole(form) and float(form) >= 0 for form in odd.forms):
        ways.append(f"if it counts the rows, give {say('counts', odd.name)}")
    if len(odd.values) < odd.n_rows:
        ways.append(f"if it groups them, give {say('strata', odd.name)}")
    if n_odd > 1 and width < 10:
        ways.append(f"if the table has one line a cell or an event, give {say('long')}")
    is_lone_text = [isinstance(form, str) for form in odd.forms].count(True) == 1 < len(odd.forms)
    if is_lone_text and odd.place in ("line 2", "line 3"):
        ways.append(f"if {odd.place} belongs to the header, give {say('header_rows', int(odd.place[-1]))}")
    return ways
