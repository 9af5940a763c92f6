"""Each format's reader beside its library alone, and the memory that very long lines take.

python -m benchmarks.reading_formats [--only PATTERN] [--cpu-time]
"""

import argparse
import json
import multiprocessing
import re
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import cyvcf2
import dimod
import h5py
import numpy as np
import pandas as pd
import pyreadstat
import python_calamine
import rdata
import scipy.io
import scipy.sparse as sp
import stim
from dimod.serialization import coo

import rayising as ri
from benchmarks.harness import Targets
from benchmarks.reading import peak_mib
from rayising.io.text.streams import LONGEST_LINE
from tests.io.writers import ARRAY_WRITERS, FRAME_WRITERS, write_vcf

RNG = np.random.default_rng(0)


def survey(n_rows):
    cells = RNG.choice([0, 1, np.nan], (n_rows, 40), p=[0.6, 0.37, 0.03])
    return pd.DataFrame(cells).add_prefix("Q")


def raster(n_rows, n_spins, rate=0.05):
    return (RNG.random((n_rows, n_spins), np.float32) < rate).view(np.uint8)


def sparse():
    return sp.random_array((20_000, 10_000), density=0.01, rng=RNG, data_sampler=lambda size: np.ones(size, np.int8))


def spin_glass():
    return dimod.generators.gnm_random_bqm(2000, 100_000, "SPIN", random_state=0)


def write_counts(path):
    path.write_text(
        json.dumps({f"{state:040b}": 1 + state % 3 for state in RNG.integers(2**40, size=200_000).tolist()})
    )


def write_genotypes(path):
    calls = np.array(["0/0", "0/1", "1/1"])[RNG.integers(3, size=(2000, 2000))].tolist()
    write_vcf([("1", f"rs{at}", "T", row) for at, row in enumerate(calls)], path)


def library_vcf(path):
    return [record.genotype.array() for record in cyvcf2.VCF(path)]


def library_hdf5(path):
    with h5py.File(path) as file:
        return file["x"][()]


def library_sheet(path):
    return python_calamine.load_workbook(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def library_stim(kind):
    return lambda path: stim.read_shot_data_file(path=path, format=kind, num_measurements=200, bit_packed=True)


def by_frame(name, n_rows, library):
    return name, (lambda path: FRAME_WRITERS[name](survey(n_rows), path), library, ri.read_samples)


def by_array(name, library, **options):
    def write(path):
        ARRAY_WRITERS[name][0](raster(128_000, 200), path)

    return name, (write, library, lambda path: ri.read_samples(path, **options))


def energy(path):
    return ri.read_model(path, temperature=1)


FORMATS = dict(
    [
        by_frame("x.sav", 50_000, pyreadstat.read_sav),
        by_frame("x.dta", 50_000, pyreadstat.read_dta),
        by_frame("x.xpt", 50_000, pyreadstat.read_xport),
        by_frame("x.xlsx", 5_000, library_sheet),
        by_frame("x.rds", 100_000, rdata.read_rds),
        by_array("v5.mat", scipy.io.loadmat),
        by_array("v73.mat", library_hdf5),
        by_array("x.b8", library_stim("b8"), shot_bits=200),
        by_array("x.hits", library_stim("hits"), shot_bits=200),
    ]
) | {
    "x.npz": (lambda path: sp.save_npz(path, sparse().tocsr()), sp.load_npz, ri.read_samples),
    "x.mtx": (lambda path: scipy.io.mmwrite(path, sparse()), scipy.io.mmread, ri.read_samples),
    "x.vcf": (write_genotypes, library_vcf, lambda path: ri.read_samples(path, genotypes="dominant")),
    "counts.json": (write_counts, lambda path: json.loads(Path(path).read_text()), ri.read_samples),
    "model.json": (
        lambda path: path.write_text(json.dumps(spin_glass().to_serializable())),
        lambda path: dimod.BQM.from_serializable(json.loads(Path(path).read_text())),
        energy,
    ),
    "model.coo": (
        lambda path: path.write_text(coo.dumps(spin_glass(), vartype_header=True)),
        lambda path: coo.loads(Path(path).read_text()),
        energy,
    ),
}
"""For each file name: what writes it, the library's call that reads it, and ours."""


def least_seconds(readers, path, clock):
    """Each reader's best of five, taken in turns, after one call that loads its code."""
    timings = []
    for _ in range(6):
        for read in readers:
            start = clock()
            read(str(path))
            timings.append(clock() - start)
    return np.reshape(timings, (6, -1))[1:].min(axis=0)


def read_long_lines(path, small):
    """(seconds, MiB by which the peak grew, whether it was read), once a small file has loaded all code."""
    with ri.threads(1):
        ri.read_samples(small)
        before = peak_mib()
        start = time.process_time()
        samples = None
        with suppress(ri.InputError):
            samples = ri.read_samples(path)
    return time.process_time() - start, peak_mib() - before, samples is not None


def long_lines(targets, folder):
    (small := folder / "small.csv").write_text("0,1,1\n1,0,0\n1,1,0\n")
    measured = []
    for n_characters, n_lines in ((LONGEST_LINE // 8, 2), (LONGEST_LINE - 4, 2), (10**8, 1)):
        (path := folder / "long.csv").write_text(("0,1," * (n_characters // 4 - 1) + "1,0\n") * n_lines)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            measured.append(pool.submit(read_long_lines, path, small).result())
    eighth, longest, refused = measured
    targets.holds(
        "lines up to the limit are read, and one of 100 MB is refused", eighth[2] and longest[2] and not refused[2]
    )
    note = f"{eighth[1]:,.0f} and {longest[1]:,.0f} MiB"
    targets.at_most("memory of lines at the limit over lines an eighth as long", longest[1] / eighth[1], 10, note)
    targets.at_most("their time", longest[0] / eighth[0], 12, f"{eighth[0]:.1f} and {longest[0]:.1f} s")
    targets.at_most("MiB to refuse 100 MB", refused[1], 128, f"in {refused[0]:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="A pattern for file names, or 'lines'.")
    parser.add_argument("--cpu-time", action="store_true", help="For a busy machine.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    targets = Targets()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    with tempfile.TemporaryDirectory() as folder, ri.threads(1):
        for name, (write, library, ours) in FORMATS.items():
            if re.search(arguments.only, name):
                write(path := Path(folder, name))
                alone, seconds = least_seconds([library, ours], path, clock)
                targets.at_most(
                    f"{name}: time over its library's", seconds / alone, 1.5, f"{seconds:.3f} s beside {alone:.3f} s"
                )
        if re.search(arguments.only, "lines"):
            long_lines(targets, Path(folder))
    targets.finish()


if __name__ == "__main__":
    main()
