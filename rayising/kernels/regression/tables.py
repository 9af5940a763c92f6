"""A logistic regression's rows, collapsed into a table of counts with one cell for each pattern of its terms.

Spins arrive as int8 `values` (spins, samples) of -1 and +1, with 0 for a missing cell.
"""

from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Floats, Integers
from rayising.kernels.base.jit import helper, kernel

_CODES_PER_ROW = 8
"""Several terms split the cells in one pass, for as long as the codes that they make are this few."""


class Background(NamedTuple):
    """What every regression is adjusted for. Rows that agree in stratum and covariates share a group."""

    group: Array
    """(samples,) int32."""
    stratum: Integers
    """(groups,)."""
    covariates: Floats
    """(covariates, groups), standardised."""
    repeats: Integers = np.empty(0, np.int64)
    """(samples,): how many rows each one stands for. Without them, each stands for itself."""


class Table(NamedTuple):
    """The rows in which the response and all its terms are observed."""

    cell: Array
    """(samples,) int32: each row's cell, or -1 if the row is not used."""
    columns: Floats
    """(terms + covariates, cells). A spin is coded -1/2 and +1/2, so that its coefficient is a log odds ratio."""
    stratum: Integers
    """(cells,), numbered from 0 among the strata that have rows here."""
    n_strata: int
    total: Floats
    ones: Floats


@helper
def _split(cell: Array, codes: Array, n_codes: int, first: Integers) -> int:
    """Number the codes of the rows in use as they appear, and note each new cell's first row."""
    numbers = np.full(n_codes, -1, np.int32)
    n_cells = 0
    for row in range(len(cell)):
        if cell[row] >= 0:
            code = np.uint64(codes[row])
            if numbers[code] < 0:
                numbers[code] = n_cells
                first[n_cells] = row
                n_cells += 1
            cell[row] = numbers[code]
    return n_cells


@kernel
def _cells(background: Background, values: Array, response: int, terms: Integers) -> tuple[Array, Integers]:
    """Each row's cell, and each cell's first row."""
    n_rows = values.shape[1]
    cell = background.group.copy()
    for at in range(-1, len(terms)):
        spin = values[response if at < 0 else terms[at]]
        for row in range(n_rows):
            cell[row] = cell[row] if spin[row] else -1
    first = np.empty(n_rows, np.int64)
    n_cells = len(background.stratum)
    done = 0
    while True:
        codes = cell.copy()
        n_codes = n_cells
        while done < len(terms) and 2 * n_codes <= _CODES_PER_ROW * n_rows:
            spin = values[terms[done]]
            for row in range(n_rows):
                codes[row] = 2 * codes[row] + (spin[row] > 0)
            n_codes *= 2
            done += 1
        n_cells = _split(cell, codes, n_codes, first)
        if done == len(terms):
            return cell, first[:n_cells]


@kernel
def tabulate(background: Background, values: Array, response: int, terms: Integers) -> Table:
    """The table for the regression of spin `response` on the spins `terms` and on the background."""
    cell, first = _cells(background, values, response, terms)
    n_cells = len(first)
    columns = np.empty((len(terms) + len(background.covariates), n_cells))
    for j in range(len(terms)):
        spin = values[terms[j]]
        for c in range(n_cells):
            columns[j, c] = spin[first[c]] / 2
    stratum = np.empty(n_cells, np.int64)
    numbers = np.full(len(background.stratum), -1)
    n_strata = 0
    for c in range(n_cells):
        group = background.group[first[c]]
        for j in range(len(background.covariates)):
            columns[len(terms) + j, c] = background.covariates[j, group]
        if numbers[background.stratum[group]] < 0:
            numbers[background.stratum[group]] = n_strata
            n_strata += 1
        stratum[c] = numbers[background.stratum[group]]
    counts = np.zeros(2 * n_cells + 2, np.int64)
    spin = values[response]
    repeats = background.repeats
    for row in range(len(cell)):
        counts[np.uint64(2 * cell[row] + 2 + (spin[row] > 0))] += repeats[row] if len(repeats) else 1
    total = np.empty(n_cells)
    ones = np.empty(n_cells)
    for c in range(n_cells):
        ones[c] = counts[2 * c + 3]
        total[c] = counts[2 * c + 2] + ones[c]
    return Table(cell, columns, stratum, n_strata, total, ones)


@kernel
def spread(table: Table, by_cell: Floats, out: Array) -> None:
    """Give each row its cell's value, and 0 to a row that is not used."""
    padded = np.zeros(len(by_cell) + 1, np.float32)
    for c in range(len(by_cell)):
        padded[c + 1] = by_cell[c]
    for row in range(len(out)):
        out[row] = padded[np.uint64(table.cell[row] + 1)]


@kernel
def row_residuals(table: Table, response: Array, probability: Floats, out: Array) -> None:
    """Each row's 0/1 response less its fitted probability, and 0 for a row that is not used."""
    padded = np.zeros(2 * len(probability) + 2, np.float32)
    for c in range(len(probability)):
        padded[2 * c + 2] = -probability[c]
        padded[2 * c + 3] = 1 - probability[c]
    for row in range(len(out)):
        out[row] = padded[np.uint64(2 * table.cell[row] + 2 + (response[row] > 0))]
