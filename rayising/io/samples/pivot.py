"""Long tables, with one line (sample, spin, value) for each cell."""

from dataclasses import replace
from typing import Any

import numpy as np

from rayising.arrays import Array, Words
from rayising.core.errors import InputError
from rayising.data.ranges import check_fits
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import OBSERVED, UP, Coding
from rayising.io.samples.groups import Keys, crossed, read_keys
from rayising.io.samples.postprocess import counted, select
from rayising.io.samples.to_samples import described, spin_codes


def from_long(table: Table, options: Options, coding: Coding) -> Samples:
    """Read a long table. A cell that has no line is read as a blank one."""
    options.refuse(("transpose", "counts"), "a long table")
    header = table.header
    names = table.header.names
    roles = header.named("long", options)
    if len(roles) != 3:
        raise InputError("long must name three different columns: the sample, the spin and the value.")
    keyed = [*roles[:2], *header.named("strata", options)]

    def work(cells: Cells) -> Any:
        codes = spin_codes(cells, np.array(roles[2:]), header, coding)[0][:, 0]
        return codes, [read_keys(cells, column, names[column]) for column in keyed]

    parts = []
    columns = [Keys(names[column], case_matters=at == 0) for at, column in enumerate(keyed)]
    for codes, keys in table.map(work):
        parts.append(codes)
        for column, values in zip(columns, keys, strict=True):
            column.add(*values)
    if not sum(map(len, parts)):
        raise InputError("The data have no rows.")
    codes = np.concatenate(parts)
    (rows, samples), (spins, labels), *groups = (key.finish(sort_text=at > 1) for at, key in enumerate(columns))
    check_fits(len(samples), 3 * len(labels), "Check which columns were named.")

    def plane(where: Any) -> Words:
        bits = np.zeros((len(labels), -(-len(samples) // 64)), np.uint64)
        chosen = rows[where].astype(np.uint64)
        np.bitwise_or.at(bits, (spins[where], chosen >> np.uint64(6)), np.uint64(1) << (chosen & np.uint64(63)))
        return bits

    listed = plane(slice(None))
    if np.bitwise_count(listed).sum(dtype=np.int64) < len(codes):
        cells = np.sort(rows.astype(np.int64) * len(labels) + spins)
        row, spin = divmod(int(cells[np.argmax(cells[1:] == cells[:-1])]), len(labels))
        raise InputError(
            f"There is more than one line for {names[roles[0]]} {samples[row]!r} and {names[roles[1]]} "
            f"{labels[spin]!r}. A long table needs one line a cell."
        )
    absent = coding.learn("") if len(codes) < len(samples) * len(labels) else 0
    coding.check(np.bitwise_or.reduce(codes, keepdims=True), [names[roles[2]]])
    bits, observed = (
        plane(codes & flag != 0) | (~listed if absent & flag else np.uint64(0)) for flag in (UP, OBSERVED)
    )
    info = described(table, coding)
    strata = None
    if groups:
        by_line, info["strata_names"] = crossed(groups)
        strata = _by_sample(by_line, rows, samples)
    read = Samples(bits, len(samples), labels=labels, observed=observed, strata=strata, info=info)
    return counted(select(read, replace(options, strata=None)), options)


def _by_sample(strata: Array, rows: Array, samples: list[Any]) -> Array:
    codes = np.empty(len(samples), strata.dtype)
    codes[rows] = strata
    if (differs := codes[rows] != strata).any():
        raise InputError(f"Sample {samples[rows[differs.argmax()]]!r} is in more than one stratum.")
    return codes
