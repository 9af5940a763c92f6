"""Networks of differences, from a model or between two groups."""

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels.network import changed

CHAIN = ri.IsingModel(ri.models.chain(10, 0.6).couplings, labels="abcdefghij")
WEAKER = ri.IsingModel(changed(CHAIN, -0.3).couplings, labels=CHAIN.labels)
SHIFTED = ri.IsingModel(CHAIN.couplings, changed(CHAIN, field=0.4).fields, CHAIN.labels)
BACKWARDS = np.arange(10)[::-1]


def differing(net):
    fields = [(row["spin"], row["field"]) for row in net.nodes.to_pylist() if row["adjusted"] <= net.alpha]
    return dict(fields) | {row["u"] + row["v"]: row["coupling"] for row in net.edges.to_pylist()}


@pytest.mark.parametrize("against", [CHAIN, ri.sample(CHAIN, 8000, seed=1)], ids=["model", "group"])
@pytest.mark.parametrize(("truth", "expected"), [(WEAKER, {"ef": -0.3}), (SHIFTED, {"e": 0.4})])
def test_only_what_differs_is_named_whatever_the_order_of_the_labels(against, truth, expected):
    net = ri.network(ri.sample(truth, 8000, seed=0), against=against.subset(BACKWARDS), error="fwer", alpha=0.01)
    assert differing(net) == pytest.approx(expected, abs=0.07)
    assert "differences in " in str(net)


@pytest.mark.parametrize("as_group", [False, True])
def test_a_lost_edge_and_a_new_one_are_found_among_many_spins(as_group):
    model = ri.models.chain(350, 0.5)
    change = ri.IsingModel.from_edges(350, [100, 7], [101, 300], [-0.5, 0.5])
    data = ri.sample(ri.IsingModel(model.couplings + change.couplings), 1200, seed=0)
    net = ri.network(data, against=ri.sample(model, 1200, seed=1) if as_group else model, error="fwer", alpha=0.01)
    assert net.to_scipy().nnz == 4
    assert abs(net.to_scipy() - change.couplings).max() < 0.2


def test_groups_are_compared_in_strength_and_by_their_largest_difference():
    net = ri.network(ri.sample(WEAKER, 8000, seed=2), against=ri.sample(CHAIN, 8000, seed=3), error="fwer")
    strength, largest = net.overall.to_pylist()
    assert (strength["first"], strength["second"]) == pytest.approx((5.1, 5.4), abs=0.15)
    assert strength["pvalue"] < 0.01
    assert (largest["first"], largest["second"]) == pytest.approx((0.3, 0.6), abs=0.06)
    assert largest["difference"] == net.edges["coupling"][0].as_py()
    assert ri.network(ri.sample(CHAIN, 100, seed=0), against=CHAIN).overall is None


def test_pairing_narrows_the_intervals_by_the_share_of_subjects_who_changed():
    before = ri.sample(CHAIN, 3000, seed=4).to_numpy()
    after = np.vstack([before[:2250], ri.sample(CHAIN, 750, seed=5).to_numpy()])
    order = np.random.default_rng(0).permutation(3000)
    paired = ri.network(
        ri.as_samples(before, subjects=np.arange(3000)), against=ri.as_samples(after[order], subjects=order)
    )
    ratios = paired.pairs()["se"].to_numpy() / ri.network(before, against=after).pairs()["se"].to_numpy()
    assert np.median(ratios) == pytest.approx(0.5, abs=0.08)
    assert "The groups are paired, as 3,000 subjects are in both." in paired.notes


def test_fields_that_vary_with_strata_are_not_compared():
    net = ri.network(ri.sample(SHIFTED, 1000, seed=0).grouped(np.arange(1000) % 2), against=CHAIN)
    assert net.nodes["adjusted"].null_count == 10
    assert "Fields were not compared" in str(net)


@pytest.mark.parametrize("test", [ri.identity_test, ri.two_sample_test])
def test_witnesses_name_the_wrong_coupling_and_not_its_neighbours(test):
    other = CHAIN if test is ri.identity_test else ri.sample(CHAIN, 4000, seed=1)
    result = test(ri.sample(WEAKER, 4000, seed=0), other, alpha=0.01, seed=0)
    blamed = {(row["u"], row["v"]): row["effect"] for row in result.witnesses.to_pylist() if row["pvalue"] <= 0.01}
    assert blamed == pytest.approx({("e", "f"): -0.3}, abs=0.08)


def test_a_wrong_field_blames_no_pair_and_is_shown_as_a_proportion():
    data = ri.sample(SHIFTED, 4000, seed=0)
    witnesses = ri.identity_test(data, CHAIN, seed=0).witnesses.to_pylist()
    assert [(row["u"], row["v"]) for row in witnesses if row["pvalue"] <= 0.01] == [("e", None)]
    other = ri.sample(CHAIN, 4000, seed=1)
    points = 100 * ((data.to_numpy()[:, 4] > 0).mean() - (other.to_numpy()[:, 4] > 0).mean())
    assert f"'e' {points:+.1f}" in str(ri.two_sample_test(data, other, seed=0))
