"""`rayising fit`."""

import json
from typing import Any

import click

import rayising as ri
from rayising.cli.inputs import data_options
from rayising.cli.options import computes, given, method_help
from rayising.cli.report import Report, reports


@click.command()
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write the model to a .parquet or .csv file.")
@click.option("--method", help=method_help("fitting"))
@click.option("--prior", type=float, help="For maximum likelihood: the standard deviation of each coupling's prior.")
@click.option("--gamma", type=float, help="For l1: EBIC's extra charge for an edge, 0.25 by default.")
@click.option("--rule", help="For l1: keep an edge that both spins chose (and, the default), or either (or).")
@click.option("--form", type=click.Choice(["spin", "0/1"]), default="spin", help="The form on the screen and in CSV.")
@click.option("--top", type=click.IntRange(0), default=20, show_default=True, help="Print this many of each kind.")
@click.option("--json", "as_json", is_flag=True, help="Print the fit and all its values as one JSON object.")
@reports
@data_options
@computes
def fit(
    data: str,
    output: str | None,
    form: str,
    top: int,
    as_json: bool,
    report: Report,
    reading: dict[str, Any],
    seed: int | None,
    **options: Any,
) -> None:
    """Fit an Ising model to DATA."""
    from rayising.io.paths import check_not_input, locate

    if output is not None:
        locate(output).ending(".parquet", ".csv")
        check_not_input(output, data, reading.get("all_samples"))
    found = ri.fit(ri.open_samples(data, **reading), **given(seed=seed, **options))
    if output is not None:
        if form == "0/1" and locate(output).suffix == ".csv":
            ri.write_model(found.model, output, convention="0/1")
        else:
            ri.write_model(found.model, output)
        click.echo(f"Wrote the model to {output}.", err=True)
    if as_json:
        click.echo(json.dumps(found.summary() | {"form": form, "values": found.to_arrow(form).to_pylist()}))
    else:
        click.echo(found.to_text(form, top))
    report("fitting", found)


COMMANDS = (fit,)
