"""SPSS, Stata and SAS files, through pyreadstat."""

import os
from functools import partial
from typing import Any

from rayising.engine.storage import Location
from rayising.io.libraries import format_ending, local_path, optional, parsing
from rayising.io.options import Options
from rayising.io.samples.cells import Table, as_array, columns_table
from rayising.io.samples.columns import Header
from rayising.io.samples.values import Labelled

_FUNCTIONS = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_XPORT_RECORD = 80
_KEEP_DECLARED_MISSING = ("sav", "dta", "sas7bdat")


def read(file: Location, options: Options) -> Table:
    kind = _FUNCTIONS[format_ending(file)]
    function = getattr(optional("pyreadstat", "stats"), f"read_{kind}")
    settings: dict[str, Any] = {"output_format": "dict"}
    if kind in _KEEP_DECLARED_MISSING:  # They stay missing even where an empty cell means no.
        settings["user_missing"] = True
    if options.encoding is not None:
        settings["encoding"] = options.encoding
    with local_path(file) as path, parsing("SPSS, Stata or SAS file"):
        if kind == "xport" and os.path.getsize(path) % _XPORT_RECORD:  # Such a file does not count its rows.
            raise ValueError("it ends inside a record.")
        columns, about = function(path, **settings)
    meanings: dict[int, Any] = {}
    for at, name in enumerate(columns):
        labels = about.variable_value_labels.get(name, {})
        ranges = [(ends["lo"], ends["hi"]) for ends in about.missing_ranges.get(name, ())]
        letters = about.missing_user_values.get(name, ())
        if labels or ranges or letters:
            meanings[at] = partial(_meaning, labels, ranges, letters)
    return columns_table(Header(list(columns)), list(map(as_array, columns.values())), meanings)


def _meaning(labels: dict[Any, str], ranges: list[tuple[Any, Any]], letters: list[str], value: Any) -> Any:
    """A value with its label, or "?" if the file declares it missing: by a range, or by a letter as in Stata's .a."""
    if letters and isinstance(value, str):  # The letters have turned the whole column into text.
        if value in letters:
            return "?"
        value = float(value) if value else None
    if value is None:
        return None
    if any(isinstance(low, str) == isinstance(value, str) and low <= value <= high for low, high in ranges):
        return "?"
    return Labelled(value, labels[value]) if isinstance(value, int | float) and value in labels else value
