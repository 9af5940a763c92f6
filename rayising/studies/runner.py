"""Run a job file into a run folder, or take up the run that is there."""

import importlib.metadata
import platform
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import rayising as ri
from rayising.core.errors import ClusterError, InputError, MixingError, without_secrets
from rayising.core.hints import typed_in
from rayising.core.model import IsingModel
from rayising.core.seeds import resolve_seed
from rayising.data.source import Source
from rayising.engine.checkpoint.journal import journaled
from rayising.engine.ray.worker import code_fingerprint, installed_code, library_versions
from rayising.io.paths import PathLike, blaming, locate
from rayising.studies.inputs import Inputs
from rayising.studies.jobs import Data, Job, read_job
from rayising.studies.monitoring import Schedule
from rayising.studies.runs import FORMAT, Run, RunFolder
from rayising.studies.steps import Step, Tables, plan

SAMPLES = "samples.parquet"
MODEL = "model.parquet"


@typed_in("job")
def run_job(
    path: PathLike,
    workers: AbstractContextManager[None],
    say: Callable[[str], None],
    *,
    output: str | None = None,
    seed: int | None = None,
    moment: datetime | None = None,
) -> Run:
    """Run what is left of the job. `workers` is entered only if there is work; `say` gets each step's findings."""
    job = read_job(file := locate(path))
    seed = job.seed if seed is None else seed
    tick = job.tick(moment)
    place = _place(job, output, tick)
    schedule = _schedule(job, output, tick)
    folder = RunFolder(place)
    inputs = Inputs(job, file, tick)
    wanted = _manifest(job, inputs, resolve_seed(seed), tick)
    with blaming(file.name):  # A faulty job must not leave a manifest that its corrected form would clash with.
        work = _Work(job, inputs, place, wanted["seed"], schedule)
    manifest = folder.claim(wanted, any_seed=seed is None)
    if finished := folder.finished_run():
        say(f"{folder.name} is already finished.")
        return finished
    if manifest["seed"] != wanted["seed"]:
        work = _Work(job, inputs, place, manifest["seed"], schedule)
    try:
        with workers:
            work.run(folder, manifest, say)
    except (InputError, MixingError) as error:
        if manifest == wanted and not isinstance(error, ClusterError):
            folder.release()
        raise
    say(f"Results are in {folder.name}")
    return folder.read()


def _join(place: str, name: str) -> str:
    path, mark, query = place.partition("?") if "://" in place else (place, "", "")
    return f"{path.rstrip('/')}/{name}{mark}{query}"


def _output(job: Job, output: str | None) -> str:
    return output or job.output or f"runs/{job.name}"


def _schedule(job: Job, output: str | None, tick: datetime | None) -> Schedule | None:
    """Monitors live beside the ticks' folders: in the part of the output that no tick changes."""
    if tick is None:
        return None
    shared = re.sub(r"[^/]*\{(tick|previous)[^?]*", "", _output(job, output), count=1) or "."
    return Schedule(job.name, job.fill("{tick}", tick), locate(_join(shared, "monitors")))


def _place(job: Job, output: str | None, tick: datetime | None) -> str:
    place = _output(job, output)
    return job.fill(place if tick is None or "{tick" in place else _join(place, "{tick}"), tick)


def _manifest(job: Job, inputs: Inputs, seed: int, tick: datetime | None) -> dict[str, Any]:
    versions = {
        "rayising": importlib.metadata.version("rayising"),
        "code": code_fingerprint(installed_code()),
        **library_versions(),
    }
    manifest = {
        "format": FORMAT,
        "name": job.name,
        "kind": job.kind,
        "seed": seed,
        "tick": tick and tick.isoformat(),
        "job": job.model_dump(mode="json", exclude_defaults=True, exclude={"name", "seed", "output"}),
        "inputs": inputs.fingerprints,
        "versions": versions,
        "begun": datetime.now(UTC).isoformat(timespec="seconds"),
        "begun_with": {"python": platform.python_version(), "ray": importlib.metadata.version("ray")},
    }
    return dict(_public(manifest))


def _public(value: Any) -> Any:
    if isinstance(value, dict):
        return {_public(key): _public(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_public, value)]
    return without_secrets(value) if isinstance(value, str) else value


class _Work:
    """A job's steps under one seed. Making it checks them."""

    def __init__(self, job: Job, inputs: Inputs, place: str, seed: int, schedule: Schedule | None) -> None:
        self.inputs = inputs
        self.place = place if "://" in place else locate(place).path
        self.steps = plan(job, inputs, seed, Data(path=_join(self.place, SAMPLES)), schedule)
        self.sample = None
        if job.sample is not None:
            self.sample = partial(self._draw, inputs.model(job.sample.model, seed), inputs.data(job.sample.data, seed))

    def run(self, folder: RunFolder, manifest: dict[str, Any], say: Callable[[str], None]) -> None:
        def take(name: str, done: Callable[[], bool], work: Callable[[], str]) -> None:
            if done():
                return
            folder.confirm(manifest)
            with journaled(folder.journal(manifest, name)) as journal:
                try:
                    say(work())
                except (InputError, OSError):
                    if self.inputs.changed():
                        journal.discard()
                    if not done():  # Else another run has finished this step, and cleared its files from under us.
                        raise
                journal.discard()

        if self.sample:
            take("sample", self._drawn, self.sample)
        for index, step in enumerate(self.steps):
            save = partial(folder.save, manifest, index)
            take(str(index), partial(folder.done, manifest, index), partial(self._compute, step, save))
        folder.finish(manifest, len(self.steps))

    def _drawn(self) -> bool:
        """Whether the sample's two files are there, and open."""
        try:
            ri.open_samples(_join(self.place, SAMPLES))
            ri.read_model(_join(self.place, MODEL))
        except InputError:
            return False
        return True

    def _draw(self, model: IsingModel, opened: Callable[[], Source]) -> str:
        data = opened()
        ri.write_model(model, _join(self.place, MODEL))
        ri.write_samples(data, _join(self.place, SAMPLES))
        return f"{SAMPLES}: {data.n_samples:,} samples of {data.n_spins:,} spins"

    def _compute(self, step: Step, save: Callable[[Tables], None]) -> str:
        try:
            tables, text = step.run()
        except (InputError, MixingError) as error:
            raise type(error)(f"{step.name}: {error}") from None
        if changed := self.inputs.changed():
            raise InputError(f"{changed} changed while the job ran. Run it again with a new folder.")
        save(tables)
        return f"{step.name}: {text}"
