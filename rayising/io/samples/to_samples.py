"""Tables to samples, a batch at a time, so that only the bits are ever held whole."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import FILLED, NUMBER, OBSERVED, UNKNOWN, UP, WORD, Coding, canonical, shown
from rayising.io.samples.columns import Header
from rayising.io.samples.concat import Planes, joined
from rayising.io.samples.groups import Keys, crossed, read_counts, read_keys
from rayising.io.samples.postprocess import counted, select
from rayising.io.samples.subjects import Ids, is_id_name, joined_ids, left_out_ids, subjects_of
from rayising.kernels.bits.packing import pack, trimmed


def planes(codes: Array) -> Planes:
    """(rows, spins) codes as bits and, if a cell is missing, observed bits."""
    complete = np.bitwise_and.reduce(codes, axis=None) & OBSERVED
    return pack((codes & UP).view(bool)), None if complete else pack((codes & OBSERVED) != 0)


def _in_words(batches: Iterable[Array]) -> Iterator[Planes]:
    """Pack batches of codes into pieces. Each piece but the last has a multiple of 64 rows, so they can be joined."""
    waiting: list[Array] = []
    for codes in batches:
        waiting.append(codes)
        if (n_rows := sum(map(len, waiting))) >= 64:
            rows = waiting[0] if len(waiting) == 1 else np.concatenate(waiting)
            yield planes(rows[: n_rows // 64 * 64])
            waiting = [rows[n_rows // 64 * 64 :].copy()] if n_rows % 64 else []
    if sum(map(len, waiting)):
        yield planes(np.concatenate(waiting))


def spin_codes(
    cells: Cells, columns: Integers, header: Header, coding: Coding, *, optional: bool = False
) -> tuple[Array, Array]:
    """The cells' codes, and each column's codes ORed. A value with no meaning is refused.

    `optional` says that the user could have a column read as something else.
    """
    codes = cells.codes(columns, coding)
    flags = _ored(codes)
    with_unknowns = columns[np.flatnonzero(flags & UNKNOWN)]
    if len(with_unknowns):
        raise InputError(_unknown_value(cells, with_unknowns, header.names, coding, optional))
    return codes, flags


def _ored(codes: Array) -> Array:
    """OR down each column. Narrow rows are first laid 64 abreast, since numpy pays for each row."""
    whole = len(codes) // 64 * 64
    if codes.flags.c_contiguous and whole:
        abreast = np.bitwise_or.reduce(codes[:whole].reshape(whole // 64, -1))
        codes = np.concatenate([abreast.reshape(64, -1), codes[whole:]])
    return np.asarray(np.bitwise_or.reduce(codes))


def _unknown_value(cells: Cells, columns: Integers, names: Sequence[object], coding: Coding, optional: bool) -> str:
    """The message for the first of these columns, with the options that could give its values a meaning."""
    name = names[columns[0]]
    index, values = cells.distinct(int(columns[0]))
    unknown = np.array([coding.code(value) & UNKNOWN for value in values], bool)[index]
    row = int(unknown.argmax())
    forms = {canonical(value) for value in values}
    found = (
        f"Column {name!r} holds {some(sorted(set(map(shown, values))))}, and {shown(values[index[row]])} on "
        f"{cells.place(row)} is not known as a yes, a no or a missing value."
    )
    if len(columns) > 1:
        found += f" Other such columns: {some(repr(names[column]) for column in columns[1:])}."
    ways = [f"Say what the values mean with {say('yes')}, {say('no')} and {say('na')}"]
    if {form for form in forms if isinstance(form, float)} in ({1.0, 2.0}, {2.0}) and not coding.named:
        ways = [f"If it is coded 1/2, say which is yes, as in {say('yes', 2)} and {say('no', 1)}"]
    if not optional:
        return f"{found} {ways[0]}."
    if all(isinstance(form, float) and form.is_integer() and form >= 0 for form in forms):
        ways.append(f"if it counts the rows, give {say('counts', name)}")
    if is_id_name(name):
        ways.append(f"if it says whose rows they are, give {say('subjects', name)}")
    if len(values) < len(index):
        ways.append(f"if it groups them, give {say('strata', name)}")
    if len(columns) > 2 and len(names) < 10:
        ways.append(f"if the table has one line a cell, give {say('long')}")
    return f"{found} {'; '.join(ways)}; or leave it out with {say('exclude', name)}."


def described(table: Table, coding: Coding, *notes: str) -> dict[str, Any]:
    """The `info` of samples read from a table. Plain numbers and booleans in memory need no note."""
    obvious = not (table.is_text or coding.named) and all(
        not code & OBSERVED or code & NUMBER or (code & WORD and value in ("true", "false"))
        for value, code in coding.seen.items()
    )
    all_notes = [*table.notes, *notes]
    if not obvious:
        all_notes.append(coding.sentence())
    return {"values": coding.mapping(), "notes": all_notes}


def from_rows(table: Table, options: Options, coding: Coding) -> Samples:
    """Read a table with one row for each sample."""
    header = table.header
    names = table.header.names
    counting = header.named("counts", options)
    grouping = header.named("strata", options)
    keyed = grouping + header.named("subjects", options)
    if len(counting) > 1:
        raise InputError(f"counts must name one column, not {len(counting)}.")
    spins = header.spins(options, counting + keyed)
    id_columns = left_out_ids(header, chain(spins, counting, keyed), options)

    def work(cells: Cells) -> Any:
        counts = [read_counts(cells, column, names[column]) for column in counting]
        keys = [read_keys(cells, column, names[column]) for column in keyed]
        codes, flags = spin_codes(cells, spins, header, coding, optional=True)
        return codes, flags, counts, keys, [Ids.read(cells, column, coding, len(codes)) for column in id_columns]

    counts: list[Integers] = []
    flags = np.zeros(len(spins), np.uint8)
    lengths = []
    key_columns = [Keys(names[column]) for column in keyed]
    id_batches: list[list[Ids]] = []

    def batches() -> Iterator[Array]:
        for codes, more_flags, more_counts, keys, ids in table.map(work):
            flags[:] |= more_flags
            lengths.append(len(codes))
            counts.extend(more_counts)
            id_batches.append(ids)
            for column, values in zip(key_columns, keys, strict=True):
                column.add(*values)
            yield codes

    bits, observed = joined(_in_words(batches()), axis=1)
    n_rows = sum(lengths)
    observed = None if observed is None else trimmed(observed, n_rows)
    coding.check(flags, [names[column] for column in spins.tolist()])
    if table.is_text and not (kept := ~_padding(header, spins, flags)).all():
        bits = bits[kept]
        observed = None if observed is None else observed[kept]
        spins = spins[kept]
        if observed is not None and np.bitwise_count(observed).sum(axis=1).min(initial=n_rows) >= n_rows:
            coding.seen.pop("", None)
    if options.columns is None:
        header.check_spin_names(spins)
    notes = []
    if table.is_text and options.columns is None:
        notes = [f"Column {column} was read as row names." for column in header.row_names]
    info = described(table, coding, *notes)
    keys = [column.finish(sort_text=True) for column in key_columns]
    strata = None
    if grouping:
        strata, info["strata_names"] = crossed(keys[: len(grouping)])
    subjects = subjects_of(keys[len(grouping) :])
    labels = _labels(header, spins)
    samples = Samples(bits, n_rows, labels=labels, observed=observed, strata=strata, subjects=subjects, info=info)
    if counts:
        options = replace(options, counts=np.concatenate(counts))
    return counted(samples, options, joined_ids(header, id_columns, id_batches))


def _padding(header: Header, spins: Integers, flags: Array) -> Array:
    """The columns that only stray separators made: empty, and without a label or at an edge."""
    empty = flags & (FILLED | OBSERVED) == 0
    if header.labelled:
        empty[empty] = [header.names[column] == "" for column in spins[empty]]
        return np.asarray(empty)
    return np.asarray(np.logical_and.accumulate(empty) | np.logical_and.accumulate(empty[::-1])[::-1])


def _labels(header: Header, spins: Integers) -> list[object] | None:
    """The spins' labels. Columns that are called 0, 1, 2 and so on get those numbers."""
    if not header.labelled:
        return None
    labels = [header.names[column] for column in spins.tolist()]
    if "" in labels:
        column = int(spins[labels.index("")])
        raise InputError(f"Column {column} has no label. Give it one, or leave it out with {say('exclude', column)}.")
    numbered = all(label == str(at) for at, label in enumerate(labels))
    return list(range(len(labels))) if numbered else labels


def from_columns(table: Table, options: Options, coding: Coding) -> Samples:
    """Read a table with one row for each spin. Its row names become labels, and the options pick among the spins."""
    if isinstance(options.counts, tuple):
        options.refuse(("counts",), "a transposed table")
    header = table.header
    columns = header.spins(Options(), ())

    def work(cells: Cells) -> Any:
        codes, flags = spin_codes(cells, columns, header, coding)
        names = [read_keys(cells, column, header.names[column]) for column in header.row_names[:1]]
        return codes, flags, [values[at] for index, values in names for at in index]

    labels: list[object] = []
    spin_flags = []
    flags = np.zeros(len(columns), np.uint8)

    def pieces() -> Iterator[Planes]:
        for codes, more_flags, names in table.map(work):
            flags[:] |= more_flags
            labels.extend(names)
            spin_flags.append(np.bitwise_or.reduce(codes, axis=1))
            if len(codes):
                yield planes(codes.T)

    bits, observed = joined(pieces(), axis=0)
    coding.check(np.concatenate(spin_flags), labels or range(len(bits)))
    samples = Samples(bits, len(columns), labels=labels or None, observed=observed, info=described(table, coding))
    if table.is_text and (padding := _padding(header, columns, flags)).any():
        samples = samples.take(np.flatnonzero(~padding))
    samples = select(samples, options)
    if options.columns is None:
        Header(samples.labels).check_spin_names(np.arange(samples.n_spins))
    return counted(samples, options)
