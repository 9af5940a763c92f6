"""Any table, as batches of cells that can be turned into codes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError
from rayising.engine.cores import n_cores
from rayising.engine.workers import Threads, current
from rayising.io.samples.coding import Coding
from rayising.io.samples.columns import Header

T = TypeVar("T")
_BATCH_CELLS = 2**20
_MOST_THREADS = 16


class Cells(Protocol):
    """Some rows of a table."""

    def codes(self, columns: Integers, coding: Coding) -> Array:
        """The (rows, columns) codes of those columns."""

    def distinct(self, column: int) -> tuple[Array, list[Any]]:
        """Each row's index into a column's distinct values, and those values."""

    def place(self, row: int) -> str:
        """Where a user finds this row."""


@dataclass(frozen=True)
class Table:
    """Column names, and for each batch of rows a function that parses it. It can be gone through once."""

    header: Header
    batches: Iterable[Callable[[], Cells]]
    notes: tuple[str, ...] = ()
    is_text: bool = False

    def map(self, work: Callable[[Cells], T]) -> Iterator[T]:
        """`work` on each batch, in order, a few batches ahead on this machine's threads."""
        workers = current()
        size = min(workers.size if isinstance(workers, Threads) else n_cores(), _MOST_THREADS)
        if size == 1:
            yield from (work(parse()) for parse in self.batches)
            return
        window: deque[Future[T]] = deque()
        with ThreadPoolExecutor(size, "rayising-read") as pool:
            for parse in self.batches:
                window.append(pool.submit(copy_context().run, lambda parse: work(parse()), parse))
                if len(window) > size:
                    yield window.popleft().result()
            yield from (future.result() for future in window)


def indexed(cells: pa.Array) -> tuple[Array, list[Any]]:
    """Each cell's index into the distinct values, and those values."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    return np.from_dlpack(encoded.indices), encoded.dictionary.to_pylist()


@dataclass(frozen=True)
class _ArrayCells:
    array: Any
    first: int

    def _dense(self, columns: Any) -> Array:
        cells = self.array[:, columns].toarray() if hasattr(self.array, "toarray") else self.array[:, columns]
        if isinstance(cells, np.ma.MaskedArray):
            numeric = cells.dtype.kind in "biuf"
            return np.where(np.ma.getmaskarray(cells), np.nan if numeric else np.array(None), cells.data)
        return np.asarray(cells)

    def codes(self, columns: Integers, coding: Coding) -> Array:
        in_a_run = len(columns) == columns[-1] - columns[0] + 1 and (np.diff(columns) == 1).all()
        cells = self._dense(slice(columns[0], columns[-1] + 1) if in_a_run else columns)
        return coding.encode_numbers(cells) if cells.dtype.kind in "biuf" else coding.encode_indexed(*_distinct(cells))

    def distinct(self, column: int) -> tuple[Array, list[Any]]:
        return _distinct(self._dense([column])[:, 0])

    def place(self, row: int) -> str:
        return f"row {self.first + row:,}"


def _distinct(cells: Array) -> tuple[Array, list[Any]]:
    """Like `indexed`, for numpy. Objects are told apart by their text, as they need not be comparable."""
    _, first, index = np.unique(
        cells.astype(str) if cells.dtype == object else cells, return_index=True, return_inverse=True
    )
    return index.reshape(cells.shape), cells.ravel()[first].tolist()


def array_table(array: Any, labels: Iterable[object] | None = None) -> Table:
    """A numpy array or a scipy.sparse matrix, which is made dense a batch at a time."""
    if array.ndim != 2:
        raise InputError(f"The data must have one row a sample and one column a spin, not shape {array.shape}.")
    height, width = array.shape
    names = range(width) if labels is None else list(labels)
    if len(names) != width:
        raise InputError(f"There are {len(names):,} labels for {width:,} columns.")
    rows = array.tocsr() if hasattr(array, "tocsr") else array
    step = max(64, _BATCH_CELLS // max(width, 1) // 64 * 64)
    return Table(Header(names), (partial(_ArrayCells, rows[at : at + step], at) for at in range(0, height, step)))


@dataclass(frozen=True)
class _FrameCells:
    batch: pa.RecordBatch
    first: int

    def codes(self, columns: Integers, coding: Coding) -> Array:
        codes = np.empty((len(columns), len(self.batch)), np.uint8)
        step = max(1, _BATCH_CELLS // len(self.batch))
        done = 0
        for start in range(0, len(columns), step):
            arrays = map(self._column, columns[start : start + step].tolist())
            for _, alike in groupby(arrays, lambda cells: cells.type):
                joined = _encoded(pa.concat_arrays(list(alike)), coding).reshape(-1, len(self.batch))
                codes[done : done + len(joined)] = joined
                done += len(joined)
        return codes.T

    def _column(self, column: int) -> pa.Array:
        cells = self.batch.column(column)
        if cells.type in _NUMBERS:
            return cells
        try:
            if pa.types.is_dictionary(cells.type):
                return cells.dictionary.cast(pa.large_string()).take(cells.indices)
            return cells.cast(pa.large_string())
        except pa.ArrowException:
            name = self.batch.schema.names[column]
            raise InputError(f"Column {name!r} holds {cells.type}, not single values. Leave it out.") from None

    def distinct(self, column: int) -> tuple[Array, list[Any]]:
        return indexed(self._column(column))

    def place(self, row: int) -> str:
        return f"row {self.first + row:,}"


_NUMBERS = {pa.bool_(), pa.float32(), pa.float64()} | {
    pa.type_for_alias(f"{kind}{size}") for kind in ("int", "uint") for size in (8, 16, 32, 64)
}


def _encoded(cells: pa.Array, coding: Coding) -> Array:
    if cells.type not in _NUMBERS or cells.null_count:
        return coding.encode_indexed(*indexed(cells))
    return coding.encode_numbers(cells.to_numpy(zero_copy_only=False))


def frame_rows(width: int) -> int:
    """Rows in a batch of a columnar table: enough for the cost of visiting each column not to matter."""
    return max(_BATCH_CELLS // max(width, 1), min(4096, 2**26 // max(width, 1)), 64) // 64 * 64


def frame_table(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Table:
    """A table of Arrow batches. The columns in which pandas keeps its index are row names."""
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    row_names = tuple(position for position, name in enumerate(schema.names) if name in index)

    def sliced() -> Iterator[Callable[[], Cells]]:
        first = 0
        step = frame_rows(len(schema))
        for batch in batches:
            yield from (partial(_FrameCells, batch.slice(at, step), first + at) for at in range(0, len(batch), step))
            first += len(batch)

    return Table(Header(schema.names, row_names), sliced())
