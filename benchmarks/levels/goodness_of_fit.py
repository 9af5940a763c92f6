"""True nulls for the goodness-of-fit test. At 100 spins one takes seconds, so give those cells fewer replicates."""

from functools import cache, partial

import numpy as np
from scipy.special import expit

import rayising as ri
from benchmarks.levels import Cell
from benchmarks.levels._series import KINDS, chains, cluster_flips, table
from benchmarks.levels.fitting import MIXED, RARE, STRONG, draw, rows

TORUS = ri.models.grid((4, 4), 0.44, periodic=True)


def curie_weiss(n_samples, *, seed, n_spins, strength=1.05, missing=0.0):
    """Exact 0/1 draws from a dense ferromagnet past its critical point, through its Gaussian latent variable."""
    rng = np.random.default_rng(seed)
    latent = np.linspace(-3, 3, 3001)
    fields = np.linspace(-0.2, 0.2, n_spins) + latent[:, None]
    weights = np.exp(np.logaddexp(fields, -fields).sum(axis=1) - latent**2 * n_spins / (2 * strength))
    chosen = fields[rng.choice(len(fields), n_samples, p=weights / weights.sum())]
    cells = (rng.random(chosen.shape) < expit(2 * chosen)).astype(float)
    cells[rng.random(cells.shape) < missing] = np.nan
    return cells


@cache
def symptoms(n_spins, threshold):
    """Each item goes with about five others. At threshold -3.2 about one cell in twenty is a 1."""
    rng = np.random.default_rng(n_spins)
    weights = np.triu(abs(rng.normal(0, 0.8, (n_spins, n_spins))) * (rng.random((n_spins, n_spins)) < 5 / n_spins), 1)
    return ri.from_isingfit(weights + weights.T, np.full(n_spins, threshold))


def skip_logic(n_samples, *, seed):
    cells = rows(n_samples, seed=seed, model=MIXED)
    cells[cells[:, 0] + cells[:, 1] == 0, 2:] = np.nan
    return cells


def sites(n_samples, *, seed, n_sites):
    """Sites whose fields differ enough that their mixture is not pairwise."""
    rng = np.random.default_rng(seed)
    shifts = np.resize([-0.8, 0.8], n_sites)
    cells = np.vstack([draw(rng, n_samples // n_sites, MIXED, shift) for shift in shifts])
    return ri.Samples.from_numpy(cells, strata=np.repeat(np.arange(n_sites), n_samples // n_sites))


def dependent(kind, n_spins, n_samples, declared):
    series, rate = KINDS[kind]
    null = partial(table, partial(chains, series, rate, [n_spins]), declared)
    return f"{n_spins} spins, {'declared' if declared else 'undeclared'} {kind}", null, n_samples


_NULLS = [
    ("3 spins", partial(rows, model=(3, 0.3, -0.6)), 100),
    ("3 spins, rare items", partial(rows, model=(3, 0.3, -1.5)), 1000),
    ("5 spins, sorted rows", partial(rows, model=(5, 0.1, 0.3), sort=True), 1000),
    ("5 spins, rare items", partial(rows, model=(5, 0.2, -1.3)), 500),
    ("5 spins, 10% missing", partial(rows, model=(5, 0.0, 0.0, 0.2), gaps=0.1), 300),
    ("5 spins, fewest rows", partial(rows, model=(5, 0.1, -0.4, 0.1)), 20),
    ("8 spins, strong couplings", partial(rows, model=STRONG), 300),
    ("8 spins, rare items", partial(rows, model=RARE), 500),
    ("8 spins, skip logic", skip_logic, 500),
    ("8 spins, 3 strata", partial(sites, n_sites=3), 600),
    ("8 spins, 60 strata of 8 rows", partial(sites, n_sites=60), 480),
    ("12 spins", partial(rows, model=(12, 0.15, -1.65)), 500),
    ("12 spins, rare items", partial(rows, model=(12, 0.12, -1.7)), 1500),
    ("12 spins, fewest rows", partial(curie_weiss, n_spins=12), 48),
    ("16 spins, dense", partial(curie_weiss, n_spins=16), 300),
    ("30 spins, dense", partial(curie_weiss, n_spins=30), 500),
    ("30 spins, fewest rows", partial(curie_weiss, n_spins=30), 120),
    ("30 spins, 15% missing", partial(curie_weiss, n_spins=30, missing=0.15), 400),
    ("30 spins, rare items", symptoms(30, -3.2), 1000),
    ("100 spins, dense", partial(curie_weiss, n_spins=100), 800),
    ("100 spins, rare items", symptoms(100, -3.2), 1000),
    *(dependent(kind, 5, 1000, declared) for kind in KINDS for declared in (False, True)),
    *(dependent(kind, 12, 1500, False) for kind in ("AR(0.5)", "AR(0.9)", "rare bursts", "each row four times")),
    *(dependent(kind, 30, 1500, False) for kind in ("AR(0.5)", "families of 1 to 6", "each row four times")),
    dependent("families of 1 to 6", 100, 1200, True),
    ("16 spins, undeclared cluster flips", partial(table, partial(cluster_flips, TORUS), False), 1000),
]
CELLS = [Cell(f"fit: {name}", ri.fit_test, null, n_samples) for name, null, n_samples in _NULLS]
