"""`rayising test independence` and `rayising test identity`."""

from typing import TYPE_CHECKING, Any

import click

import rayising as ri
from rayising.cli.inputs import data_options, model_options
from rayising.cli.options import alternative_options, given, resamples_option, stacked, tests

if TYPE_CHECKING:
    from rayising.core.result import Result

_shared = stacked(resamples_option, alternative_options)


@click.command()
@click.argument("data")
@data_options
@_shared
@tests("auto, resampling, one-pass, localization, learn-then-test, forest, ferromagnet, high-temperature-ferromagnet")
def independence(data: str, reading: dict[str, Any], **options: Any) -> "Result":
    """Test whether the columns of DATA are independent."""
    return ri.independence_test(ri.open_samples(data, **reading), **given(**options))


@click.command()
@click.argument("data")
@click.option("--model", required=True, metavar="FILE", help="The model that the rows should follow.")
@data_options
@model_options
@click.option("--fit-temperature", is_flag=True, help="Test the model up to a temperature, and report it.")
@_shared
@tests("auto, resampling, one-pass, localization, learn-then-test, forest")
def identity(data: str, model: str, reading: dict[str, Any], model_reading: dict[str, Any], **options: Any) -> "Result":
    """Test whether the rows of DATA are draws from a model."""
    null = ri.read_model(model, **model_reading)
    return ri.identity_test(ri.open_samples(data, **reading), null, **given(**options))


TESTS = (independence, identity)
