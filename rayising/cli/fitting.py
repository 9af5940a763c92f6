"""`rayising fit`, `rayising test fit` and `rayising test two-sample`."""

import json
from typing import TYPE_CHECKING, Any

import click

import rayising as ri
from rayising.cli.inputs import data_options
from rayising.cli.options import computes, given, tests
from rayising.errors import InputError, some

if TYPE_CHECKING:
    from rayising.values.result import Result
    from rayising.values.samples import Samples

_resamples = click.option("--resamples", type=int, help="The most null copies to draw. By default, enough for --alpha.")


@click.command()
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write the model to a .parquet or .csv file.")
@click.option("--method", help="One of: auto (the default), exact, pseudo-likelihood, l1.")
@click.option("--gamma", type=float, help="For l1: EBIC's extra charge for an edge, 0.25 by default.")
@click.option("--rule", help="For l1: keep an edge that both spins chose (and, the default), or either (or).")
@click.option("--form", type=click.Choice(["spin", "0/1"]), default="spin", help="Print for spins of +-1, or of 0/1.")
@click.option("--top", type=click.IntRange(0), default=20, show_default=True, help="Print this many of each kind.")
@click.option("--json", "as_json", is_flag=True, help="Print the fit and all its values as one JSON object.")
@data_options
@computes
def fit(
    data: str,
    output: str | None,
    form: str,
    top: int,
    as_json: bool,
    reading: dict[str, Any],
    seed: int | None,
    **options: Any,
) -> None:
    """Fit an Ising model to DATA."""
    from rayising.io.paths import locate

    if output is not None:
        locate(output).ending(".parquet", ".csv")
    found = ri.fit(ri.open_samples(data, **reading), **given(**options))
    if output is not None:
        ri.write_model(found.model, output)
        click.echo(f"Wrote the model to {output}.", err=True)
    if as_json:
        click.echo(json.dumps(found.summary() | {"form": form, "values": found.to_arrow(form).to_pylist()}))
    else:
        click.echo(found.to_text(form, top))


@click.command("fit")
@click.argument("data")
@_resamples
@data_options
@tests("auto, bootstrap")
def fit_test(data: str, reading: dict[str, Any], **options: Any) -> "Result":
    """Is a pairwise model enough for DATA?"""
    return ri.fit_test(ri.open_samples(data, **reading), **options)


@click.command("two-sample")
@click.argument("data")
@click.argument("second", required=False)
@click.option("--group", metavar="COLUMN", help="The column that splits DATA into the two groups.")
@click.option("--compare", nargs=2, metavar="FIRST SECOND", help="The two values of --group to compare, in this order.")
@_resamples
@data_options
@tests("auto, permutation")
def two_sample(
    data: str,
    second: str | None,
    group: str | None,
    compare: tuple[str, str] | None,
    reading: dict[str, Any],
    **options: Any,
) -> "Result":
    """Do DATA and SECOND differ, or the two groups of DATA?"""
    from dataclasses import replace

    if (second is None) == (group is None) or (compare and group is None):
        raise click.UsageError("Give either two files, or one file and --group COLUMN.")
    if second is not None:
        return ri.two_sample_test(ri.open_samples(data, **reading), ri.open_samples(second, **reading), **options)
    samples = ri.read_samples(data, **reading | {"strata": [group, *reading.get("strata", ())]})
    (first_name, ours), (second_name, theirs) = _split(samples, str(group), compare)
    result = ri.two_sample_test(ours, theirs, **options)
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
    rest, codes = np.array([str(name[1:]) for name in names]), np.asarray(samples.strata)
    rows = samples.grouped(rest[codes]) if len(names[0]) > 1 else samples.replace(strata=None)
    ours, theirs = (rows.take(groups[codes] == value) for value in chosen)
    # Rows that were dropped in reading are counted once.
    return [(chosen[0], ours), (chosen[1], theirs.replace(info=theirs.info | {"dropped_rows": 0}))]


COMMANDS = (fit,)
TESTS = (two_sample, fit_test)
