"""Columns of a file that are neither spins nor keys, but values to adjust for."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Array
from rayising.core.errors import InputError
from rayising.data.samples import is_complete
from rayising.data.source import Source
from rayising.data.views import complete_rows
from rayising.io.options import CODING, TEXT_ONLY, Options
from rayising.io.paths import PathLike, blaming, locate
from rayising.io.samples.cells import Cells
from rayising.io.samples.formats import opened_table
from rayising.io.samples.groups import read_counts
from rayising.io.samples.values import MISSING, canonical
from rayising.io.samples.where import Selection


def with_covariates(
    read: Callable[..., Source],
    path: PathLike,
    reading: dict[str, Any],
    columns: Sequence[str | int],
    covariates_path: PathLike | None = None,
) -> tuple[Source, pa.Table | None]:
    """`read(path, **reading)`, and row for row these columns of the same file or of another. They are not spins."""
    if not columns:
        return read(path, **reading), None
    if covariates_path is None:
        table = _read_columns(path, columns, reading)
        excluded = Options.checked({"exclude": reading.get("exclude")}).exclude or ()
        reading = reading | {"exclude": [*excluded, *columns]}
    else:
        table = _read_columns(covariates_path, columns, {})
    if reading.get("missing") != "drop":
        return _matched(read(path, **reading), table), table
    data = _matched(read(path, **reading | {"missing": "pairwise"}), table)
    return complete_rows(data), table.filter(is_complete(data.block(range(data.n_spins), range(data.n_samples))))


def _matched(data: Source, table: pa.Table) -> Source:
    if data.n_samples != table.num_rows:
        raise InputError(f"The data have {data.n_samples:,} rows, but the covariates have {table.num_rows:,}.")
    return data


def _read_columns(path: PathLike, columns: Sequence[str | int], reading: dict[str, Any]) -> pa.Table:
    """These columns of a table, as numbers where all of a column's values are, with nulls for missing cells.

    `reading` holds options of `read_samples`. Those that decide the table's rows apply.
    """
    options = Options.checked({name: reading.get(name) for name in (*TEXT_ONLY, *CODING, "table", "counts", "where")})
    file = locate(path)
    with blaming(file.name), opened_table(file, options) as (whole, _):
        if whole is None:
            raise InputError("A file of this kind holds no covariates. Take them from another file.")
        table = Selection(whole, options).table
        header = table.header
        wanted = header.find("covariates", tuple(columns))
        counting = header.named("counts", options)

        def work(cells: Cells) -> list[Array]:
            values = [_values(*cells.distinct(column)) for column in wanted]
            counts = [read_counts(cells, column, header.names[column]) for column in counting]
            return [np.repeat(column, counts[0]) for column in values] if counts else values

        parts = list(zip(*table.map(work), strict=True))
    if not parts:
        raise InputError(f"{file.name} has no rows.")
    return pa.table([_column(np.concatenate(part)) for part in parts], [str(header.names[at]) for at in wanted])


def _values(index: Array, distinct: list[Any]) -> Array:
    forms = [canonical(value) for value in distinct]
    return np.asarray(np.array([None if form in MISSING else form for form in forms], object)[index])


def _column(values: Array) -> pa.Array:
    if all(value is None or isinstance(value, float) for value in values):
        return pa.array(values, pa.float64())
    return pa.array([None if value is None else str(value) for value in values], pa.string())
