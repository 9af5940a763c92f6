"""A wide stream that is too large for one process, drawn once by the workers into files that they all can read.

Each file holds all spins over one range of samples, spin-major, so a panel of spins is one read from each.
A spool that is read a few rows at a time, as in sorting, has them word-major instead.
"""

import math
import shutil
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
from rayising.engine.storage import Location

FILE_BYTES = 2**26
_FILE_NANOSECONDS = 5e9
"""About the longest that one file may take to draw."""
_MARK = "spool-1"


@dataclass(frozen=True)
class Spool(View):
    starts: range
    folder: Location
    by_rows: bool = False

    @property
    def stored(self) -> bool:
        return True

    def store(self, index: int) -> None:
        """Draw one file, unless it is there."""
        if not self.folder.has(_MARK):
            raise ClusterError(
                f"A worker cannot see {self.folder.path}, where this stream is spooled. "
                "Set RAYISING_SPOOL to a folder or URI that all nodes share."
            )
        if not self.folder.has(f"{index}.bits"):
            self._draw(index)

    def _draw(self, index: int) -> Words:
        block = read_range(self.source, self.starts, index)
        planes = np.stack([plane for plane in (block.bits, block.observed) if plane is not None], axis=1)
        (self.folder / f"{index}.bits").write(np.ascontiguousarray(planes.T if self.by_rows else planes).data.cast("B"))
        return planes

    def _read(self, index: int, spins: slice, words: slice) -> Words:
        """(spin, plane, word). A file that was lost is drawn again."""
        shape = self.n_spins, 1 + self.has_missing, -(-len(rows_of(self.starts, index)) // 64)
        outer, inner = (words, spins) if self.by_rows else (spins, words)
        n_lines, *line = shape[::-1] if self.by_rows else shape
        stride = 8 * math.prod(line)
        try:
            with (self.folder / f"{index}.bits").open() as file:
                if file.size() == stride * n_lines:
                    read = file.read_at(stride * (outer.stop - outer.start), stride * outer.start)
                    planes = np.frombuffer(read, "u8").reshape(-1, *line)[:, :, inner]
                    return planes.T if self.by_rows else planes
        except FileNotFoundError:
            pass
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
