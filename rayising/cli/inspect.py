"""`rayising inspect`."""

from typing import TYPE_CHECKING, Any

import click

from rayising.cli.inputs import data_options, model_options
from rayising.core.errors import printable, some, without_secrets
from rayising.core.hints import say

if TYPE_CHECKING:
    from rayising.data.source import Source
    from rayising.engine.storage import Location
    from rayising.io.inspection import Spin
    from rayising.io.questions import Trial


@click.command()
@click.argument("path", metavar="FILE")
@click.option("--top", type=click.IntRange(0), default=60, show_default=True, help="The number of spins to list.")
@click.option("--model", "is_model", is_flag=True, help="FILE holds a model. Any --model- option says so too.")
@data_options
@model_options
def inspect(path: str, top: int, is_model: bool, reading: dict[str, Any], model_reading: dict[str, Any]) -> int:
    """Show how FILE would be read, and all that must still be said.

    Exit status: 0 if it can be read with these options, and 2 if not.
    """
    from rayising.io.libraries import format_ending
    from rayising.io.paths import blaming, locate
    from rayising.io.questions import numbered
    from rayising.io.samples.formats import MODEL_ENDINGS

    file = locate(path)
    is_model = is_model or bool(model_reading) or format_ending(file) in MODEL_ENDINGS
    if is_model and reading:
        raise click.UsageError(f"{say(next(iter(reading)))} does not apply to a model.")
    with blaming(file.name):
        file.stamp()
        trial, described = _model(file, model_reading) if is_model else _samples(file, reading, top)
        if trial.failure is not None and not trial.questions:
            raise trial.failure
    lines = []
    if trial.questions:
        prefix = "model-" if is_model else ""
        assumed = [say(name, value, prefix) for asked in trial.questions for name, value in asked.assumed.items()]
        lines += ["Still to be said:", numbered(trial.questions), ""]
        if trial.content is not None or trial.failure is not None:
            lines.append(f"Supposing {' '.join(assumed)}:")
    lines += described if trial.failure is None else [f"It still cannot be read. {trial.failure}"]
    if trial.content is None and trial.failure is None:
        lines.append("More may be open. Answer that, and inspect the file again.")
    click.echo(printable(without_secrets("\n".join(lines))))
    return 2 if trial.questions else 0


def _model(file: "Location", options: dict[str, Any]) -> tuple["Trial[Any]", list[str]]:
    from rayising.io.inspection import read_model_assuming
    from rayising.io.questions import try_reading

    trial = try_reading(lambda answers: read_model_assuming(file, options, answers))
    if (model := trial.content) is None:
        return trial, []
    lines = [f"{file.name}: a model of {model.n_spins:,} spins and {model.n_edges:,} edges"]
    lines.append(f"  spins: {some(model.labels[:8], 8)}{', ...' if model.n_spins > 8 else ''}")
    for name, values in (("couplings", model.couplings.data), ("fields", model.fields)):
        if len(values):
            lines.append(f"  {name}, in the exponent over -1 and +1: {values.min():+.4g} to {values.max():+.4g}")
    return trial, lines


def _samples(file: "Location", reading: dict[str, Any], top: int) -> tuple["Trial[Any]", list[str]]:
    import numpy as np

    import rayising as ri
    from rayising.data.constants import constant_notes
    from rayising.io.inspection import describe_spins
    from rayising.io.options import Options
    from rayising.io.questions import try_reading
    from rayising.io.samples.formats import from_file
    from rayising.io.samples.postprocess import finished
    from rayising.io.samples.sample_file import open_file

    options = Options.checked(reading)
    is_ours = open_file(file) is not None

    def read(answers: list[dict[str, Any]]) -> "Source":
        if is_ours:
            return ri.open_samples(file.name, **reading)
        assumed = options.assuming(answers)
        return finished(from_file(file, assumed), assumed)

    trial = try_reading(read)
    if (samples := trial.content) is None:
        return trial, []
    assumed = options.assuming([asked.assumed for asked in trial.questions])
    spins, others = describe_spins(None if is_ours else file, assumed, samples, top)
    lines = [f"{file.name}: {samples.n_samples:,} rows of {samples.n_spins:,} spins", f"  rows: {samples.rows}"]
    if samples.strata is not None:
        lines.append(f"  strata: {samples.design.n_strata:,} ({some(samples.info.get('strata_names', ()))})")
    if samples.subjects is not None:
        lines.append(f"  subjects: {len(np.unique(samples.subjects)):,}")
    if others:
        lines.append(f"  not spins: {some(map(repr, others), 20)}")
    if dropped := samples.info.get("dropped_rows"):
        lines.append(f"  {dropped:,} rows with missing cells are dropped")
    lines += [f"  note: {note}" for note in (*samples.info.get("notes", ()), *constant_notes(samples))]
    if spins:
        lines += ["", *_table(spins)]
    if samples.n_spins > len(spins):
        lines.append(f"and {samples.n_spins - len(spins):,} more spins, which --top would list")
    return trial, lines


def _table(spins: list["Spin"]) -> list[str]:
    rows = [("spin", "+1", "-1", "missing", "")]
    for spin in spins:
        remarks = [spin.coding] if spin.n_yes and spin.n_no else ["CONSTANT", spin.coding]
        counts = (f"{spin.n_yes:,}", f"{spin.n_no:,}", f"{spin.n_missing:,}")
        rows.append((printable(str(spin.label)), *counts, "  ".join(remarks)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([label.ljust(widths[0]), *map(str.rjust, counts, widths[1:]), remark]).rstrip()
        for label, *counts, remark in rows
    ]


COMMANDS = (inspect,)
