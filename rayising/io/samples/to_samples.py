"""Tables with one row a sample, a batch at a time, so that only the bits are ever held whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.core.labels import column_numbers
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.questions import Unsettled
from rayising.io.samples.bit_strings import order_note, with_strings_spread
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import FILLED, OBSERVED, UNKNOWN, UP
from rayising.io.samples.codings import Codings
from rayising.io.samples.columns import Header, likely_option
from rayising.io.samples.concat import Planes, joined
from rayising.io.samples.doubts import check_meaning, check_no_total_row, lists_patterns
from rayising.io.samples.groups import Keys, crossed, read_counts, read_keys
from rayising.io.samples.postprocess import counted
from rayising.io.samples.subjects import Ids, joined_ids, left_out_ids, subjects_of
from rayising.io.samples.unknown import ask_about_columns
from rayising.io.samples.where import Selection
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


def spin_codes(cells: Cells, codings: Codings, *, transposed: bool = False) -> tuple[Array, Array]:
    """The cells' codes, and each column's codes ORed. A value with no meaning is refused."""
    codes = codings.encode(cells)
    flags = _ored(codes)
    if (flags & UNKNOWN).any():
        raise ask_about_columns(cells, codings, np.flatnonzero(flags & UNKNOWN), transposed=transposed)
    return codes, flags


def _ored(codes: Array) -> Array:
    """OR down each column. Narrow rows are first laid 64 abreast, since numpy pays for each row."""
    whole = len(codes) // 64 * 64
    if codes.flags.c_contiguous and whole:
        abreast = np.bitwise_or.reduce(codes[:whole].reshape(whole // 64, -1))
        codes = np.concatenate([abreast.reshape(64, -1), codes[whole:]])
    return np.asarray(np.bitwise_or.reduce(codes))


@dataclass(frozen=True)
class _Roles:
    """What each column is for. `passed_over` are those that `columns` left out without a word on them."""

    counts: list[int]
    strata: list[int]
    subjects: list[int]
    spins: Integers
    ids: list[int]
    passed_over: list[int]

    @classmethod
    def of(cls, header: Header, options: Options) -> Self:
        counts, strata, subjects = (header.named(option, options) for option in ("counts", "strata", "subjects"))
        if len(counts) > 1:
            raise InputError(f"counts must name one column, not {len(counts)}.")
        spins = header.spins(options, counts + strata + subjects)
        used = np.append(spins, counts + strata + subjects)
        passed_over = []
        if options.columns is not None and options.counts is None:
            mentioned = np.append(used, [*header.named("exclude", options), *header.row_names])
            passed_over = np.setdiff1d(np.arange(len(header.names)), mentioned).tolist()
        return cls(counts, strata, subjects, spins, left_out_ids(header, used, options), passed_over)

    def behind_bits(self, width: int) -> Self:
        """The roles once a column of bit strings has been spread over `width` columns at the front."""
        moved = {name: [width + column for column in columns] for name, columns in vars(self).items()}
        return type(self)(**moved | {"spins": np.arange(width)})  # type: ignore[arg-type]


class _Batch(NamedTuple):
    codes: Array
    flags: Array
    counts: list[Integers]
    keys: list[tuple[Array, list[object]]]
    ids: list[Ids]


def from_rows(table: Table, options: Options) -> Samples:
    """Read a table with one row for each sample."""
    roles = _Roles.of(table.header, options)
    selection = Selection(table, options)
    table, n_bits = with_strings_spread(selection.table, roles.spins, options)
    if n_bits:
        roles = roles.behind_bits(n_bits)
    if not table.is_bit_strings:
        options.refuse(("first_spin",), "data that are not bit strings")
    width = n_bits or len(table.header.names)
    header = table.header
    names = table.header.names
    codings = Codings.of(header, roles.spins, options)
    if options.first_spin == "right":
        codings = replace(codings, columns=width - 1 - codings.columns)
    keyed = roles.strata + roles.subjects
    like_counts = [column for column in roles.passed_over if _is_counts_name(names[column])]
    may_hide_totals = table.is_text and 0 not in roles.spins and any(coding.is_open_ended for coding, _ in codings)

    def work(cells: Cells) -> _Batch:
        for column in like_counts:
            _check_not_counts(cells, column, names[column])
        if may_hide_totals:
            check_no_total_row(cells)
        counts = [read_counts(cells, column, names[column]) for column in roles.counts]
        keys = [read_keys(cells, column, names[column]) for column in keyed]
        ids = [Ids.read(cells, column, codings.codings[0]) for column in roles.ids]
        return _Batch(*spin_codes(cells, codings), counts, keys, ids)

    counts: list[Integers] = []
    flags = np.zeros(len(roles.spins), np.uint8)
    lengths = []
    key_columns = [Keys(names[column]) for column in keyed]
    id_batches: list[list[Ids]] = []

    def batches() -> Iterator[Array]:
        for batch in table.map(work):
            flags[:] |= batch.flags
            lengths.append(len(batch.codes))
            counts.extend(batch.counts)
            id_batches.append(batch.ids)
            for column, values in zip(key_columns, batch.keys, strict=True):
                column.add(*values)
            yield batch.codes
        selection.kept()

    bits, observed = joined(_in_words(batches()), axis=1)
    samples = Samples(bits, sum(lengths), observed=None if observed is None else trimmed(observed, sum(lengths)))
    spins = roles.spins
    n_stray = 0
    if table.is_text and (stray := padding(header, spins, flags)).any():
        n_stray = int(stray.sum())
        samples = samples.subset(np.flatnonzero(~stray))
        codings = codings.subset(~stray)
        flags = flags[~stray]
        spins = spins[~stray]
        if not samples.has_missing and not codings.codings[0].named:
            codings.codings[0].seen.pop("", None)
    if options.columns is None:
        codings.check_spin_names()
    check_meaning(samples, flags, codings, table)
    if roles.passed_over and options.rows is None and lists_patterns(samples):
        raise _ask_for_counts([names[column] for column in roles.passed_over])
    notes = selection.notes()
    if table.is_text and options.columns is None:
        notes += [f"Column {column} was read as row names." for column in header.row_names]
    if table.is_bit_strings:
        notes.append(order_note(options))
    info = codings.described(table, *notes)
    keys = [column.finish(sort_text=True) for column in key_columns]
    strata = None
    if roles.strata:
        strata, info["strata_names"] = crossed(keys[: len(roles.strata)])
    labels = None
    if not n_bits and (header.labelled or len(spins) + n_stray < width):
        labels = _labels(header, spins)
    samples = samples.replace(labels=labels, strata=strata, subjects=subjects_of(keys[len(roles.strata) :]), info=info)
    options = selection.of_kept_rows(options)
    if counts:
        options = replace(options, counts=np.concatenate(counts))
    return counted(samples, options, joined_ids(header, roles.ids, id_batches))


def _is_counts_name(name: object) -> bool:
    return likely_option(name) == "counts" or str(name).casefold() in ("n", "shots", "multiplicity")


def _check_not_counts(cells: Cells, column: int, name: object) -> None:
    """Ask about a column that is named like counts and holds some, and that `columns` would drop in silence."""
    try:
        counts = read_counts(cells, column, name)
    except InputError:
        return
    if (counts > 1).any():
        raise Unsettled(
            f"Column {name!r} is not among the spins, and seems to say how often each row was seen. If so, give "
            f"{say('counts', name)}; if each row is one sample, give {say('exclude', name)}.",
            counts=name,
        )


def _ask_for_counts(names: list[object]) -> Unsettled:
    return Unsettled(
        f"No row repeats, as in a frequency table. If one of the other columns ({some(map(repr, names))}) says how "
        f"often each row was seen, name it with {say('counts')}; if each row is one sample, give "
        f"{say('rows', 'independent')}.",
        rows="independent",
    )


def padding(header: Header, columns: Integers, flags: Array) -> Array:
    """The columns that only stray separators made: empty, and without a label or at an edge."""
    if header.labelled:
        empty = flags & FILLED == 0
        empty[empty] = [header.names[column] == "" for column in columns[empty]]
        return np.asarray(empty)
    empty = flags & (FILLED | OBSERVED) == 0
    return np.asarray(np.logical_and.accumulate(empty) | np.logical_and.accumulate(empty[::-1])[::-1])


def _labels(header: Header, spins: Integers) -> Iterable[object] | None:
    """The spins' labels. Columns that are called 0, 1, 2 and so on get those numbers."""
    if not header.labelled:
        return column_numbers(spins.tolist())
    labels = [header.names[column] for column in spins.tolist()]
    if "" in labels:
        column = int(spins[labels.index("")])
        raise InputError(f"Column {column} has no label. Give it one, or leave it out with {say('exclude', column)}.")
    numbered = all(label == str(at) for at, label in enumerate(labels))
    return list(range(len(labels))) if numbered else labels
