"""Reading the cells of a samples file, in any process, from whichever copy has the content that was opened."""

import platform
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rayising.arrays import Array
from rayising.core.errors import InputError
from rayising.engine.cache import Cache
from rayising.engine.shipping import DriverFile, at_driver
from rayising.engine.storage import Location
from rayising.io import parquet
from rayising.io.paths import blaming

CHECKSUMS_KEY = b"rayising.crc32"
_CHANGED = "The file has changed since it was opened. Open it again."
_decoded: Cache[Any] = Cache(2**26)
"""Cells by content, since neighbouring units often share a block."""


def checksum(cell: Any) -> int:
    """The CRC-32 of a cell's buffer. A null cell has that of no bytes."""
    return 0 if cell is None else zlib.crc32(cell)


class _Copy(NamedTuple):
    """A file with the right footer. `checksums` is (row group, column), and None in a file without a seal."""

    file: Location | DriverFile
    metadata: Any
    checksums: Array | None


@dataclass(frozen=True)
class StoredCells:
    """The content of a file, which is known by the digest of its sealed footer.

    The footer of version 1 or 2 says nothing of the bits. Such a file is known by its `stamp` as well, and no other
    machine's copy can stand in for it.
    """

    file: Location = field(compare=False)
    path: str
    digest: bytes
    stamp: tuple[int, int] | None

    def read(self, groups: list[int], columns: list[str]) -> Iterator[list[Any]]:
        """For each row group, its buffers in those columns."""
        with blaming(self.file.name), ExitStack() as stack:
            opened = None
            for group in groups:
                key = self.digest, group, *columns
                if (cells := _decoded.get(key)) is None:
                    try:
                        opened = opened or self._open(stack)
                        cells = _read_group(*opened, group, columns)
                    except (InputError, FileNotFoundError):  # The copy that was found may have been replaced since.
                        _find.cache_clear()
                        opened = self._open(stack)
                        cells = _read_group(*opened, group, columns)
                    if self.stamp is None:
                        _decoded.put(key, cells, sum(map(len, cells)))
                yield cells

    def _open(self, stack: ExitStack) -> tuple[_Copy, Any]:
        copy = _find(self)
        if self.stamp is not None and copy.file.stamp() != self.stamp:
            raise InputError(_CHANGED)
        stream = stack.enter_context(copy.file.open())
        return copy, parquet.open_stream(stream, copy.metadata, check_pages=copy.checksums is None)


@lru_cache(maxsize=8)
def _find(content: StoredCells) -> _Copy:
    """This machine's copy if it has the content, and otherwise the driver's."""
    shipped = at_driver(content.file)
    if shipped is not None and content.stamp is None:
        with suppress(InputError, OSError):
            return _checked(content.file, content.digest)
    try:
        return _checked(shipped or content.file, content.digest)
    except FileNotFoundError:
        raise InputError("The file is gone since it was opened.") from None


def _checked(file: Location | DriverFile, digest: bytes) -> _Copy:
    with file.open() as stream:
        footer = parquet.read_footer(stream)
    if footer.digest != digest:
        raise InputError(_CHANGED)
    if footer.body_digest is None:
        return _Copy(file, footer.metadata, None)
    listed = bytes.fromhex(footer.metadata.metadata[CHECKSUMS_KEY].decode())
    return _Copy(file, footer.metadata, np.frombuffer(listed, ">u4").reshape(footer.metadata.num_row_groups, -1))


def _read_group(copy: _Copy, opened: Any, group: int, columns: list[str]) -> list[Any]:
    where = f" on {platform.node()}" if isinstance(copy.file, Location) and at_driver(copy.file) else ""
    try:
        table = opened.read_row_group(group, columns, use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Block {group} is damaged, or its storage has failed{where}. {error}") from None
    cells = [column[0].as_buffer() if len(column) == 1 and column[0].is_valid else None for column in table.columns]
    whole = all(cell is not None for cell in cells)
    if whole and copy.checksums is not None:
        places = [opened.schema.names.index(name) for name in columns]
        whole = [*map(checksum, cells)] == copy.checksums[group, places].tolist()
    if not whole:
        raise InputError(f"{parquet.DAMAGED} The checksum of block {group} does not match{where}.")
    return cells
