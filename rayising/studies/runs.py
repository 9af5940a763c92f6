"""Run folders, on a local disk or in an object store.

manifest.json says what runs. Parts lie under the hash of their manifest, so two runs can never mix, and each step's
`results` part is written last, to mark it done. finished.json, written last of all, repeats the manifest.
"""

import hashlib
import json
import time
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from rayising.core.errors import InputError, some, without_secrets
from rayising.engine.storage import Location
from rayising.io.paths import PathLike, blaming, locate

FORMAT = 1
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
}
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
    """

    manifest: dict[str, Any]
    finished: bool
    results: pa.Table
    witnesses: pa.Table
    components: pa.Table
    hypotheses: pa.Table
    pairs: pa.Table
    nodes: pa.Table

    def __repr__(self) -> str:
        state = "finished" if self.finished else "unfinished"
        return f"Run({self.manifest['name']}: {len(self.results):,} results, {state})"


class RunFolder:
    def __init__(self, place: PathLike) -> None:
        self.root = locate(place)
        self.name = without_secrets(self.root.name)

    @property
    def finished(self) -> bool:
        return self.root.has("finished.json")

    def manifest(self) -> dict[str, Any] | None:
        for name in filter(self.root.has, ("finished.json", "manifest.json")):
            try:
                with (self.root / name).open() as file:
                    manifest: dict[str, Any] = json.loads(file.read())
                if manifest["format"] != FORMAT:
                    raise InputError(
                        f"{self.name} has run format {manifest['format']}, not {FORMAT}. Upgrade rayising."
                    )
                _identity(manifest)
                return manifest
            except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
                raise InputError(f"{self.name}: {name} is damaged, or is not rayising's. Use another folder.") from None
        return None

    def claim(self, wanted: dict[str, Any], *, any_seed: bool) -> dict[str, Any]:
        """The folder's manifest, which is `wanted` if it had none. It must be of the same work."""
        # The manifest is the first file that a run writes, so look for others before looking for it.
        strangers = [name for name in self.root.names() if name != "lost+found"]
        if self.manifest() is None:
            if strangers:
                raise InputError(f"{self.name} holds {some(strangers)} but no run. Give an empty folder with -o.")
            (self.root / "manifest.json").write(_json(wanted), replace=False)
            if not self.root.is_local:  # An object store lets the last of two simultaneous writers win.
                time.sleep(_SETTLE_SECONDS)
        held = self.manifest() or wanted
        for key, what in _WHAT.items():
            if held[key] != wanted[key] and not (key == "seed" and any_seed):
                which = f" ({_differences(held[key], wanted[key])})" if isinstance(held[key], dict) else ""
                raise InputError(f"{self.name} holds a run of {what}{which}. Give a new folder with -o.")
        if held["versions"] != wanted["versions"] and not self.finished:
            raise InputError(
                f"{self.name} was begun with other versions ({_differences(held['versions'], wanted['versions'])}). "
                "Resume it with those in its manifest.json, or give a new folder with -o."
            )
        return held

    def confirm(self, manifest: dict[str, Any]) -> None:
        (self.root / "manifest.json").write(_json(manifest), replace=False)
        if _identity(self.manifest() or manifest) != _identity(manifest):
            raise InputError(f"Another run has taken {self.name}. Run again to join it, or give a new folder with -o.")

    def release(self) -> None:
        """Withdraw a claim under which nothing was saved, so that a corrected job can have the folder."""
        if set(self.root.names()) <= {"manifest.json", "journal"}:
            (self.root / "journal").delete_folder()
            (self.root / "manifest.json").delete()

    def parts(self, manifest: dict[str, Any]) -> Location:
        return self.root / "parts" / _identity(manifest)

    def journal(self, manifest: dict[str, Any], step: str) -> Location:
        return self.root / "journal" / f"{_identity(manifest)}-{step}"

    def done(self, manifest: dict[str, Any], step: int) -> bool:
        return self.parts(manifest).has(f"{step:06}-results.parquet")

    def save(self, manifest: dict[str, Any], step: int, tables: dict[str, pa.Table]) -> None:
        for kind in sorted(tables, key=lambda kind: kind == "results"):
            pq.write_table(tables[kind], sink := pa.BufferOutputStream(), compression="zstd", write_page_checksum=True)
            (self.parts(manifest) / f"{step:06}-{kind}.parquet").write(sink.getvalue(), replace=False)

    def finish(self, manifest: dict[str, Any], n_steps: int) -> None:
        self.confirm(manifest)
        (self.root / "finished.json").write(_json(manifest | {"steps": n_steps}), replace=False)
        self.confirm(manifest)
        (self.root / "journal").delete_folder()

    def read(self) -> Run:
        finished = self.finished
        if (manifest := self.manifest()) is None:
            within = [name for name in self.root.names() if (self.root / name).has("manifest.json")]
            raise InputError(
                f"{self.name} holds no run" + (f", but these in it do: {some(within)}." if within else ".")
            )
        parts = self.parts(manifest)
        names = parts.names()
        steps = [name.partition("-")[0] for name in names if name.endswith("-results.parquet")]
        if finished and len(steps) != manifest.get("steps"):
            raise InputError(f"{self.name} has lost parts: {len(steps)} of {manifest.get('steps')} steps are there.")
        tables, present = {}, set(names)
        for kind, schema in _EMPTY.items():
            found = [self._part(parts, name) for step in steps if (name := f"{step}-{kind}.parquet") in present]
            tables[kind] = pa.concat_tables(found, promote_options="permissive") if found else schema.empty_table()
        return Run(manifest, finished, **tables)

    def _part(self, parts: Location, name: str) -> pa.Table:
        with blaming(f"{self.name}: part {name}"), (parts / name).open() as file:
            return pq.ParquetFile(file, page_checksum_verification=True).read()


def _json(manifest: dict[str, Any]) -> bytes:
    return json.dumps(manifest, indent=2).encode() + b"\n"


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
        `hypotheses`, `pairs` and `nodes` of the steps that are done.

    Examples
    --------
    After `rayising run jobs/quickstart.toml`:

    >>> read_run("runs/quickstart")  # doctest: +SKIP
    Run(quickstart: 3 results, finished)
    """
    return RunFolder(folder).read()
