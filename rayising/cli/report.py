"""`rayising report`."""

import click

import rayising as ri


@click.command()
@click.argument("folder")
@click.option("-o", "--output", help="The page to write, a path or a URI. By default, report.html in the folder.")
def report(folder: str, output: str | None) -> None:
    """Write one self-contained HTML page for a run folder."""
    from rayising.studies.report import write_report

    click.echo(write_report(ri.read_run(folder), folder, output))


COMMANDS = (report,)
