"""How a file would be read, and all that it leaves open."""

from typing import Any, NamedTuple

import numpy as np

from rayising.core.model import IsingModel
from rayising.data.constants import counts_of
from rayising.data.source import Source
from rayising.engine.storage import Location
from rayising.io.models import model_file
from rayising.io.options import Options
from rayising.io.samples.cells import Cells
from rayising.io.samples.codings import Codings
from rayising.io.samples.formats import opened_table
from rayising.io.samples.where import Selection

_ROWS_AT_ONCE = 2**20


class Spin(NamedTuple):
    """One spin's cells. `coding` is empty where its values are not those of one column."""

    label: object
    n_yes: int
    n_no: int
    n_missing: int
    coding: str


def read_model_assuming(file: Location, options: dict[str, Any], answers: list[dict[str, Any]]) -> IsingModel:
    given = {name: value for name, value in options.items() if value is not None}
    for answer in answers:
        given |= answer
    return model_file.read(file, given)


def describe_spins(
    file: Location | None, options: Options, samples: Source, most: int
) -> tuple[list[Spin], list[object]]:
    """The first spins of the samples that these options read, and the file's columns that are not spins.

    `file` is None if it holds bits, which have no coding.
    """
    shown = range(min(most, samples.n_spins))
    counts = np.zeros((2, len(shown)), np.int64)
    for start in range(0, samples.n_samples if shown else 0, _ROWS_AT_ONCE):
        counts += counts_of(samples.block(shown, range(samples.n_samples)[start : start + _ROWS_AT_ONCE]))
    ones, total = counts
    sentences, others = ({}, []) if file is None else _codings(file, options, samples, most)
    spins = [
        Spin(label, int(ones[u]), int(total[u] - ones[u]), samples.n_samples - int(total[u]), sentences.get(u, ""))
        for u, label in enumerate(samples.labels[:most])
    ]
    return spins, others


def _codings(file: Location, options: Options, samples: Source, most: int) -> tuple[dict[int, str], list[object]]:
    """For a table with one column a spin, a second pass finds each one's values."""
    if options.long or "values" not in samples.info:
        return {}, []
    with opened_table(file, options) as (table, options):
        if table is None or options.transpose or table.is_bit_strings:
            return {}, []
        header = table.header
        taken = [column for option in ("counts", "strata", "subjects") for column in header.named(option, options)]
        columns = header.spins(options, taken)
        if header.labelled:  # Stray separators make columns without a label.
            columns = columns[[header.names[column] != "" for column in columns]]
        others = [header.names[column] for column in np.setdiff1d(np.arange(len(header.names)), columns)]
        if len(columns) != samples.n_spins:
            return {}, others
        codings = Codings.of(header, columns, options)
        own = [codings.codings[choice].afresh() for choice in codings.choice[:most]]

        def learn(cells: Cells) -> None:
            for at, coding in enumerate(own):
                cells.codes(columns[at : at + 1], coding)

        for _ in Selection(table, options).table.map(learn):
            pass
    return {u: coding.sentence() for u, coding in enumerate(own)}, others
