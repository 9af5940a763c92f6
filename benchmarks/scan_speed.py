"""The scan and the default test on one core, beside numkong, faiss and a numpy permutation loop.

python -m benchmarks.scan_speed
NUMBA_CPU_NAME=znver3 NUMBA_CPU_FEATURES=+avx2,+fma,+bmi2,+popcnt python -m benchmarks.scan_speed     (all on AVX2)

We find the 10 strongest correlations. The peers only fill a matrix of Hamming distances, into memory that is ready,
from data that are already packed, and each is credited for the full square or the triangle, whichever favours it.
"""

from functools import partial

import faiss
import numkong
import numpy as np
from threadpoolctl import threadpool_limits

import rayising as ri
from benchmarks.harness import Targets, best_seconds
from rayising.kernels.base.jit import cpu_has

VECTOR_POPCOUNT = cpu_has("avx512vpopcntdq") or cpu_has("neon")
LARGE = 1 if VECTOR_POPCOUNT else 3
SHAPES = {
    (2000, 4000): LARGE,
    (4099, 5003): LARGE,
    (2048, 16384): LARGE,
    (3001, 40_000): LARGE,
    (12_000, 256): 1,
    (100, 2_000_000): 1,
}


def peer_seconds(x):
    """The time that each peer needs for n (n - 1) / 2 pairs."""
    n, octets = x.n_spins, np.array(x.bits).view(np.uint8)
    packed, distances = numkong.hammings_pack(octets, dtype="uint1"), np.zeros((n, n), np.int32)
    out, pointer = numkong.hammings_packed(octets, packed), faiss.swig_ptr(octets)
    return {
        "numkong packed": best_seconds(lambda: numkong.hammings_packed(octets, packed, out=out)) / 2,
        "numkong symmetric": best_seconds(lambda: numkong.hammings_symmetric(octets, dtype="uint1", out=out)),
        "faiss": best_seconds(
            lambda: faiss.hammings(pointer, pointer, n, n, octets.shape[1], faiss.swig_ptr(distances)), 2
        )
        / 2,
    }


def numpy_permutations(spins, count):
    rng, upper = np.random.default_rng(0), np.triu_indices(spins.shape[1], 1)
    z = ((spins - spins.mean(axis=0)) / spins.std(axis=0)).T.astype("f4", order="C")
    for _ in range(count):
        z = rng.permuted(z, axis=1)
        matrix = z @ z.T
        r = matrix[upper]
        yield abs(r).max(), r @ r, r.sum(), np.linalg.eigvalsh(matrix)[-1]


if __name__ == "__main__":
    targets = Targets()
    faiss.omp_set_num_threads(1)
    if cpu_has("avx2") and not cpu_has("avx512f"):
        faiss.SIMDConfig.set_level(faiss.SIMDLevel_AVX2)
        for capability in ("skylake", "icelake", "genoa", "turin", "sapphire"):
            numkong.disable_capability(capability)
    with ri.threads(1), threadpool_limits(1):
        for (n, k), target in SHAPES.items():
            x = ri.sample(ri.models.empty(n, np.linspace(-1, 1, n)), k, seed=0)
            ours, peers = best_seconds(partial(ri.correlations, x, top=10), 7), peer_seconds(x)
            rates = ", ".join(
                f"{name} {n * (n - 1) / 2 * k / seconds / 1e9:,.0f}"
                for name, seconds in {"ours": ours, **peers}.items()
            )
            targets.at_least(f"scan {n:,} x {k:,}", min(peers.values()) / ours, target, f"G pair-samples/s: {rates}")
        spins = ri.sample(ri.models.matching(100, 0.1), 1000, seed=0).to_numpy()
        test = partial(ri.independence_test, spins, seed=0)
        ours, count = best_seconds(test), test().n_resamples
        theirs = best_seconds(lambda: list(numpy_permutations(spins, count)), 1)
        targets.at_least(
            "default test, 1,000 x 100",
            theirs / ours,
            5,
            f"{ours:.3f} s against {theirs:.2f} s for {count:,} permutations",
        )
    targets.finish()
