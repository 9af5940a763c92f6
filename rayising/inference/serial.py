"""Signs of order in the rows: is the table sorted, are its rows serially dependent, do its two ends match?"""

from contextlib import closing
from functools import partial

import numpy as np
from scipy.special import chdtrc

from rayising.arrays import Array, Floats
from rayising.engine.run import Summary, add, each, fold
from rayising.kernels.packing import take_samples, unpack
from rayising.values.keys import numpy_generator
from rayising.values.source import Source

_SERIES = 2**13
"""Longer series are seen twice: their start row by row, and all of them as this many block sums."""
_UNIT_CELLS = 2**21
_FULL_DRAWS, _FEW_DRAWS = 2999, 20
_BUDGET_CELLS = 6e7


def _stacked(data: Source) -> tuple[Array, Array]:
    """The rows in order within each stratum, stratum after stratum; and the strata's sizes."""
    if data.strata is None:
        return np.arange(data.n_samples), np.array([data.n_samples])
    return np.argsort(data.strata, kind="stable"), np.bincount(data.strata)


def _columns(data: Source, spins: range, order: Array | None) -> tuple[Array, Array | None]:
    """(spins, rows) bytes for the cells that are +1, and for those observed."""
    bits, observed, k = data.block(spins, range(data.n_samples))

    def plane(words: Array) -> Array:
        return unpack(words if order is None else take_samples(np.ascontiguousarray(words), order), k).T

    return plane(bits), None if observed is None else plane(observed)


def is_sorted(data: Source) -> bool:
    """Whether each stratum's rows are in dictionary order, read from either end, each column rising or falling."""
    order, sizes = _stacked(data)
    for spins in (range(data.n_spins), range(data.n_spins)[::-1]):
        tied = np.ones(data.n_samples - 1, bool)
        tied[np.cumsum(sizes)[:-1] - 1] = False
        for u in spins:
            up, observed = _columns(data, range(u, u + 1), None if data.strata is None else order)
            steps = np.diff(up[0].view(np.int8))
            if observed is not None:
                tied &= observed[0, 1:] == observed[0, :-1]
            if (steps[tied] > 0).any() and (steps[tied] < 0).any():
                break
            tied &= steps == 0
            if not tied.any():
                return True
        else:
            return True
    return False


def _centred(data: Source, spins: range, order: Array | None, sizes: Array) -> tuple[Array, Floats]:
    """Columns less their stratum's mean, with 0 for a missing cell; and weights that discount rare columns."""
    up, observed = _columns(data, spins, order)
    starts = np.cumsum(sizes) - sizes
    ones = np.add.reduceat(up, starts, axis=1, dtype=np.int64)
    totals = sizes if observed is None else np.add.reduceat(observed, starts, axis=1, dtype=np.int64)
    rates = (ones / np.maximum(totals, 1)).astype(np.float32)
    centred = up - (rates if len(sizes) == 1 else np.repeat(rates, sizes, axis=1))
    weights = np.minimum(1.0, np.minimum(ones, totals - ones).sum(axis=1) / np.sqrt(data.n_samples))
    return centred if observed is None else centred * observed, weights


def _panels(data: Source) -> range:
    return range(0, data.n_spins, max(1, _UNIT_CELLS // data.n_samples))


def _spectra(data: Source, order: Array | None, sizes: Array, index: int) -> Summary:
    panels = _panels(data)
    centred, weights = _centred(data, range(data.n_spins)[panels[index] :][: panels.step], order, sizes)
    views = [centred[:, :_SERIES]]
    if data.n_samples > _SERIES:
        views.append(np.add.reduceat(centred, np.arange(_SERIES) * data.n_samples // _SERIES, axis=1))
    spectra, own = [], []
    for view in views:
        transform = np.fft.rfft(view)[:, 1:]
        power = transform.real**2 + transform.imag**2
        mean = power.mean(axis=1, keepdims=True)
        excess = ((power - mean) / (mean + 1e-9)) * weights[:, None].astype(np.float32)
        spectra.append(excess.sum(axis=0, dtype=float))
        own.append(np.einsum("uf,uf->u", excess, excess).sum(dtype=float))
    return {"spectra": np.array(spectra), "own": np.array(own), "weights": np.array([weights.sum(), weights @ weights])}


def _dependence(data: Source, order: Array | None, sizes: Array) -> Floats:
    """Two measures, each above 1 when it is large enough to matter and to stand out among independent spins.

    The first is how far the spins' shared spectrum inflates the sum of squared correlations, in its standard
    deviations. The second is their mean lag-1 autocorrelation, which inflates the variance of their means.
    """
    sums = fold(partial(_spectra, data, order, sizes), add, len(_panels(data)), "row order")
    spectra, (mass, squares), length = sums["spectra"], sums["weights"], min(data.n_samples, _SERIES)
    if not mass:
        return np.zeros(2)
    inflation = ((spectra**2).sum(axis=1) - sums["own"]) / spectra.shape[1] / 2 / squares
    lagged = (spectra * np.cos(2 * np.pi * np.arange(1, spectra.shape[1] + 1) / length)).mean(axis=1) / mass
    noise = np.sqrt(squares / length) / mass
    return np.array([inflation.max() * np.sqrt(length) / 3, abs(lagged).max() / max(2.5 * noise, 0.01 / np.sqrt(mass))])


def _shuffled(data: Source, order: Array, sizes: Array, seed: int, draw: int) -> Floats:
    mixed = numpy_generator(seed, "row order", draw).permutation(data.n_samples)
    if len(sizes) > 1:
        mixed = mixed[np.argsort(np.repeat(np.arange(len(sizes)), sizes)[mixed], kind="stable")]
    return _dependence(data, order[mixed], sizes)


def serially_dependent(data: Source, seed: int) -> bool:
    """Whether the rows' order matters. For exchangeable rows it says so less than once in 1,000.

    Dependence between spins also moves the two measures, so they are compared with their values on shuffled rows:
    one shuffle that does as much clears a measure. Large data get few shuffles, and must stand far out from them.
    """
    if data.n_samples < 8:
        return False
    order, sizes = _stacked(data)
    observed = _dependence(data, None if data.strata is None else order, sizes)
    suspect, shuffled = observed > 1, []
    if not suspect.any():
        return False
    draws = int(np.clip(_BUDGET_CELLS / (data.n_samples * data.n_spins + 1e4), _FEW_DRAWS, _FULL_DRAWS))
    with closing(each(partial(_shuffled, data, order, sizes, seed), _FULL_DRAWS, "row order", most=32)) as shuffles:
        for draw, measures in enumerate(shuffles, 1):
            shuffled.append(measures)
            suspect &= measures < observed * (1 - 1e-4)
            if not suspect.any():
                return False
            if draw in (min(100, draws), draws) and draw < _FULL_DRAWS:
                mean, spread = np.mean(shuffled, axis=0), np.maximum(np.std(shuffled, axis=0), 0.2)
                far = bool((suspect & (observed > mean + (7 if draw == draws else 12) * spread)).any())
                if far or draw == _FEW_DRAWS:
                    return far
    # The ranks alone allow 2 false alarms in 3,000. The margin leaves room for a test's other checks.
    return bool((suspect & (observed > np.max(shuffled, axis=0) + 0.5 * np.std(shuffled, axis=0))).any())


def seam(data: Source, seed: int) -> tuple[float, bool]:
    """A p-value for "the two ends of each series differ no more than neighbouring stretches do", which rotating
    it assumes; and whether the series are so slow that even weak evidence against that counts."""
    order, sizes = _stacked(data)
    rng, panels = numpy_generator(seed, "seam"), _panels(data)
    totals, memory, mass, alike = np.zeros(2000), 0.0, 0.0, 1.0
    for start in panels:
        centred, weights = _centred(data, range(data.n_spins)[start:][: panels.step], order, sizes)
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
