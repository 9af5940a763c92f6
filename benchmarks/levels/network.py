"""False discoveries, family-wise errors and the coverage of intervals, for networks and associations."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtri

import rayising as ri
from benchmarks.levels import ALPHAS, Cell, ClaimsCell
from benchmarks.levels._tall import when_tall
from rayising.stats.multiplicity import holm

NON_EDGES = 40
"""Intervals are checked on every edge, up to this many, and on this many pairs that are no edges."""


def reweighted(model, low, high, *, mixed=False, field=0.0):
    """The model's graph, with couplings of random sizes and, if `mixed`, random signs."""
    u, v, _ = model.edges
    rng = np.random.default_rng(len(u))
    signs = rng.choice([-1, 1], len(u)) if mixed else 1
    return ri.IsingModel.from_edges(model.n_spins, u, v, signs * rng.uniform(low, high, len(u)), field)


def hubs(n_hubs, n_leaves, coupling):
    leaves = np.arange(n_hubs, n_hubs * (1 + n_leaves))
    return ri.IsingModel.from_edges(n_hubs * (1 + n_leaves), leaves % n_hubs, leaves, coupling)


def ferromagnet_with_zeros(n_spins, strength):
    """Equal couplings for all pairs but those within the first half of the spins. A strength of 1 is critical."""
    couplings = 1 - np.eye(n_spins)
    couplings[: n_spins // 2, : n_spins // 2] = 0
    return ri.IsingModel(strength * couplings / np.linalg.eigvalsh(couplings)[-1])


def with_rates(model, rates):
    """The model with the fields that would give about these shares of +1, by the mean-field equations."""
    means = 2 * np.resize(rates, model.n_spins) - 1
    return ri.IsingModel(model.couplings, np.arctanh(means) - model.couplings @ means)


def changed(model, coupling=0.0, field=0.0):
    """The model with its middle edge, and the field of that edge's first spin, changed by so much."""
    u, v, _ = (ends[model.n_edges // 2] for ends in model.edges)
    change = ri.IsingModel.from_edges(model.n_spins, [u], [v], coupling)
    return ri.IsingModel(model.couplings + change.couplings, model.fields + field * (np.arange(model.n_spins) == u))


def draw(model, n_samples, seed):
    return ri.sample(model, n_samples, seed=seed)


def with_missing_cells(model, n_samples, seed, share=0.1):
    cells = draw(model, n_samples, seed).to_numpy().astype(float)
    cells[np.random.default_rng(seed).random(cells.shape) < share] = np.nan
    return ri.as_samples(cells, rows="independent")


def in_strata(model, n_samples, seed, shifts=(-0.6, -0.2, 0.1, 0.5), size=None):
    """Groups whose fields all differ by a shift. With `size`, each is cut into strata of that many rows."""
    each = n_samples // len(shifts)
    models = (ri.IsingModel(model.couplings, model.fields + shift) for shift in shifts)
    cells = np.vstack([draw(one, each, len(shifts) * seed + i).to_numpy() for i, one in enumerate(models)])
    return ri.as_samples(cells, strata=np.arange(len(cells)) // (size or each), rows="independent")


def sticky(model, n_samples, seed, stay=0.8):
    """A time series in which each row repeats the one before with probability `stay`."""
    fresh = np.random.default_rng(seed).random(n_samples) > stay
    return draw(model, n_samples, seed).take(np.cumsum(fresh) - fresh[0]).replace(rows=None)


def in_subjects(model, n_samples, seed):
    """Subjects with four equal rows each, in no order."""
    subjects = np.random.default_rng(seed).permutation(n_samples) // 4
    return draw(model, n_samples, seed).take(subjects).replace(rows=None, subjects=subjects)


def wandering(model, n_samples, seed):
    """The model's spins, and four more that are independent of all else, with rates that follow random walks."""
    rng = np.random.default_rng(seed)
    cells = draw(model, n_samples, seed).to_numpy() > 0
    walks = rng.normal(size=(n_samples, 4)).cumsum(axis=0) * 3 / np.sqrt(n_samples)
    cells[:, -4:] = rng.logistic(size=walks.shape) < walks
    return ri.as_samples(cells)


def at_sites(series, n_sites, model, n_samples, seed):
    """One series after another, each a stratum."""
    each = n_samples // n_sites
    cells = np.vstack([series(model, each, n_sites * seed + site).to_numpy() for site in range(n_sites)])
    return ri.as_samples(cells, strata=np.arange(len(cells)) // each)


def rates_of_claims(is_false, pvalues, adjusted, n_tests):
    """From the discoveries at the first of ALPHAS, which hold all those at a lower level or of a stricter kind."""
    familywise = holm(pvalues, n_tests)
    return {
        "FDR": [is_false[adjusted <= alpha].sum() / max((adjusted <= alpha).sum(), 1) for alpha in ALPHAS],
        "FWER": [is_false[familywise <= alpha].any() for alpha in ALPHAS],
    }


def missed(net, truth, u, v):
    found = net.pairs(zip(u.tolist(), v.tolist(), strict=True))
    errors = abs(found["coupling"].to_numpy() - truth[u, v]) / found["se"].to_numpy()
    return [np.mean(errors > -ndtri(alpha / 2)) for alpha in ALPHAS]


def judged(net, truth, field_differences=None, *, intervals=True):
    """`truth` holds the true couplings, or their true differences."""
    rng = np.random.default_rng(0)
    n_tests = net.n_spins * (net.n_spins - 1) // 2
    u, v, pvalues, adjusted = (net.edges[name].to_numpy() for name in ("u", "v", "pvalue", "adjusted"))
    is_false = truth[u, v] == 0
    if field_differences is not None:
        n_tests += net.n_spins
        is_false = np.append(is_false, field_differences == 0)
        pvalues = np.append(pvalues, net.nodes["pvalue"])
        adjusted = np.append(adjusted, net.nodes["adjusted"])
    errors = rates_of_claims(is_false, pvalues, adjusted, n_tests)
    for name, cells in {"edges missed": truth != 0, "zeros missed": truth == 0}.items() if intervals else ():
        pairs = np.argwhere(np.triu(cells, 1))
        if len(pairs):
            errors[name] = missed(net, truth, *rng.permutation(pairs)[:NON_EDGES].T)
    return errors


def one_group(model, n_samples, data, seed, **options):
    return judged(ri.network(data(model, n_samples, seed)), model.couplings.toarray(), **options)


def with_covariate(model, n_samples, seed):
    data = in_strata(model, n_samples, seed, shifts=np.linspace(-0.6, 0.6, 5))
    return judged(ri.network(data.replace(strata=None), covariates=data.strata), model.couplings.toarray())


def against_model(truth, model, n_samples, seed):
    net = ri.network(draw(truth, n_samples, seed), against=model)
    return judged(net, (truth.couplings - model.couplings).toarray(), truth.fields - model.fields)


def against_group(one, two, sizes, seed):
    net = ri.network(draw(one, sizes[0], 2 * seed), against=draw(two, sizes[1], 2 * seed + 1))
    return judged_groups(net, one, two)


def paired(one, two, n_samples, seed, kept=0.6):
    """Two models that differ at most in a part of their own. Most subjects answer the rest as they did before."""
    first = draw(one, n_samples, 2 * seed).to_numpy()
    second = draw(two, n_samples, 2 * seed + 1).to_numpy()
    second[: int(kept * n_samples), 2:] = first[: int(kept * n_samples), 2:]
    first, second = (ri.Samples.from_numpy(cells, subjects=np.arange(n_samples)) for cells in (first, second))
    return judged_groups(ri.network(first, against=second), one, two)


def judged_groups(net, one, two):
    errors = judged(net, (one.couplings - two.couplings).toarray(), one.fields - two.fields)
    if (one.couplings != two.couplings).nnz == 0:
        for row in net.overall.to_pylist():
            errors[row["name"]] = [row["pvalue"] <= alpha for alpha in ALPHAS]
    return errors


def blamed(test, truth, other, n_samples, seed):
    """Whether a witness names a coupling that is equal, or for the identity test a field that is."""
    second = other if test is ri.identity_test else draw(other, n_samples, 2 * seed + 1)
    witnesses = test(draw(truth, n_samples, 2 * seed), second, seed=seed).witnesses.to_pylist()
    innocent = [1.0]
    for row in witnesses:
        if row["v"] is None:
            is_equal = test is ri.identity_test and truth.fields[row["u"]] == other.fields[row["u"]]
        else:
            is_equal = truth.couplings[row["u"], row["v"]] == other.couplings[row["u"], row["v"]]
        if is_equal:
            innocent.append(row["pvalue"])
    return {"FWER": [min(innocent) <= alpha for alpha in ALPHAS]}


def associated(model, n_samples, data, seed):
    """Two spins are independent if no path joins them."""
    samples = data(model, n_samples, seed)
    parts = sp.csgraph.connected_components(model.couplings)[1]
    errors = {}
    for error in ("fdr", "fwer"):
        found = ri.associations(samples, error=error)
        is_false = parts[found["u"].to_numpy()] != parts[found["v"].to_numpy()]
        kept = [found["adjusted"].to_numpy() <= alpha for alpha in ALPHAS]
        shares = [is_false[listed].sum() / max(listed.sum(), 1) for listed in kept]
        errors[error.upper()] = shares if error == "fdr" else [share > 0 for share in shares]
    return errors


def _plain(name, model, n_samples, data=draw, cost=1, **options):
    return ClaimsCell(f"network, {name}", partial(one_group, model, n_samples, data, **options), cost)


def _tall(cell, **limits):
    """The cell on the route of rows that are too many to hold."""
    return ClaimsCell(cell.name, partial(when_tall, cell.errors, **limits), cell.cost)


def _beside_a_pair(model, coupling):
    return ri.IsingModel(sp.block_diag([[[0, coupling], [coupling, 0]], model.couplings]))


LATTICE = ri.models.grid((4, 4), 0.3)
WIDE_LATTICE = ri.models.grid((6, 6), 0.3)
RARE_RING = with_rates(ri.models.chain(30, 0.3, periodic=True), [0.003, 0.02, 0.1])
CHAIN = ri.models.chain(10, 0.6)
RARE_CHAIN = with_rates(ri.models.chain(10, 0.3), [0.03, 0.1])
RARE = with_rates(reweighted(ri.models.random_regular(24, 3, 1.0, seed=2), 0.15, 0.3), [0.02, 0.05, 0.1])
VERY_RARE = with_rates(ri.models.matching(60, 0.5), [0.003, 0.003, 0.01, 0.01, 0.3, 0.003])
SPARSE = reweighted(ri.models.random_regular(120, 3, 1.0, seed=1), 0.25, 0.45, mixed=True)
WIDE = reweighted(ri.models.random_regular(400, 3, 1.0, seed=1), 0.25, 0.45, mixed=True)
WITH_LONE_SPINS = ri.IsingModel(sp.block_diag([ri.models.matching(4, 0.3).couplings, np.zeros((4, 4))]))
LONG_CHAIN = ri.models.chain(40, 0.5)

CELLS = [
    _plain("4 x 4 lattice, 500 rows", LATTICE, 500),
    _plain("7 x 7 lattice, 300 rows", ri.models.grid((7, 7), 0.3), 300),
    _plain("chain of 5, 40 rows", ri.models.chain(5, 0.4), 40),
    _plain("cold 5 x 5 torus, 1,500 rows", ri.models.grid((5, 5), 0.5, periodic=True), 1500),
    _plain("cold 6 x 6 lattice, 250 rows", ri.models.grid((6, 6), 0.5), 250),
    _plain("a hub of 15, 600 rows", hubs(1, 15, 0.25), 600),
    _plain("3 hubs of 20, 400 rows", hubs(3, 20, 0.2), 400),
    _plain("rare items, 1,000 rows", RARE, 1000),
    _plain("very rare items, 600 rows", VERY_RARE, 600, intervals=False),
    _plain("120 spins, 100 rows", SPARSE, 100, cost=2),
    _plain("400 spins, 250 rows", WIDE, 250, cost=4),
    _plain("dense ferromagnet of 24, 1,000 rows", ferromagnet_with_zeros(24, 1.0), 1000, cost=4),
    _plain("dense ferromagnet of 48, 300 rows", ferromagnet_with_zeros(48, 1.0), 300, cost=4),
    _plain("dense ferromagnet of 110, 100 rows", ferromagnet_with_zeros(110, 1.0), 100, cost=4),
    _plain("10% of cells missing", LATTICE, 800, with_missing_cells),
    _plain("4 strata", LATTICE, 800, in_strata),
    _plain("strata of 8 rows", LATTICE, 800, partial(in_strata, size=8)),
    _plain("a time series", LATTICE, 2500, sticky),
    _plain("a time series of 40 spins", LONG_CHAIN, 600, partial(sticky, stay=0.5)),
    _plain("subjects", LATTICE, 2000, in_subjects),
    _plain("random walks", WITH_LONE_SPINS, 2000, wandering, intervals=False),
    _plain("random walks at 2 sites", WITH_LONE_SPINS, 2000, partial(at_sites, wandering, 2), intervals=False),
    _plain("random walks at 10 sites", WITH_LONE_SPINS, 2000, partial(at_sites, wandering, 10), intervals=False),
    _plain("time series at 10 sites", CHAIN, 2000, partial(at_sites, partial(sticky, stay=0.5), 10)),
    _tall(_plain("tall lattice", WIDE_LATTICE, 8000)),
    _tall(_plain("tall, with rare items", RARE_RING, 16000, intervals=False)),
    _tall(_plain("tall time series", WIDE_LATTICE, 8000, sticky, cost=4)),
    _tall(_plain("tall and dense", ferromagnet_with_zeros(28, 1.0), 8192, cost=8)),
    _tall(ClaimsCell("network, tall with a covariate", partial(with_covariate, LATTICE, 8192), 4), cells=2**10),
    _tall(ClaimsCell("a model, tall", partial(against_model, changed(LONG_CHAIN, -0.3), LONG_CHAIN, 8000))),
    _tall(ClaimsCell("groups, tall", partial(against_group, changed(LONG_CHAIN, -0.3), LONG_CHAIN, (8000, 4000)), 2)),
    ClaimsCell("network, a covariate", partial(with_covariate, LATTICE, 800)),
    ClaimsCell("a model, one coupling off", partial(against_model, changed(CHAIN, -0.3), CHAIN, 2000)),
    ClaimsCell("a model, one field off", partial(against_model, changed(CHAIN, field=0.4), CHAIN, 2000)),
    ClaimsCell("a model, rare items", partial(against_model, changed(RARE_CHAIN, 0.3), RARE_CHAIN, 500)),
    ClaimsCell("a model, 40 spins, 200 rows", partial(against_model, changed(LONG_CHAIN, -0.5), LONG_CHAIN, 200)),
    ClaimsCell("groups, one coupling off", partial(against_group, changed(CHAIN, -0.3), CHAIN, (2000, 2000))),
    ClaimsCell("groups, one field off", partial(against_group, changed(CHAIN, field=0.4), CHAIN, (300, 1500))),
    ClaimsCell("groups, rare items", partial(against_group, RARE_CHAIN, RARE_CHAIN, (400, 2000))),
    ClaimsCell("groups, 40 spins, 200 rows", partial(against_group, LONG_CHAIN, LONG_CHAIN, (200, 200)), 2),
    ClaimsCell("groups, paired", partial(paired, _beside_a_pair(CHAIN, 0.3), _beside_a_pair(CHAIN, 0.3), 600)),
    ClaimsCell("witnesses, identity", partial(blamed, ri.identity_test, changed(CHAIN, -0.3), CHAIN, 2000), 2),
    ClaimsCell("witnesses, two-sample", partial(blamed, ri.two_sample_test, changed(CHAIN, -0.3), CHAIN, 2000), 2),
    Cell("no triangle in a lattice with fields", ri.clique_test, with_rates(LATTICE, 0.3), 1000, {"size": 3}),
    ClaimsCell("associations, matching", partial(associated, ri.models.matching(40, 0.3), 300, draw)),
    ClaimsCell("associations, a time series", partial(associated, ri.models.matching(20, 0.3), 2000, sticky)),
    ClaimsCell("associations, random walks", partial(associated, WITH_LONE_SPINS, 2000, wandering)),
    ClaimsCell("associations, a series of rare items", partial(associated, VERY_RARE, 1500, partial(sticky, stay=0.5))),
    ClaimsCell("associations, very rare items", partial(associated, VERY_RARE, 600, draw)),
    ClaimsCell("associations, missing cells", partial(associated, VERY_RARE, 600, with_missing_cells)),
    ClaimsCell("associations, rare items in strata", partial(associated, VERY_RARE, 600, in_strata)),
    ClaimsCell(
        "associations, strata of 2", partial(associated, ri.models.matching(40, 0.3), 400, partial(in_strata, size=2))
    ),
]
