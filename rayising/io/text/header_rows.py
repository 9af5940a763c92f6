"""Headers of more than one row, such as a survey tool writes: labels, and below them the questions' text."""

from typing import Literal

from rayising.core.hints import say
from rayising.io.questions import Unsettled
from rayising.io.samples.coding import UNKNOWN
from rayising.io.samples.codings import AnyCoding
from rayising.io.samples.values import canonical
from rayising.io.text.records import JUDGED_COLUMNS, Record, column_of

_MOST_ROWS = 4
_QUALTRICS = '{"ImportId"'


def count_header_rows(rows: list[Record], width: int, coding: AnyCoding, skipped: int) -> int:
    """The rows in the header, if the first row is one. A row that could also be a sample is asked about."""
    for at, row in enumerate(rows[1:_MOST_ROWS], 1):
        if any(cell.startswith(_QUALTRICS) for cell in row.cells):
            return at + 1
    n_text_rows = 0
    while n_text_rows < min(_MOST_ROWS, len(rows) - 1) and _is_text(rows[n_text_rows], coding):
        n_text_rows += 1
    for count in range(n_text_rows, 1, -1):
        if any(len(row.cells) != width for row in rows[1:count]):
            continue
        verdicts = [_judged(row, rows[count:], coding) for row in rows[1:count]]
        if _names_the_index(rows[0], rows[count - 1]) and set(verdicts[:-1]) == {"header"}:
            return count
        if "sample" in verdicts:
            continue
        if "either" in verdicts:
            raise Unsettled(
                f"Line {skipped + rows[count - 1].line + 1} could belong to the header or be a sample. Give "
                f"{say('header_rows', count)} or {say('header_rows', 1)}.",
                header_rows=count,
            )
        return count
    return 1


def _is_value(cell: str, coding: AnyCoding) -> bool:
    return not coding.code(cell) & UNKNOWN or isinstance(canonical(cell), float)


def _is_text(row: Record, coding: AnyCoding) -> bool:
    """Whether a row holds text, and no number or answer."""
    cells = [cell for cell in row.cells[:JUDGED_COLUMNS] if cell]
    return bool(cells) and not any(_is_value(cell, coding) for cell in cells)


def _names_the_index(top: Record, row: Record) -> bool:
    """pandas ends a header of several rows with the name of the index, alone on its line."""
    return top.cells[0] == "" and row.n_filled == 1 and row.cells[0] != ""


def _judged(row: Record, body: list[Record], coding: AnyCoding) -> Literal["header", "sample", "either"]:
    """What a row of text is, by the columns below it that hold only values, or under "*" only a few answers."""
    over_values = []
    over_answers = []
    shares_an_answer = False
    lacks_an_id = False
    for column, cell in enumerate(row.cells[:JUDGED_COLUMNS]):
        below = [other for other in column_of(body, column) if other]
        shares_an_answer |= cell in below
        lacks_an_id |= not cell and len(set(below)) == len(body) > 4
        if below and all(_is_value(other, coding) for other in set(below)):
            over_values.append(cell)
        elif coding.takes_any_text and 0 < 2 * len(set(below)) <= len(below):
            over_answers.append(cell)
    if shares_an_answer:  # SurveyMonkey's second row names the options, as the ticked cells below it do.
        return "either" if lacks_an_id else "sample"
    if len(over_values) > 1 and all(over_values):
        return "header"
    is_partly_filled = any(over_values) and not all(over_values)
    return "either" if is_partly_filled or (over_answers and all(over_answers)) else "sample"
