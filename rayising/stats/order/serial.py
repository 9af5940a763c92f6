"""Are the rows serially dependent, enough to matter?"""

from contextlib import closing
from functools import partial

import numpy as np

from rayising.arrays import Array, Floats
from rayising.core.seeds import numpy_generator
from rayising.data.source import Source
from rayising.engine.run import Summary, add, each, fold
from rayising.stats.order.series import centred_columns, panels_of, reordered, stacked

_SERIES = 2**13
"""Longer series are seen twice: their start row by row, and all of them as this many block sums."""
_FULL_DRAWS, _FEW_DRAWS = 3999, 20
_LEAST_SPREAD = np.array([0.2, 0.2, 0.08])
_BUDGET_CELLS = 6e7


def _length(data: Source) -> int:
    """The rows that are seen one by one. Up to 6% are left out, so that the Fourier transform meets no large prime."""
    length = min(data.n_samples, _SERIES)
    return length if length < 128 else length & -(1 << length.bit_length() - 5)


def _spectra(data: Source, order: Array | None, sizes: Array, index: int) -> Summary:
    panels = panels_of(data)
    block = reordered(data, range(data.n_spins)[panels[index] :][: panels.step], order)
    length, spectra, own, slowest = _length(data), [], [], 0.0
    for rows in (length, data.n_samples)[: 1 + (data.n_samples > _SERIES)]:
        view, weights = centred_columns(block, sizes, np.arange(1, length + 1) * rows // length)
        transform = np.fft.rfft(view)[:, 1:]
        power = transform.real**2 + transform.imag**2
        mean = power.mean(axis=1, keepdims=True)
        excess = ((power - mean) / (mean + 1e-9)) * weights[:, None].astype(np.float32)
        spectra.append(excess.sum(axis=0, dtype=float))
        own.append(np.einsum("uf,uf->u", excess, excess).sum(dtype=float))
        slowest = max(slowest, _slowest(power / (mean + 1e-9), weights, view.shape[1]))
    return {
        "slowest": np.array(slowest),
        "spectra": np.array(spectra),
        "own": np.array(own),
        "weights": np.array([weights.sum(), weights @ weights]),
    }


def _slowest(power: Array, weights: Floats, length: int) -> float:
    """The largest z-score of any one spin, for its lag-1 autocorrelation or for its power at low frequencies."""
    scores = [abs((power - 1) @ _lag_one(power.shape[1], length).astype(np.float32)) * np.sqrt(length)]
    for band in {min(width, power.shape[1]) for width in (4, 32, 256)}:
        scores.append(3 * np.sqrt(band) * (np.cbrt(power[:, :band].mean(axis=1)) - 1))  # Wilson and Hilferty
    return float((np.array(scores) * weights).max())


def _lag_one(n_frequencies: int, length: int) -> Floats:
    """The weights that turn a spectrum into the lag-1 autocorrelation."""
    return np.cos(2 * np.pi * np.arange(1, n_frequencies + 1) / length) / n_frequencies


def _merge(left: Summary, right: Summary) -> Summary:
    return add(left, right) | {"slowest": np.maximum(left["slowest"], right["slowest"])}


def _dependence(data: Source, order: Array | None, sizes: Array) -> Floats:
    """Three measures, each above 1 when it is large enough to matter and to stand out among independent spins.

    The first is how far the spins' shared spectrum inflates the sum of squared correlations, in its standard
    deviations. The second is their mean lag-1 autocorrelation, which inflates the variance of their means.
    The third is the slowest single spin, which an average would miss and a test of the largest pair would find.
    """
    sums = fold(partial(_spectra, data, order, sizes), _merge, len(panels_of(data)), "row order")
    spectra, (mass, squares), length = sums["spectra"], sums["weights"], _length(data)
    if not mass:
        return np.zeros(3)
    inflation = ((spectra**2).sum(axis=1) - sums["own"]) / spectra.shape[1] / 2 / squares
    lagged = abs(spectra @ _lag_one(spectra.shape[1], length)).max() / mass
    noticeable = max(2.5 * np.sqrt(squares / length) / mass, 0.01 / np.sqrt(mass))
    by_chance = np.sqrt(2 * np.log(8 * data.n_spins)) + 1
    return np.array([inflation.max() * np.sqrt(length) / 3, lagged / noticeable, sums["slowest"] / by_chance])


def _shuffled(data: Source, order: Array, sizes: Array, seed: int, draw: int) -> Floats:
    mixed = numpy_generator(seed, "row order", draw).permutation(data.n_samples)
    if len(sizes) > 1:
        mixed = mixed[np.argsort(np.repeat(np.arange(len(sizes)), sizes)[mixed], kind="stable")]
    return _dependence(data, order[mixed], sizes)


def serially_dependent(data: Source, seed: int) -> bool:
    """Whether the rows' order matters. For exchangeable rows it says so less than once in 1,000.

    Dependence between spins also moves the measures, so they are compared with their values on shuffled rows:
    one shuffle that does as much clears a measure. Large data get few shuffles, and must stand far out from them.
    """
    if data.n_samples < 8:
        return False
    order, sizes = stacked(data)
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
                mean, spread = np.mean(shuffled, axis=0), np.maximum(np.std(shuffled, axis=0), _LEAST_SPREAD)
                far = bool((suspect & (observed > mean + (7 if draw == draws else 12) * spread)).any())
                if far or draw == _FEW_DRAWS:
                    return far
    # The ranks alone allow 3 false alarms in 4,000. The margin leaves room for a test's other checks.
    return bool((suspect & (observed > np.max(shuffled, axis=0) + 0.5 * np.std(shuffled, axis=0))).any())
