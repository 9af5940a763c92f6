"""A text file as a table: its separator, and its lines a chunk at a time."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np

from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.io.options import Options
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import UNKNOWN
from rayising.io.samples.codings import AnyCoding
from rayising.io.samples.values import canonical
from rayising.io.text.cells import parse
from rayising.io.text.layout import JUDGED_ROWS, find_layout
from rayising.io.text.records import find_separator, records
from rayising.io.text.streams import lines_in, read_line

CHUNK = 2**20
"""Characters parsed at a time."""


def text_table(text: TextIO, options: Options) -> Table:
    """Work out the layout from the first lines, and give a table whose batches parse the rest as it is read."""
    coding = AnyCoding(options)
    skipped = sum(1 for _ in islice(lines_in(text), min(options.skip or 0, 2**62)))
    lines = _head(text)
    separator = options.separator
    if "\0" in "".join(lines[:2]):
        raise InputError(f"This is not a text file, or its {say('encoding')} must be named, such as utf-16-le.")
    if lines and (declared := re.fullmatch(r'"?sep=([^\w"])"?\s*', lines[0])):
        lines[0] = "\n"
        separator = declared[1]
    separator = _separator(lines, coding) if separator is None else separator
    layout = find_layout(list(records(lines, separator)), separator, coding, options, skipped)
    width = len(layout.header.names)

    def batches() -> Iterator[Callable[[], Cells]]:
        line = skipped + layout.first_line + 1
        for chunk in _chunks("".join(lines[layout.first_line :]), text):
            yield partial(parse, chunk, line, separator, width, layout.keeps_blank_rows)
            line += _count("\n", chunk)

    return Table(layout.header, batches(), layout.notes, is_text=True, is_bit_strings=not separator)


def _count(mark: str, chunk: str) -> int:
    """Count a character. This is several times faster than `str.count`, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(chunk.encode(), np.uint8) == ord(mark)))


def _head(text: TextIO) -> list[str]:
    """The first lines, and only a few if they are long. They never end inside quotes that soon close."""
    lines: list[str] = []
    size = n_long = 0
    while len(lines) < JUDGED_ROWS and (size < CHUNK or n_long < 3) and (line := read_line(text)):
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
    while is_open and size < CHUNK and (line := read_line(text)):
        lines.append(line)
        is_open ^= line.count('"') % 2
        size += len(line)
    return lines


def _chunks(chunk: str, text: TextIO) -> Iterator[str]:
    while chunk:
        yield chunk if chunk.endswith("\n") else chunk + "\n"
        chunk = text.read(CHUNK) + read_line(text)
        chunk += "".join(_closing(chunk, text))


def _separator(lines: list[str], coding: AnyCoding) -> str:
    """The separator of these lines. It is "" for bit strings: lines that are mostly unbroken runs of 0 and 1."""
    filled = [line.strip() for line in lines if line.strip() and not line.startswith("#")][-20:]
    if 2 * sum(bool(re.fullmatch(r"[01?]{2,}", line)) for line in filled) >= max(len(filled), 1):
        return ""
    if all(re.fullmatch(r"[01 ]+", line) for line in filled) and any(re.search(r"\b0[01]", line) for line in filled):
        raise Unsettled(
            f"The lines hold runs of bits, parted by blanks. If each bit is a spin, give {say('separator', 'none')}; "
            f"if each run is a cell, give {say('separator', 'space')}.",
            separator="none",
        )
    return find_separator(lines, lambda cell: not coding.code(cell) & UNKNOWN or isinstance(canonical(cell), float))
