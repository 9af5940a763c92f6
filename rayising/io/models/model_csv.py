"""A model as CSV that `model_text` reads back with no options."""

import csv
import io
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from rayising.core.errors import check_choice
from rayising.core.model import IsingModel
from rayising.engine.storage import Location
from rayising.io.models.conventions import CONVENTIONS, dense_couplings, to_convention
from rayising.io.models.declarations import DECLARED, LAYOUTS
from rayising.io.models.fit_comment import fit_comment
from rayising.io.tables import as_text


def write_model_csv(
    model: IsingModel,
    file: Location,
    layout: str = "edges",
    convention: str = "exponent",
    temperature: float | None = None,
) -> None:
    """CSV whose first line gives the options that read it. An edge list starts with every spin's field."""
    numbers = to_convention(model, check_choice("convention", convention, CONVENTIONS), temperature)
    declared = {"layout": check_choice("layout", layout, LAYOUTS[:2]), "convention": convention, "diagonal": "fields"}
    if temperature is not None:
        declared["temperature"] = repr(float(temperature))
    labelled = not isinstance(model.labels, range)
    names: list[Any] = [as_text(label) if isinstance(label, str) else label for label in model.labels]
    rows: Iterable[Iterable[object]]
    if layout == "edges":
        declared["numbering"] = "labels" if labelled else "0"
        u, v, couplings = (column.tolist() for column in numbers.edges)
        fields = zip(names, names, numbers.fields.tolist(), strict=True)
        edges = zip(map(names.__getitem__, u), map(names.__getitem__, v), couplings, strict=True)
        rows = [("u", "v", "value"), *fields, *edges]
    else:
        matrix = dense_couplings(numbers)
        np.fill_diagonal(matrix, numbers.fields)
        rows = (row.tolist() for row in matrix)
        if labelled:
            rows = chain([names], rows)
    with file.writing() as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        options = " ".join(f"{name}={value}" for name, value in declared.items())
        text.write(f"{DECLARED}{options}{fit_comment(model.info)}\n")
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(rows)
