"""The two groups of a command: two files, or one file and a column that splits it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import rayising as ri
from rayising.cli.options import stacked
from rayising.core.errors import InputError, some

if TYPE_CHECKING:
    from rayising.arrays import Array
    from rayising.core.result import Result
    from rayising.data.samples import Samples


group_options = stacked(
    click.argument("second", required=False),
    click.option("--group", metavar="COLUMN", help="The column that splits DATA into the two groups."),
    click.option("--compare", nargs=2, metavar="FIRST SECOND", help="The two values of --group to compare, in order."),
)


def on_two_groups(
    test: Callable[..., "Result"],
    data: str,
    reading: dict[str, Any],
    second: str | None,
    group: str | None,
    compare: tuple[str, str] | None,
) -> "Result":
    """Run the test on two files, or on the two groups of one."""
    from dataclasses import replace

    if (second is None) == (group is None) or (compare and group is None):
        raise click.UsageError("Give either two files, or one file and --group COLUMN.")
    if second is not None:
        return test(ri.open_samples(data, **reading), ri.open_samples(second, **reading))
    one, two = split(read_grouped(str(group))(data, **reading), str(group), compare)
    result = test(one.samples, two.samples)
    order = f"Effects are {group} = {one.name} less {group} = {two.name}."
    return replace(result, notes=(order, *result.notes), details=result.details | {"groups": [one.name, two.name]})


class Part(NamedTuple):
    """One group of a file, and which of the file's rows it has."""

    name: str
    samples: "Samples"
    rows: "Array"


def read_grouped(column: str) -> Callable[..., "Samples"]:
    """`read_samples`, with this column ahead of any other strata."""
    return lambda path, **reading: ri.read_samples(path, **reading | {"strata": [column, *reading.get("strata", ())]})


def split(samples: "Samples", column: str, compare: tuple[str, str] | None) -> tuple[Part, Part]:
    """The two groups. The first part of each stratum's name is its group, and the rest stays a stratum."""
    import numpy as np

    names = [name if isinstance(name, list) else [name] for name in samples.info["strata_names"]]
    groups = np.array([str(name[0]) for name in names])
    values = list(dict.fromkeys(groups.tolist()))
    chosen = compare or values
    if len(set(chosen)) != 2 or not set(chosen) <= set(values):
        way_out = "Name two of them with --compare FIRST SECOND." if len(values) > 1 else "Two are needed."
        raise InputError(f"Column {column!r} holds {len(values):,} value(s) ({some(values)}). {way_out}")
    rest = np.array([str(name[1:]) for name in names])
    codes = np.asarray(samples.strata)
    rows = samples.grouped(rest[codes]) if len(names[0]) > 1 else samples.replace(strata=None)
    one, two = (Part(value, rows.take(groups[codes] == value), groups[codes] == value) for value in chosen)
    # Rows that were dropped in reading are counted once.
    return one, two._replace(samples=two.samples.replace(info=two.samples.info | {"dropped_rows": 0}))
