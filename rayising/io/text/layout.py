"""The layout of a text file, from its first lines: separator, title, header and row names."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TextIO

import numpy as np

from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.io.options import Options
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import NUMBER, OBSERVED, UNKNOWN, WORD, Coding, canonical
from rayising.io.samples.columns import Header
from rayising.io.tables import from_text
from rayising.io.text.cells import parse, squeezed

CHUNK = 2**20
"""Characters parsed at a time."""
_HEAD_LINES = 200
_JUDGED_COLUMNS = 256
_LONGEST_LINE = 2**29


class Record(NamedTuple):
    """A row's cells, and the index of its first line."""

    line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def records(lines: Sequence[str], separator: str) -> Iterator[Record]:
    """The rows that are not empty lines, with their cells trimmed."""
    if not separator:
        yield from (Record(at, list(line.strip())) for at, line in enumerate(lines) if line.strip())
        return
    reader = csv.reader(map(squeezed, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True)
    at = 0
    try:
        for cells in reader:
            if len(cells) > 1 or "".join(cells).strip():
                yield Record(at, [cell.strip() for cell in cells])
            at = reader.line_num
    except csv.Error as error:
        raise InputError(f"Line {at + 1:,} cannot be split into cells ({error}). Check its quotation marks.") from None


def usual_width(rows: list[Record]) -> int:
    """The commonest number of cells in a row. A tie goes to the later rows, as a header may be short."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def find_separator(lines: Sequence[str], is_value: Callable[[str], bool]) -> str:
    """The separator that gives the most cells which are values."""
    last = [line[:1000] for line in lines if line.strip()][-20:]

    def score(separator: str) -> tuple[int, int]:
        rows = [cells for _, cells in records(last, separator) if len(cells) > 1]
        return sum(is_value(cell) for cells in rows for cell in cells if cell), len(rows)

    return max("\t;,| ", key=score)


def text_table(text: TextIO, options: Options, coding: Coding) -> Table:
    """Work out the layout from the first lines, and give a table whose batches parse the rest as it is read."""
    skipped = sum(1 for _ in zip(range(options.skip or 0), text, strict=False))
    lines = _head(text)
    separator = options.separator
    if "\0" in "".join(lines[:2]):
        raise InputError(f"This is not a text file, or its {say('encoding')} must be named, such as utf-16-le.")
    if lines and (declared := re.fullmatch(r'"?sep=([^\w"])"?\s*', lines[0])):
        lines[0] = "\n"
        separator = declared[1]
    separator = _separator(lines, coding) if separator is None else separator
    keep_blank = bool(coding.code("") & OBSERVED)
    rows = [row for row in records(lines, separator) if row.n_filled or keep_blank]
    titles, rows, width = _below_titles(rows, separator, coding, options)
    names: Sequence[object] = range(width)
    has_header = options.header
    if has_header is None and separator:
        has_header = _has_header(rows, width, coding)
    if has_header:
        names = _names(rows, width, coding, skipped)
        rows = rows[1:]
    if not rows:
        raise InputError("The data have no rows.")
    notes = [f"Line {skipped + row.line + 1} was skipped as a title." for row in titles if row.cells[0][:1] != "#"]
    unnamed = names[0] == "" or (options.transpose and not _binary(_column(rows, 0), coding))
    row_names = (0,) if unnamed and _labels_rows(rows, coding) else ()

    def batches() -> Iterator[Callable[[], Cells]]:
        line = skipped + rows[0].line + 1
        for chunk in _chunks("".join(lines[rows[0].line :]), text):
            yield partial(parse, chunk, line, separator, width, keep_blank)
            line += _count("\n", chunk)

    return Table(Header(names, row_names), batches(), tuple(notes[:3]), is_text=True)


def _count(mark: str, chunk: str) -> int:
    """Count a character. This is several times faster than `str.count`, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(chunk.encode(), np.uint8) == ord(mark)))


def _line(text: TextIO) -> str:
    if len(line := text.readline(_LONGEST_LINE)) == _LONGEST_LINE:
        raise InputError(f"A line is past the limit of {_LONGEST_LINE:,} characters.")
    return line


def _head(text: TextIO) -> list[str]:
    """The first lines, and only a few if they are long. They never end inside quotes that soon close."""
    lines: list[str] = []
    size = n_long = 0
    while len(lines) < _HEAD_LINES and (size < CHUNK or n_long < 3) and (line := _line(text)):
        lines.append(line)
        size += len(line)
        if len(line) > 4096:
            n_long += 1
    if lines:
        lines[0] = lines[0].removeprefix("\ufeff")
    return lines + _closing("".join(lines), text)


def _closing(chunk: str, text: TextIO) -> list[str]:
    """The lines that close a quotation which is open at the end of the chunk."""
    lines: list[str] = []
    is_open = _count('"', chunk) % 2 if '"' in chunk else 0
    size = 0
    while is_open and size < CHUNK and (line := _line(text)):
        lines.append(line)
        is_open ^= line.count('"') % 2
        size += len(line)
    return lines


def _chunks(chunk: str, text: TextIO) -> Iterator[str]:
    while chunk:
        yield chunk if chunk.endswith("\n") else chunk + "\n"
        chunk = text.read(CHUNK) + _line(text)
        chunk += "".join(_closing(chunk, text))


def _separator(lines: list[str], coding: Coding) -> str:
    """The separator of these lines. It is "" for bit strings: lines that are mostly unbroken runs of 0 and 1."""
    filled = [line.strip() for line in lines if line.strip() and not line.startswith("#")][-20:]
    if 2 * sum(bool(re.fullmatch(r"[01?]{2,}", line)) for line in filled) >= max(len(filled), 1):
        return ""
    return find_separator(lines, lambda cell: not coding.code(cell) & UNKNOWN or isinstance(canonical(cell), float))


def _holds_spin(row: Record, coding: Coding) -> bool:
    return any(coding.code(cell) & OBSERVED for cell in set(row.cells[:_JUDGED_COLUMNS]))


def _below_titles(
    rows: list[Record], separator: str, coding: Coding, options: Options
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


def _column(rows: list[Record], column: int) -> list[str]:
    return [row.cells[column] for row in rows if column < len(row.cells)]


def _binary(cells: list[str], coding: Coding) -> int:
    """The ORed codes of cells that could be a spin's, and otherwise 0."""
    flags = 0
    for cell in set(cells):
        flags |= coding.code(cell)
    return flags if flags & (OBSERVED | UNKNOWN) == OBSERVED else 0


def _has_header(rows: list[Record], width: int, coding: Coding) -> bool:
    """Whether the first row holds labels, judged by the columns that hold spins below it."""
    first = rows[0].cells
    body = rows[1:]
    if len(first) == width - 1:
        first = ["", *first]
    first = first[: min(width, _JUDGED_COLUMNS)]
    fitting: list[str] = []
    odd: list[str] = []
    for column, cell in enumerate(first):
        code = coding.code(cell)
        flags = _binary(_column(body, column), coding)
        if flags and code & (OBSERVED | UNKNOWN):
            other_kind = code & (NUMBER | WORD) and flags & (NUMBER | WORD) and not code & flags & (NUMBER | WORD)
            (odd if code & UNKNOWN or other_kind else fitting).append(cell)
    if not fitting and not odd:
        fresh = [
            bool(coding.code(cell) & UNKNOWN) and isinstance(canonical(cell), str) and cell not in _column(body, column)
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
    raise InputError(
        f"The first row ({some(first)}) could be labels or data. Give {say('header', True)} or {say('header', False)}."
    )


def _labels_rows(rows: list[Record], coding: Coding) -> bool:
    """Whether the first column could be row names: it is filled, and is no spin."""
    cells = _column(rows, 0)
    return any(cells) and (len(set(cells)) == len(cells) or not _binary(cells, coding))


def _names(rows: list[Record], width: int, coding: Coding, skipped: int) -> list[str]:
    """The header's labels. R's write.table leaves out the one above the row names."""
    names = rows[0].cells
    body = rows[1:]
    if len(names) == width - 1 and body:
        trailing = not any(_column(body, width - 1))
        leading = len(set(_column(body, 0))) == len(body)
        if trailing and leading and not _binary(_column(body, 0), coding):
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
