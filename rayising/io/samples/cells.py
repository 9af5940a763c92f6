"""Any table, as batches of cells that can be turned into codes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Integers
from rayising.core.columns import number_column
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

    def take(self, rows: Integers) -> "Cells":
        """Some of the rows."""

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Table:
    """Column names, and for each batch of rows a function that parses it. It can be gone through once."""

    header: Header
    batches: Iterable[Callable[[], Cells]]
    notes: tuple[str, ...] = ()
    is_text: bool = False
    marks_missing: bool = False
    """Whether its missing cells were marked as such, so that they cannot stand for a no."""
    is_bit_strings: bool = False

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
class ArrayCells:
    """Rows of a numpy array or a sparse matrix, and their numbers in the whole."""

    array: Any
    numbers: range | Integers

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
        return f"row {self.numbers[row]:,}"

    def take(self, rows: Integers) -> Self:
        return replace(self, array=self.array[rows], numbers=np.asarray(self.numbers)[rows])

    def __len__(self) -> int:
        return len(self.numbers)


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
    batches = (
        partial(ArrayCells, rows[at : at + step], range(height)[at : at + step]) for at in range(0, height, step)
    )
    return Table(Header(names), batches, marks_missing=isinstance(array, np.ma.MaskedArray))


@dataclass(frozen=True)
class FrameCells:
    """An Arrow batch, and its rows' numbers in the whole.

    `meanings` holds, for a column with value labels or declared missing values, what turns a value into that.
    """

    batch: pa.RecordBatch
    numbers: range | Integers
    meanings: dict[int, Callable[[Any], Any]] = field(default_factory=dict)

    def codes(self, columns: Integers, coding: Coding) -> Array:
        codes = np.empty((len(columns), len(self)), np.uint8)
        if self.meanings:
            for done, column in enumerate(columns.tolist()):
                codes[done] = coding.encode_indexed(*self.distinct(column))
            return codes.T
        step = max(1, _BATCH_CELLS // max(len(self), 1))
        done = 0
        for start in range(0, len(columns), step):
            arrays = map(self._column, columns[start : start + step].tolist())
            for _, group in groupby(arrays, lambda cells: cells.type):
                alike = list(group)
                codes[done : done + len(alike)] = _encoded(pa.concat_arrays(alike), coding).reshape(
                    len(alike), len(self)
                )
                done += len(alike)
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
        index, values = indexed(self._column(column))
        return index, list(map(self.meanings[column], values)) if column in self.meanings else values

    def place(self, row: int) -> str:
        return f"row {self.numbers[row]:,}"

    def take(self, rows: Integers) -> Self:
        columns = [_taken(column, number_column(rows)) for column in self.batch.columns]
        batch = pa.RecordBatch.from_arrays(columns, self.batch.schema.names)
        return replace(self, batch=batch, numbers=np.asarray(self.numbers)[rows])

    def __len__(self) -> int:
        return len(self.numbers)


def _taken(column: pa.Array, rows: pa.Array) -> pa.Array:
    """Arrow cannot take from the views in which polars keeps text."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return column.cast(plain[column.type]).take(rows) if column.type in plain else column.take(rows)


_NUMBERS = {pa.bool_(), pa.float32(), pa.float64()} | {
    pa.type_for_alias(f"{kind}{size}") for kind in ("int", "uint") for size in (8, 16, 32, 64)
}


def _encoded(cells: pa.Array, coding: Coding) -> Array:
    if cells.type not in _NUMBERS or cells.null_count == len(cells):
        return coding.encode_indexed(*indexed(cells))
    if not cells.null_count:
        return coding.encode_numbers(cells.to_numpy(zero_copy_only=False))
    is_null = cells.is_null().to_numpy(zero_copy_only=False)
    codes = _encoded(cells.fill_null(cells[int(is_null.argmin())]), coding)
    codes[is_null] = coding.learn(None)
    return codes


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
            numbers = range(first, first + len(batch))
            for at in range(0, len(batch), step):
                yield partial(FrameCells, batch.slice(at, step), numbers[at : at + step])
            first += len(batch)

    return Table(Header(schema.names, row_names), sliced())


def columns_table(header: Header, columns: list[Any], meanings: dict[int, Callable[[Any], Any]] | None = None) -> Table:
    """A table of sequences, which may mix types. Each batch is converted when it is read."""
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise InputError("The data must be a table, but their columns differ in length.")
    numbers = range(max(lengths, default=0))
    step = frame_rows(len(columns))

    def batch(start: int) -> Cells:
        rows = slice(start, start + step)
        return FrameCells(as_batch([column[rows] for column in columns]), numbers[rows], meanings or {})

    return Table(header, (partial(batch, start) for start in numbers[::step]))


def as_batch(columns: list[Any]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(as_array, columns)), [""] * len(columns))


def as_array(column: Any) -> pa.Array:
    """A sequence as Arrow takes it, or else as text."""
    if isinstance(column, pa.Array):
        return column
    if hasattr(column, "to_dense"):
        column = column.to_dense()
    try:
        array = pa.array(column, from_pandas=not isinstance(column, list | tuple))
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return pa.array(list(map(as_text, column)), pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def as_text(cell: object) -> str:
    """A cell as a CSV file would hold it."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    return str(getattr(cell, "value", cell))  # A spreadsheet's error, such as #DIV/0!, is an object.
