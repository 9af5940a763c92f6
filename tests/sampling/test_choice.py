import gc
import json

import numpy as np
import pytest
import scipy.sparse as sp

import rayising as ri
from rayising.sampling import structure
from rayising.sampling.choose import trusted_sampler
from rayising.sampling.exact import exact_moments
from rayising.sampling.pruned import prune
from tests.sampling import answers

M = ri.models
GLASS = M.sherrington_kirkpatrick(60, 6.0, seed=0)


def test_each_component_gets_its_own_method():
    tree = M.random_tree(9, 2.0, 0.1, seed=0)
    warm, cold = (answers.block_model([40], [[coupling]], [0.01]) for coupling in (0.002, 0.05))
    parts = [(tree, answers.edge_moments(tree, tree)), warm, cold]
    model = ri.IsingModel(sp.block_diag([m.couplings for m, _ in parts]), np.concatenate([m.fields for m, _ in parts]))
    order = np.random.default_rng(0).permutation(89)
    x = ri.sample(model.subset(order), 4096, seed=0)
    assert (x.info["method"], x.info["guarantee"]) == ("forest+glauber+swendsen-wang", "diagnosed")
    assert [part["n_spins"] for part in x.info["diagnostics"]["parts"]] == [9, 40, 40]
    assert json.loads(json.dumps(x.info)) == x.info
    for spins, (part, truth) in zip(np.split(np.argsort(order), [9, 49]), parts, strict=True):
        assert answers.moments_pvalue(x.subset(spins), part, truth) > 1e-4
    assert trusted_sampler(model) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_core_has_the_moments_that_its_spins_had(seed):
    rng = np.random.default_rng(seed)
    edges = M.erdos_renyi(60, 0.045, 1.0, seed=seed).edges[:2]
    model = ri.IsingModel.from_edges(60, *edges, rng.normal(0, 1, len(edges[0])), rng.normal(0, 1, 60))
    core, order, *_ = prune(model)
    u, v = np.triu_indices(core.n_spins)
    spins = order[-core.n_spins :]
    v = np.where(u == v, -1, v)
    wanted = exact_moments(model, spins[u], np.append(spins, -1)[v])
    np.testing.assert_allclose(exact_moments(core, u, v), wanted, atol=1e-12)


def test_a_sparse_graph_is_pruned_and_drawn_exactly():
    model = M.erdos_renyi(1500, 2 / 1500, 0.45, 0.05, seed=0)
    x = ri.sample(model, 4096, seed=0)
    assert (x.info["method"].endswith("elimination+cftp"), x.info["guarantee"]) == (True, "exact")
    assert ri.two_sample_test(x, ri.sample(model, 4096, method="cftp", seed=1), seed=0).pvalue > 0.01
    assert ri.two_sample_test(x, ri.sample(model.scaled(0.98), 4096, seed=1), seed=0).pvalue < 0.01


def test_the_plan_is_cached_until_the_model_changes_or_dies():
    model = M.chain(5, 0.5)
    assert trusted_sampler(model)[0] is trusted_sampler(model)[0]
    trusted_sampler(model)[1]["diagnostics"].clear()
    assert trusted_sampler(model)[1]["diagnostics"] == {"width": 1}
    ri.log_partition(model)
    model.fields[:] = 50
    assert (ri.sample(model, 100, seed=0).to_numpy() == 1).all()
    assert ri.log_partition(model) == pytest.approx(252)
    address = id(model)
    del model
    gc.collect()
    assert address not in structure._memory


def test_a_longer_sample_starts_with_the_shorter_and_records_its_seed():
    model = ri.IsingModel(M.chain(3, 0.5).couplings, labels="abc")
    x = ri.sample(model, 100)
    assert ri.sample(model, 5000, seed=x.info["seed"]).take(range(100)) == x
    assert (x.labels, x.rows) == (("a", "b", "c"), "independent")


@pytest.mark.parametrize("method", ["auto", "glauber", "swendsen-wang", "tempering"])
def test_sweeps_run_unchecked(method):
    info = ri.sample(GLASS, 70, method=method, sweeps=3, seed=0).info
    assert (info["method"], info["guarantee"], info["sweeps"]) == (method.replace("auto", "glauber"), "unchecked", 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 0.5}, "tempering did not mix.*Raise budget="),
        ({"budget": 1e-6}, "past the budget"),
        ({"method": "swendsen-wang", "budget": 0.5}, "R-hat"),
        ({"method": "exact"}, "width 24.*does not coalesce"),
        ({"method": "glauber"}, "Dobrushin.*sweeps="),
    ],
)
def test_a_refusal_names_the_cause_and_the_way_out(options, cause):
    with pytest.raises(ri.MixingError, match=cause):
        ri.sample(GLASS, 10, **options)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (np.zeros((2, 2)), {}, "Expected an IsingModel"),
        (GLASS, {"n_samples": 0}, "n_samples"),
        (GLASS, {"n_samples": 10**12}, "GiB"),
        (GLASS, {"method": "gibbs"}, "method must be one of"),
        (GLASS, {"method": "cftp", "sweeps": 5}, "With sweeps="),
        (GLASS, {"sweeps": 0}, "sweeps"),
        (GLASS, {"budget": -1}, "budget"),
        (M.chain(3, [1e6, 0.1]), {"sweeps": 5}, "round its odds away"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.sample(model, **{"n_samples": 10} | options)


def test_the_command_writes_what_the_function_draws(cli, tmp_path):
    model = tmp_path / "q.parquet"
    output = tmp_path / "x.parquet"
    ri.write_model(GLASS, model)
    status, _, error = cli("sample", model, "--samples", 100, "-o", output, "--budget", 0.01)
    assert (status, output.exists()) == (1, False)
    assert "--sweeps" in error
    assert cli("sample", model, "--samples", 100, "-o", output, "--sweeps", 7, "--seed", 1)[0] == 0
    expected = ri.sample(GLASS, 100, sweeps=7, seed=1)
    written = ri.read_samples(output)
    assert written == expected
    assert expected.info.items() <= written.info.items()
