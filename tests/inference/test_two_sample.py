"""The two-sample test: its kernels by enumeration, what it blames, and its input."""

import json
from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

import rayising as ri
from benchmarks.levels.fitting import MIXED, STRONG, groups, law, sites
from rayising.data import ranges
from rayising.inference.two_sample.block_permutation import _Tiles
from rayising.inference.two_sample.chunks import Chunks
from rayising.inference.two_sample.means import spin_deviations
from rayising.inference.two_sample.permutation import LabelPermutations
from rayising.kernels.resampling.permute_labels import stratified_fisher
from rayising.kernels.statistics.deviations import summarise
from rayising.kernels.statistics.two_sample import LOPSIDED
from rayising.scan.tiles import Tiling
from tests.oracles import dealt_parts


def features(cells):
    centred, (u, v) = cells - cells.mean(axis=0), np.triu_indices(cells.shape[1], 1)
    return np.column_stack([cells, centred[:, u] * centred[:, v]])


def one_coupling_apart(n_samples, seed, change=0.4):
    """Independent fair spins, but for one coupling in the first group: the means are equal."""
    rng = np.random.default_rng(seed)
    first, second = rng.random((2, n_samples, 8)) < 0.5
    first[:, 5] = first[:, 2] ^ (rng.random(n_samples) > (1 + np.tanh(change)) / 2)
    return first, second


def test_the_copies_are_uniform_over_the_relabellings():
    cells, sizes = np.random.default_rng(0).random((71, 5)) < 0.5, np.array([[1, 61], [2, 3], [3, 1]])
    resamples = LabelPermutations.of(ri.Samples.from_numpy(cells), sizes, seed=0)
    choices = product(combinations(range(62), 1), combinations(range(62, 67), 2), combinations(range(67, 71), 3))
    counts = np.array([features(cells)[[*a, *b, *c]].sum(axis=0) for a, b, c in choices])
    gaps, variances = counts - counts.mean(axis=0), counts.var(axis=0)
    np.testing.assert_allclose(resamples.deviations()[0], gaps[0], atol=1e-10)
    np.testing.assert_allclose(resamples.moments[1], variances, atol=1e-10)
    every = np.array([[*summarise(gap[:5], variances[:5]), *summarise(gap[5:], variances[5:])] for gap in gaps])
    values, ways = np.unique(every.sum(axis=1).round(7), return_counts=True)
    drawn = resamples(range(100_000)).sum(axis=1).round(7)
    assert np.isin(drawn, values).all()
    seen = np.bincount(np.searchsorted(values, drawn), minlength=len(values))
    assert stats.chisquare(seen, ways / ways.sum() * len(drawn)).pvalue > 1e-3


@pytest.mark.parametrize("count", [0, 130, 160, 171, 215])
def test_the_stratified_tail_is_that_of_convolved_hypergeometrics(count):
    ones, sizes = np.array([3, 400, 0, 20]), np.array([[2, 5], [400, 600], [4, 4], [15, 10]])
    exact = np.ones(1)
    for a, (ours, theirs) in zip(ones, sizes, strict=True):
        exact = np.convolve(exact, stats.hypergeom.pmf(np.arange(a + 1), ours + theirs, a, ours))
    expected = min(1, 2 * min(exact[: count + 1].sum(), exact[count:].sum()))
    assert stratified_fisher(count, ones, sizes) == pytest.approx(expected, rel=1e-8, abs=3e-30)


@pytest.mark.parametrize(("ours", "theirs"), [(3, 4), (1, 90), (333, 150), (900, 700), (3, 5000), (31, 5000)])
def test_one_pass_has_the_z_scores_and_gaps_of_numpy(ours, theirs, monkeypatch):
    monkeypatch.setattr(ranges, "MAX_STRIP_ROWS", 512)
    rng = np.random.default_rng(ours)
    cells = rng.random((ours + theirs, 9)) < np.linspace(0, 0.9, 9)
    data, sizes = ri.Samples.from_numpy(cells), np.array([[ours, theirs]])
    chunks = Chunks.of(data, sizes, seed=0)
    parts = dealt_parts(chunks)
    first = np.vstack([part for part, mine in zip(parts, chunks.in_first, strict=True) if mine])
    assert sorted(first.tolist()) == sorted(cells[:ours].tolist())
    products = features(np.vstack(parts).astype(float))[:, 9:]
    spread = np.sqrt(products.var(axis=0) * ours * theirs / len(cells) + 0.5)
    pieces = np.split(products - products.mean(axis=0), np.cumsum(chunks.sizes))[:-3]
    z = np.array([piece.sum(axis=0) for piece in pieces]) / spread
    tiles = [_Tiles(chunks, spin_deviations(data, sizes), 0.0)(*Tiling(9, 5)[index]) for index in range(3)]
    expected = np.column_stack([np.triu(z @ z.T), z.sum(axis=1)])
    np.testing.assert_allclose(sum(tile["pairs"] for tile in tiles), expected, atol=1e-4)
    found = np.vstack([tile["strongest"] for tile in tiles])
    assert len(found) > 3
    for score, u, v, gap in found:
        x, y = cells[:, int(u)], cells[:, int(v)]
        mean, agreements, probabilities = 0.0, 0, np.ones(1)
        for value in (0, 1):
            rows, mine = x == value, x[:ours] == value
            mean += (value - x.mean()) * mine.sum() * y[rows].sum() / max(rows.sum(), 1)
            if rows.mean() <= 1 - LOPSIDED:
                law = stats.hypergeom(rows.sum(), sum(y[rows] == value), mine.sum())
                probabilities = np.convolve(probabilities, law.pmf(np.arange(mine.sum() + 1)))
                agreements += sum(y[:ours][mine] == value)
        assert gap == pytest.approx((x[:ours] - x.mean()) @ y[:ours] - mean, abs=1e-9)
        tail = (
            probabilities[agreements:]
            if agreements >= probabilities @ np.arange(len(probabilities))
            else probabilities[: agreements + 1]
        )
        assert np.exp(-score) == pytest.approx(min(1, 2 * tail.sum()))


@pytest.mark.parametrize(("k", "rate"), [(100, 0.5), (600, 0.04), (1000, 0.98)])
def test_one_pass_finds_a_pair_that_is_equal_in_one_group(k, rate):
    first, second = np.random.default_rng(k).random((2, k, 1100)) < rate
    first[:, 1] = first[:, 0]
    result = ri.two_sample_test(*(ri.as_samples(group, rows="independent") for group in (first, second)), seed=0)
    assert (result.reject, result.components["name"][0].as_py()) == (True, "pair max")


def test_one_pass_tells_tiny_groups_apart_and_asks_for_enough_copies():
    cells = np.random.default_rng(0).random((2, 4, 1100))
    assert ri.two_sample_test(cells[0] < 0.1, cells[1] < 0.9, seed=0).reject
    with pytest.raises(ri.InputError, match="Use 40 or more"):
        ri.two_sample_test(cells[0] < 0.1, cells[1] < 0.9, resamples=19, method="one-pass")


def test_wide_groups_take_one_pass_and_name_the_pair():
    first, second = np.random.default_rng(0).random((2, 400, 5000)) < 0.5
    assert ri.two_sample_test(first, second, seed=0).pvalue > 0.01
    first[:, 4999] = first[:, 17]
    result = ri.two_sample_test(first, second, seed=0)
    witness = result.witnesses.to_pylist()[0]
    assert (result.pvalue < 1e-9, result.calibration, witness["u"], witness["v"]) == (True, "bound", 17, 4999)
    assert witness["effect"] > 2  # The coupling of two equal columns.
    with pytest.raises(ri.InputError, match="at most 4,096 spins"):
        ri.two_sample_test(first, second, method="resampling")


@pytest.mark.parametrize(
    ("model", "statistic"),
    [
        (ri.models.sherrington_kirkpatrick(60, 0.3, seed=0), "pair squares"),
        (ri.models.curie_weiss(60, 0.005), "pair sum"),
        (ri.models.empty(60, 0.05 * (-1) ** np.arange(60)), "spin squares"),
    ],
)
def test_one_pass_finds_many_small_differences(model, statistic):
    first, second = ri.sample(model, 2000, seed=0), ri.sample(ri.models.empty(60), 3000, seed=1)
    result = ri.two_sample_test(first, second, method="one-pass", seed=0)
    own = {row["name"]: row["pvalue"] for row in result.components.to_pylist()}
    assert max(result.pvalue, own[statistic]) <= 0.002


def test_a_changed_coupling_is_blamed_on_the_dependence():
    result = ri.two_sample_test(*one_coupling_apart(1000, 0), seed=0)
    assert (result.differs, result.calibration) == (["dependence"], "bound")
    witness = result.witnesses.to_pylist()[0]
    assert (witness["u"], witness["v"]) == (2, 5)
    assert witness["effect"] == pytest.approx(0.4, abs=0.15)


def test_changed_fields_are_blamed_on_the_means_though_they_move_the_correlations():
    first, second = groups(40_000, seed=0, model=STRONG, shift=0.4)
    assert abs(np.corrcoef(first.T) - np.corrcoef(second.T)).max() > 0.1
    result = ri.two_sample_test(first, second, seed=0)
    assert result.conclusion == "the groups differ in their means"
    witness = result.witnesses.to_pylist()[0]
    assert witness["effect"] == pytest.approx(2 * (first.mean(axis=0) - second.mean(axis=0))[witness["u"]])
    assert all(row["v"] is None for row in result.witnesses.to_pylist() if row["pvalue"] <= 0.05)


def test_stronger_couplings_throughout_are_blamed_on_the_dependence():
    rng = np.random.default_rng(0)
    laws = law(8, 0.15, -1.05), law(8, 0.05, -0.35)
    first, second = (states[rng.choice(256, 1000, p=probabilities)] for states, probabilities in laws)
    assert "dependence" in ri.two_sample_test(first, second, seed=0).differs


def test_small_groups_get_a_pair_but_no_claim():
    first, second = one_coupling_apart(200, 0, change=5)
    result = ri.two_sample_test(first[:23], second, seed=0)
    assert (result.conclusion, result.dependence_pvalue) == ("the groups differ", None)
    assert result.witnesses.to_pylist()[0]["v"] == 5


def test_spins_are_matched_by_label():
    first, second = one_coupling_apart(100, 0)
    plain = ri.two_sample_test(ri.Samples.from_numpy(first, labels="abcdefgh"), second, seed=0)
    reversed_ = ri.Samples.from_numpy(second[:, ::-1], labels="hgfedcba")
    assert (
        ri.two_sample_test(ri.Samples.from_numpy(first, labels="abcdefgh"), reversed_, seed=0).to_dict()
        == plain.to_dict()
    )


def test_strata_are_matched_by_name_and_remove_confounding():
    first, second = sites(4000, seed=0, model=MIXED, n_sites=6)
    within = ri.two_sample_test(first, second, seed=0)
    assert within.pvalue > 0.001
    assert "only one of the groups" in within.notes[0]
    assert ri.two_sample_test(first.to_numpy(), second.to_numpy(), seed=0).pvalue <= 0.001
    with pytest.raises(ri.InputError, match="both or for neither"):
        ri.two_sample_test(first, second.to_numpy())
    with pytest.raises(ri.InputError, match="lost their names"):
        ri.two_sample_test(first, second.replace(info={}))


@pytest.mark.parametrize("method", ["resampling", "one-pass"])
def test_degenerate_data_give_a_p_value(method):
    test = partial(ri.two_sample_test, method=method, seed=0)
    assert test(np.ones((5, 3)), np.ones((1, 3))).pvalue == test([[0]], [[1]]).pvalue == 1
    assert test(np.ones((30, 1)), np.zeros((30, 1))).differs == ["means"]
    assert test(np.ones((64, 3)), np.zeros((64, 3))).differs == ["means"]


def test_the_command_splits_a_file(cli, tmp_path):
    first, second = one_coupling_apart(600, 0)
    arms = np.repeat(["drug", "placebo", "other"], [600, 500, 100])
    table = np.column_stack([arms, np.arange(1200) % 3, np.vstack([first, second]).astype(int)])
    np.savetxt(path := tmp_path / "x.csv", table, "%s", ",", header="arm,site,a,b,c,d,e,f,g,h", comments="")
    command = "test", "two-sample", path, "--group", "arm", "--strata", "site", "--seed", 0
    status, _, error = cli(*command)
    assert (status, "--compare" in error) == (2, True)
    result = json.loads(cli(*command, "--compare", "placebo", "drug", "--json")[1])
    assert (result["details"]["group_sizes"], result["n_spins"]) == ([500, 600], 8)
    assert (result["witnesses"][0]["u"], result["witnesses"][0]["effect"] < 0) == ("c", True)
    assert "no evidence" in cli("test", "two-sample", path, path, "--exclude", "arm,site", "--seed", 0)[1]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_adhd_groups_are_compared_by_one_command(real_data, cli, tmp_path):
    table = pytest.importorskip("rdata").read_rda(real_data / "psych" / "ADHD.rda")["ADHD"].astype(int)
    table.to_csv(tmp_path / "adhd.csv", index=False)
    result = json.loads(cli("test", "two-sample", tmp_path / "adhd.csv", "--group", "group", "--seed", 0, "--json")[1])
    assert (result["pvalue"] <= 0.001, result["n_spins"], result["details"]["differs"][0]) == (True, 18, "means")


def test_the_result_says_how_each_group_was_read(tmp_path):
    cells = np.random.default_rng(0).random((40, 3)) < 0.5
    groups = []
    for yes, no in (("agree", "disagree"), ("pass", "fail")):
        np.savetxt(tmp_path / f"{yes}.csv", np.where(cells, yes, no), "%s", ",", header="a,b,c", comments="")
        groups.append(ri.read_samples(tmp_path / f"{yes}.csv", yes=yes, no=no, rows="independent"))
    notes = " ".join(ri.two_sample_test(*groups, seed=0).notes)
    assert "agree" in notes
    assert "pass" in notes
