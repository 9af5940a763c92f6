"""Tables with one row a spin."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.io.options import Options
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import Cells, Table
from rayising.io.samples.coding import UNKNOWN, Coding
from rayising.io.samples.codings import Codings, common_coding
from rayising.io.samples.columns import Header, is_annotation_name
from rayising.io.samples.concat import Planes, joined
from rayising.io.samples.doubts import check_meaning
from rayising.io.samples.groups import read_keys
from rayising.io.samples.postprocess import chosen_spins, counted, only, select
from rayising.io.samples.to_samples import padding, planes, spin_codes
from rayising.io.samples.unknown import Odd, ask_about_values
from rayising.kernels.bits.packing import trimmed


def from_columns(table: Table, options: Options) -> Samples:
    """Read a table with one row for each spin. Its row names become labels, and the options pick among the spins.

    `exclude` may also name columns of the table by their labels, such as those that annotate the spins.
    """
    options.refuse(("where", "first_spin"), "a transposed table")
    if isinstance(options.counts, tuple):
        options.refuse(("counts",), "a transposed table")
    header = table.header
    annotations, options = _annotations(header, options)
    columns = header.spins(Options(exclude=annotations), ())
    common = common_coding(options)
    if common.is_open_ended:
        _check_no_annotations(header, columns)
    labels: list[object] = []
    spin_flags = []
    flags = np.zeros(len(columns), np.uint8)
    batches: Iterator[tuple[Array, list[Any]]]
    if options.coding:  # A spin's coding depends on its label, and a range of labels needs them all.
        held = list(table.map(lambda cells: cells))
        labels = [name for cells in held for name in _row_names(cells, header)]
        codings = _codings(labels, sum(map(len, held)), options, common)
        starts = np.cumsum([0, *map(len, held)])
        batches = map(partial(_coded_by_row, header, columns, codings), held, starts)
    else:
        by_column = Codings.of(header, columns, Options(), common)
        batches = table.map(lambda cells: (spin_codes(cells, by_column, transposed=True)[0], _row_names(cells, header)))

    def pieces() -> Iterator[Planes]:
        for codes, names in batches:
            labels.extend(names)
            if len(codes):
                flags[:] |= np.bitwise_or.reduce(codes, axis=0)
                spin_flags.append(np.bitwise_or.reduce(codes, axis=1))
                yield planes(codes.T)

    bits, observed = joined(pieces(), axis=0)
    if not options.coding:
        codings = _codings(labels, len(bits), options, common)
    observed = None if observed is None else trimmed(observed, len(columns))
    samples = Samples(bits, len(columns), labels=labels or None, observed=observed)
    if table.is_text and (stray := padding(header, columns, flags)).any():
        samples = samples.take(np.flatnonzero(~stray))
    if both := [item for item in annotations if codings.header.has_labels(item)]:
        raise InputError(f"exclude names {both[0]!r}, which is both a column and a row. Give the row as '@position'.")
    chosen = chosen_spins(samples, options)
    if options.columns is None:
        codings.subset(chosen).check_spin_names()
    check_meaning(only(samples, chosen), np.concatenate(spin_flags)[chosen], codings.subset(chosen), table)
    return counted(select(samples.replace(info=codings.described(table)), options), options)


def _annotations(header: Header, options: Options) -> tuple[tuple[int | str, ...], Options]:
    """What `exclude` names among the table's columns, and the options with only the rest."""
    items: list[int | str] = []
    for item in options.exclude or ():
        is_list = isinstance(item, str) and any(map(header.has_labels, item.split(","))) and not header.has_labels(item)
        items += [part.strip() for part in str(item).split(",")] if is_list else [item]
    rest = tuple(item for item in items if not header.has_labels(item))
    return tuple(filter(header.has_labels, items)), replace(options, exclude=rest or None)


def _check_no_annotations(header: Header, columns: Integers) -> None:
    """A cut-off or "*" would read them as samples."""
    if named := [column for column in columns.tolist() if is_annotation_name(header.names[column])]:
        left_out = header.spelled(named)
        raise Unsettled(
            f"By their names, {some(repr(header.names[column]) for column in named)} are not samples. Leave them out "
            f"with {say('exclude', left_out)}, or rename them.",
            exclude=left_out,
        )


def _row_names(cells: Cells, header: Header) -> list[Any]:
    names = [read_keys(cells, column, header.names[column]) for column in header.row_names[:1]]
    return [values[at] for index, values in names for at in index]


def _codings(labels: list[object], n_spins: int, options: Options, common: Coding) -> Codings:
    return Codings.of(Header(labels or range(n_spins)), np.arange(n_spins), options, common)


def _coded_by_row(
    header: Header, columns: Integers, codings: Codings, cells: Cells, first: int
) -> tuple[Array, list[Any]]:
    """The codes of rows that each have their spin's coding, and no more labels."""
    codes = np.empty((len(cells), len(columns)), np.uint8)
    for coding, rows in codings.subset(np.arange(first, first + len(cells))):
        codes[rows] = (own := cells.take(rows)).codes(columns, coding)
        if len(odd := columns[(codes[rows] & UNKNOWN).any(axis=0)]):
            raise ask_about_values(Odd.first_in(own, int(odd[0]), header.names[odd[0]], coding), coding)
    return codes, []
