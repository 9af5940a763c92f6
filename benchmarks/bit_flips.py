"""Flip each bit of each kind of stored file, and check for the right result or a clear refusal.

python -m benchmarks.bit_flips

A journal must give the right result every time, since what is damaged there can be computed again.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa

import rayising as ri
from benchmarks.harness import Targets
from rayising.engine.checkpoint.journal import journaled
from rayising.engine.run import each
from rayising.io.paths import locate
from rayising.io.samples import stored_cells
from rayising.studies.runs import FORMAT, RunFolder


def samples_file(folder):
    cells = np.random.default_rng(0).choice([0, 1, np.nan], (70, 3), p=[0.45, 0.45, 0.1])
    rows = np.arange(70)
    samples = ri.Samples.from_numpy(cells, labels="abc", strata=rows // 35, subjects=rows // 2)
    ri.write_samples(samples, path := folder / "samples.parquet")

    def read():
        stored_cells._decoded.clear()
        stored_cells._find.cache_clear()
        back = ri.read_samples(path)
        return back, back.info

    return path, read


def model_file(folder):
    ri.write_model(ri.models.chain(5, 0.3, 0.1), path := folder / "model.parquet")

    def read():
        back = ri.read_model(path)
        return back, back.info

    return path, read


def journal(folder):
    """Two loops, so that an entry could also be taken for one of the other."""

    def read():
        with ri.threads(1), journaled(locate(folder / "journal")) as kept:
            results = [list(each(unit, 3, "units", most=1)) for unit in (hex, float)]
            if any((folder / "journal").glob("*.arrow")):
                kept.unsaved = {}
        return results

    read()
    (path,) = (folder / "journal").iterdir()
    return path, read


def _run(folder):
    run = RunFolder(folder / "run")
    manifest = {"format": FORMAT, "name": "n", "seed": 1, "tick": None, "job": {}, "inputs": {}, "versions": {}}
    run.claim(manifest, any_seed=False)
    run.save(manifest, 0, {"results": pa.table({"name": ["a"], "pvalue": [0.71]})})
    run.finish(manifest, 1)
    return lambda: vars(ri.read_run(folder / "run"))


def run_part(folder):
    read = _run(folder)
    return next(folder.glob("run/parts/*/*")), read


def run_manifest(folder):
    return folder / "run" / "finished.json", _run(folder)


KINDS = (samples_file, model_file, journal, run_part, run_manifest)


def outcomes(path, read, stride=1):
    """How often reading gives each outcome, over every `stride`-th bit."""
    whole = path.read_bytes()
    expected = read()
    tally = Counter()
    for bit in range(0, 8 * len(whole), stride):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            tally["right" if read() == expected else "wrong"] += 1
        except ri.InputError:
            tally["refused"] += 1
        except Exception as error:
            tally[type(error).__name__] += 1
    return tally


def allowed(kind):
    return {"right"} if kind is journal else {"right", "refused"}


if __name__ == "__main__":
    targets = Targets()
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as scratch:
            tally = outcomes(*kind(Path(scratch)))
        figures = ", ".join(f"{count:,} {outcome}" for outcome, count in tally.most_common())
        targets.holds(f"{kind.__name__}, {tally.total():,} flips", set(tally) <= allowed(kind), figures)
    targets.finish()
