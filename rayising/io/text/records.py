"""A few lines of text as rows of cells, for judging a file's layout."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rayising.core.errors import InputError
from rayising.io.text.cells import squeezed

JUDGED_COLUMNS = 256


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
        yield from (Record(at, list("".join(line.split()))) for at, line in enumerate(lines) if line.strip())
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


def column_of(rows: list[Record], column: int) -> list[str]:
    return [row.cells[column] for row in rows if column < len(row.cells)]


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
