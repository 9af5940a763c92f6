"""Run folders, on a local disk or in an object store.

manifest.json says what runs. Parts lie under the hash of their manifest, so two runs can never mix. Each step's
`results` part is written last, to mark it done, and names the step's other parts. finished.json, written last of all,
repeats the manifest and lists every part. Each file has a checksum; those of format 1 have none, and no lists.
"""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from rayising.core.errors import InputError, some, without_secrets
from rayising.engine import checksums
from rayising.engine.storage import Location
from rayising.io import parquet
from rayising.io.paths import PathLike, locate

FORMAT = 2
_EMPTY = {
    "results": pa.schema({"name": pa.string()}),
    "witnesses": pa.schema(
        {"name": pa.string(), "u": pa.string(), "v": pa.string(), "effect": pa.float64(), "pvalue": pa.float64()}
    ),
    "components": pa.schema(
        {"name": pa.string(), "component": pa.string(), "statistic": pa.float64(), "pvalue": pa.float64()}
    ),
    "hypotheses": pa.schema({"name": pa.string()}),
    "pairs": pa.schema({"name": pa.string(), "u": pa.string(), "v": pa.string()}),
    "nodes": pa.schema({"name": pa.string(), "spin": pa.string()}),
    "history": pa.schema({"name": pa.string(), "tick": pa.string()}),
    "null_distributions": pa.schema({"name": pa.string(), "component": pa.string(), "value": pa.float64()}),
    "checks": pa.schema({"name": pa.string(), "kind": pa.string()}),
}
_MANIFEST = "manifest.json"
_FINISHED = "finished.json"
_SETTLE_SECONDS = 2.0
_WHAT = {"job": "another job", "tick": "another tick", "inputs": "other inputs", "seed": "another seed"}


@dataclass(frozen=True, repr=False)
class Run:
    """A run's tables, in the job's order and without timings. An unfinished run has the rows of its finished steps.

    Attributes
    ----------
    manifest
        The job, its seed, the versions, and a fingerprint of each input file.
    results
        For tests, `name` and the columns of `Result.to_arrow`. For studies, `name`, the grid's columns and `power`'s.
    witnesses, components, hypotheses
        Those of each test, behind its `name`. Labels are text, and a component's own name is in `component`.
    pairs, nodes
        Those of each step that is not a test, behind its `name`: a network's `edges` and `nodes`, and as `pairs` the
        one table of any other analysis.
    history
        For each monitor, behind its `name`: the latest counted ticks, with their evidence and their distance.
    null_distributions
        For each test that resampled: (name, component, value), from at most its first 10,000 resamples.
    checks
        For each fit, behind its `name`: the table `Fit.check`.
    """

    manifest: dict[str, Any]
    finished: bool
    results: pa.Table
    witnesses: pa.Table
    components: pa.Table
    hypotheses: pa.Table
    pairs: pa.Table
    nodes: pa.Table
    history: pa.Table
    null_distributions: pa.Table
    checks: pa.Table

    @classmethod
    def of_steps(cls, manifest: dict[str, Any], finished: bool, steps: list[dict[str, pa.Table]]) -> "Run":
        """Stack the steps' tables, kind by kind."""
        tables = {}
        for kind, schema in _EMPTY.items():
            found = [step[kind] for step in steps if kind in step]
            tables[kind] = pa.concat_tables(found, promote_options="permissive") if found else schema.empty_table()
        return cls(manifest, finished, **tables)

    def __repr__(self) -> str:
        state = "finished" if self.finished else "unfinished"
        return f"Run({self.manifest['name']}: {len(self.results):,} results, {state})"


class _DamagedError(InputError):
    """One of the run's files is lost or damaged, which running the job again can mend."""


class RunFolder:
    def __init__(self, place: PathLike) -> None:
        self.root = locate(place)
        self.name = without_secrets(self.root.name)

    def _record(self, name: str) -> dict[str, Any] | None:
        """The content of manifest.json or finished.json, if it is there."""
        if not self.root.has(name):
            return None
        content = (self.root / name).read()
        try:
            record: dict[str, Any] = json.loads(content)
            if checksums.KEY in record or record["format"] == FORMAT:
                record = checksums.load_record(content)
            if record["format"] <= FORMAT:
                _check_manifest(record)
                return record
        except (ValueError, KeyError, TypeError):
            raise _DamagedError(f"{self.name}: {name} is damaged, or is not rayising's.") from None
        raise InputError(f"{self.name} has run format {record['format']}, not {FORMAT}. Upgrade rayising.")

    def _whole_record(self, name: str) -> dict[str, Any] | None:
        with suppress(_DamagedError):
            return self._record(name)
        return None

    def manifest(self) -> dict[str, Any] | None:
        """What runs here, from either of the two files that say so."""
        return self._whole_record(_FINISHED) or self._whole_record(_MANIFEST)

    def finished_run(self) -> Run | None:
        """The run, if it is finished and has all its parts whole."""
        if self._whole_record(_FINISHED) is not None:
            with suppress(_DamagedError):
                return self.read()
        return None

    def claim(self, wanted: dict[str, Any], *, any_seed: bool) -> dict[str, Any]:
        """The folder's manifest, which is `wanted` if it had none. It must be of the same work."""
        # The manifest is the first file that a run writes, so look for others before looking for it.
        names = [name for name in self.root.names() if name != "lost+found"]
        if self.manifest() is None:
            self._begin(wanted, names)
        held = self.manifest() or wanted
        for key, what in _WHAT.items():
            if held[key] != wanted[key] and not (key == "seed" and any_seed):
                which = f" ({_differences(held[key], wanted[key])})" if isinstance(held[key], dict) else ""
                raise InputError(f"{self.name} holds a run of {what}{which}. Give a new folder with -o.")
        if held["versions"] != wanted["versions"] and self.finished_run() is None:
            changes = _differences(held["versions"], wanted["versions"])
            state = "has lost parts, and was" if self.root.has(_FINISHED) else "was"
            raise InputError(
                f"{self.name} {state} begun with other versions ({changes}). "
                "Resume it with those in its manifest.json, or give a new folder with -o."
            )
        return held

    def _begin(self, wanted: dict[str, Any], names: list[str]) -> None:
        """Write the manifest, also in place of one that is empty, or that the parts show to have been the same."""
        stub = names == [_MANIFEST] and not (self.root / _MANIFEST).read()
        if names and not stub and not self.parts(wanted).names():
            self._record(_MANIFEST)
            raise InputError(f"{self.name} holds {some(names)} but no run. Give an empty folder with -o.")
        (self.root / _MANIFEST).write(checksums.dump_record(wanted), replace=bool(names))
        if not self.root.is_local:  # An object store lets the last of two simultaneous writers win.
            time.sleep(_SETTLE_SECONDS)

    def confirm(self, manifest: dict[str, Any]) -> None:
        if self._whole_record(_MANIFEST) is None:
            (self.root / _MANIFEST).write(checksums.dump_record(manifest), replace=self.root.has(_MANIFEST))
        if _identity(self.manifest() or manifest) != _identity(manifest):
            raise InputError(f"Another run has taken {self.name}. Run again to join it, or give a new folder with -o.")

    def release(self) -> None:
        """Withdraw a claim under which nothing was saved, so that a corrected job can have the folder."""
        if set(self.root.names()) <= {_MANIFEST, "journal"}:
            (self.root / "journal").delete_folder()
            (self.root / _MANIFEST).delete()

    def parts(self, manifest: dict[str, Any]) -> Location:
        return self.root / "parts" / _identity(manifest)

    def journal(self, manifest: dict[str, Any], step: str) -> Location:
        return self.root / "journal" / f"{_identity(manifest)}-{step}"

    def done(self, manifest: dict[str, Any], step: int) -> bool:
        """Whether all of the step's parts are there, and whole."""
        with suppress(_DamagedError):
            self._step(manifest, step)
            return True
        return False

    def save(self, manifest: dict[str, Any], step: int, tables: dict[str, pa.Table]) -> None:
        for kind in sorted(tables, key=lambda kind: kind == "results"):
            name = _part_name(step, kind)
            parquet.save_table(self.parts(manifest) / name, "part", tables[kind], name=name, tables=sorted(tables))

    def finish(self, manifest: dict[str, Any], n_steps: int) -> None:
        self.confirm(manifest)
        listed = manifest | {"steps": n_steps, "parts": self.parts(manifest).names()}
        if self._whole_record(_FINISHED) is None:
            (self.root / _FINISHED).write(checksums.dump_record(listed), replace=self.root.has(_FINISHED))
        self.confirm(manifest)
        (self.root / "journal").delete_folder()

    def read(self) -> Run:
        finished = self._record(_FINISHED)
        if (manifest := finished or self._record(_MANIFEST)) is None:
            within = [name for name in self.root.names() if (self.root / name).has(_MANIFEST)]
            raise InputError(
                f"{self.name} holds no run" + (f", but these in it do: {some(within)}." if within else ".")
            )
        if finished is None:
            names = self.parts(manifest).names()
            steps = [int(name.partition("-")[0]) for name in names if name.endswith("-results.parquet")]
        else:
            steps = list(range(finished["steps"]))
        return Run.of_steps(manifest, finished is not None, [self._step(manifest, step) for step in steps])

    def _step(self, manifest: dict[str, Any], step: int) -> dict[str, pa.Table]:
        """A step's tables by kind."""
        results, kinds = self._part(manifest, _part_name(step, "results"))
        if manifest["format"] == 1:
            kinds = [kind for kind in _EMPTY if self.parts(manifest).has(_part_name(step, kind))]
        others = {kind: self._part(manifest, _part_name(step, kind))[0] for kind in kinds if kind != "results"}
        return others | {"results": results}

    def _part(self, manifest: dict[str, Any], name: str) -> tuple[pa.Table, list[str]]:
        """A part's table, and the kinds of table that its step has."""
        advice = "Run the job again to redo that step."
        try:
            table, header = parquet.load_table(self.parts(manifest) / name, "part")
        except FileNotFoundError:
            raise _DamagedError(f"{self.name} has lost parts: {name} is not there. {advice}") from None
        except InputError:
            raise _DamagedError(f"{self.name}: part {name} is empty or damaged. {advice}") from None
        if manifest["format"] == 1:
            return table, []
        if header is None or header["name"] != name:
            raise _DamagedError(f"{self.name}: part {name} has been replaced by another file. {advice}")
        return table, header["tables"]


def _part_name(step: int, kind: str) -> str:
    return f"{step:06}-{kind}.parquet"


def _check_manifest(record: dict[str, Any]) -> None:
    """Raise `TypeError` or `KeyError` unless it has what readers use. Format 1 has no checksum to tell."""
    kinds = {"name": str, "job": dict, "inputs": dict, "versions": dict, "seed": int, "tick": object}
    if not all(isinstance(record[key], kind) for key, kind in kinds.items()):
        raise TypeError


def _identity(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([manifest[key] for key in (*_WHAT, "versions")]).encode()).hexdigest()[:12]


def _differences(one: dict[str, Any], other: dict[str, Any]) -> str:
    return "changed: " + some(key for key in one | other if one.get(key) != other.get(key))


def read_run(folder: PathLike) -> Run:
    """Read what `rayising run` wrote, even while it is running.

    Parameters
    ----------
    folder
        The run folder: a local path or a `pyarrow.fs` URI.

    Returns
    -------
    Run
        Its `manifest`, whether it is `finished`, and the Arrow tables `results`, `witnesses`, `components`,
        `hypotheses`, `pairs`, `nodes`, `history`, `null_distributions` and `checks` of the steps that are done.

    Examples
    --------
    After `rayising run jobs/quickstart.toml`:

    >>> read_run("runs/quickstart")  # doctest: +SKIP
    Run(quickstart: 3 results, finished)
    """
    return RunFolder(folder).read()
