"""Covariates in any form, as standardised numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Floats
from rayising.core.errors import InputError, some
from rayising.core.hints import say_of_data

MAX_LEVELS = 50
"""The most categories of one covariate. More are better given as strata, which cost nothing."""


def covariate_matrices(by_group: Sequence[Any], sizes: Sequence[int]) -> list[Floats]:
    """For each group, (samples, columns) with NaN for a missing value. Text becomes indicator columns.

    The columns have mean 0 and variance 1 over all groups, so that the groups' fields refer to the same point.
    """
    tables = [_as_table(covariates) for covariates in by_group]
    for table, size in zip(tables, sizes, strict=True):
        if table.num_rows != size:
            raise InputError(f"covariates must hold one row for each of the {size:,} samples, not {table.num_rows:,}.")
    try:
        if set(tables[0].column_names) != set(tables[-1].column_names):
            raise pa.ArrowInvalid(f"{some(tables[0].column_names)} against {some(tables[-1].column_names)}")
        table = pa.concat_tables(tables, promote_options="permissive") if len(tables) > 1 else tables[0]
        columns = [_numbers(name, column) for name, column in zip(table.column_names, table.columns, strict=True)]
    except pa.ArrowException as error:
        raise InputError(f"Covariates must be numbers or text, and the same ones in each group: {error}") from None
    matrix = np.column_stack(columns)
    complete = ~np.isnan(matrix).any(axis=1)
    splits = np.cumsum(sizes)[:-1]
    if (fewest := min(rows.sum() for rows in np.split(complete, splits))) < 2:
        raise InputError(f"Only {fewest} rows have a value for every covariate. Leave out the covariates with few.")
    spread = matrix[complete].std(axis=0)
    return np.split((matrix - matrix[complete].mean(axis=0)) / np.where(spread > 0, spread, 1), splits)


def _as_table(covariates: Any) -> pa.Table:
    try:
        if isinstance(covariates, Mapping) or hasattr(covariates, "columns"):
            if hasattr(covariates, "reset_index"):  # Arrow would take a pandas index for one more column.
                covariates = covariates.reset_index(drop=True)
            return pa.table(covariates)
        array = np.asarray(covariates)
        if array.ndim not in (1, 2):
            raise ValueError(f"found {covariates!r:.60}")
        columns = array.reshape(len(array), -1).T
        return pa.table({str(i): pa.array(column, from_pandas=True) for i, column in enumerate(columns)})
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"covariates must be an array or a data frame with one row a sample: {error}") from None


def _numbers(name: str, column: pa.ChunkedArray) -> Floats:
    kind = column.type
    if pa.types.is_temporal(kind):
        column = column.cast(pa.int64() if kind.bit_width == 64 else pa.int32())
    elif not any(test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)):
        return _indicators(name, column)
    numbers: Floats = column.cast(pa.float64(), safe=False).to_numpy()
    if np.isinf(numbers).any():
        raise InputError(f"Covariate {name!r} is infinite in row {np.argmax(np.isinf(numbers))}.")
    return numbers


def _indicators(name: str, column: pa.ChunkedArray) -> Floats:
    """One column for each category but the first."""
    encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
    n_levels = len(encoded.dictionary)
    if n_levels > MAX_LEVELS:
        raise InputError(
            f"Covariate {name!r} is text with {n_levels:,} different values, past the limit of {MAX_LEVELS}. "
            f"Give it as {say_of_data('strata')}, or as numbers."
        )
    codes = encoded.indices.to_numpy(zero_copy_only=False).astype(float)[:, None]
    return np.where(np.isnan(codes), np.nan, codes == np.arange(1, max(n_levels, 2)))
