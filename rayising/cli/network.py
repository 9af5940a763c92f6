"""`rayising network` and `rayising associations`."""

import itertools
import json
from typing import TYPE_CHECKING, Any

import click

import rayising as ri
from rayising.cli.inputs import data_options, model_options
from rayising.cli.options import computes, given, stacked
from rayising.cli.report import Report, reports
from rayising.cli.two_sample import group_options, read_grouped, split
from rayising.core.errors import printable

if TYPE_CHECKING:
    import pyarrow as pa

    from rayising.inference.network.result import Network

_FIGURES = (".png", ".pdf", ".svg")

_error_options = stacked(
    click.option("--alpha", default=0.05, show_default=True, help="The error rate to hold."),
    click.option("--error", help="fdr (the default) bounds the share of false findings, and fwer the chance of any."),
    click.option("--top", type=click.IntRange(0), default=20, show_default=True, help="Print this many pairs."),
)


@click.command()
@click.argument("data")
@group_options
@click.option("--model", metavar="FILE", help="List the couplings and fields that differ from this model's.")
@model_options
@click.option("--covariates", multiple=True, metavar="COLUMNS", help="Columns that the fields may depend on.")
@click.option("--covariates-from", metavar="FILE", help="A table with those columns and DATA's rows, if not DATA.")
@_error_options
@click.option("--form", type=click.Choice(["spin", "0/1"]), default="spin", help="0/1 gives log odds ratios.")
@click.option("-o", "--output", metavar="FILE", help="Write the edges to a .parquet or .csv file.")
@click.option("--all-pairs", is_flag=True, help="With -o or --json, give every pair and not just the edges.")
@click.option("--nodes", metavar="FILE", help="Write the spins' fields, strengths and communities to a file.")
@click.option("--plot", metavar="FILE", help="Draw the network to a .png, .pdf or .svg file.")
@click.option("--plot-kind", type=click.Choice(["auto", "graph", "intervals", "heatmap"]), default="auto")
@click.option("--json", "as_json", is_flag=True, help="Print the network and its tables as one JSON object.")
@reports
@data_options
@computes
def network(
    output: str | None,
    all_pairs: bool,
    nodes: str | None,
    plot: str | None,
    plot_kind: str,
    top: int,
    as_json: bool,
    report: Report,
    **options: Any,
) -> None:
    """Find the pairs of DATA that are coupled, given all other spins.

    With SECOND, --group or --model, find the couplings and fields that differ.
    """
    from rayising.inference.network.text import describe
    from rayising.io.paths import check_not_input, locate
    from rayising.io.tables import check_table_path, write_table

    written = [path for path in (output, nodes, plot) if path is not None]
    if len(set(written)) < len(written):
        raise click.UsageError("-o, --nodes and --plot each need a file of their own.")
    inputs = [*map(options.get, ("data", "second", "model", "covariates_from")), options["model_reading"].get("fields")]
    for path in written:
        if path == plot:
            locate(path).ending(*_FIGURES)
        else:
            check_table_path(path)
        check_not_input(path, *inputs, options["reading"].get("all_samples"))
    found = _network(**options)
    pairs = found.pairs() if all_pairs else found.edges
    if output is not None:
        write_table(pairs, output)
    if nodes is not None:
        write_table(found.nodes, nodes)
    if plot is not None:
        figure = ri.plot(found, kind=plot_kind)
        with (file := locate(plot)).writing() as stream:
            figure.savefig(stream, format=file.suffix[1:], dpi=300)
    if written:
        click.echo(f"Wrote {', '.join(written)}.", err=True)
    click.echo(json.dumps(found.to_dict() | {"edges": pairs.to_pylist()}) if as_json else describe(found, top))
    report("network", found)


def _network(
    data: str,
    second: str | None,
    group: str | None,
    compare: tuple[str, str] | None,
    model: str | None,
    model_reading: dict[str, Any],
    covariates: tuple[str, ...],
    covariates_from: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> "Network":
    from dataclasses import replace

    from rayising.io.samples.covariates import with_covariates

    if sum(other is not None for other in (second, group, model)) > 1 or (compare and group is None):
        raise click.UsageError("Give at most one of SECOND, --group and --model. --compare goes with --group.")
    if covariates_from is not None and (second is not None or not covariates):
        raise click.UsageError("--covariates-from needs --covariates, and a single file of data.")
    options = given(**options)
    if group is not None:
        samples, table = with_covariates(read_grouped(group), data, reading, covariates, covariates_from)
        one, two = split(ri.as_samples(samples), group, compare)
        tables = None if table is None else (table.filter(one.rows), table.filter(two.rows))
        found = ri.network(one.samples, against=two.samples, covariates=tables, **options)
        return replace(found, notes=(f"Differences are {group} = {one.name} less {group} = {two.name}.", *found.notes))
    samples, table = with_covariates(ri.open_samples, data, reading, covariates, covariates_from)
    if second is not None:
        others, other_table = with_covariates(ri.open_samples, second, reading, covariates)
        return ri.network(samples, against=others, covariates=(table, other_table) if covariates else None, **options)
    against = None if model is None else ri.read_model(model, **model_reading)
    return ri.network(samples, against=against, covariates=table, **options)


@click.command()
@click.argument("data")
@_error_options
@click.option("-o", "--output", metavar="FILE", help="Write all the pairs to a .parquet or .csv file.")
@reports
@data_options
@computes
def associations(
    data: str, output: str | None, top: int, reading: dict[str, Any], report: Report, **options: Any
) -> None:
    """List the pairs of spins in DATA that are dependent, with counts and odds ratios."""
    import pyarrow as pa

    from rayising.io.paths import check_not_input
    from rayising.io.tables import check_table_path, write_batches

    if output is not None:
        check_table_path(output)
        check_not_input(output, data, reading.get("all_samples"))
    batches = ri.iter_associations(ri.open_samples(data, **reading), **given(**options))
    described = {name.decode(): text.decode() for name, text in batches.schema.metadata.items()}
    for note in described["notes"].splitlines():
        click.echo(printable(f"note: {note}"), err=True)
    n_pairs = int(described["n_pairs"])
    first = list(itertools.islice(batches, 1))
    report("associations", pa.Table.from_batches(first, batches.schema))
    batches = pa.RecordBatchReader.from_batches(batches.schema, itertools.chain(first, batches))
    if output is not None:
        write_batches(batches, output)
        click.echo(f"Wrote {n_pairs:,} pairs to {output}.", err=True)
        return
    rows = _first_rows(batches, top)
    cut = f" Here are the clearest {len(rows):,}; write them all with -o." if len(rows) < n_pairs else ""
    click.echo(f"{n_pairs:,} {'pair is' if n_pairs == 1 else 'pairs are'} dependent.{cut}")
    lines = [batches.schema.names, *([_cell(value) for value in row.values()] for row in rows)] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)))


def _first_rows(batches: "pa.RecordBatchReader", count: int) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for batch in batches:
        rows += batch.slice(0, count - len(rows)).to_pylist()
        if len(rows) == count:
            break
    return rows


def _cell(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else printable(str(value))


COMMANDS = (network, associations)
