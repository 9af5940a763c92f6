"""The command that runs job files."""

import json
import signal
from datetime import datetime

import click

import rayising as ri
from rayising.cli.options import engine_options


def _moment(context: click.Context, parameter: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a time such as 2030-01-31 or 2030-01-31T06:00.") from None


@click.command()
@click.argument("job")
@click.option("-o", "--output", metavar="FOLDER", help="The run folder, a path or URI. By default the job's `output`.")
@click.option("--tick", callback=_moment, metavar="TIME", help="For a scheduled job: run for this time, not for now.")
@click.option(
    "--fail-on-reject", is_flag=True, help="Exit with status 3 if any test rejected or a monitor gave an alarm."
)
@click.option(
    "--fail-unless-within", is_flag=True, help="Exit with status 3 unless every tolerance is shown to be met."
)
@engine_options
def run(
    job: str,
    output: str | None,
    tick: datetime | None,
    fail_on_reject: bool,
    fail_unless_within: bool,
    seed: int | None,
    cluster: str | None,
    workers: int | None,
) -> int:
    """Run a job file on Ray. Running it again resumes it."""
    from rayising.io.paths import locate
    from rayising.studies.jobs import read_job
    from rayising.studies.runner import run_job

    if fail_unless_within and not any("tolerance" in test.options for test in read_job(locate(job)).tests):
        raise click.UsageError("--fail-unless-within needs an identity test with a tolerance, and this job has none.")
    # A scheduler's SIGTERM is a Ctrl-C: the journal is saved on the way out.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        done = run_job(job, ri.cluster(cluster or "local", workers), click.echo, output=output, seed=seed, moment=tick)
    finally:
        signal.signal(signal.SIGTERM, before)
    rows = done.results.to_pylist()
    rejected = any(row.get("reject") for row in rows)
    not_within = any(json.loads(row.get("details") or "{}").get("within") is False for row in rows)
    return 3 if (fail_on_reject and rejected) or (fail_unless_within and not_within) else 0


COMMANDS = (run,)
