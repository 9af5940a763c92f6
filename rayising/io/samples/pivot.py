"""Long tables, with one line (sample, spin, value) for each cell, or one line (sample, spin) for each event."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.data.constants import counts_of
from rayising.data.limits import check_fits
from rayising.data.samples import Samples
from rayising.io.options import CODING, Options
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import NO, OBSERVED, UNKNOWN, UP, YES
from rayising.io.samples.codings import Codings, common_coding
from rayising.io.samples.columns import Header
from rayising.io.samples.doubts import check_meaning
from rayising.io.samples.groups import Keys, crossed, read_keys
from rayising.io.samples.listed import ListedCells
from rayising.io.samples.long_rows import row_of_each
from rayising.io.samples.postprocess import chosen_spins, counted, only, select
from rayising.io.samples.subjects import Ids, joined_ids, left_out_ids, subjects_of, value_of_each
from rayising.io.samples.unknown import Odd, ask_about_values
from rayising.io.samples.where import Selection
from rayising.kernels.bits.packing import row_sums


class _Values:
    """The column of values, which get their meaning once each line's spin is known."""

    def __init__(self) -> None:
        self._values: list[Any] = []
        self._places: list[str] = []
        self._parts: list[Array] = []

    @staticmethod
    def read(cells: Cells, column: int) -> tuple[Array, list[Any], list[str]]:
        """A batch's index into its distinct values, those values, and where each first stands."""
        index, values = cells.distinct(column)
        first = np.zeros(len(values), np.int64)
        first[index[::-1]] = np.arange(len(index))[::-1]
        return index, values, list(map(cells.place, first.tolist()))

    def add(self, index: Array, values: list[Any], places: list[str]) -> None:
        self._parts.append((index + len(self._values)).astype(np.int32))
        self._values += values
        self._places += places

    def encode(self, spins: Array, codings: Codings, name: object) -> Array:
        """Each line's code, under its spin's coding."""
        index = np.concatenate(self._parts)
        codes = np.empty(len(index), np.uint8)
        for coding, own in codings:
            lines = slice(None) if len(codings.codings) == 1 else codings.choice[spins] == codings.choice[own[0]]
            used = np.flatnonzero(np.bincount(index[lines]))
            meanings = np.zeros(len(self._values), np.uint8)
            meanings[used] = [coding.learn(self._values[at]) for at in used.tolist()]
            if len(odd := np.flatnonzero(meanings & UNKNOWN)):
                held = [self._values[at] for at in used.tolist()]
                raise ask_about_values(Odd(name, held, self._values[odd[0]], self._places[odd[0]], len(index)), coding)
            codes[lines] = meanings[index[lines]]
        return codes


def from_long(table: Table, options: Options) -> Samples:
    """Read a long table. A cell that has no line is read as a blank one, and in a list of events as a no."""
    options.refuse(("transpose", "counts", "first_spin"), "a long table")
    header = table.header
    names = table.header.names
    roles = header.named("long", options)
    if len(roles) not in (2, 3):
        raise InputError("long must name different columns: the sample, the spin and, but for events, the value.")
    if len(roles) == 2:
        options.refuse(CODING, "a list of events, which has no values")
    grouping = header.named("strata", options)
    identifying = header.named("subjects", options)
    keyed = [*roles[:2], *grouping, *identifying]
    id_columns = left_out_ids(header, [*roles, *keyed], options)
    selection = Selection(table, options)
    values = _Values()
    id_batches = []
    columns = [Keys(names[column], case_matters=column == roles[0]) for column in keyed]
    usual = common_coding(options)

    def work(cells: Cells) -> Any:
        keys = [read_keys(cells, column, names[column]) for column in keyed]
        held = [_Values.read(cells, column) for column in roles[2:]]
        return len(cells), held, keys, [Ids.read(cells, column, usual) for column in id_columns]

    n_lines = 0
    for length, held, keys, ids in selection.table.map(work):
        n_lines += length
        id_batches.append(ids)
        for batch in held:
            values.add(*batch)
        for column, batch in zip(columns, keys, strict=True):
            column.add(*batch)
    notes = selection.notes()
    if not n_lines:
        raise InputError("The data have no rows.")
    (rows, samples), (spins, labels), *others = (key.finish(sort_text=at > 1) for at, key in enumerate(columns))
    groups = others[: len(grouping)]
    if groups and roles[0] in identifying:  # A subject has a row in each of its strata, such as before and after.
        rows, samples = crossed([(rows, samples), *groups])
    places, n_rows = row_of_each(samples, rows, n_lines >= len(samples) * len(labels), names[roles[0]], options)
    if n_rows > len(samples) and (grouping or identifying):
        raise InputError("A sample that has no line has no stratum or subject either. Give each a line that says no.")
    name_of_row = dict(zip(places.tolist(), samples, strict=True))
    rows = places.astype(np.int32)[rows]
    check_fits(n_rows, 3 * len(labels), "Check which columns were named.")
    cells = ListedCells(rows, spins, (n_rows, len(labels)))
    codings = Codings.of(Header(labels), np.arange(len(labels)), options)
    n_listed = cells.count_by_spin()
    codes = np.full(n_lines, YES, np.uint8)
    absent = np.full(len(labels), NO, np.uint8)
    if len(roles) == 3:
        codes = values.encode(spins, codings, names[roles[2]])
        for coding, own in codings:
            absent[own] = coding.learn("") if (n_listed[own] < n_rows).any() else NO
    if n_listed.sum() < n_lines and (line := _first_conflict(cells, codes)) is not None:
        raise InputError(
            f"There is more than one line for {names[roles[0]]} {name_of_row[rows[line]]!r} and {names[roles[1]]} "
            f"{labels[spins[line]]!r}, and they disagree. A long table needs one value a cell."
        )
    read = cells.samples(codes, absent).replace(labels=labels)
    spin_options = replace(options, strata=None, subjects=None, where=None)
    chosen = chosen_spins(read, spin_options)
    flags = np.zeros(len(labels), np.uint8)
    np.bitwise_or.at(flags, spins, codes)
    check_meaning(only(read, chosen), flags[chosen], codings.subset(chosen), table)
    if options.all_samples is None and (absent[n_listed < n_rows] & YES == NO).any():
        _check_none_lost(read, names[roles[0]])
    info = codings.described(table, *notes)
    if len(roles) == 2:
        info["notes"] = [*table.notes, *notes, "A line was read as +1, and a cell without a line as -1."]
    if n_rows > len(samples):
        info["notes"].append(f"{n_rows - len(samples):,} of {n_rows:,} samples have no line.")
    strata = None
    if groups:
        by_line, info["strata_names"] = crossed(groups)
        strata = _by_sample(by_line, rows, name_of_row, "is in more than one stratum")
    subjects = subjects_of(others[len(grouping) :])
    if subjects is not None:
        subjects = _by_sample(subjects, rows, name_of_row, "has more than one subject")
    read = read.replace(strata=strata, subjects=subjects, info=info)
    left_out = _ids_of_samples(joined_ids(header, id_columns, id_batches), rows, n_rows)
    return counted(select(read, spin_options), options, left_out)


def _first_conflict(cells: ListedCells, codes: Array) -> int | None:
    """A line whose cell has another line that means something else."""
    for flag in (UP, OBSERVED):
        is_set = codes & flag != 0
        both = cells.plane(is_set) & cells.plane(~is_set)
        if both.any():
            return int(
                np.argmax(both[cells.spins, cells.rows >> 6] >> (cells.rows & 63).astype(np.uint64) & np.uint64(1))
            )
    return None


def _check_none_lost(samples: Samples, column: object) -> None:
    """Samples without any event have no line. A spin that is +1 in every sample shows that there are none."""
    if row_sums(samples.bits, len(samples)).all() and counts_of(samples)[0].max() < len(samples):
        raise Unsettled(
            f"Each of the {len(samples):,} values of {column!r} has an event, so samples without one may be lost, and "
            f"spins would seem to exclude each other. Give {say('all_samples')} their full number or a list of them, "
            f"or {say('all_samples', len(samples))} if none is lost.",
            all_samples=len(samples),
        )


def _by_sample(by_line: Array, rows: Array, samples: dict[int, Any], fault: str) -> Array:
    values, line = value_of_each(rows, by_line)
    if line is not None:
        raise InputError(f"Sample {samples[rows[line]]!r} {fault}.")
    return values


def _ids_of_samples(columns: Iterable[tuple[object, Ids]], rows: Array, n_rows: int) -> Iterator[tuple[object, Ids]]:
    """The columns that have one value for each sample. The others are ids of spins or of lines."""
    for name, ids in columns:
        hashes, line = value_of_each(rows, ids.hashes)
        if line is None:
            yield name, replace(ids, hashes=np.pad(hashes, (0, n_rows - len(hashes))))
