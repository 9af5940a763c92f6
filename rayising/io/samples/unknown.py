"""The message for values that have no meaning yet, with the options that could give them one."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from rayising.arrays import Integers
from rayising.core.errors import some
from rayising.core.hints import say
from rayising.io.questions import Unsettled
from rayising.io.samples.bit_strings import are_surely_bit_strings
from rayising.io.samples.cells import Cells
from rayising.io.samples.coding import UNKNOWN, Coding
from rayising.io.samples.codings import Codings
from rayising.io.samples.columns import is_annotation_name, is_id_name, likely_option
from rayising.io.samples.doubts import non_answers
from rayising.io.samples.values import MISSING, canonical, in_order, is_whole, shown

_JUDGED_COLUMNS = 64
_MOST_ANSWERS = 12
_WIDEST_LONG = 10
_PLINK_RAW = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")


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


def _naming_values(forms: set[float | str], coding: Coding) -> tuple[str, dict[str, Any]]:
    """Advice on giving these values a meaning, and one way to do so."""
    general = f"say what the values mean with {say('yes')}, {say('no')} and {say('na')}"
    unknown = [form for form in in_order(forms) if coding.code(form) & UNKNOWN]
    if coding.given["yes"]:
        return general, {"na": ",".join(form if isinstance(form, str) else shown(form) for form in unknown[:20])}
    if any(isinstance(form, str) for form in unknown):
        return f"{general}, where {say('yes', '*')} takes any text", {"yes": "*"}
    apart = non_answers(forms)
    scale = [form for form in in_order(forms) if isinstance(form, float) and form not in apart]
    if scale in ([1.0, 2.0], [2.0]):
        general = "if it is coded 1/2, say which is yes"
        example: dict[str, Any] = {"yes": 2, "no": 1}
    elif apart and set(scale) <= {0.0, 1.0}:
        example = {}
    elif len(scale) > 1 and is_whole(scale[0]) and scale[1] == scale[0] + 1:
        example = {"yes": f">={scale[1]:g}"}
    else:
        return f"{general}, which also take cut-offs such as '>0'", {"yes": ">0"}
    if apart:
        example["na"] = ",".join(map(str, apart))
    return f"{general}, as in {' and '.join(say(name, value) for name, value in example.items())}", example


def _asked(found: str, ways: list[str], assumed: dict[str, Any]) -> Unsettled:
    advice = "; ".join([*ways[:-1], f"or {ways[-1]}"]) if len(ways) > 1 else ways[0]
    return Unsettled(f"{found} {advice[0].upper()}{advice[1:]}.", **assumed)


def ask_about_values(odd: Odd, coding: Coding) -> Unsettled:
    """For a column that can only hold spins' values."""
    advice, assumed = _naming_values(odd.forms, coding)
    return _asked(str(odd), [advice], assumed)


def ask_about_columns(cells: Cells, codings: Codings, spins: Integers, *, transposed: bool = False) -> Unsettled:
    """For these spins, whose columns hold unknown values and might be something else.

    It speaks of the first, and of those like it: either items whose values need a name, or columns of other things.
    """
    header = codings.header
    columns = codings.columns[spins].tolist()
    own = [codings.codings[choice] for choice in codings.choice[spins[:_JUDGED_COLUMNS]]]
    odds = [Odd.first_in(cells, at, header.names[at], coding) for at, coding in zip(columns, own, strict=False)]
    for odd in odds:
        if not transposed and len(codings.columns) < 4 and are_surely_bit_strings(odd.values):
            found = f"Column {odd.name!r} holds bit strings, which are read as spins if no other column is."
            way = f"give {say('columns', odd.name)}, and {say('counts')} if another says how often each was seen"
            return _asked(found, [way], {"columns": odd.name})
    are_items = _are_items(odds, own, len(codings.columns))
    if transposed and not any(are_items) and spins[-1] > len(spins):  # Annotations would all stand at the front.
        are_items = [not is_annotation_name(odd.name) for odd in odds]
    odd = odds[0]
    option = None if transposed else likely_option(odd.name)
    alike = [0] if option else [at for at, is_item in enumerate(are_items) if is_item == are_items[0]]
    found = str(odd)
    if others := [repr(odds[at].name) for at in alike[1:]]:
        more = ", and further ones" if are_items[0] and len(columns) > len(odds) else ""
        found += f" Other such columns: {some(others)}{more}."
    left_out = header.spelled(columns[at] for at in alike)
    if tuple(header.names[:6]) == _PLINK_RAW and columns[0] < 6:
        left_out = "FID:PHENOTYPE"
    leave_out = f"leave {'them' if others else 'it'} out with {say('exclude', left_out)}"
    naming, assumed = _naming_values(set().union(*(odds[at].forms for at in alike)), own[0])
    if own[0] is not codings.codings[0]:
        return _asked(found, [f"add to the column's own values in {say('coding')}", leave_out], {"exclude": left_out})
    if are_items[0]:
        ways = [naming, *_as_header(odd)]
        return _asked(found, ways if len(columns) > len(odds) else [*ways, leave_out], assumed)
    if len(odd.forms) > _MOST_ANSWERS or len(alike) > 1:
        naming = f"say what the values mean with {say('yes')}, {say('no')} and {say('na')}"
    if own[0].given["yes"]:
        naming = f"add to {say('yes')}, {say('no')} or {say('na')}, or give a column its own with {say('coding')}"
    ways = [] if transposed else _other_uses(odd, len(alike), len(header.names))
    assumed = {option or "exclude": left_out} if len(alike) < len(codings.columns) else {}
    return _asked(found, [*ways, *_as_header(odd), naming, leave_out], assumed)


def _are_items(odds: list[Odd], codings: list[Coding], n_spins: int) -> list[bool]:
    """Which columns seem to be spins whose values need a name: they share a few answers, or no others are left."""
    unknown = [
        {form for form in odd.forms if coding.code(form) & UNKNOWN} if len(odd.forms) <= _MOST_ANSWERS else set()
        for odd, coding in zip(odds, codings, strict=True)
    ]
    times = Counter(form for forms in unknown for form in forms)
    shared = [any(times[form] > 1 for form in forms) for forms in unknown]
    may_be_long = n_spins < _WIDEST_LONG and any(isinstance(form, str) for odd in odds for form in odd.forms)
    if not any(shared) and len(odds) >= min(n_spins * 0.8, _JUDGED_COLUMNS) and not may_be_long:
        shared = [True] * len(odds)
    return [
        is_shared and not (likely_option(odd.name) or is_id_name(odd.name) or is_annotation_name(odd.name))
        for is_shared, odd in zip(shared, odds, strict=True)
    ]


def _as_header(odd: Odd) -> list[str]:
    """The advice for a lone text just below the labels."""
    is_lone_text = sum(isinstance(form, str) for form in odd.forms) == 1 < len(odd.forms)
    if is_lone_text and isinstance(canonical(odd.value), str) and odd.place in ("line 2", "line 3"):
        return [f"if {odd.place} belongs to the header, give {say('header_rows', int(odd.place[-1]))}"]
    return []


def _other_uses(odd: Odd, n_odd: int, width: int) -> list[str]:
    ways = []
    if n_odd > 1 and width < _WIDEST_LONG and len(odd.values) < odd.n_rows:
        ways.append(
            f"if the table has one line a cell, name its columns as in {say('long', 'SAMPLE,SPIN,VALUE')}, without a "
            "value if each line is an event"
        )
    if is_id_name(odd.name):
        ways.append(f"if it says whose rows they are, give {say('subjects', odd.name)}")
    elif likely_option(odd.name) in ("counts", None) and all(is_whole(form) and float(form) >= 0 for form in odd.forms):
        ways.append(f"if it counts the rows, give {say('counts', odd.name)}")
    if len(odd.values) < odd.n_rows:
        ways.append(f"if it groups the rows, give {say('strata', odd.name)}")
    return ways
