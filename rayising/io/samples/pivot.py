"""Long tables, with one line (sample, spin, value) for each cell."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rayising.arrays import Array, Words
from rayising.core.errors import InputError
from rayising.data.limits import check_fits
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import OBSERVED, UP, Coding
from rayising.io.samples.groups import Keys, crossed, read_keys
from rayising.io.samples.postprocess import counted, select
from rayising.io.samples.subjects import Ids, joined_ids, left_out_ids, subjects_of, value_of_each
from rayising.io.samples.to_samples import described, spin_codes


def from_long(table: Table, options: Options, coding: Coding) -> Samples:
    """Read a long table. A cell that has no line is read as a blank one."""
    options.refuse(("transpose", "counts"), "a long table")
    header = table.header
    names = table.header.names
    roles = header.named("long", options)
    if len(roles) != 3:
        raise InputError("long must name three different columns: the sample, the spin and the value.")
    grouping = header.named("strata", options)
    identifying = header.named("subjects", options)
    keyed = [*roles[:2], *grouping, *identifying]
    id_columns = left_out_ids(header, [*roles, *keyed], options)

    def work(cells: Cells) -> Any:
        codes = spin_codes(cells, np.array(roles[2:]), header, coding)[0][:, 0]
        keys = [read_keys(cells, column, names[column]) for column in keyed]
        return codes, keys, [Ids.read(cells, column, coding, len(codes)) for column in id_columns]

    parts = []
    id_batches = []
    columns = [Keys(names[column], case_matters=column == roles[0]) for column in keyed]
    for codes, keys, ids in table.map(work):
        id_batches.append(ids)
        parts.append(codes)
        for column, values in zip(columns, keys, strict=True):
            column.add(*values)
    if not sum(map(len, parts)):
        raise InputError("The data have no rows.")
    codes = np.concatenate(parts)
    (rows, samples), (spins, labels), *others = (key.finish(sort_text=at > 1) for at, key in enumerate(columns))
    groups = others[: len(grouping)]
    if groups and roles[0] in identifying:  # A subject has a row in each of its strata, such as before and after.
        rows, samples = crossed([(rows, samples), *groups])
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
        strata = _by_sample(by_line, rows, samples, "is in more than one stratum")
    subjects = subjects_of(others[len(grouping) :])
    if subjects is not None:
        subjects = _by_sample(subjects, rows, samples, "has more than one subject")
    read = Samples(bits, len(samples), labels=labels, observed=observed, strata=strata, subjects=subjects, info=info)
    left_out = _ids_of_samples(joined_ids(header, id_columns, id_batches), rows)
    spin_options = replace(options, strata=None, subjects=None)
    return counted(select(read, spin_options), options, left_out)


def _by_sample(by_line: Array, rows: Array, samples: list[Any], fault: str) -> Array:
    values, line = value_of_each(rows, by_line)
    if line is not None:
        raise InputError(f"Sample {samples[rows[line]]!r} {fault}.")
    return values


def _ids_of_samples(columns: Iterable[tuple[object, Ids]], rows: Array) -> Iterator[tuple[object, Ids]]:
    """The columns that have one value for each sample. The others are ids of spins or of lines."""
    for name, ids in columns:
        hashes, line = value_of_each(rows, ids.hashes)
        if line is None:
            yield name, replace(ids, hashes=hashes)
