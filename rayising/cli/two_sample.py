"""The two groups of a command: two files, or one file and a column that splits it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import rayising as ri
from rayising.cli.options import stacked
from rayising.core.errors import InputError, some

if TYPE_CHECKING:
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
    samples = ri.read_samples(data, **reading | {"strata": [group, *reading.get("strata", ())]})
    (first_name, ours), (second_name, theirs) = _split(samples, str(group), compare)
    result = test(ours, theirs)
    order = f"Effects are {group} = {first_name} less {group} = {second_name}."
    return replace(result, notes=(order, *result.notes), details=result.details | {"groups": [first_name, second_name]})


def _split(samples: "Samples", column: str, compare: tuple[str, str] | None) -> list[tuple[str, "Samples"]]:
    """The two groups by name. The first part of each stratum's name is its group, and the rest stays a stratum."""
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
    ours, theirs = (rows.take(groups[codes] == value) for value in chosen)
    # Rows that were dropped in reading are counted once.
    return [(chosen[0], ours), (chosen[1], theirs.replace(info=theirs.info | {"dropped_rows": 0}))]
