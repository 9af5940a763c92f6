"""Result tables, as Parquet or as CSV that a spreadsheet opens safely."""

import json
import re

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from rayising.engine.storage import Location
from rayising.io.paths import PathLike, locate

_FORMULA = r"^('*[=+\-@\t\r])"


def as_text(label: str) -> str:
    """The label behind an apostrophe if a spreadsheet would run it as a formula. Quotes do not stop that."""
    return re.sub(_FORMULA, r"'\1", label)


def from_text(cell: str) -> str:
    """The label that `as_text` was given."""
    return cell[1:] if cell[:1] == "'" and re.match(_FORMULA, cell) else cell


def check_table_path(path: PathLike) -> Location:
    """Refuse a path that `write_table` would refuse, before any work is done."""
    file = locate(path)
    file.ending(".parquet", ".csv")
    return file


def write_table(table: pa.Table, path: PathLike) -> None:
    """Write Parquet or CSV, by the name's ending. In CSV, lists are JSON text."""
    write_batches(table.to_reader(), path)


def write_batches(batches: pa.RecordBatchReader, path: PathLike) -> None:
    """The same, a batch at a time."""
    file = check_table_path(path)
    with file.writing() as stream:
        if file.suffix == ".parquet":
            with pq.ParquetWriter(stream, batches.schema, compression="zstd") as writer:
                for batch in batches:
                    writer.write_batch(batch)
        else:
            with csv.CSVWriter(stream, _for_csv(batches.schema.empty_table()).schema) as writer:
                for batch in batches:
                    writer.write_table(_for_csv(pa.table(batch)))


def _for_csv(table: pa.Table) -> pa.Table:
    return pa.table([*map(_plain, table.columns)], [*map(as_text, table.column_names)])


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_nested(kind):
        return pa.array([None if cell is None else json.dumps(cell) for cell in column.to_pylist()], pa.string())
    if pa.types.is_dictionary(kind):
        return _plain(column.cast(kind.value_type))
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return pc.replace_substring_regex(column.cast(pa.large_string()), _FORMULA, r"'\1")
    return column
