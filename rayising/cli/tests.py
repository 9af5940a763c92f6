"""`rayising test`: one command for each test in the table of methods."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import rayising as ri
from rayising.cli.inputs import data_options, model_options
from rayising.cli.options import (
    Command,
    alternative_options,
    budget_option,
    computes,
    given,
    guarantee_options,
    method_help,
    resamples_option,
    stacked,
)
from rayising.cli.report import Report, reports
from rayising.cli.two_sample import group_options, on_two_groups
from rayising.inference.methods import Analysis, tests

if TYPE_CHECKING:
    from rayising.core.result import Result

Test = Callable[..., "Result"]

_OPTIONS: dict[str, Callable[[Command], Command]] = {
    "resamples": resamples_option,
    "alternative": alternative_options,
    "temperature": click.option("--fit-temperature", is_flag=True, help="Test up to a temperature, and report it."),
    "tolerance": stacked(
        click.option("--tolerance", type=float, help="A symmetric KL divergence from the model that is close enough."),
        click.option("--fail-unless-within", is_flag=True, help="Exit with status 3 unless the data are shown to be."),
        budget_option,
    ),
    "size": click.option("--size", type=int, default=3, show_default=True, help="The number of spins in the clique."),
    "graph": stacked(
        click.option("--min-coupling", type=float, help="The weakest coupling that matters, for guaranteed power."),
        guarantee_options,
    ),
}
"""The groups of options that `Analysis.options` can name."""

_model_input = stacked(
    click.option("--model", required=True, metavar="FILE", help="The model that the rows should follow."), model_options
)


def _on_data(test: Test, data: str, reading: dict[str, Any]) -> "Result":
    return test(ri.open_samples(data, **reading))


def _on_model(test: Test, data: str, reading: dict[str, Any], model: str, model_reading: dict[str, Any]) -> "Result":
    null = ri.read_model(model, **model_reading)
    return test(ri.open_samples(data, **reading), null)


_INPUTS: dict[str | None, tuple[Callable[[Command], Command], Test, tuple[str, ...]]] = {
    None: (stacked(), _on_data, ()),
    "model": (_model_input, _on_model, ("model", "model_reading")),
    "samples": (group_options, on_two_groups, ("second", "group", "compare")),
}
"""For each kind of second input: its options, what opens the inputs and runs the test, and the options' names."""


def _command(analysis: Analysis) -> click.Command:
    input_options, run, input_names = _INPUTS[analysis.second_input]

    @click.command(analysis.name, help=analysis.summary)
    @click.argument("data")
    @input_options
    @click.option("--method", help=method_help(analysis.name))
    @click.option("--alpha", default=0.05, show_default=True, help="The level at which to reject.")
    @stacked(*(_OPTIONS[name] for name in analysis.options or ()))
    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @click.option("--fail-on-reject", is_flag=True, help="Exit with status 3 if the null is rejected.")
    @reports
    @data_options
    @computes
    def command(
        data: str, reading: dict[str, Any], as_json: bool, fail_on_reject: bool, report: Report, **options: Any
    ) -> int:
        inputs = {name: options.pop(name) for name in input_names}
        if (gate := options.pop("fail_unless_within", False)) and options["tolerance"] is None:
            raise click.UsageError("--fail-unless-within needs --tolerance.")
        result = run(partial(analysis.load(), **given(**options)), data, reading, **inputs)
        click.echo(json.dumps(result.to_dict()) if as_json else str(result))
        report(analysis.name, result)
        return 3 if (fail_on_reject and result.reject) or (gate and not result.within) else 0

    return command


class _Tests(click.Group):
    """Makes a test's command when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for name, analysis in tests().items() if analysis.options is not None)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(tests()[cmd_name]) if cmd_name in self.list_commands(ctx) else None


COMMANDS = (_Tests("test", help="Test a file of binary data."),)
