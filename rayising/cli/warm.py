"""`rayising warm`."""

import time

import click

import rayising as ri
from rayising.core.errors import check_names


@click.command()
@click.argument("features", nargs=-1)
def warm(features: tuple[str, ...]) -> None:
    """Compile the kernels now, for images and cluster set-up.

    It runs each feature on tiny inputs, or only the FEATURES named: sample, files, or an analysis as a job names it.
    The cache serves machines with the same kind of CPU.
    """
    from rayising.studies.exercises import exercises

    known = dict(exercises())
    check_names(features, known, "feature")
    for name in features or known:
        start = time.monotonic()
        with ri.threads(1):
            known[name]()
        click.echo(f"{name}: {time.monotonic() - start:.1f} s")


COMMANDS = (warm,)
