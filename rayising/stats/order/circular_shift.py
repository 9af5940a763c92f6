"""Where rotating a series in time falls short as a null copy: at its seam, and at its gaps."""

import numpy as np
from scipy.special import chdtrc

from rayising.arrays import Array
from rayising.core.seeds import numpy_generator
from rayising.data.source import Source
from rayising.stats.order.series import centred_columns, columns, panels_of, reordered, stacked

_SLOWEST = 8


def variance_correction(data: Source) -> float:
    """The variance of a pair's overlap in the data over that in a rotated copy, for the slowest spins.

    In the data two series forget their past at the same places: at their ends, and across shared gaps. In a copy
    those places do not line up. The shortfall is slight for one pair, but a sum over many pairs would detect it.
    """
    order, sizes = stacked(data)
    panels, memory = panels_of(data), []
    for start in panels:
        centred, weights = centred_columns(reordered(data, range(data.n_spins)[start:][: panels.step], order), sizes)
        lagged = np.array([(centred[:, lag:] * centred[:, :-lag]).sum(axis=1) for lag in (1, 2, 4)])
        memory += (weights * abs(lagged).max(axis=0) / ((centred**2).sum(axis=1) + 1e-9)).tolist()
    return max(_correction(data, int(u), order, sizes) for u in np.argsort(memory, kind="stable")[-_SLOWEST:])


def _correction(data: Source, u: int, order: Array, sizes: Array) -> float:
    """Bartlett's formula: at each lag, the mean square of the autocorrelation over its squared mean."""
    k, observed = data.n_samples, columns(data, range(u, u + 1), order)[1]
    seen = np.ones(k) if observed is None else observed[0]
    series = centred_columns(reordered(data, range(u, u + 1), order), sizes)[0][0]
    products, pairs = (
        np.fft.irfft(abs(np.fft.rfft(x.astype(float), 2 * k)) ** 2)[: k // 4 + 2] for x in (series, seen)
    )
    if products[0] < 1e-9:
        return 1.0
    correlation = products / np.maximum(pairs, 1) * (pairs[0] / products[0])
    noise = np.sqrt(np.mean(correlation[k // 8 + 1 :] ** 2) + 1 / np.maximum(pairs, 1))
    reach = 1 + int(np.flatnonzero(abs(correlation) > 4 * noise).max(initial=0))
    correlation = np.append(correlation[:reach], 0.0)
    times = (np.arange(k) + k * np.repeat(np.arange(len(sizes)), sizes))[seen > 0]
    lags = np.unique(np.geomspace(1, reach, 48).astype(int))
    in_data = in_copy = 1.0
    for lag, width in zip(lags, np.diff(lags, append=reach), strict=True):
        apart = correlation[np.minimum(times[lag:] - times[:-lag], reach)]
        in_data += 2 * width * (apart @ apart) / len(times)
        in_copy += 2 * width * (apart.sum() / len(times)) ** 2
    return float(in_data / in_copy)


def end_point_mismatch(data: Source, seed: int) -> tuple[float, bool]:
    """A p-value for "the two ends of each series differ no more than neighbouring stretches do", which rotating
    it assumes; and whether the series are so slow that even weak evidence against that counts."""
    order, sizes = stacked(data)
    rng, panels = numpy_generator(seed, "seam"), panels_of(data)
    totals, memory, mass, alike = np.zeros(2000), 0.0, 0.0, 1.0
    for start in panels:
        centred, weights = centred_columns(reordered(data, range(data.n_spins)[start:][: panels.step], order), sizes)
        alike = alike if start else _spins_alike(centred[:256], data.n_spins)
        for series in np.split(centred.astype(float), np.cumsum(sizes)[:-1], axis=1):
            k, tenth = series.shape[1], max(1, series.shape[1] // 10)
            running = np.cumsum(np.hstack([series[:, -tenth:], series, series[:, :tenth]]), axis=1)
            running = np.hstack([np.zeros((len(series), 1)), running])
            jumps = (running[:, 2 * tenth :][:, :k] - 2 * running[:, tenth:][:, :k] + running[:, :k]) ** 2
            cuts = rng.integers(k, size=(len(series), len(totals)))
            cuts[:, 0] = 0
            totals += np.take_along_axis(jumps / (jumps.mean(axis=1, keepdims=True) + 1e-12), cuts, axis=1).sum(axis=0)
            lag = max(1, k // 50)
            memory += weights @ ((series[:, lag:] * series[:, :-lag]).sum(axis=1) / ((series**2).sum(axis=1) + 1e-12))
            mass += weights.sum()
    pvalue = float(np.mean(totals >= totals[0] * (1 - 1e-9)))
    if alike > 2:
        pvalue = max(pvalue, float(chdtrc(totals[1:].mean() / alike, totals[0] / alike)))
    return pvalue, bool(memory > 0.2 * mass)


def _spins_alike(centred: Array, n_spins: int) -> float:
    """How many spins move as one from row to row, so that their jumps at the seam count once. Trends add nothing."""
    steps = np.diff(centred).astype(float)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) + 1e-12
    squares = (steps @ steps.T)[np.triu_indices(len(steps), 1)] ** 2
    return 1 + (n_spins - 1) * (float(squares.mean()) - 2 / steps.shape[1]) if len(squares) else 1.0
