"""Models in text. What such a file leaves open is asked for, unless a line of its own says it."""

import json
from collections import Counter
from typing import Any

import numpy as np

from rayising.arrays import Floats
from rayising.core.errors import InputError
from rayising.core.labels import match
from rayising.core.model import IsingModel
from rayising.engine.storage import Location
from rayising.io.libraries import parsing
from rayising.io.models.conventions import ask_convention, from_bqm, from_convention, import_dimod
from rayising.io.models.declarations import say_of_model, with_declared
from rayising.io.models.fit_comment import fit_info
from rayising.io.models.layouts import (
    Numbers,
    check_widths,
    find_layout,
    floats_in,
    number_in,
    read_edges,
    read_matrix,
    read_plain_edges,
    read_triangle,
    rows_of,
)
from rayising.io.paths import PathLike, blaming, locate
from rayising.io.questions import Unsettled
from rayising.io.tables import from_text
from rayising.io.text.streams import decoded, lines_in, unpacked


def lines_of(file: Location, encoding: str | None) -> list[str]:
    """The lines. JSON may have only one, of any length, so it comes as its first character and the rest."""
    with unpacked(file) as stream:
        is_json = stream.peek(2).startswith(b'{"')
        with decoded(stream, encoding, "model-") as text:
            return [text.read(1), text.read()] if is_json else [line.rstrip("\x1a") for line in lines_in(text)]


def read(lines: list[str], options: dict[str, Any]) -> IsingModel:
    if lines and lines[0].startswith("{"):
        return _read_json("".join(lines), options)
    first_line = "".join(lines[:1])
    lines, options = with_declared(lines, options)
    if (convention := options.get("convention")) is None:
        raise ask_convention()
    model, fields = _numbers(lines, options)
    diagonal_is_fields = "diagonal" in options or convention == "qubo"  # There x[u] x[u] is x[u].
    if fields is not None and (not diagonal_is_fields or "fields" in options):
        raise Unsettled(
            "The file couples spins to themselves. If those numbers are the fields, give "
            f"{say_of_model('diagonal', 'fields')} and no other file of fields.",
            diagonal="fields",
        )
    if "fields" in options:
        fields = _fields(options["fields"], model, options.get("encoding"))
    elif convention == "0/1" and not diagonal_is_fields:
        raise Unsettled(
            f"A 0/1 model needs its thresholds. Name their file with {say_of_model('fields')}, or give "
            f"{say_of_model('diagonal', 'fields')} if they are on the diagonal.",
            diagonal="fields",
        )
    model = from_convention(IsingModel(model.couplings, fields, model.labels), convention, options.get("temperature"))
    model.info.update(fit_info(first_line))
    return model


def _numbers(lines: list[str], options: dict[str, Any]) -> Numbers:
    from_zero = options.get("layout") == "edges" and options.get("numbering", "0") == "0"
    if from_zero and (numbers := read_plain_edges(lines)):
        return numbers
    rows = rows_of(lines)
    layout = options.get("layout") or find_layout(rows)
    if layout != "edges" and "numbering" in options:
        raise InputError(f"The option {say_of_model('numbering')} applies only to edge lists.")
    is_isingfits = options["convention"] == "0/1" and layout == "matrix"
    pairs = options.get("pairs", "once" if is_isingfits else None)
    if layout == "edges":
        return read_edges(rows, options.get("numbering"), pairs)
    if layout == "matrix":
        return read_matrix(rows, pairs)
    return read_triangle(rows)


def _read_json(text: str, options: dict[str, Any]) -> IsingModel:
    if unused := sorted(options.keys() - {"temperature", "encoding"}):
        raise InputError(f"The option {say_of_model(unused[0])} does not apply to dimod's files.")
    with parsing("JSON file of a dimod BinaryQuadraticModel"):
        content = json.loads(text)
        if content.get("type") != "BinaryQuadraticModel":
            raise ValueError(f"its type is {content.get('type')!r}.")
        ends = [*content["quadratic_head"], *content["quadratic_tail"]]
        if ends and not 0 <= min(ends) <= max(ends) < len(content["variable_labels"]):  # dimod trusts them.
            raise ValueError("an interaction names a variable that is not there.")
        bqm = import_dimod().BinaryQuadraticModel.from_serializable(content)
    return from_bqm(bqm, options.get("temperature"))


def _fields(path: PathLike, model: IsingModel, encoding: str | None) -> Floats:
    """One number a spin: in one column or one row, or after each spin's label."""
    file = locate(path)
    with blaming(file.name):
        file.stamp()
        rows = rows_of(lines_of(file, encoding))
        headed = len(rows) > 1 and number_in(rows[0].cells[-1]) is None and len(rows[-1].cells) <= 2
        if headed:
            rows = rows[1:]
        if len(rows) == 1 or len(rows[-1].cells) != 2:
            if len(rows) > 1:
                check_widths(rows, 1, "a list of fields")
            values = np.array([value for row in rows for value in floats_in(row, row.cells)])
            return values[match(model.labels, range(len(values)), "the couplings", "the fields")]
        check_widths(rows, 2, "a list of fields")
        names = tuple(from_text(row.cells[0]) for row in rows)
        if max(Counter(names).values()) > 1:
            raise InputError("A spin has more than one field.")
        values = np.array([floats_in(row, row.cells[1:])[0] for row in rows])
        # R writes 1, 2, 3 and so on as row names. They are positions, unless the spins have those labels.
        counted_rows = names == tuple(str(at + 1) for at in range(len(names)))
        counted_rows &= set(names) != set(map(str, model.labels))
        return values[match(model.labels, range(len(names)) if counted_rows else names, "the couplings", "the fields")]
