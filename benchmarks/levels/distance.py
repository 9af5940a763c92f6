"""Sources whose distance from a model is known: the intervals must cover it, and no verdict may put it elsewhere."""

from functools import cache, partial

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln, softmax

import rayising as ri
from benchmarks.levels import ALPHAS, ClaimsCell
from rayising.inference.distance.run import Measured
from rayising.inference.identity.modes import BUDGET
from rayising.inference.identity.order import prepare_against
from rayising.inference.methods import find_method

M = ri.models
GRID = M.grid((8, 8), 0.3)
SMALL_GRID = M.grid((4, 4), 0.3, 0.1)
STRIP = M.grid((2, 2500), 0.3)
GLASS = M.grid((6, 6), np.random.default_rng(1).normal(0, 1.0, 60))
DENSE = M.sherrington_kirkpatrick(18, 0.8, 0.2, seed=0)
RARE = M.grid((5, 5), 0.25, -0.8)


def noisy(model, noise, field_noise=0.0):
    rng = np.random.default_rng(0)
    u, v, couplings = model.edges
    fields = model.fields + rng.normal(0, field_noise, model.n_spins)
    return ri.IsingModel.from_edges(model.n_spins, u, v, couplings + rng.normal(0, noise, len(u)), fields)


def changed(model, u, v, change):
    return ri.IsingModel(
        model.couplings + ri.IsingModel.from_edges(model.n_spins, [u], [v], change).couplings, model.fields
    )


def crosstalk(model, size):
    """Every pair gains a coupling of this size, with a random sign."""
    signs = np.triu(np.random.default_rng(0).choice([-1.0, 1.0], (model.n_spins,) * 2), 1)
    return ri.IsingModel(model.couplings.toarray() + size * (signs + signs.T), model.fields)


def curie_weiss_distance(n_spins, first, second):
    """For the two strengths n J, from the law of the sum."""
    ones = np.arange(n_spins + 1)
    pair_sums = ((2 * ones - n_spins) ** 2 - n_spins) / 2
    log_counts = -gammaln(ones + 1) - gammaln(n_spins - ones + 1)
    means = [softmax(log_counts + strength / n_spins * pair_sums) @ pair_sums for strength in (first, second)]
    return (first - second) / n_spins * (means[0] - means[1])


def independent(source, n_samples, seed):
    return ri.sample(source, n_samples, seed=seed)


def _cells(source, n_samples, seed):
    return ri.sample(source, n_samples, seed=seed).to_numpy()


def sorted_rows(source, n_samples, seed):
    cells = _cells(source, n_samples, seed)
    return cells[np.lexsort(cells.T)]


def sticky(source, n_samples, seed, stay, rows="unknown"):
    """A Markov chain that repeats its row with probability `stay`, and otherwise draws a fresh one."""
    moves = np.random.default_rng(seed).random(n_samples) > stay
    return ri.as_samples(_cells(source, moves.sum() + 1, seed)[np.cumsum(moves)], rows=rows)


def glauber_series(source, n_samples, seed):
    """One chain in equilibrium, of which a random half of one colour class moves between two rows. For grids."""
    rng = np.random.default_rng(seed)
    couplings = source.couplings.toarray()
    side = round(source.n_spins**0.5)
    colour = np.add.outer(np.arange(side), np.arange(side)).ravel() % 2
    state = _cells(source, 1, seed)[0].astype(float)
    cells = np.empty((n_samples, source.n_spins))
    for row, (noise, moving) in enumerate(
        zip(rng.logistic(size=cells.shape), rng.random(cells.shape) < 0.5, strict=True)
    ):
        proposed = np.sign(2 * (couplings @ state + source.fields) + noise)
        state = cells[row] = np.where(moving & (colour == row % 2), proposed, state)
    return cells


def subjects(source, n_samples, seed, size):
    """Half of a subject's rows are the same."""
    subject = np.random.default_rng(seed).permutation(n_samples) // size
    cells = _cells(source, n_samples, seed)
    shared = _cells(source, n_samples, seed + 1)[subject]
    return ri.as_samples(np.where(np.arange(n_samples)[:, None] % 2, shared, cells), subjects=subject)


def incomplete(source, n_samples, seed, skip_logic=False):
    cells = _cells(source, n_samples, seed).astype(float)
    if skip_logic:
        cells[cells[:, 0] + cells[:, 1] < 0, 8:] = np.nan
    else:
        cells[np.random.default_rng(seed).random(cells.shape) < 0.05] = np.nan
    return cells


def measured(data, model, seed, fit_temperature=False):
    prepared = prepare_against(ri.as_samples(data), find_method("distance"), model, seed)
    return Measured.of(prepared, model, fit_temperature=fit_temperature, budget=BUDGET, seed=seed)


def cell(name, source, model, n_samples, *, rows=independent, fit_temperature=False, truth=None, cost=1):
    @cache
    def distance():
        if truth is not None or not fit_temperature:
            return ri.symmetric_kl(source, model) if truth is None else truth
        return minimize_scalar(lambda factor: ri.symmetric_kl(source, model.scaled(factor)), bounds=(0.1, 3)).fun

    def errors(seed):
        limits = measured(rows(source, n_samples, seed), model, seed, fit_temperature).limits
        intervals = [limits.interval(alpha) for alpha in ALPHAS]
        found = {"not covered": [not one.low - 1e-9 <= distance() <= one.high for one in intervals]}
        if distance() > 1e-9:
            found["farther, at the boundary"] = [limits.farther(distance()) <= alpha for alpha in ALPHAS]
            found["within, at the boundary"] = [limits.within(distance()) <= alpha for alpha in ALPHAS]
        return found

    return ClaimsCell(f"distance: {name}", errors, cost)


def curie_weiss_cell(n_spins, first, second, n_samples, cost):
    source, model = (M.curie_weiss(n_spins, one / n_spins) if one else M.empty(n_spins) for one in (first, second))
    name = f"{n_spins} spins, all pairs, nJ = {first} for {second}"
    return cell(name, source, model, n_samples, truth=curie_weiss_distance(n_spins, first, second), cost=cost)


_NOISY = noisy(SMALL_GRID, 0.06, 0.03)
_VERY_RARE = M.chain(50, 0.2, -1.5)
_KINDS = {
    "sorted rows": sorted_rows,
    "sticky rows, 0.5": partial(sticky, stay=0.5),
    "sticky rows, 0.95, declared": partial(sticky, stay=0.95, rows="time-series"),
    "a Glauber chain": glauber_series,
    "subjects of 4 rows": partial(subjects, size=4),
    "20 subjects": partial(subjects, size=200),
    "5% missing": incomplete,
    "skip logic": partial(incomplete, skip_logic=True),
}
CELLS = [
    *(cell(f"8 x 8 grid, noise {noise}", noisy(GRID, noise), GRID, 4000, cost=2) for noise in (0, 0.02, 0.06, 0.3)),
    cell("8 x 8 grid, an extra edge", changed(GRID, 9, 27, 0.2), GRID, 4000, cost=2),
    cell("8 x 8 grid, a faint extra edge", changed(GRID, 9, 27, 0.07), GRID, 4000, cost=2),
    cell("8 x 8 grid, a dead coupler", changed(GRID, 27, 28, -0.3), GRID, 4000, cost=2),
    cell("8 x 8 grid, 200 rows", noisy(GRID, 0.1), GRID, 200, cost=2),
    cell("very rare items", _VERY_RARE, _VERY_RARE, 300, truth=0.0),
    cell("very rare items, with noise", noisy(_VERY_RARE, 0.1), _VERY_RARE, 3000, cost=2),
    cell("locked pairs", M.chain(10, 4.0), M.chain(10, 4.0), 2000),
    cell("locked pairs, a wrong field", M.chain(10, 5.0, 0.012), M.chain(10, 5.0), 20_000, cost=4),
    cell("a nearly stuck spin", M.empty(3, [4.0, 0, 0]), M.empty(3, [1.0, 0, 0]), 1000),
    cell("pinned spins that flip", M.chain(10, 0.2, 2.5), M.chain(10, 0.2, 10.0), 500),
    cell("2 spins", M.chain(2, 0.3), M.chain(2, 0.3), 200),
    cell("3 spins, far", M.chain(3, 0.6, 0.2), M.chain(3, 0.3), 200),
    *(
        cell(f"4 x 4 grid, crosstalk {size}", crosstalk(SMALL_GRID, size), SMALL_GRID, 2000)
        for size in (0.01, 0.02, 0.1)
    ),
    cell("4 x 4 grid, for no edges", SMALL_GRID, M.empty(16), 1000),
    *(cell(f"cold glass, noise {noise}", noisy(GLASS, noise), GLASS, 3000) for noise in (0, 0.1)),
    *(cell(f"rare items, noise {noise}", noisy(RARE, noise), RARE, 2000) for noise in (0, 0.1)),
    *(cell(f"dense, 18 spins, noise {noise}", noisy(DENSE, noise), DENSE, 1000) for noise in (0, 0.02, 0.1)),
    *(curie_weiss_cell(50, first, 0.5, 1000, cost=4) for first in (0.5, 0.8)),
    curie_weiss_cell(150, 0.4, 0, 1000, cost=10),
    *(cell(f"5,000 spins, noise {noise}", noisy(STRIP, noise), STRIP, 1000, cost=100) for noise in (0, 0.02, 0.1)),
    *(
        cell(f"600 spins, noise {noise}", noisy(M.grid((3, 200), 0.3), noise), M.grid((3, 200), 0.3), 200, cost=10)
        for noise in (0, 0.1)
    ),
    cell("5,000 spins, an extra edge", changed(STRIP, 10, 14, 0.5), STRIP, 1000, cost=100),
    curie_weiss_cell(1200, 0.95, 0, 2000, cost=400),
    cell("fitted temperature", SMALL_GRID.scaled(0.7), SMALL_GRID, 2000, fit_temperature=True, truth=0.0),
    cell("fitted temperature, noise", _NOISY.scaled(1.3), SMALL_GRID, 2000, fit_temperature=True),
    cell("fitted temperature, cold glass", noisy(GLASS, 0.1).scaled(0.8), GLASS, 3000, fit_temperature=True, cost=2),
    *(
        cell(f"{name}, {size}", source, SMALL_GRID, 4000, rows=rows, cost=2)
        for name, rows in _KINDS.items()
        for size, source in (("at 0", SMALL_GRID), ("with noise", _NOISY))
    ),
]
