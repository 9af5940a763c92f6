"""The `rayising` command. Its modules import only click up front, so that `--help` is instant."""

import atexit
import gc
import os
import sys

import click

from rayising.cli import correlations, distance, fitting, inspect, network, plan, report, run, sample, tests, warm
from rayising.cli.interrupts import interruptible
from rayising.core.errors import InputError, MixingError, without_secrets
from rayising.core.hints import typed_in


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rayising")
@click.pass_context
def rayising(context: click.Context) -> None:
    """Ask questions of binary data with Ising models.

    Exit status: 0 if it ran, whatever the verdict; 2 for bad input; 3 if --fail-on-reject or
    --fail-unless-within applies; 1 for anything else.
    """
    context.with_resource(typed_in("command"))


for module in (inspect, sample, correlations, network, fitting, distance, plan, run, report, tests, warm):
    for command in module.COMMANDS:
        rayising.add_command(command)


def main() -> None:
    gc.set_threshold(200_000)  # Importing numba makes many objects and no garbage.
    atexit.register(gc.freeze)  # Nor is there any to look for on the way out.
    try:
        with interruptible():
            status = rayising(standalone_mode=False)
        sys.exit(status)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Interrupted.", err=True)
        os._exit(1)  # Threads may be deep in a kernel; every context has been left by now.
    except (InputError, MixingError, OSError, MemoryError) as error:
        click.echo(f"Error: {without_secrets(str(error)) or 'out of memory'}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
