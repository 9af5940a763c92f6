"""`rayising sample`."""

from typing import Any

import click

import rayising as ri
from rayising.cli.inputs import model_options
from rayising.cli.options import computes, given


@click.command()
@click.argument("model")
@click.option("--samples", type=click.IntRange(1), required=True, help="The number of rows to draw.")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write, such as x.parquet.")
@click.option(
    "--method",
    help="One of: auto (the default), exact, elimination, cftp, glauber, diagnosed, swendsen-wang, tempering.",
)
@click.option("--sweeps", type=int, help="Run each row's chain for exactly this many sweeps, unchecked.")
@click.option("--budget", type=float, help="Nominal core-seconds for the trial runs of each diagnosed method.")
@model_options
@computes
def sample(model: str, samples: int, output: str, model_reading: dict[str, Any], **options: Any) -> None:
    """Draw independent rows from MODEL, or refuse if they could not be trusted."""
    from rayising.io.paths import check_not_input

    check_not_input(output, model, model_reading.get("fields"))
    try:
        rows = ri.stream(ri.read_model(model, **model_reading), samples, **given(**options))
    except ri.MixingError as error:
        raise ri.MixingError(f"{error} Here those options are --budget, --method and --sweeps.") from None
    ri.write_samples(rows, output)
    how = "{method}, {guarantee}, seed {seed}".format(**rows.info)
    click.echo(f"Wrote {samples:,} rows of {rows.n_spins:,} spins to {output} ({how}).", err=True)


COMMANDS = (sample,)
