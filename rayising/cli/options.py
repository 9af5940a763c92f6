"""The options that commands share, and what they do."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import click

import rayising as ri
from rayising.inference.methods import methods_of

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


def method_help(analysis: str) -> str:
    return f"One of: {', '.join(methods_of(analysis))}. The default is auto."


resamples_option = click.option(
    "--resamples", type=int, help="The most resamples to draw. By default, enough for --alpha."
)


budget_option = click.option(
    "--budget", type=float, help="For a model with no exact sampler: nominal seconds for each other one, 10 by default."
)


alternative_options = stacked(
    click.option("--epsilon", type=float, help="The symmetric KL divergence from the null that is to be detected."),
    guarantee_options,
    click.option("--max-field", type=float, help="A cap on the size of every field; 0 selects zero-field methods."),
    click.option("--max-edges", type=int, help="A cap on the number of edges."),
    click.option("--hypotheses", type=int, help="The number of sign vectors for learn-then-test."),
)
