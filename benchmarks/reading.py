"""Time and memory of reading CSV files, beside pyarrow.csv.read_csv alone.

python -m benchmarks.reading [--scale 0.01] [--threads N]
"""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import rayising as ri
from benchmarks.harness import Targets, best_seconds
from rayising.engine.cores import n_cores

# name: rows, spins, the words for (no, yes, missing), and whether rows have quoted names as R writes them
TABLES = {
    "long, 0/1": (4_000_000, 50, ("0", "1"), False),
    "long, -1/1 with NA, from R": (1_000_000, 100, ("-1", "1", "NA"), True),
    "long, TRUE/FALSE": (1_000_000, 50, ("FALSE", "TRUE"), False),
    "narrow, 0/1": (16_000_000, 5, ("0", "1"), False),
    "wide, 0/1": (1_024, 100_000, ("0", "1"), False),
}
BUFFER_MIB = 32
"""What one thread may hold beside the bits: a chunk of text, its cells and their codes."""


def write(path, n_rows, n_spins, words, named):
    """Write the table, and return its number of +1s."""
    rng, ones, step = np.random.default_rng(0), 0, max(1, 2**21 // n_spins)
    cells = np.array([f"{word},".encode() for word in words])
    with open(path, "wb") as file:
        file.write((",".join(['""'] * named + [f"s{u}" for u in range(n_spins)]) + "\n").encode())
        for first in range(0, n_rows, step):
            shape = min(step, n_rows - first), n_spins
            values = rng.integers(0, 2, shape) if len(words) == 2 else rng.choice(3, shape, p=[0.5, 0.49, 0.01])
            ones += int((values == 1).sum())
            text = cells[values]
            text[:, -1] = np.strings.replace(text[:, -1], b",", b"\n")
            if named:
                text = np.column_stack([np.strings.mod(b'"%d",', first + np.arange(len(text))), text])
            file.write(text.tobytes().replace(b"\0", b""))
    return ones


def ours(path, threads):
    with ri.threads(threads):
        return ri.read_samples(path)


def arrows(path, threads):
    """Arrow's default block cannot hold a wide header, and larger blocks suit it on wide files."""
    pa.set_cpu_count(threads)
    with open(path) as file:
        block_size = 2**26 if len(file.readline()) > 2**16 else None
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=threads > 1, block_size=block_size))


def peak_mib():
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines() if "Vm" in line)
    return int(status["VmHWM"].split()[0]) / 1024


def measure(read, path, small, threads):
    """(seconds, MiB by which the peak grew), once a small file has loaded all code."""
    read(small, threads)
    before = peak_mib()
    read(path, threads)
    grown = peak_mib() - before
    return best_seconds(lambda: read(path, threads), repeats=2), grown


def in_a_fresh_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the number of rows.")
    parser.add_argument("--threads", type=int, default=n_cores(), help="For both readers.")
    arguments = parser.parse_args()
    targets, threads = Targets(), arguments.threads
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        write(small, 1000, 10, ("0", "1"), False)
        for name, (n_rows, n_spins, words, named) in TABLES.items():
            n_rows = max(8, int(n_rows * arguments.scale))
            ones = write(path, n_rows, n_spins, words, named)
            x = ours(path, threads)
            size = f"{n_rows:,} x {n_spins:,}, {path.stat().st_size / 2**20:,.0f} MiB of text"
            right = x.shape == (n_rows, n_spins) and np.bitwise_count(x.bits).sum(dtype=np.int64) == ones
            targets.holds(f"{name}: read correctly", right, size)
            bits = x.bits.nbytes * (1 + x.has_missing) / 2**20
            (seconds, memory), (arrow_seconds, arrow_memory) = (
                in_a_fresh_process(read, path, small, threads) for read in (ours, arrows)
            )
            note = f"{seconds:.2f} s beside {arrow_seconds:.2f} s, on {threads} threads"
            targets.at_most(f"{name}: time over read_csv's", seconds / arrow_seconds, 1.5, note)
            note = f"for {bits:,.0f} MiB of bits; read_csv takes {arrow_memory:,.0f} MiB"
            targets.at_most(f"{name}: MiB of memory", memory, round(1.2 * bits + BUFFER_MIB * (1 + threads)), note)
    targets.finish()


if __name__ == "__main__":
    main()
