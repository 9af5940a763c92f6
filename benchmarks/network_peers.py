"""Nodewise L1 paths by the peers that are installed, for `network_speed`. It prints their seconds for all spins."""

import importlib.util
import json
import sys
import time

import numpy as np

N_PENALTIES = 20
LEAST_RATIO = 0.2
"""The path ends at this share of its first penalty. It is past every true edge, and spares the peers the slow end."""
N_TIMED = 5


def with_adelie(others, ones):
    import adelie

    adelie.grpnet(
        others, adelie.glm.binomial(ones), lmda_path_size=N_PENALTIES, min_ratio=LEAST_RATIO, progress_bar=False
    )


def with_glmnet(others, ones):
    from glmnet import LogitNet

    LogitNet(n_lambda=N_PENALTIES, min_lambda_ratio=LEAST_RATIO, n_splits=0).fit(others, ones)


def seconds_for_all(regress, spins):
    """The first regression is not timed, as it loads the library."""
    timings = []
    for spin in range(1 + N_TIMED):
        others = np.asfortranarray(np.delete(spins, spin, axis=1), float)
        start = time.process_time()
        regress(others, (spins[:, spin] > 0).astype(float))
        timings.append(time.process_time() - start)
    return float(np.mean(timings[1:]) * spins.shape[1])


if __name__ == "__main__":
    spins = np.load(sys.argv[1])
    peers = {"adelie": with_adelie, "glmnet": with_glmnet}
    installed = {name: regress for name, regress in peers.items() if importlib.util.find_spec(name)}
    print(json.dumps({name: seconds_for_all(regress, spins) for name, regress in installed.items()}))
