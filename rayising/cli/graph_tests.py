"""`rayising test connectivity`, `cycle` and `clique`."""

from typing import TYPE_CHECKING, Any

import click

import rayising as ri
from rayising.cli.inputs import data_options
from rayising.cli.options import given, guarantee_options, stacked, tests

if TYPE_CHECKING:
    from rayising.core.result import Result

_graph_options = stacked(
    click.argument("data"),
    click.option("--min-coupling", type=float, help="The weakest coupling that matters, for the guarantee of power."),
    guarantee_options,
    data_options,
)


@click.command()
@tests("auto, screening, all-equal, correlation-fit")
@_graph_options
def connectivity(data: str, reading: dict[str, Any], **options: Any) -> "Result":
    """Are all the spins joined in one graph?"""
    return ri.connectivity_test(ri.open_samples(data, **reading), **given(**options))


@click.command()
@tests("auto, screening, correlation-fit")
@_graph_options
def cycle(data: str, reading: dict[str, Any], **options: Any) -> "Result":
    """Does the graph have a cycle, or will a forest do?"""
    return ri.cycle_test(ri.open_samples(data, **reading), **given(**options))


@click.command()
@tests("auto, screening, correlation-fit")
@click.option("--size", type=int, default=3, show_default=True, help="The number of spins in the clique.")
@_graph_options
def clique(data: str, reading: dict[str, Any], **options: Any) -> "Result":
    """Are some spins all neighbours of each other? It needs --max-coupling and --max-degree."""
    return ri.clique_test(ri.open_samples(data, **reading), **given(**options))


TESTS = (connectivity, cycle, clique)
