"""Do rows of unknown order show memory, in their spins, in their pairs' products, or in how alike neighbours are?

A false alarm costs some power and never the level, so this errs on the side of finding memory: about one table of
independent rows in fifteen. It reads each block of the source once.
"""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import chdtrc, chdtri, ndtr

from rayising.arrays import Array, Floats, Integers, Words
from rayising.core.seeds import numpy_generator
from rayising.data.folding import fold_chunks, fold_outer
from rayising.data.ranges import strip_depth
from rayising.data.runs import RowLabels, Runs, count_labels
from rayising.data.source import Block, Source
from rayising.engine.run import Summary, add
from rayising.kernels.bits.packing import row_sums
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.statistics.deviations import DAMPING, bennett
from rayising.scan.labelled import Segments
from rayising.scan.tiles import PANEL
from rayising.stats.batches import even_bounds
from rayising.stats.long_run import Spectra, n_independent_series

RISK = 0.003
"""The level of each of about twenty checks."""
_POOL_RISKS = {"spins": 0.006, "pairs": RISK}
"""Slow changes in the spins' rates do the most harm, so they are sought the hardest."""
FEWEST_ROWS = 8
_BATCHES = 256
_FREQUENCIES = 64
_READ_BITS = 2**23
"""As much as a block of one of our files, and little enough to stay in the cache."""
_UNIT_BITS = 2**27
_MOST_UNITS = 256
_BEYOND_DOUBT = 1e-7
_NEIGHBOUR_ROWS = 4096
_STRETCHES = 4
"""Neighbours are compared on so many rows in all, in so many stretches."""
_FEWEST_EVENTS = 10
"""A spin that takes its rarer value less often than this is judged only with the others."""
_PAIR_WORDS = 2**17
"""All pairs' products are examined while they fill no more words than this, and beyond that a few."""
_MAX_STRATA_CELLS = 2**22


def has_memory(data: Source, seed: int, caution: float = 1.0) -> bool:
    """`caution` multiplies the level of every check."""
    if data.n_samples < FEWEST_ROWS:
        return False
    width = int(np.clip(_MAX_STRATA_CELLS // data.design.n_strata, 16, PANEL))
    panels = range(0, data.n_spins, width)
    n_units = min(min(width, data.n_spins) * data.n_samples // _UNIT_BITS, _MOST_UNITS)
    examine = partial(_examine_panel, data, panels, n_units, seed, caution)
    found = fold_outer(examine, add, len(panels), n_units, "row order")
    if found["n_slow"] or _neighbours_pvalue(*found["distances"]) <= caution * RISK:
        return True
    return any(_pool_pvalue(found, kind, len(panels)) <= caution * risk for kind, risk in _POOL_RISKS.items())


def is_plainly_ordered(data: Source, seed: int) -> bool:
    """Whether the order of the rows shows beyond doubt, as it does in a large table that was sorted by anything."""
    return data.stored and has_memory(data, seed, _BEYOND_DOUBT)


def _examine_panel(data: Source, panels: range, n_units: int, seed: int, caution: float, index: int) -> Summary:
    spins = range(panels[index], min(panels[index] + panels.step, data.n_spins))
    starts = range(0, data.n_samples, strip_depth(_READ_BITS // min(panels.step, data.n_spins)))
    bounds = even_bounds(data.n_samples, _BATCHES)
    count = partial(_count, data, spins, bounds, starts[:: -(-len(starts) // _STRETCHES)], seed)
    found = fold_chunks(count, starts, n_units, "row order", _merge)
    summary = _spectral_summary(found, bounds, data.strata, len(spins), caution * RISK / len(panels))
    return summary | {"distances": found["distances"]}


def _count(
    data: Source, spins: range, bounds: Integers, stretch_starts: range, seed: int, strips: list[range]
) -> Summary:
    """The margins of the spins and of some pairs' products, by batch and by stratum; and the neighbours' distances."""
    u, v = _some_pairs(len(spins), data.n_samples, seed)
    labellings: dict[str, RowLabels] = {"batches": Runs.of(np.diff(bounds))}
    if data.strata is not None:
        labellings["strata"] = data.strata
    counts = {name: np.zeros((2, len(spins) + len(u), count_labels(own)), np.int64) for name, own in labellings.items()}
    distances = [np.empty((2, 0), np.int32)]
    for rows in strips:
        block = data.block(spins, rows)
        series = Block(*_with_products(block, u, v), len(rows))
        for name, labels in labellings.items():
            Segments.of(labels[rows.start : rows.stop]).add_margins(series, counts[name])
        if rows.start in stretch_starts:
            stretch = rows[: _NEIGHBOUR_ROWS // len(stretch_starts)]
            distances.append(_distances(block.bits, stretch, data.strata, seed))
    return counts | {"distances": np.hstack(distances)}


def _merge(left: Summary, right: Summary) -> Summary:
    distances = np.hstack([left["distances"], right["distances"]])
    return {name: left[name] + right[name] for name in left if name != "distances"} | {"distances": distances}


def _some_pairs(n_spins: int, n_samples: int, seed: int) -> tuple[Integers, Integers]:
    """All pairs if they are few. Otherwise neighbouring columns, which are often coupled, and as many others."""
    if n_spins <= 32 and n_spins**2 * n_samples <= 128 * _PAIR_WORDS:
        u, v = np.triu_indices(n_spins, 1)
        return u, v
    rng = numpy_generator(seed, "row order", n_spins)
    u = rng.choice(n_spins - 1, min(n_spins - 1, 256, max(8, 64 * _PAIR_WORDS // n_samples)), replace=False)
    return u, np.where(np.arange(len(u)) % 2, rng.integers(u + 1, n_spins), u + 1)


def _with_products(block: Block, u: Integers, v: Integers) -> tuple[Words, Words | None]:
    """The spins, and below them whether each pair disagrees."""
    bits, observed, _ = block
    if observed is None:
        return np.vstack([bits, bits[u] ^ bits[v]]), None
    together = observed[u] & observed[v]
    return np.vstack([bits, (bits[u] ^ bits[v]) & together]), np.vstack([observed, together])


def _spectral_summary(counts: Summary, bounds: Integers, strata: Array | None, n_spins: int, risk: float) -> Summary:
    ones, total = counts["batches"]
    stratum_ones, stratum_total = counts["batches"].sum(axis=2, keepdims=True) if strata is None else counts["strata"]
    rates = stratum_ones / np.maximum(stratum_total, 1)
    variance = (stratum_ones * (1 - rates) * stratum_total / np.maximum(stratum_total - 1, 1)).sum(axis=1)
    expected_rates = rates if strata is None else _mixed_rates(rates, bounds, strata)
    spectra = Spectra.of(ones - total * expected_rates, _FREQUENCIES)
    n_checks = len(variance) * len(spectra.bands)
    summary = {"n_slow": np.array(_count_slow(spectra, variance, risk / n_checks))}
    for kind, chosen in (("spins", np.arange(len(ones)) < n_spins), ("pairs", np.arange(len(ones)) >= n_spins)):
        weights = chosen / (variance + DAMPING)
        summary[f"{kind} power"] = weights @ spectra.power
        summary[f"{kind} gram"] = spectra.gram(weights)
        summary[f"{kind} expected"] = np.array(weights @ variance)
        summary[f"{kind} count"] = np.array(chosen.sum())
    return summary | {"bands": spectra.bands}


def _mixed_rates(rates: Floats, bounds: Integers, strata: Array) -> Floats:
    """(series, batches): the rate that each batch's mix of strata would have."""
    mixes = (np.unique(strata[start:stop], return_counts=True) for start, stop in pairwise(bounds))
    sums = [rates[:, present] @ sizes for present, sizes in mixes]
    return np.asarray(np.column_stack(sums) / np.diff(bounds))


def _count_slow(spectra: Spectra, variance: Floats, level: float) -> int:
    """The series that have too much power in some band, by the chi-square tail and by that of close pairs of events."""
    common = variance >= _FEWEST_EVENTS
    events = variance[common, None]
    ratio = spectra.power[common] / events
    close_pairs = bennett(np.maximum(ratio - 1, 0) * events / 2, events**2 / (2 * spectra.bands))
    slow = (ratio * spectra.bands > chdtri(spectra.bands, level)) & (close_pairs > -np.log(level))
    return int(slow.sum())


def _pool_pvalue(found: Summary, kind: str, n_panels: int) -> float:
    if not found[f"{kind} expected"]:
        return 1.0
    freedom = found["bands"] // n_panels * n_independent_series(found[f"{kind} gram"], int(found[f"{kind} count"]))
    return float(chdtrc(freedom, freedom * found[f"{kind} power"] / found[f"{kind} expected"]).min())


def _distances(bits: Words, stretch: range, strata: Array | None, seed: int) -> Array:
    """(2, pairs of rows): how many spins differ between neighbours in a stratum, and between its rows at random."""
    groups = np.zeros(len(stretch), np.int8) if strata is None else strata[stretch.start : stretch.stop]
    mixed = numpy_generator(seed, "neighbours", stretch.start).permutation(len(stretch))
    orders = np.argsort(groups, kind="stable"), mixed[np.argsort(groups[mixed], kind="stable")]
    inside = np.flatnonzero(np.diff(groups[orders[0]]) == 0)
    if not len(inside):
        return np.empty((2, 0), np.int32)
    first, second = (np.concatenate([order[inside + step] for order in orders]) for step in (0, 1))
    return row_sums(take_samples(bits, first) ^ take_samples(bits, second), len(first)).reshape(2, -1)


def _neighbours_pvalue(near: Array, far: Array) -> float:
    """A squared overlap of two rows adds up the products of all pairs of spins, so it sees memory in any of them."""
    if len(far) < FEWEST_ROWS:
        return 1.0
    near_squares, far_squares = ((distances - far.mean()) ** 2 for distances in (near, far))
    # The two means have one variance. The part of it that both owe to the same rows makes this err high.
    variance = far_squares.var() + near_squares.clip(max=far_squares.max()).var()
    return float(ndtr((far_squares.mean() - near_squares.mean()) / np.sqrt(variance / len(far) + 1e-12)))
