"""`rayising correlations`."""

from typing import Any

import click

import rayising as ri
from rayising.cli.inputs import data_options
from rayising.cli.options import computes
from rayising.cli.report import Report, reports
from rayising.core.errors import printable

_SHOWN = 20


@click.command()
@click.argument("data")
@click.option("--top", type=int, help=f"Keep this many pairs. By default all are written, or {_SHOWN} are printed.")
@click.option("--above", type=float, help="Keep the pairs whose correlation is above this in absolute value.")
@click.option("-o", "--output", metavar="FILE", help="Write the pairs to a .parquet or .csv file.")
@reports
@data_options
@computes
def correlations(
    data: str,
    top: int | None,
    above: float | None,
    output: str | None,
    reading: dict[str, Any],
    seed: int | None,
    report: Report,
) -> None:
    """List the most strongly correlated pairs of spins in DATA."""
    from rayising.data.constants import constant_notes
    from rayising.io.paths import check_not_input
    from rayising.io.tables import check_table_path, write_table

    if output is not None:
        check_table_path(output)
        check_not_input(output, data, reading.get("all_samples"))
    elif top is None and above is None:
        top = _SHOWN
    samples = ri.open_samples(data, **reading)
    pairs = ri.correlations(samples, top=top, above=above)
    notes = [*samples.info.get("notes", ()), *constant_notes(samples)]
    if dropped := samples.info.get("dropped_rows"):
        notes.append(f"{dropped:,} rows with missing cells were dropped.")
    for note in notes:
        click.echo(printable(f"note: {note}"), err=True)
    report("correlations", pairs.replace_schema_metadata({"notes": "\n".join(notes)}))
    if output is not None:
        write_table(pairs, output)
        click.echo(f"Wrote {len(pairs):,} pairs to {output}.", err=True)
        return
    u, v = ([end, *(printable(str(label)) for label in pairs[end].to_pylist())] for end in "uv")
    strengths = ["correlation", *(f"{value:+.6f}" for value in pairs["correlation"].to_pylist())]
    width = max(map(len, u + v))
    click.echo("\n".join(f"{a:<{width}}  {b:<{width}}  {c}" for a, b, c in zip(u, v, strengths, strict=True)))


COMMANDS = (correlations,)
