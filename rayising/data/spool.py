"""A source that is too large for one process, drawn once by the workers into files.

Each file holds all spins over one range of samples, with a line for each spin, so a panel of spins is one read from
each. A spool that is read a few rows at a time, as in sorting, has a line for each word instead. A line ends in its
checksum. Workers that cannot see the folder use the driver's.
"""

import math
import shutil
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rayising.arrays import Words, frozen
from rayising.core.errors import ClusterError, InputError
from rayising.data.ranges import n_bytes, read_range, row_ranges, rows_of, strip_depth
from rayising.data.source import Block, Source
from rayising.data.views import View
from rayising.engine.checkpoint.journal import scratch
from rayising.engine.run import each
from rayising.engine.settings import setting
from rayising.engine.shipping import DriverFile, at_driver
from rayising.engine.storage import Location

FILE_BYTES = 2**26
_FILE_NANOSECONDS = 5e9
"""About the longest that one file may take to draw."""
_MARK = "spool-2"


def _checksums(lines: Words, index: int, first: int) -> Words:
    """The sum of each line's words and its place, modulo 2^64. It shows any flipped bit, and a line of zeros."""
    places = np.arange(first + 1, first + 1 + len(lines), dtype=np.uint64) + np.uint64(index << 32)
    return np.asarray(lines.sum(axis=1) + places)


@dataclass(frozen=True)
class Spool(View):
    starts: range
    folder: Location
    by_rows: bool = False

    @property
    def stored(self) -> bool:
        return True

    def _file(self, name: str) -> Location | DriverFile:
        shipped = at_driver(self.folder / name)
        return self.folder / name if shipped is None or self.folder.has(_MARK) else shipped

    def store(self, index: int) -> None:
        """Draw one file, unless it is there."""
        if not self._file(_MARK).is_file():
            raise ClusterError(
                f"A worker cannot see {self.folder.path}, where these samples are spooled. "
                "Set RAYISING_SPOOL to a folder or URI that all nodes share."
            )
        if not self._file(f"{index}.bits").is_file():
            self._draw(index)

    def _draw(self, index: int) -> Words:
        block = read_range(self.source, self.starts, index)
        planes = np.stack([plane for plane in (block.bits, block.observed) if plane is not None], axis=1)
        laid_out = planes.T if self.by_rows else planes
        lines = np.empty((len(laid_out), laid_out[0].size + 1), np.uint64)
        lines[:, :-1] = laid_out.reshape(len(lines), -1)
        lines[:, -1] = _checksums(lines[:, :-1], index, 0)
        self._file(f"{index}.bits").write(lines.data.cast("B"))
        return planes

    def _read(self, index: int, spins: slice, words: slice) -> Words:
        """(spin, plane, word). A file that is lost or damaged is drawn again."""
        shape = self.n_spins, 1 + self.has_missing, -(-len(rows_of(self.starts, index)) // 64)
        outer, inner = (words, spins) if self.by_rows else (spins, words)
        n_lines, *line = shape[::-1] if self.by_rows else shape
        stride = 8 * (math.prod(line) + 1)
        with suppress(FileNotFoundError), self._file(f"{index}.bits").open() as file:
            if file.size() == stride * n_lines:
                read = file.read_at(stride * (outer.stop - outer.start), stride * outer.start)
                lines = np.frombuffer(read, np.uint64).reshape(-1, stride // 8)
                if np.array_equal(lines[:, -1], _checksums(lines[:, :-1], index, outer.start)):
                    planes = lines[:, :-1].reshape(-1, *line)[:, :, inner]
                    return planes.T if self.by_rows else planes
        return self._draw(index)[spins, :, words]

    def block(self, spins: range, samples: range) -> Block:
        first = samples.start // 64
        last = -(-samples.stop // 64)
        step = self.starts.step // 64
        planes = np.empty((1 + self.has_missing, len(spins), last - first), np.uint64)
        for index in range(first // step, -(-last // step)):
            low = max(first, index * step)
            high = min(last, (index + 1) * step)
            words = self._read(index, slice(spins.start, spins.stop), slice(low - index * step, high - index * step))
            planes[:, :, low - first : high - first] = words.swapaxes(0, 1)
        planes = frozen(planes)
        return Block(planes[0], planes[1] if self.has_missing else None, len(samples))


def spool(source: Source, *, by_rows: bool = False) -> Spool:
    """The same rows, stored."""
    needed = n_bytes(source) * (1 + source.has_missing)
    budget = setting("RAYISING_SPOOL_GIB", 256)
    size = f"{source.n_samples:,} samples of {source.n_spins:,} spins take {needed / 2**30:,.1f} GiB"
    if needed > budget * 2**30:
        raise InputError(f"{size}, past the spool's budget of {budget:g} GiB. Use fewer, or raise RAYISING_SPOOL_GIB.")
    affordable = int(_FILE_NANOSECONDS / max(getattr(source, "row_nanoseconds", 0.0), 1.0))
    rows = min(8 * FILE_BYTES // source.n_spins, affordable, row_ranges(source.n_samples, source.n_spins).step)
    starts = range(0, source.n_samples, strip_depth(rows))
    folder = scratch((source, starts, by_rows))
    (folder / _MARK).write(b"")
    if folder.is_local:
        left = needed - needed * (len(folder.names()) - 1) // len(starts)
        if left > (free := shutil.disk_usage(folder.path).free):
            raise InputError(f"{size}, but {folder.path} has {free / 2**30:,.1f} free. Set RAYISING_SPOOL elsewhere.")
    spooled = Spool(source, starts, folder, by_rows)
    for _ in each(spooled.store, len(starts), "spooling"):
        pass
    return spooled
