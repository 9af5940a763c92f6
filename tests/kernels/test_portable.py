"""Other CPUs get other instructions, and must get the same bits."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from rayising.kernels.base.jit import cpu_has

PROGRAM = """
import zlib
import numpy as np
import rayising as ri
from rayising.scan.tiles import overlaps

M = ri.models
models = M.grid((9, 9), 0.3), M.chain(150, np.linspace(-1, 1, 149), 0.2), M.sherrington_kirkpatrick(140, 0.8, seed=0)
for model, k in zip(models, (20_001, 700, 1111)):
    x = ri.sample(model, k, method="glauber", sweeps=5, seed=0)
    print(zlib.crc32(x.bits), zlib.crc32(overlaps(x.bits, x.bits)))
    print(ri.correlations(x, top=5).to_pydict())
cold = M.grid((5, 5), np.linspace(0.1, 0.6, 40), 0.1)
for method, sweeps in (("elimination", None), ("cftp", None), ("swendsen-wang", 5), ("tempering", 5)):
    print(zlib.crc32(ri.sample(cold, 600, method=method, sweeps=sweeps, seed=0).bits))
print(zlib.crc32(ri.sample(M.grid((300, 12), 0.6), 64, method="elimination", seed=0).bits))
"""
NUMPY_VECTORS = " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", []))
"""numpy picks its code by CPU too, and its default sort breaks ties differently in each."""
TARGETS = {
    "generic": {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": NUMPY_VECTORS},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2,+popcnt"},
}


def run(**variables):
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def native():
    return run()


@pytest.mark.parametrize("target", TARGETS)
def test_samples_counts_and_correlations_are_the_same_bits(target, native):
    if target == "avx2" and not (platform.machine() == "x86_64" and cpu_has("avx2")):
        pytest.skip("this CPU cannot run AVX2")
    assert native.count("\n") == 11
    assert run(**TARGETS[target]) == native
