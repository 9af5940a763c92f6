"""One seed gives one answer: on one thread or several, and with the code of an old CPU in numba, numpy and BLAS.

python -m benchmarks.same_answers

Threads must give the same bits. The other CPU must give the same resampled p-values, and all others to 9 digits.
Its kernels are compiled on the first run, which takes a few minutes.
"""

import json
import os
import subprocess
import sys

import numpy as np

import rayising as ri
from benchmarks.harness import Targets

SHAPES = [(2, 12), (3, 30), (5, 60), (12, 200), (40, 1500)]
OLD_CPU = {
    "NUMBA_CPU_NAME": "generic",
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])),
}


def answers():
    for n, k in SHAPES:
        model = ri.models.chain(n, 0.3, field=-0.2)
        for seed in range(15 if n < 40 else 3):
            x, y = (ri.sample(model, k, seed=2 * seed + side) for side in (0, 1))
            free = ri.sample(ri.models.empty(n, -0.2), k, seed=seed)
            for method in ("resampling", "one-pass"):
                options = {"method": method, "seed": seed, "resamples": 199}
                yield ri.independence_test(free, **options)
                yield ri.identity_test(x, model, **options)
                yield ri.two_sample_test(x, y, **options)
            if k >= 200:
                yield ri.two_sample_test(x.replace(rows="time-series"), y, seed=seed, resamples=199)


def run(n_threads, **variables):
    """(answers, 3): each p-value, its number of resamples, and its statistic."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": str(n_threads)} | variables
    command = [sys.executable, "-m", __spec__.name, str(n_threads)]
    return np.array(json.loads(subprocess.check_output(command, env=environment)))


if __name__ == "__main__" and sys.argv[1:]:
    with ri.threads(int(sys.argv[1])):
        print(json.dumps([(result.pvalue, result.n_resamples, result.statistic) for result in answers()]))
elif __name__ == "__main__":
    targets = Targets()
    native = run(1)
    count = f"of {len(native)}"
    targets.at_most("answers that differ on three threads", (run(3) != native).any(axis=1).sum(), 0, count)
    close = np.isclose(run(1, **OLD_CPU)[:, :2], native[:, :2], rtol=1e-9, atol=0)
    targets.at_most("p-values that differ on an old CPU", (~close).any(axis=1).sum(), 0, count)
    targets.finish()
