"""`rayising report`, and the option `--report` of the commands that analyse."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import click

import rayising as ri
from rayising.cli.options import Command, given
from rayising.core.errors import without_secrets

Report: TypeAlias = Callable[[str, Any], None]
"""Takes the name of an analysis and its answer, and writes the page if one was asked for."""

_INPUTS = ("data", "second", "model", "covariates_from", "reading_all_samples", "model_reading_fields")


def reports(command: Command) -> Command:
    """Add --report, whose file is checked before any work. The command gets `report`, a `Report`."""

    @click.option("--report", "page", metavar="FILE", help="Write the figures and tables to one .html file.")
    @functools.wraps(command)
    def checked(page: str | None, **options: Any) -> Any:
        if page is None:
            return command(report=lambda analysis, answer: None, **options)
        from rayising.io.paths import check_not_input, locate
        from rayising.studies.report import ENDINGS

        context = click.get_current_context()
        locate(page).ending(*ENDINGS)
        check_not_input(page, *map(context.params.get, _INPUTS))
        return command(report=functools.partial(_write_page, page, context), **options)

    return checked


def _write_page(page: str, context: click.Context, analysis: str, answer: Any) -> None:
    from importlib.metadata import version

    from rayising.studies.report import write_report
    from rayising.studies.runs import Run
    from rayising.studies.tables import answer_tables, named

    tables, _ = answer_tables(analysis, answer, context.params.get("form", "spin"))
    settings = {name: without_secrets(str(value)) for name, value in given(**context.params).items()}
    manifest = {"name": analysis, "settings": settings, "versions": {"rayising": version("rayising")}}
    run = Run.of_steps(manifest, finished=True, steps=[named(analysis, tables)])
    click.echo(f"Wrote the report to {write_report(run, page, page)}.", err=True)


@click.command()
@click.argument("folder")
@click.option("-o", "--output", help="The page to write, a path or a URI. By default, report.html in the folder.")
def report(folder: str, output: str | None) -> None:
    """Write one self-contained HTML page for a run folder."""
    from rayising.studies.report import write_report

    click.echo(write_report(ri.read_run(folder), folder, output))


COMMANDS = (report,)
