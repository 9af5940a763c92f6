"""Samples in Parquet: one row group for each block of (spin panel x sample range), ranges outermost."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Words
from rayising.core.columns import from_buffers
from rayising.core.errors import InputError, without_secrets
from rayising.core.labels import Labels, check_labels
from rayising.core.rows import RowDesign, Rows
from rayising.data.ranges import strip_depth, strips
from rayising.data.source import Block, Designed, Source
from rayising.engine.storage import Location
from rayising.io import parquet
from rayising.io.samples.stored_cells import CHECKSUMS_KEY, StoredCells, checksum

PANEL = 1024
_BLOCK_BITS = 2**23
_STRIP_BITS = 2**29
_ROW_TYPES = {"strata": np.int32, "subjects": np.int64}
"""The columns with one number a sample, which the first block of each range holds."""


def _cell(array: Array | None) -> pa.Array:
    if array is None:
        return pa.nulls(1, pa.binary())
    return from_buffers(pa.binary(), 1, np.array([0, array.nbytes], np.int32), array)


def write(source: Source, file: Location) -> None:
    n_spins = source.n_spins
    depth = strip_depth(min(_BLOCK_BITS // min(n_spins, PANEL), _STRIP_BITS // n_spins))
    header = {name: getattr(source, name) for name in ("n_samples", "rows", "has_missing", "info")}
    header |= {"has_strata": source.strata is not None, "has_subjects": source.subjects is not None}
    header |= {"block_spins": PANEL, "block_samples": depth}
    by_row = {"strata": source.strata}
    if source.subjects is not None:
        by_row["subjects"] = source.subjects
    schema = pa.schema(dict.fromkeys(("bits", "observed", *by_row), pa.binary()))
    checksums: list[int] = []
    with parquet.writer(file, "samples", schema, source.labels, **header) as opened:
        for rows, (bits, observed, _) in strips(source, depth):
            for first in range(0, n_spins, PANEL):
                planes = [None if plane is None else plane[first : first + PANEL] for plane in (bits, observed)]
                numbers = [
                    None if values is None or first else values[rows.start : rows.stop].astype(_ROW_TYPES[name])
                    for name, values in by_row.items()
                ]
                cells = [None if array is None else np.ascontiguousarray(array) for array in planes + numbers]
                checksums += map(checksum, cells)
                opened.write_table(pa.Table.from_arrays([*map(_cell, cells)], schema=schema))
        opened.add_key_value_metadata({CHECKSUMS_KEY: np.array(checksums, ">u4").tobytes().hex()})


class SampleFile(Designed):
    """Samples that stay in their file. Each reader fetches only the blocks that it needs."""

    stored = True

    def __init__(self, cells: StoredCells, header: dict[str, Any], n_blocks: int) -> None:
        self._cells = cells
        try:
            self.n_spins: int = header["n_spins"]
            self.n_samples: int = header["n_samples"]
            self.labels: Labels = check_labels(header["labels"], self.n_spins)
            self.order: Rows = header["rows"]
            self.info: dict[str, Any] = header["info"]
            self.has_missing: bool = header["has_missing"]
            self._has_strata: bool = header["has_strata"]
            self._has_subjects: bool = header["has_subjects"]
            self._width: int = header["block_spins"]
            self._depth: int = header["block_samples"]
        except KeyError as error:
            raise InputError(f"The header of this samples file is damaged: it has no {error}.") from None
        self._n_panels = -(-self.n_spins // self._width)
        self._n_ranges = -(-self.n_samples // self._depth)
        if n_blocks != self._n_panels * self._n_ranges:
            raise InputError("Another program has rewritten this samples file, and its blocks are out of place.")

    @property
    def design(self) -> RowDesign:
        return RowDesign(self.order, self._strata, self._subjects)

    @cached_property
    def _strata(self) -> Array | None:
        return self._by_row("strata") if self._has_strata else None

    @cached_property
    def _subjects(self) -> Array | None:
        return self._by_row("subjects") if self._has_subjects else None

    def _by_row(self, column: str) -> Array:
        groups = [index * self._n_panels for index in range(self._n_ranges)]
        cells = self._cells.read(groups, [column])
        return np.concatenate([np.frombuffer(cell, _ROW_TYPES[column]) for (cell,) in cells])

    def block(self, spins: range, samples: range) -> Block:
        words = range(samples.start // 64, -(-samples.stop // 64))
        depth = self._depth // 64
        places = [(strip, panel) for strip in _touched(words, depth) for panel in _touched(spins, self._width)]
        columns = ["bits", "observed"] if self.has_missing else ["bits"]
        planes: Words = np.empty((len(columns), len(spins), len(words)), np.uint64)
        groups = [strip * self._n_panels + panel for strip, panel in places]
        for (strip, panel), cells in zip(places, self._cells.read(groups, columns), strict=True):
            (to_spins, from_spins) = _overlap(spins, panel, self._width)
            (to_words, from_words) = _overlap(words, strip, depth)
            height = min(self._width, self.n_spins - panel * self._width)
            for plane, cell in zip(planes, cells, strict=True):
                plane[to_spins, to_words] = np.frombuffer(cell, np.uint64).reshape(height, -1)[from_spins, from_words]
        return Block(planes[0], planes[1] if self.has_missing else None, len(samples))

    def __repr__(self) -> str:
        return f"SampleFile({without_secrets(self._cells.file.name)}: {self.n_samples:,} rows x {self.n_spins:,} spins)"


def _touched(wanted: range, size: int) -> range:
    """The pieces of this size that hold some of `wanted`."""
    return range(wanted.start // size, -(-wanted.stop // size))


def _overlap(wanted: range, piece: int, size: int) -> tuple[slice, slice]:
    """What a piece shares with `wanted`, as a slice of each."""
    start = max(wanted.start, piece * size)
    stop = min(wanted.stop, (piece + 1) * size)
    return slice(start - wanted.start, stop - wanted.start), slice(start - piece * size, stop - piece * size)


def open_file(file: Location) -> SampleFile | None:
    """The samples in one of our Parquet files, or None for any other file."""
    stamp = file.stamp()
    if not parquet.is_parquet(file):
        return None
    with file.open() as stream:
        footer = parquet.read_footer(stream)
    if (header := parquet.header(footer.metadata, "samples")) is None:
        return None
    if header["version"] == 1:
        header["has_subjects"] = False
    cells = StoredCells(file, file.path, footer.digest, stamp if footer.body_digest is None else None)
    return SampleFile(cells, header, footer.metadata.num_row_groups)
