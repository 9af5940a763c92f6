"""Tables that could be read, but perhaps not as they were meant."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.data.constants import counts_of, may_be_tick_boxes
from rayising.data.samples import Samples
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import MINUS, NUMBER, WORD, ZERO, Coding
from rayising.io.samples.codings import Codings
from rayising.io.samples.values import MISSING, canonical, in_order, is_whole, shown

_NON_ANSWERS = {7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, -1, -7, -8, -9, -77, -88, -99, -999}
_TOTALS = ("total", "totals", "total:", "grand total", "sum", "mean", "average")


def check_meaning(samples: Samples, flags: Array, codings: Codings, table: Table) -> None:
    """Refuse codings that leave the meaning open. `flags` holds each spin's ORed codes."""
    for coding, spins in codings:
        _check_mixing(flags[spins], codings.subset(spins))
        _check_non_answers(coding, codings.subset(spins))
    if samples.has_missing and not table.marks_missing:
        _check_tick_boxes(samples, codings)


def _answer(codings: Codings, coding: Coding, everywhere: bool, **values: Any) -> tuple[str, dict[str, Any]]:
    """The options that add these values to a coding, as text and as they are: for all columns, or for these."""
    if everywhere and coding is codings.codings[0]:
        values = {name: ",".join([*map(str, coding.given[name]), added]) for name, added in values.items()}
        return " ".join(say(name, value) for name, value in values.items()), values
    if "no" in values and coding.given["yes"]:
        values = {"yes": ",".join(map(str, coding.given["yes"]))} | values
    own = {codings.header.spelled(codings.columns.tolist()): values}
    return say("coding", own), {"coding": own}


def _check_mixing(flags: Array, codings: Codings) -> None:
    def name(spins: Array) -> object:
        return codings.header.names[codings.columns[spins[0]]]

    if len(mixed := np.flatnonzero(flags & (NUMBER | WORD) == NUMBER | WORD)):
        raise InputError(
            f"Column {name(mixed)!r} mixes numbers with words such as yes and no. If that is meant, name the "
            f"values with {say('yes')} and {say('no')}."
        )
    zero, minus = (np.flatnonzero(flags & flag) for flag in (ZERO, MINUS))
    if len(zero) and len(minus):
        raise Unsettled(
            f"The data mix the codings 0/1 and -1/+1: column {name(zero)!r} holds 0, and column {name(minus)!r} "
            f"holds -1. If one of the two marks missing cells, name it, as in {say('na', 0)}. If both mean no, give "
            f"{say('yes', 1)} and {say('no', '0,-1')}.",
            na=0,
        )


def non_answers(values: Iterable[object]) -> list[int]:
    """The customary codes of "refused" and "don't know" among these numbers, if they stand apart from the scale."""
    numbers = sorted({int(value) for value in values if isinstance(value, float) and is_whole(value)})
    scale = [number for number in numbers if number not in _NON_ANSWERS]
    if len(scale) < 2 or scale[1] != scale[0] + 1:
        return []
    top = scale[0]
    while top + 1 in numbers:
        top += 1
    end = min((number for number in scale if number > top), default=np.inf)
    return [number for number in numbers if number < scale[0] or top < number < end - 1]


def _check_non_answers(coding: Coding, codings: Codings) -> None:
    """A cut-off would read 7, 9 or -9 as an answer."""
    if not coding.cut_offs or coding.given["na"]:
        return
    apart = non_answers([*coding.seen, *(number for number, _ in coding.seen_labels)])
    if apart := [number for number in apart if number not in coding.named]:
        typed, assumed = _answer(codings, coding, True, na=",".join(map(str, apart)))
        as_answers, _ = _answer(codings, coding, True, na="")
        raise Unsettled(
            f"The cut-off would read {some(apart)} as answers, but they stand apart from the other values. If they "
            f"mean that there is none, give {typed}; if they are answers, give {as_answers}.",
            **assumed,
        )


def _check_tick_boxes(samples: Samples, codings: Codings) -> None:
    """A column of ticks and blanks would be constant if its blanks were read as missing."""
    ones, total = counts_of(samples)
    suspected = may_be_tick_boxes(samples)
    for coding, spins in codings:
        markers = in_order(set(MISSING) & coding.seen.keys() - coding.named.keys() - {"?"})
        if not markers or any(coding.named.get(marker) == 0 for marker in MISSING):
            continue
        incomplete = spins[total[spins] < samples.n_samples]
        doubtful = spins[suspected[spins]]
        if "" in markers and ones.any() and (ones == total).all():
            doubtful = incomplete
        if not len(doubtful):
            continue
        everywhere = bool((ones[incomplete] == total[incomplete]).all())
        boxes = codings.subset(doubtful)
        names = some(repr(codings.header.names[column]) for column in boxes.columns)
        as_no, assumed = _answer(boxes, coding, everywhere, no=",".join(markers))
        as_missing, _ = _answer(boxes, coding, True, na=markers[0])
        nothing = " or ".join(map(shown, markers))
        raise Unsettled(
            f"Every cell of {names} is a yes or is {nothing}. If a {nothing} cell means no there, as in a tick box, "
            f"give {as_no}; if it is missing, give {as_missing}.",
            **assumed,
        )


def check_no_total_row(cells: Cells) -> None:
    """A cut-off would read the sums that end a spreadsheet as one more sample."""
    if len(cells):
        last = cells.take(np.array([len(cells) - 1]))
        if canonical(name := last.distinct(0)[1][0]) in _TOTALS:
            raise InputError(f"By its name, {shown(name)} on {last.place(0)} is not a sample. Remove or rename it.")


def lists_patterns(samples: Samples) -> bool:
    """Whether no row repeats, though ten pairs of independent rows should agree: the mark of a frequency table."""
    if samples.has_missing or samples.n_spins > 40 or samples.n_samples > min(2**samples.n_spins, 2**20):
        return False
    share = counts_of(samples)[0] / samples.n_samples
    expected = samples.n_samples * (samples.n_samples - 1) / 2 * np.prod(share**2 + (1 - share) ** 2)
    if expected < 10:
        return False
    patterns = (samples.to_numpy() > 0) @ (1 << np.arange(samples.n_spins))
    return len(np.unique(patterns)) == samples.n_samples
