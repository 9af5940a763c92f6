"""Every real file from the command line: it runs at once, or after one message that names each option it needs.

RAYISING_TEST_DATA=FOLDER python -m benchmarks.real_files
"""

import io
import os
import shlex
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from benchmarks.harness import Targets, data_folder
from rayising.cli.main import main as rayising

SAMPLES = {
    "house84/house-votes-84.data": ("--exclude 0", 435, 16),
    "senate109/S109_votes.csv": ("--long rollnumber,icpsr,cast_code --yes 1-3 --no 4-6 --na 7-9", 645, 102),
    "scotus/SCOTUS_n9_N895_Data.dat": ("", 895, 9),
    "psych/ADHD.rda": ("--strata group", 355, 18),
    "psych/LSAT.rda": ("", 1000, 5),
    "psych/bock.table.csv": ("--counts Ob6 --exclude index,Ob7", 1000, 5),
    "spikes/example15.mat": ("--transpose", 40_000, 15),
    "spikes/retina.mat": ("--axes subject,spin,sample", 297 * 953, 160),
    "plink/LCT.bed": ("--genotypes dominant", 503, 607),
    "plink/LCT.raw": ("--exclude FID:PHENOTYPE --yes >=1", 503, 607),
    "annealer/dwave_samples.zip": ("--counts 0", 500_000, 62),
    "annealer/synthetic_output_samples.csv": ("--counts 0", 1_000_000, 9),
    "surveys/sai-before-after.csv": ("--subjects pid --exclude time", 670, 20),
    "surveys/DPQ_J.xpt": ("--exclude SEQN --yes >=1 --na 7,9", 5533, 10),
    "genomes/hm3.bed": ("--genotypes dominant --strata sex --subjects family", 957, 14_389),
    "genomes/presence_absence.Rtab.gz": ("", 1837, 1499),
    "genomes/variants.vcf.gz": ("", 1837, 266),
    "genomes/brca_mutations.npz": ("", 977, 15_566),
}
"""The options that each file needs, and its rows and spins. The other questionnaires are added from their text."""
_MATRIX = "--model-convention exponent --model-pairs once --model-diagonal fields"
MODELS = {
    "models/Grids_12.uai": ("", 100),
    "models/G11.txt": ("--model-convention energy --model-temperature 5", 800),
    "models/5x5_v1.bqm": ("--model-temperature 1", 5),
    "annealer/synthetic_input_adjacency.csv": (_MATRIX, 9),
    "annealer/synthetic_reconstructed_couplings.csv": (_MATRIX, 9),
    "scotus/Jij_ussc_unsorted.txt": ("--model-convention exponent --model-layout triangle", 9),
}


def run(*arguments):
    """The exit status, and all that was printed."""
    sys.argv = ["rayising", *map(str, arguments)]
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
        try:
            rayising()
        except SystemExit as stop:
            return stop.code or 0, printed.getvalue()


def questionnaires():
    for path in sorted(Path("surveys").glob("*.csv")):
        header, *lines = path.read_text().splitlines()
        names = header.split(",")
        if names[0] != "group":
            yield str(path), ("", len(lines), len(names))
            continue
        n_rows = sum(not line.startswith(("NA,", ",")) for line in lines)
        typed = "--strata group" if n_rows == len(lines) else "--strata group --where group *"
        yield str(path), (typed, n_rows, len(names) - 1)


def check(targets, command, name, typed, shown):
    options = shlex.split(typed)
    status, message = run(*command, name)
    asks_for_all = status == 2 and all(flag in message for flag in options if flag.startswith("--"))
    if options:
        status, _ = run(*command, name, *options)
    _, description = run("inspect", name, *options)
    passed = status == 0 and (asks_for_all or not options) and shown in description
    targets.holds(name, passed, f"{shown}, {'after one message: ' + typed if options else 'at once'}")


def main():
    os.chdir(data_folder())
    targets = Targets()
    for name, (typed, n_rows, n_spins) in (dict(questionnaires()) | SAMPLES).items():
        check(
            targets, ["correlations", "--top", 1, "--workers", 1], name, typed, f"{n_rows:,} rows of {n_spins:,} spins"
        )
    with tempfile.TemporaryDirectory() as folder:
        for name, (typed, n_spins) in MODELS.items():
            command = ["sample", "--samples", 64, "--workers", 1, "-o", Path(folder, "x.csv")]
            check(targets, command, name, typed, f"a model of {n_spins:,} spins")
    targets.finish()


if __name__ == "__main__":
    main()
