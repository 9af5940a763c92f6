"""The layout of a text file or a sheet, from its first rows: titles, header and row names."""

from collections.abc import Sequence
from typing import NamedTuple

from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.io.options import Options
from rayising.io.questions import Unsettled
from rayising.io.samples.bit_strings import are_surely_bit_strings
from rayising.io.samples.coding import NO, NUMBER, OBSERVED, UNKNOWN, WORD, YES
from rayising.io.samples.codings import AnyCoding
from rayising.io.samples.columns import Header
from rayising.io.samples.values import canonical
from rayising.io.tables import from_text
from rayising.io.text.header_rows import count_header_rows
from rayising.io.text.records import JUDGED_COLUMNS, Record, column_of, usual_width

JUDGED_ROWS = 200


class Layout(NamedTuple):
    """`first_line` is the index of the line on which the data start."""

    header: Header
    first_line: int
    keeps_blank_rows: bool
    notes: tuple[str, ...]


def find_layout(head: list[Record], separator: str, coding: AnyCoding, options: Options, skipped: int) -> Layout:
    """`skipped` lines came before the first of `head`."""
    if options.header is False and options.header_rows:
        raise InputError(f"{say('header_rows')} contradicts {say('header', False)}.")
    rows = [row for row in head if row.n_filled]
    if options.header_rows and rows:  # No row of a header is a title, however few of its cells are filled.
        titles: list[Record] = []
        width = usual_width(rows)
    else:
        titles, rows, width = _below_titles(rows, separator, coding, options)
    notes = [f"Line {skipped + row.line + 1} was skipped as a title." for row in titles if row.cells[0][:1] != "#"][:3]
    n_header_rows = options.header_rows or 0
    if not n_header_rows and (options.header or (separator and options.header is None)):
        n_header_rows = count_header_rows(rows, width, coding, skipped) if separator else 1
        if n_header_rows == 1 and not (options.header or _has_header(rows, width, coding)):
            n_header_rows = 0
    body = rows[n_header_rows:]
    names: Sequence[object] = range(width)
    if n_header_rows:
        names = _names([rows[0], *body], width, coding, skipped)
    keep_blank = bool(coding.code("") & OBSERVED) and not options.long and not _has_a_cell_in_every_row(body, coding)
    if keep_blank and (n_header_rows or not titles):
        body = [row for row in head if not n_header_rows or row.line > rows[:n_header_rows][-1].line]
    if not body:
        raise InputError("The data have no rows.")
    if n_header_rows > 1:
        notes.append(f"The header has {n_header_rows} rows, and the first of them gave the labels.")
    unnamed = names[0] == "" or (options.transpose and _names_spins(column_of(body, 0), n_header_rows > 0, coding))
    row_names = (0,) if unnamed and _labels_rows(body, coding) else ()
    hint = ""
    if skipped:
        instead = say("header_rows", skipped + n_header_rows)
        hint = f" If the labels are on the first line, give {instead} in place of {say('skip')}."
    return Layout(Header(names, row_names, hint), body[0].line, keep_blank, tuple(notes))


def _has_a_cell_in_every_row(rows: list[Record], coding: AnyCoding) -> bool:
    """Whether a column that is no tick box, such as the ids, is always filled. A blank row is then no sample."""
    for column in range(min(len(rows[0].cells), JUDGED_COLUMNS) if rows else 0):
        if all(cells := column_of(rows, column)):
            codes = [coding.code(cell) for cell in set(cells)]
            is_id = len(codes) == len(cells) > 4
            has_text = not coding.takes_any_text and any(code & UNKNOWN for code in codes)
            if is_id or has_text or any(code & YES == NO for code in codes):
                return True
    return False


def _names_spins(cells: list[str], has_header: bool, coding: AnyCoding) -> bool:
    """Whether the first column of a transposed table holds names. Under a cut-off, numbers would pass for values."""
    if coding.has_cut_offs and has_header and all(map(str.isdecimal, cells)):
        return len(set(cells)) == len(cells) and all(len(cell) > 2 for cell in cells)
    return not _binary(cells, coding)


def _holds_spin(row: Record, coding: AnyCoding) -> bool:
    return any(coding.code(cell) & OBSERVED for cell in set(row.cells[:JUDGED_COLUMNS]) if cell)


def _below_titles(
    rows: list[Record], separator: str, coding: AnyCoding, options: Options
) -> tuple[list[Record], list[Record], int]:
    """The title lines, the rows below them, and the table's width. A title never holds a spin's value."""
    if not rows:
        raise InputError("The data have no rows.")
    if not separator:
        start = next((at for at, row in enumerate(rows) if row.cells[0] in "01?"), 0)
        return rows[:start], rows[start:], len(rows[start].cells)
    data = [row for row in rows if _holds_spin(row, coding)] or rows
    width = usual_width(data)
    for at, row in enumerate(rows[:-1]):
        spins = _holds_spin(row, coding)
        below = rows[at + 1 :]
        if row.cells[0].startswith("#") and not (spins and len(row.cells) == width):
            header = _uncommented(row, separator)
            fits = len(header.cells) == width < 2 * header.n_filled and not below[0].cells[0].startswith("# ")
            if fits and options.header is not False and not _has_header(below, width, coding):
                return rows[:at], [header, *below], width
            continue
        fullest = max((other.n_filled for other in below[:10] if not _holds_spin(other, coding)), default=0)
        lone = row.n_filled == 1 < width and coding.code("".join(row.cells)) & UNKNOWN
        if coding.code("") & OBSERVED and len(row.cells) == width and fullest < width - 1:
            lone = False  # It may be the id of someone who ticked nothing.
        above_header = fullest >= max(width - 1, 2) and (len(row.cells) != width or 2 * row.n_filled <= width)
        if spins or not (lone or (above_header and data is not rows)):
            return rows[:at], rows[at:], width
    return rows[:-1], rows[-1:], width


def _uncommented(row: Record, separator: str) -> Record:
    """The header that numpy's savetxt writes as a comment."""
    first = row.cells[0].lstrip("# ")
    if not first and separator == " ":
        return Record(row.line, row.cells[1:])
    return Record(row.line, [first, *row.cells[1:]])


def _binary(cells: list[str], coding: AnyCoding) -> int:
    """The ORed codes of cells that could be a spin's, and otherwise 0."""
    flags = 0
    for cell in set(cells):
        flags |= coding.code(cell)
    return flags if flags & (OBSERVED | UNKNOWN) == OBSERVED else 0


def _has_header(rows: list[Record], width: int, coding: AnyCoding) -> bool:
    """Whether the first row holds labels, judged by the columns that hold spins below it."""
    first = rows[0].cells
    body = rows[1:]
    if len(first) == width - 1:
        first = ["", *first]
    first = first[: min(width, JUDGED_COLUMNS)]
    if width < 4 and any(are_surely_bit_strings(column_of(rows, column)) for column in range(width)):
        return False
    fitting: list[str] = []
    odd: list[str] = []
    for column, cell in enumerate(first):
        code = coding.code(cell)
        flags = _binary(column_of(body, column), coding)
        if flags and code & (OBSERVED | UNKNOWN) and any(column_of(rows, column)):
            other_kind = code & (NUMBER | WORD) and flags & (NUMBER | WORD) and not code & flags & (NUMBER | WORD)
            (odd if code & UNKNOWN or other_kind else fitting).append(cell)
    if not fitting and not odd:
        fresh = [
            bool(coding.code(cell) & UNKNOWN)
            and isinstance(canonical(cell), str)
            and cell not in column_of(body, column)
            for column, cell in enumerate(first)
            if cell
        ]
        return bool(fresh) and all(fresh)
    numbers = [cell for cell in first if cell]
    if numbers and not numbers[0].isdigit():
        numbers = numbers[1:] if odd else []
    counting = len(numbers) > 1 and any(numbers == [str(at + i) for i in range(len(numbers))] for at in (0, 1))
    if not fitting or (counting and odd):
        return True
    if not counting and (not odd or len({*fitting, *odd}) < len(fitting) + len(odd)):
        return False
    if len(odd) > len(fitting):
        return True
    raise Unsettled(
        f"The first row ({some(first)}) could be labels or data. Give {say('header', True)} or {say('header', False)}.",
        header=True,
    )


def _labels_rows(rows: list[Record], coding: AnyCoding) -> bool:
    """Whether the first column could be row names: it is filled, and is no spin."""
    cells = column_of(rows, 0)
    return any(cells) and (len(set(cells)) == len(cells) or not _binary(cells, coding))


def _names(rows: list[Record], width: int, coding: AnyCoding, skipped: int) -> list[str]:
    """The header's labels. R's write.table leaves out the one above the row names."""
    names = rows[0].cells
    body = rows[1:]
    if len(names) == width - 1 and body:
        trailing = not any(column_of(body, width - 1))
        leading = len(set(column_of(body, 0))) == len(body)
        if trailing and leading and not _binary(column_of(body, 0), coding):
            raise InputError("The header is one label short: either the first column or the empty last one has none.")
        if trailing:
            names = [*names, ""]
        elif leading:
            names = ["", *names]
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"Line {skipped + rows[0].line + 1} has {len(names):,} cells, but the table has {width:,} columns. "
            f"If it is a title, give {say('skip', skipped + rows[0].line + 1)}."
        )
    return [from_text(name) if name[:1] == "'" else name for name in names[:width]]
