"""Models as edge lists and matrices. What such a file leaves open is asked for, unless its first line says it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rayising.arrays import Array, Floats
from rayising.core.errors import InputError, check_choice, some
from rayising.core.hints import say
from rayising.core.labels import match
from rayising.core.model import IsingModel
from rayising.engine.storage import Location
from rayising.io.models.conventions import CONVENTIONS, ask_convention, from_convention
from rayising.io.models.fit_comment import fit_info
from rayising.io.paths import PathLike, blaming, locate
from rayising.io.tables import from_text
from rayising.io.text.layout import Record, find_separator, records, usual_width
from rayising.io.text.streams import decoded, unpacked

LAYOUTS = ("edges", "matrix", "triangle")
MOST_SPINS = 10**8
_CHOICES = {"layout": LAYOUTS, "convention": CONVENTIONS, "numbering": ("0", "1", "labels"), "diagonal": ("fields",)}
DECLARED = "# rayising "
_WEIGHT_NAMES = r"(?i)j(_?ij|_?uv)?|w|weights?|couplings?|bias|value"


def _say(option: str, value: object = ...) -> str:
    return say(option, value, "model-")


class _Numbers(NamedTuple):
    """What a file holds, before a convention gives it meaning. `diagonal` is None if it has no such entries."""

    couplings: IsingModel
    diagonal: Array | None


def _number(cell: str) -> float | None:
    """The number in a cell, or None. A comma is a decimal point, unless it could mark thousands."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    if "," in text and not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def _floats(row: Record, cells: Sequence[str]) -> list[float]:
    numbers = list(map(_number, cells))
    for cell, number in zip(cells, numbers, strict=True):
        if number is None or not math.isfinite(number):
            raise InputError(f"Line {row.line + 1:,} has {cell[:30]!r} where a plain finite number belongs.")
    return [number for number in numbers if number is not None]


def lines_of(file: Location, encoding: str | None) -> list[str]:
    with unpacked(file) as stream, decoded(stream, encoding, "model-") as text:
        return [line.rstrip("\x1a") for line in text]


def _rows(lines: list[str]) -> list[Record]:
    """The rows without comments, blank rows and empty cells at their ends."""
    lines = ["\n" if re.match(r'#(\s|#|$)|"?sep=', line) else line for line in lines]
    rows: list[Record] = []
    for row in records(lines, find_separator(lines, lambda cell: _number(cell) is not None)):
        while row.cells and not row.cells[-1]:
            row.cells.pop()
        is_title = not rows and len(row.cells) == 1 and row.cells[0][0] != "#" and _number(row.cells[0]) is None
        if row.cells and not is_title:
            rows.append(row)
    if not rows:
        raise InputError("The file holds no numbers.")
    return rows


def _check_widths(rows: Iterable[Record], width: int, layout: str) -> None:
    for row in rows:
        if len(row.cells) != width:
            raise InputError(f"Line {row.line + 1:,} has {len(row.cells):,} cells, but {layout} has {width:,} here.")


def _layout(rows: list[Record]) -> str:
    if (width := usual_width(rows)) == 1:
        raise InputError(
            f"There is one number a line. If they are the upper triangle by rows, give {_say('layout', 'triangle')}."
        )
    if width == 3 and len(rows) <= 4 and not any(re.fullmatch(_WEIGHT_NAMES, cell) for cell in rows[0].cells):
        try:
            _matrix(rows)
        except InputError:
            if [len(row.cells) for row in rows if _number(row.cells[0]) is not None] != [3, 3, 3]:
                return "edges"
        raise InputError(f"These few rows of three could be edges or a matrix. Give {_say('layout')}: edges or matrix.")
    return "edges" if width == 3 else "matrix"


def _matrix(rows: list[Record]) -> _Numbers:
    """A symmetric or triangular matrix, with or without labels above and beside it."""
    width = usual_width(rows)
    top = rows[0].cells
    headed = len(rows) == width + 1 or len(top) == width - 1 or (len(rows) == width and _number(top[0]) is None)
    body = rows[1:] if headed else rows
    _check_widths(body, width, "a matrix")
    beside = width - len(body)
    numbers_above = headed and any(_number(cell) is not None and not cell.isdigit() for cell in top)
    if beside not in (0, 1) or numbers_above or (beside and not headed and _number(top[0]) is not None):
        raise InputError(
            f"These {len(rows):,} rows of {width:,} cells are neither a square matrix of numbers nor an edge list, "
            "which has three columns."
        )
    names = [from_text(row.cells[0]) for row in body] if beside else None
    labels = list(map(from_text, top[-len(body) :])) if headed else names
    if labels and names and names != labels and sorted(names) == sorted(labels):
        raise InputError("The rows and the columns of the matrix have their labels in different orders.")
    matrix = np.array([_floats(row, row.cells[beside:]) for row in body])
    diagonal = matrix.diagonal().copy()
    np.fill_diagonal(matrix, 0)
    if not (np.triu(matrix).any() and np.tril(matrix).any()):
        matrix = matrix + matrix.T
    return _Numbers(IsingModel(matrix, labels=labels), diagonal if diagonal.any() else None)


def _triangle(rows: list[Record]) -> _Numbers:
    values = [value for row in rows for value in _floats(row, row.cells)]
    n_spins = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if math.comb(n_spins, 2) != len(values):
        raise InputError(f"{len(values):,} numbers do not fill the upper triangle of a matrix.")
    return _Numbers(IsingModel.from_edges(n_spins, *np.triu_indices(n_spins, 1), values), None)


def _edges(rows: list[Record], numbering: str | None) -> _Numbers:
    """Lines (u, v, number), under a header or under the numbers of spins and edges."""
    top = rows[0].cells
    n_spins = None
    if len(top) == 2 and all(map(str.isdecimal, top)):
        n_spins = int(top[0])
        rows = rows[1:]
        if int(top[1]) != len(rows):
            raise InputError(f"The first line promises {int(top[1]):,} edges, but {len(rows):,} follow.")
    _check_widths(rows, 3, "an edge list")
    if n_spins is None and all(_number(cell) is None for cell in top):
        if weights := [at for at, cell in enumerate(top) if re.fullmatch(_WEIGHT_NAMES, cell)]:
            weight = max(weights, key=lambda at: (top[at] != "j", at))
            order = [*(at for at in range(3) if at != weight), weight]
            rows = [Record(line, [cells[at] for at in order]) for line, cells in rows[1:]]
        elif len(rows) > 1:
            raise InputError(f"No column of the header ({some(top)}) is called weight, coupling, value or J.")
    values = np.array([_floats(row, row.cells[2:])[0] for row in rows])
    names = [from_text(cell) for row in rows for cell in row.cells[:2]]
    if not names or "" in names:
        raise InputError("Every line of an edge list must name two spins.")
    ends, labels = _numbered(names, n_spins, numbering)
    u, v = np.sort(np.array(ends).reshape(-1, 2)).T
    _, first, times = np.unique(u * len(labels) + v, return_index=True, return_counts=True)
    if (times > 1).any():
        twice = rows[first[times.argmax()]]
        raise InputError(
            f"The pair {some(twice.cells[:2])} of line {twice.line + 1:,} comes again. List each pair once."
        )
    edge = u != v
    couplings = IsingModel.from_edges(len(labels), u[edge], v[edge], values[edge], labels=labels)
    return _Numbers(couplings, None if edge.all() else np.bincount(u[~edge], values[~edge], len(labels)))


def _numbered(names: list[str], n_spins: int | None, numbering: str | None) -> tuple[list[int], Sequence[object]]:
    """The position of each named spin, and the labels."""
    whole = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", name) for name in set(names))
    if numbering == "labels" or (numbering is None and not whole):
        place = {name: at for at, name in enumerate(dict.fromkeys(names))}
        if numbering is None and (odd := [name for name in place if _number(name) is not None]) == list(place):
            raise InputError(
                f"Spins {some(odd)} are not all whole numbers. If they are labels, give {_say('numbering', 'labels')}."
            )
        if n_spins not in (None, len(place)):
            raise InputError(f"The first line promises {n_spins:,} spins, but the edges name {len(place):,}.")
        return [place[name] for name in names], list(map(int, place)) if whole else list(place)
    if not whole:
        raise InputError(f"The spins have names, not numbers. Give {_say('numbering', 'labels')}.")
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
        raise InputError(
            f"The spins' numbers run from {low:,} to {high:,}. Give {_say('numbering')}: 0 or 1 if they are positions "
            "counted from there, or labels if they are names, such as those of qubits."
        )
    n_spins = high - first + 1 if n_spins is None else n_spins
    if low < first or high - first >= n_spins or n_spins > MOST_SPINS:
        raise InputError(
            f"Spins {low:,} to {high:,} do not fit {n_spins:,} positions counted from {first}; a model may have "
            f"{MOST_SPINS:,}."
        )
    return [number - first for number in numbers], range(n_spins)


def _fields(path: PathLike, model: IsingModel, encoding: str | None) -> Floats:
    """One number a spin: in one column or one row, or after each spin's label."""
    file = locate(path)
    with blaming(file.name):
        file.stamp()
        rows = _rows(lines_of(file, encoding))
        headed = len(rows) > 1 and _number(rows[0].cells[-1]) is None and len(rows[-1].cells) <= 2
        if headed:
            rows = rows[1:]
        if len(rows) == 1 or len(rows[-1].cells) != 2:
            if len(rows) > 1:
                _check_widths(rows, 1, "a list of fields")
            values = np.array([value for row in rows for value in _floats(row, row.cells)])
            return values[match(model.labels, range(len(values)), "the couplings", "the fields")]
        _check_widths(rows, 2, "a list of fields")
        names = tuple(from_text(row.cells[0]) for row in rows)
        if max(Counter(names).values()) > 1:
            raise InputError("A spin has more than one field.")
        values = np.array([_floats(row, row.cells[1:])[0] for row in rows])
        # R writes 1, 2, 3 and so on as row names. They are positions, unless the spins have those labels.
        counted_rows = names == tuple(str(at + 1) for at in range(len(names)))
        counted_rows &= set(names) != set(map(str, model.labels))
        return values[match(model.labels, range(len(names)) if counted_rows else names, "the couplings", "the fields")]


def read(lines: list[str], options: dict[str, Any]) -> IsingModel:
    if lines and lines[0].startswith(DECLARED):
        options = _with_declared(options, dict(re.findall(r"(\w+)=([\w/.+-]+)", lines[0])))
    chosen = {name: check_choice(name, str(options[name]), _CHOICES[name]) for name in _CHOICES if name in options}
    if "convention" not in chosen:
        raise InputError(ask_convention())
    rows = _rows(lines)
    layout = chosen.get("layout") or _layout(rows)
    if layout != "edges" and "numbering" in chosen:
        raise InputError(f"The option {_say('numbering')} applies only to edge lists.")
    if layout == "edges":
        model, fields = _edges(rows, chosen.get("numbering"))
    elif layout == "matrix":
        model, fields = _matrix(rows)
    else:
        model, fields = _triangle(rows)
    if fields is not None and ("diagonal" not in chosen or "fields" in options):
        raise InputError(
            f"The file couples spins to themselves. If those numbers are the fields, give {_say('diagonal', 'fields')} "
            "and no other file of fields."
        )
    if "fields" in options:
        fields = _fields(options["fields"], model, options.get("encoding"))
    elif chosen["convention"] == "0/1" and "diagonal" not in chosen:
        raise InputError(
            f"A 0/1 model needs its thresholds. Name their file with {_say('fields')}, or give "
            f"{_say('diagonal', 'fields')} if they are on the diagonal."
        )
    numbers = IsingModel(model.couplings, fields, model.labels)
    model = from_convention(numbers, chosen["convention"], options.get("temperature"))
    model.info.update(fit_info(lines[0]))
    return model


def _with_declared(options: dict[str, Any], declared: dict[str, Any]) -> dict[str, Any]:
    """The options with those of the file's first line. Of these, only the temperature may be overridden."""
    for name in _CHOICES.keys() & declared.keys() & options.keys():
        if str(options[name]) != declared[name]:
            raise InputError(f"The file's first line says {name}={declared[name]}, not {options[name]}.")
    if "temperature" in declared:
        declared["temperature"] = _number(declared["temperature"])
    return declared | options
