"""The numbers in a model's text: an edge list, a matrix or a triangle."""

import math
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, some
from rayising.core.model import IsingModel
from rayising.data.limits import check_memory
from rayising.io.models.declarations import say_of_model
from rayising.io.questions import Unsettled
from rayising.io.tables import from_text
from rayising.io.text.records import Record, find_separator, records, usual_width

MOST_SPINS = 10**8
_BYTES_A_SPIN = 48
_LARGEST = 1e150
"""Sums of larger numbers could overflow."""
_WEIGHT_NAMES = r"(?i)j(_?ij|_?uv)?|w|weights?|couplings?|bias|value"


class Numbers(NamedTuple):
    """What a file holds, before a convention gives it meaning. `diagonal` is None if it has no such entries."""

    couplings: IsingModel
    diagonal: Array | None


def number_in(cell: str) -> float | None:
    """The number in a cell, or None. A comma is a decimal point, unless it could mark thousands."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    if "," in text and not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def floats_in(row: Record, cells: Sequence[str]) -> list[float]:
    numbers = list(map(number_in, cells))
    for cell, number in zip(cells, numbers, strict=True):
        if number is None or not abs(number) < _LARGEST:
            raise InputError(f"Line {row.line + 1:,} has {cell[:30]!r} where a plain finite number belongs.")
    return [number for number in numbers if number is not None]


def rows_of(lines: list[str]) -> list[Record]:
    """The rows without comments, blank rows and empty cells at their ends."""
    lines = ["\n" if re.match(r'#(\s|#|$)|"?sep=', line) else line for line in lines]
    rows: list[Record] = []
    for row in records(lines, find_separator(lines, lambda cell: number_in(cell) is not None)):
        while row.cells and not row.cells[-1]:
            row.cells.pop()
        is_title = not rows and len(row.cells) == 1 and row.cells[0][0] != "#" and number_in(row.cells[0]) is None
        if row.cells and not is_title:
            rows.append(row)
    if not rows:
        raise InputError("The file holds no numbers.")
    return rows


def check_widths(rows: Iterable[Record], width: int, layout: str) -> None:
    for row in rows:
        if len(row.cells) != width:
            raise InputError(f"Line {row.line + 1:,} has {len(row.cells):,} cells, but {layout} has {width:,} here.")


def find_layout(rows: list[Record]) -> str:
    if (width := usual_width(rows)) == 1:
        raise Unsettled(
            "There is one number a line. If they are the upper triangle by rows, give "
            f"{say_of_model('layout', 'triangle')}.",
            layout="triangle",
        )
    if width == 3 and len(rows) <= 4 and not any(re.fullmatch(_WEIGHT_NAMES, cell) for cell in rows[0].cells):
        try:
            read_matrix(rows, "once")
        except InputError:
            if [len(row.cells) for row in rows if number_in(row.cells[0]) is not None] != [3, 3, 3]:
                return "edges"
        raise Unsettled(
            f"These few rows of three could be edges or a matrix. Give {say_of_model('layout')}: edges or matrix.",
            layout="matrix",
        )
    return "edges" if width == 3 else "matrix"


def read_matrix(rows: list[Record], pairs: str | None) -> Numbers:
    """A symmetric or triangular matrix, with or without labels above and beside it."""
    width = usual_width(rows)
    top = rows[0].cells
    headed = len(rows) == width + 1 or len(top) == width - 1 or (len(rows) == width and number_in(top[0]) is None)
    body = rows[1:] if headed else rows
    check_widths(body, width, "a matrix")
    beside = width - len(body)
    numbers_above = headed and any(number_in(cell) is not None and not cell.isdigit() for cell in top)
    numbers_beside = beside and not headed and number_in(top[0]) is not None
    if not body or beside not in (0, 1) or numbers_above or numbers_beside:
        raise InputError(
            f"These {len(rows):,} rows of {width:,} cells are neither a square matrix of numbers nor an edge list, "
            "which has three columns."
        )
    names = [from_text(row.cells[0]) for row in body] if beside else None
    labels = list(map(from_text, top[-len(body) :])) if headed else names
    if labels and names and names != labels and sorted(names) == sorted(labels):
        raise InputError("The rows and the columns of the matrix have their labels in different orders.")
    matrix = np.array([floats_in(row, row.cells[beside:]) for row in body])
    diagonal = matrix.diagonal().copy()
    np.fill_diagonal(matrix, 0)
    if pairs == "twice" or not (np.triu(matrix).any() and np.tril(matrix).any()):
        matrix = matrix + matrix.T
    elif not np.allclose(matrix, matrix.T, 0, 1e-12 * np.abs(matrix).max()):
        raise Unsettled(
            "The matrix is neither symmetric nor triangular. If the sum takes both [u, v] and [v, u], as x'Qx does, "
            f"give {say_of_model('pairs', 'twice')}.",
            pairs="twice",
        )
    elif pairs is None:
        raise _ask_pairs("The matrix holds each pair twice, at [u, v] and at [v, u].")
    return Numbers(IsingModel(matrix, labels=labels), diagonal if diagonal.any() else None)


def _ask_pairs(found: str) -> Unsettled:
    return Unsettled(
        f"{found} If the sum is over u < v, give {say_of_model('pairs', 'once')}; if it takes both entries, as x'Qx "
        f"and dimod do, give {say_of_model('pairs', 'twice')}.",
        pairs="once",
    )


def read_triangle(rows: list[Record]) -> Numbers:
    values = [value for row in rows for value in floats_in(row, row.cells)]
    n_spins = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if math.comb(n_spins, 2) != len(values):
        raise InputError(f"{len(values):,} numbers do not fill the upper triangle of a matrix.")
    return Numbers(IsingModel.from_edges(n_spins, *np.triu_indices(n_spins, 1), values), None)


def read_edges(rows: list[Record], numbering: str | None, pairs: str | None) -> Numbers:
    """Lines (u, v, number), under a header or under the numbers of spins and edges."""
    top = rows[0].cells
    n_spins = None
    if len(top) == 2 and all(cell.isdecimal() and len(cell) < 19 for cell in top):
        n_spins = int(top[0])
        rows = rows[1:]
        if int(top[1]) != len(rows):
            raise InputError(f"The first line promises {int(top[1]):,} edges, but {len(rows):,} follow.")
    check_widths(rows, 3, "an edge list")
    if n_spins is None and all(number_in(cell) is None for cell in top):
        if weights := [at for at, cell in enumerate(top) if re.fullmatch(_WEIGHT_NAMES, cell)]:
            weight = max(weights, key=lambda at: (top[at] != "j", at))
            order = [*(at for at in range(3) if at != weight), weight]
            rows = [Record(line, [cells[at] for at in order]) for line, cells in rows[1:]]
        elif len(rows) > 1:
            raise InputError(f"No column of the header ({some(top)}) is called weight, coupling, value or J.")
    values = np.array([floats_in(row, row.cells[2:])[0] for row in rows])
    names = [from_text(cell) for row in rows for cell in row.cells[:2]]
    if not names or "" in names:
        raise InputError("Every line of an edge list must name two spins.")
    ends, labels = _numbered(names, n_spins, numbering)
    u, v = np.array(ends).reshape(-1, 2).T
    lines = _counted_lines(rows, u * len(labels) + v, np.minimum(u, v) * len(labels) + np.maximum(u, v), values, pairs)
    return _edge_numbers(u[lines], v[lines], values[lines], labels)


def read_plain_edges(lines: list[str]) -> Numbers | None:
    """The same at numpy's speed, if the lines are just "u v number", with spins from 0 and no pair twice."""
    try:
        with warnings.catch_warnings(action="error"):  # A file without numbers gets only a warning.
            u, v, values = np.loadtxt(lines, "i8,i8,f8", comments=None, unpack=True, ndmin=1)
    except (ValueError, Warning):
        return None
    n_spins = len(spins := np.unique([u, v]))
    pairs = np.sort(np.minimum(u, v) * n_spins + np.maximum(u, v))
    if (
        (spins[0], spins[-1]) != (0, n_spins - 1)
        or (pairs[1:] == pairs[:-1]).any()
        or not (abs(values) < _LARGEST).all()
    ):
        return None
    return _edge_numbers(u, v, values, range(n_spins))


def _edge_numbers(u: Array, v: Array, values: Array, labels: Sequence[object]) -> Numbers:
    edge = u != v
    couplings = IsingModel.from_edges(len(labels), u[edge], v[edge], values[edge], labels=labels)
    return Numbers(couplings, None if edge.all() else np.bincount(u[~edge], values[~edge], len(labels)))


def _counted_lines(rows: list[Record], directed: Array, undirected: Array, values: Array, pairs: str | None) -> Array:
    """The lines that enter the sum. `directed` and `undirected` number each line's pair, with its order and without."""

    def again(line: int) -> str:
        return f"The pair {some(rows[line].cells[:2])} of line {rows[line].line + 1:,} comes again"

    _, first, times = np.unique(directed, return_index=True, return_counts=True)
    if (times > 1).any():
        raise InputError(f"{again(first[times.argmax()])}. List each pair once.")
    _, first, pair, times = np.unique(undirected, return_index=True, return_inverse=True, return_counts=True)
    if pairs == "twice" or (times == 1).all():
        return np.arange(len(rows))
    if pairs is None:
        raise _ask_pairs(f"{again(first[times.argmax()])}, the other way round.")
    if (differs := values[first[pair]] != values).any():
        raise InputError(f"{again(first[pair[differs.argmax()]])} with another number, so it cannot count once.")
    return first


def _numbered(names: list[str], n_spins: int | None, numbering: str | None) -> tuple[list[int], Sequence[object]]:
    """The position of each named spin, and the labels."""
    whole = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", name) for name in set(names))
    if numbering == "labels" or (numbering is None and not whole):
        place = {name: at for at, name in enumerate(dict.fromkeys(names))}
        if numbering is None and (odd := [name for name in place if number_in(name) is not None]) == list(place):
            raise InputError(
                f"Spins {some(odd)} are not all whole numbers. If they are labels, give "
                f"{say_of_model('numbering', 'labels')}."
            )
        if n_spins not in (None, len(place)):
            raise InputError(f"The first line promises {n_spins:,} spins, but the edges name {len(place):,}.")
        return [place[name] for name in names], list(map(int, place)) if whole else list(place)
    if not whole:
        raise InputError(f"The spins have names, not numbers. Give {say_of_model('numbering', 'labels')}.")
    numbers = list(map(int, names))
    low = min(numbers)
    high = max(numbers)
    if numbering is not None:
        first = int(numbering)
    elif low == 0 and (n_spins is not None or len(set(numbers)) == high + 1):
        first = 0
    elif high == n_spins:
        first = 1
    else:
        raise Unsettled(
            f"The spins' numbers run from {low:,} to {high:,}. Give {say_of_model('numbering')}: 0 or 1 if they "
            "are positions counted from there, or labels if they are names, such as those of qubits.",
            numbering="labels",
        )
    n_spins = high - first + 1 if n_spins is None else n_spins
    if low < first or high - first >= n_spins or n_spins > MOST_SPINS:
        raise InputError(
            f"Spins {low:,} to {high:,} do not fit {n_spins:,} positions counted from {first}; a model may have "
            f"{MOST_SPINS:,}."
        )
    check_memory(_BYTES_A_SPIN * n_spins, f"{n_spins:,} spins", "Check their numbers.")
    return [number - first for number in numbers], range(n_spins)
