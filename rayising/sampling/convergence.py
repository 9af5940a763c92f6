"""Whether chains agree: split R-hat and effective sample size, after Vehtari et al. (2021)."""

import itertools

import numpy as np
from scipy.special import ndtri

from rayising.arrays import Floats, Words


def _normal_scores(values: Floats) -> Floats:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[which].reshape(values.shape))


def _agreement(values: Floats) -> tuple[float, float]:
    """R-hat and the effective sample size of (draws, chains)."""
    if np.ptp(values) == 0:
        return 1.0, float(values.size)
    length = len(values)
    means = values.mean(axis=0)
    centred = values - means
    within = centred.var(axis=0, ddof=1).mean()
    pooled = within * (length - 1) / length + means.var(ddof=1)
    # Mean squared steps estimate autocorrelations without the bias that centring gives short chains.
    correlations = [1 - ((values[lag:] - values[: length - lag]) ** 2).mean() / (2 * pooled) for lag in range(length)]
    pairs = np.minimum.accumulate(np.add(correlations[0:-1:2], correlations[1::2]))
    time = max(1.0, 2 * pairs[pairs > 0].sum() - 1)
    return float(np.sqrt(pooled / max(within, 1e-6 * pooled))), float(values.size / time)


def rhat_and_ess(values: Floats) -> tuple[float, float]:
    """Rank-normalised split R-hat and ESS of (draws, chains), each the worse of its bulk and folded forms."""
    halves = np.hstack(np.split(values, 2))
    bulk, folded = (_agreement(_normal_scores(each)) for each in (halves, abs(halves - np.median(halves))))
    return max(bulk[0], folded[0]), min(bulk[1], folded[1])


def worst_binary_rhat(bits: Words) -> float:
    """The largest split R-hat of binary features, given as (draws, features, words) with a chain in each bit.

    Two draws of one chain covary by the variance between chains. A floor under the variance within them keeps one
    rare event from counting as a failure, while one stuck chain in 256 still does.
    """
    halves = np.concatenate(np.split(bits, 2), axis=2)
    n_chains = 64 * halves.shape[2]
    pairs = list(itertools.combinations(halves, 2))
    probability = np.bitwise_count(halves).sum(axis=(0, 2)) / (n_chains * len(halves))
    both = sum(np.bitwise_count(one & other).sum(axis=1) for one, other in pairs) / (n_chains * len(pairs))
    return float(np.sqrt(1 + np.max((both - probability**2) / (probability - both + 0.02))))


def rhat_noise(n_draws: int, n_chains: int) -> float:
    """The standard deviation of split R-hat on independent draws."""
    half = n_draws // 2
    return float(0.5 / np.sqrt(n_chains * half * (half - 1)))
