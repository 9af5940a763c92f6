"""`rayising distance`."""

import json
from typing import Any

import click

import rayising as ri
from rayising.cli.inputs import data_options, model_options
from rayising.cli.options import budget_option, computes, given
from rayising.cli.report import Report, reports


@click.command()
@click.argument("data")
@click.option("--model", required=True, metavar="FILE", help="The model to measure from.")
@model_options
@click.option("--fit-temperature", is_flag=True, help="Measure at the temperature at which the model is nearest.")
@click.option("--alpha", default=0.05, show_default=True, help="The probability that an interval misses.")
@budget_option
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@reports
@data_options
@computes
def distance(
    data: str,
    model: str,
    model_reading: dict[str, Any],
    reading: dict[str, Any],
    as_json: bool,
    report: Report,
    **options: Any,
) -> None:
    """How far DATA are from a model, in symmetric KL divergence.

    For a verdict, use `rayising test identity --tolerance`.
    """
    found = ri.distance(ri.open_samples(data, **reading), ri.read_model(model, **model_reading), **given(**options))
    click.echo(json.dumps(found.to_dict()) if as_json else str(found))
    report("distance", found)


COMMANDS = (distance,)
