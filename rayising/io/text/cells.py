"""Lines of text to cells.

Arrow's CSV reader pays for every column in every block, which at 100,000 columns outweighs the parsing. So it is
given one cell to a line, with a marker cell after each row, and returns all cells as a single array.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.csv as csv

from rayising.arrays import Array, Integers
from rayising.core.columns import from_buffers, number_column
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.io.samples.cells import indexed
from rayising.io.samples.coding import Coding
from rayising.kernels.bits.tokens import PADDING, look_up

_END = b"\x1e"
_ROW_END = b"\n" + _END + b"\n"
_PAD = b"0" * PADDING


def squeezed(text: str) -> str:
    """Whole lines, with one space between cells and none around them."""
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace(" \n", "\n").replace("\n ", "\n").strip(" ")


@dataclass(frozen=True)
class TextCells:
    """Row i is cells `starts[i]` onwards, and stands on line `lines[i]`."""

    cells: pa.Array
    starts: Integers
    lines: Integers
    separator: str

    def _picked(self, columns: Any) -> tuple[Array, list[str], list[bytes]]:
        """Each cell's index into the distinct values, and those values as text and as the array spells them."""
        wanted = np.add.outer(self.starts, columns)
        index, spellings = indexed(self.cells.take(number_column(wanted)))
        restored = str.maketrans({"\n": self.separator, _END.decode(): "\n"})
        texts = [raw.replace(_ROW_END, _END).decode().translate(restored) for raw in spellings]
        return index.reshape(wanted.shape), texts, spellings

    def codes(self, columns: Integers, coding: Coding) -> Array:
        if (vocabulary := coding.vocabulary) is not None:
            codes = np.empty((len(self.starts), len(columns)), np.uint8)
            offsets, text = _buffers(self.cells)
            if look_up(text, offsets, self.starts, columns, *vocabulary, codes):
                return codes
        index, texts, spellings = self._picked(columns)
        codes = coding.encode_indexed(index, texts)
        coding.remember(spellings, texts)
        return codes

    def distinct(self, column: int) -> tuple[Array, list[Any]]:
        return self._picked(column)[:2]

    def place(self, row: int) -> str:
        return f"line {self.lines[row]:,}"

    def take(self, rows: Integers) -> Self:
        return replace(self, starts=self.starts[rows], lines=self.lines[rows])

    def __len__(self) -> int:
        return len(self.starts)


def _buffers(cells: pa.Array) -> tuple[Array, Array]:
    """The offsets and the bytes, always read-only so that numba compiles for one type."""
    offsets, text = (memoryview(buffer).toreadonly() for buffer in cells.buffers()[1:])
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1)
    return ends, np.frombuffer(text, np.uint8, ends[-1])


def _split(text: bytes, separator: str) -> pa.Array:
    """All cells, each row followed by a marker. Padding ends the array, as `look_up` reads ahead."""
    if not separator:
        marked = text.replace(b"\n", _END) + _PAD
        return from_buffers(pa.binary(), len(marked), np.arange(len(marked) + 1, dtype=np.int32), marked)
    raw = np.frombuffer(text.replace(b"\n", _ROW_END) + _PAD, np.uint8)
    lines = (raw == ord(separator)).view(np.uint8)
    lines *= ord(separator) ^ ord("\n")
    lines ^= raw
    table = csv.read_csv(
        pa.py_buffer(lines),
        csv.ReadOptions(column_names=["cell"], use_threads=False, block_size=len(lines) + 1),
        csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"cell": pa.binary()}),
    )
    column = table.column(0)
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)


def parse(text: str, first_line: int, separator: str, width: int, keep_blank: bool) -> TextCells:
    """The rows in some whole lines. Blank lines are skipped, and so are rows of empty cells unless `keep_blank`."""
    if separator == " ":
        text = squeezed(text)
    elif not separator:  # Blanks part the registers of a bit string.
        text = text.replace(" ", "").replace("\t", "")
    if "\0" in text or _END.decode() in text or not (separator or text.isascii()):
        raise InputError(f"From line {first_line:,} on, this is not plain text. Name its {say('encoding')}.")
    cells = _split(text.encode(), separator)
    offsets, data = _buffers(cells)
    marks = np.flatnonzero(data == _END[0]).astype(np.int32)
    last_lines = np.arange(len(marks))
    ends = last_lines * (width + 1) + width
    if not (ends[-1] < len(cells) and np.array_equal(offsets[ends], marks) and _is_marker(offsets, ends).all()):
        ends = np.searchsorted(offsets, marks, "right") - 1
        last_lines = np.flatnonzero(_is_marker(offsets, ends))
        if (n_closed := last_lines[-1] + 1 if len(last_lines) else 0) < len(marks):
            raise InputError(f"A quotation mark on line {first_line + n_closed:,} is never closed.")
        ends = ends[last_lines]
    starts = np.append(0, ends + 1)[:-1]
    lines = first_line + np.append(0, last_lines + 1)[:-1]
    fits = (ends - starts >= width) & (offsets[np.minimum(starts + width, ends)] == offsets[ends])
    filled = offsets[ends] > offsets[starts]
    for row in np.flatnonzero(~fits & filled):
        content = data[offsets[starts[row]] : offsets[ends[row]]].tobytes().decode(errors="replace").strip("\x1a \t")
        first = data[offsets[starts[row]] : offsets[starts[row] + 1]].tobytes()
        is_comment = first.startswith(b"#") and (first[1:2] in (b"", b" ", b"#") or ends[row] - starts[row] == 1)
        if content and not is_comment:
            raise InputError(
                f"Line {lines[row]:,} has {ends[row] - starts[row]:,} cells, but the table has {width:,} columns. "
                f"It starts {content[:30]!r}. Mend or remove that line."
            )
    kept = fits & (filled | keep_blank)
    return TextCells(cells, starts[kept], lines[kept], separator)


def _is_marker(offsets: Array, cells: Array) -> Array:
    """Whether cells that hold a marker hold nothing else; the others have a line break inside quotes."""
    return np.asarray(offsets[cells + 1] - offsets[cells] == 1)
