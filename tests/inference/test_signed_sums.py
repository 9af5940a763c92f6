"""The loop of learn-then-test against plain numpy, and its tail bound against enumeration."""

import itertools
import tracemalloc
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pytest

import rayising as ri
from rayising.data import ranges
from rayising.data.loading import load
from rayising.inference.identity.expected import Expected
from rayising.inference.learn_then_test import signed_sums
from rayising.inference.learn_then_test.algorithms import _tail
from rayising.inference.learn_then_test.folds import split
from rayising.kernels.pairs.signs import signed_sum
from rayising.scan.tiles import Tiling
from rayising.stats.chaos import chaos_tail
from rayising.theory.variances import bilinear_variance, linear_variance
from tests.oracles import enumerate_model


def cells(source):
    return load(source).to_numpy().astype(float)


def differences(source):
    x = cells(source)
    return (x[: len(x) // 2 * 2 : 2] - x[1::2]) / 2


@pytest.fixture
def coins_fall_up(monkeypatch):
    """Ties count as +1, which leaves nothing to chance."""
    real = signed_sums.signed_sum
    monkeypatch.setattr(signed_sums, "signed_sum", lambda learned, *rest: real(2 * learned + 1, *rest))


@pytest.fixture(params=["few", "tiles"])
def route(request, monkeypatch):
    if request.param == "tiles":
        monkeypatch.setattr(signed_sums, "MAX_STREAMED_SPINS", 0)
        monkeypatch.setattr(signed_sums, "Tiling", lambda n: Tiling(n, 32))


@pytest.mark.parametrize(("missing", "paired"), [(0, True), (0.2, True), (0, False)])
def test_covariance_scores_equal_numpy(route, coins_fall_up, missing, paired):
    rng = np.random.default_rng(0)
    x = np.where(rng.random((1301, 70)) < missing, np.nan, rng.random((1301, 70)) < np.linspace(0.1, 0.6, 70))
    folds = split(ri.as_samples(x), 3, seed=0)
    scores = signed_sums.score_covariances(folds, 0, differences=paired)

    def terms(part):
        return np.trunc(differences(part))  # A missing cell leaves a half, which counts as 0.

    rows = terms(folds.held_out) if paired else cells(folds.held_out)
    for score, part in zip(scores.pairs, folds.learning, strict=True):
        assert score == np.triu(np.where(terms(part).T @ terms(part) >= 0, 1, -1) * (rows.T @ rows), 1).sum()
    assert scores.rows_by_size.tolist() == np.bincount((rows != 0).sum(axis=1), minlength=71).tolist()


def test_gap_scores_equal_numpy(route, coins_fall_up):
    model = ri.models.chain(70, 0.4)
    folds, expected = split(ri.sample(model, 700, seed=1), 3, seed=0), Expected(model, 0)
    scores, held = signed_sums.score_deviations(folds, 0, expected), cells(folds.held_out)
    gaps = held.T @ held - len(held) * np.tanh(0.4) ** abs(np.subtract.outer(range(70), range(70)))
    for i, parts in enumerate(zip(folds.learning, signed_sums.partner_draws(folds, expected), strict=True)):
        x, y = map(cells, parts)
        assert scores.pairs[i] == pytest.approx(np.triu(np.where(x.T @ x >= y.T @ y, gaps, -gaps), 1).sum())
        assert scores.means[i] == pytest.approx(np.where(x.sum(0) >= y.sum(0), 1, -1) @ held.sum(0))


def test_a_stream_of_odd_length_is_counted_whole(coins_fall_up, monkeypatch):
    monkeypatch.setattr(ranges, "SMALL_BYTES", 0)
    stream = ri.stream(ri.models.chain(9, 0.2, field=0.3), 5001, seed=0)
    folds = split(stream, 2, seed=0)
    scores = signed_sums.score_covariances(folds, 0, differences=True)
    ones, d, held = (cells(stream) > 0).astype(int), differences(folds.learning[1]), differences(folds.held_out)
    assert np.array_equal(np.triu(scores.counted.tables.both), np.triu(ones.T @ ones))
    assert scores.pairs[1] == np.triu(np.where(d.T @ d >= 0, 1, -1) * (held.T @ held), 1).sum()


def test_ties_are_fair_and_follow_the_key():
    zeros, ones = np.zeros((300, 300), np.int32), np.ones((300, 300), np.int64)
    totals = np.array([signed_sum(zeros, ones, 300, key) for key in range(200)]) / 300
    assert abs(totals.mean()) < 0.25
    assert 0.8 < totals.std() < 1.2
    assert signed_sum(zeros, ones, 300, 7) == pytest.approx(300 * totals[7])


def test_folds_are_disjoint_and_pair_rows_within_strata():
    numbers = np.arange(501)
    x = ri.as_samples(numbers[:, None] >> np.arange(9) & 1, strata=numbers % 7)
    folds = split(x, 5, seed=0)
    rows = np.concatenate([(cells(part) > 0) @ 2 ** np.arange(9) for part in [*folds.learning, folds.held_out]])
    assert len(set(rows)) == len(rows) >= 501 - 7
    assert (rows[::2] % 7 == rows[1::2] % 7).all()


@pytest.mark.parametrize("sizes", [(3, 3, 4), (2, 5, 5), (6, 6)])
def test_the_chaos_tail_bounds_every_sign_pattern(sizes):
    rng = np.random.default_rng(0)
    states = np.array(list(itertools.product([-1, 1], repeat=sum(sizes))))
    for signs in (np.ones((6, 6)), -np.ones((6, 6)), *rng.choice([-1, 1], (5, 6, 6))):
        rows = np.split(states, np.cumsum(sizes)[:-1], axis=1)
        totals = sum(((x @ np.triu(signs, 1)[: x.shape[1], : x.shape[1]]) * x).sum(axis=1) for x in rows)
        values = np.unique(totals)
        assert (chaos_tail(values, np.bincount(sizes)) >= (totals >= values[:, None]).mean(axis=1) - 1e-12).all()


@pytest.mark.parametrize(("coupling", "field"), [(0, 0), (0.1, 0), (0.1, 0.5), (0.19, 0), (1, 0.1)])
def test_the_tail_for_identity_bounds_the_law_of_a_signed_sum(coupling, field):
    n, influence = 6, 5 * np.tanh(coupling)
    x, probabilities = enumerate_model(ri.models.curie_weiss(n, coupling, field))
    spreads = linear_variance(n, influence), bilinear_variance(n, influence, field)
    for degree, sign, rows in itertools.product((1, 2), (1, -1), (1, 8, 60)):
        scores = sign * (x.sum(1) if degree == 1 else (x.sum(1) ** 2 - n) // 2)
        law = reduce(np.convolve, [np.bincount(scores - scores.min(), probabilities)] * rows)
        values = np.arange(len(law)) + rows * (scores.min() - probabilities @ scores)
        bound = _tail(values, spreads[degree - 1], degree=degree, rows=rows, n_spins=n, influence=influence)
        assert (bound * (1 + 1e-9) >= np.cumsum(law[::-1])[::-1]).all()


@dataclass
class Watched:
    """A sampler that notes the words it draws."""

    sampler: object
    cost: float
    seen: list = field(default_factory=list)

    def draw(self, key, words):
        self.seen.append(words)
        return self.sampler.draw(key, words)


@pytest.mark.parametrize("identity", [False, True])
def test_a_stream_is_drawn_once_and_not_kept(identity):
    model = ri.models.empty(64)
    options = {"method": "learn-then-test", "hypotheses": 100, "seed": 0} | ({"model": model} if identity else {})
    test = ri.identity_test if identity else ri.independence_test
    test(ri.stream(model, 200_000, seed=0), **options)
    stream = ri.stream(model, 4_000_001, seed=0)
    watched = Watched(stream.sampler, 1000.0)
    tracemalloc.start()
    with ri.threads(1):
        result = test(replace(stream, sampler=watched), **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert Counter(word for words in watched.seen for word in words) == Counter(range(62_501))
    assert peak < 8e6  # The bits alone would take 32e6 bytes.
    assert result.hypotheses.num_rows == 100 * (1 + identity)
