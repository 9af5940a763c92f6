"""The options that commands share, and what they do."""

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import click

import rayising as ri

if TYPE_CHECKING:
    from rayising.core.result import Result

Command: TypeAlias = Callable[..., Any]


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several decorators as one, in the order in which they would be written."""
    return lambda command: functools.reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the API's defaults stand for the rest."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


engine_options = stacked(
    click.option("--seed", type=int, help="One seed gives one answer. By default a fresh one is drawn and recorded."),
    click.option("--cluster", metavar="ADDRESS", help='Run on Ray: "local" starts one, anything else attaches.'),
    click.option("--workers", type=click.IntRange(1), help="Threads, or Ray actors. By default, all cores."),
)


guarantee_options = stacked(
    click.option("--power", type=float, help="The power to guarantee, 0.8 by default."),
    click.option("--max-coupling", type=float, help="A cap on the size of every coupling."),
    click.option("--max-degree", type=int, help="A cap on every spin's number of neighbours."),
)


def computes(command: Command) -> Command:
    """Add --seed, --cluster and --workers. The command gets `seed`, and runs on those workers."""

    @engine_options
    @functools.wraps(command)
    def on_workers(cluster: str | None, workers: int | None, **options: Any) -> Any:
        with ri.threads(workers) if cluster is None else ri.cluster(cluster, workers):
            return command(**options)

    return on_workers


def tests(methods: str) -> Callable[[Callable[..., "Result"]], Command]:
    """Make a test command from a function that takes `method`, `alpha` and `seed` and returns the result."""

    def decorate(command: Callable[..., "Result"]) -> Command:
        @click.option("--method", default="auto", show_default=True, help=f"One of: {methods}.")
        @click.option("--alpha", default=0.05, show_default=True, help="The level at which to reject.")
        @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
        @click.option("--fail-on-reject", is_flag=True, help="Exit with status 3 if the null is rejected.")
        @computes
        @functools.wraps(command)
        def report(as_json: bool, fail_on_reject: bool, **options: Any) -> int:
            result = command(**options)
            click.echo(json.dumps(result.to_dict()) if as_json else str(result))
            return 3 if fail_on_reject and result.reject else 0

        return report

    return decorate


resamples_option = click.option(
    "--resamples", type=int, help="The most null copies to draw. By default, enough for --alpha."
)


alternative_options = stacked(
    click.option("--epsilon", type=float, help="The symmetric KL divergence from the null that is to be detected."),
    guarantee_options,
    click.option("--max-field", type=float, help="A cap on the size of every field; 0 selects zero-field methods."),
    click.option("--max-edges", type=int, help="A cap on the number of edges."),
    click.option("--hypotheses", type=int, help="The number of sign vectors for learn-then-test."),
)
