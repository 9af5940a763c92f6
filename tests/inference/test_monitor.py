import itertools

import numpy as np
import pytest

import rayising as ri
from benchmarks.levels.distance import changed
from rayising.inference.monitor import bets

MODEL = ri.models.grid((3, 3), 0.3, 0.1)
LABELLED = ri.IsingModel(MODEL.couplings, MODEL.fields, list("abcdefghi"))


def feed(monitor, source, n_batches, n_rows=400):
    return [monitor.update(ri.sample(source, n_rows, seed=monitor.n_batches)) for _ in range(n_batches)]


def test_a_payoff_has_mean_one_over_which_member_is_the_row():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2, 3, 4))
    payoffs = []
    for turns in itertools.product(range(3), repeat=4):
        turned = np.stack([np.roll(scores[..., row], turn, axis=1) for row, turn in enumerate(turns)], axis=2)
        payoffs.append(np.exp(bets._log_payoffs(turned, np.array([0.5, 3.0]))))
    np.testing.assert_allclose(np.mean(payoffs, axis=0), 1)


@pytest.mark.parametrize(("source", "holds"), [(MODEL, True), (MODEL.scaled(1.5), False)])
def test_false_alarms_take_the_run_length(source, holds):
    def length(seed):
        monitor = ri.Monitor(MODEL, run_length=4, seed=seed)
        batches = (ri.sample(source, 100, seed=100 * seed + index) for index in range(12))
        return next((monitor.n_batches for batch in batches if monitor.update(batch).alarm), 12)

    assert (np.mean([length(seed) for seed in range(15)]) >= 4) == holds


def test_an_alarm_says_when_and_what_and_ends_with_its_cause():
    monitor = ri.Monitor(LABELLED, seed=0)
    assert not any(status.alarm for status in feed(monitor, MODEL, 8))
    first, second = feed(monitor, changed(MODEL, 0, 8, 0.6), 2)
    assert first.alarm
    assert (second.began, second.cause) == (9, "a few fields or couplings")
    assert second.moved.select(["u", "v"]).to_pylist()[0] == {"u": "a", "v": "i"}
    assert not feed(monitor, MODEL, 2)[-1].alarm


def test_a_drift_that_no_batch_shows_adds_up():
    source = changed(MODEL, 3, 4, 0.08)
    assert (
        np.median(
            [
                ri.identity_test(ri.sample(source, 400, seed=seed), MODEL, resamples=99, seed=0).pvalue
                for seed in range(9)
            ]
        )
        > 0.05
    )
    assert feed(ri.Monitor(MODEL, seed=0), source, 40)[-1].alarm


def test_a_large_model_has_its_other_pairs_watched_by_the_identity_test():
    model = ri.models.chain(150, 0.2)
    [status] = feed(monitor := ri.Monitor(model, seed=0), changed(model, 5, 120, 1.0), 1, 1000)
    assert status.conclusion == "alarm: a change in the fields or couplings 5 - 120, since about batch 1"
    assert not feed(monitor, model, 5, 200)[-1].alarm


def test_a_saved_monitor_goes_on_as_the_first_would(tmp_path):
    monitor = ri.Monitor(MODEL, run_length=50)
    sizes = []
    for n_batches in (0, 7, 7):
        feed(monitor, MODEL, n_batches)
        monitor.save(path := tmp_path / "state.parquet")
        sizes.append(path.stat().st_size)
        loaded = ri.Monitor.load(path, MODEL)
        assert feed(loaded, MODEL, 1)[0].to_dict() == feed(monitor, MODEL, 1)[0].to_dict()
    assert sizes[2] < 1.1 * sizes[1] < 8000


def test_bad_input_leaves_the_state_as_it_was(tmp_path):
    monitor = ri.Monitor(MODEL, seed=0)
    monitor.update(ri.sample(LABELLED, 100, seed=0))
    monitor.save(path := tmp_path / "state.parquet")
    saved = path.read_bytes()
    other_labels = ri.IsingModel(MODEL.couplings, labels=list("abcdefghz"))
    for batch, message in (
        (ri.sample(other_labels, 50), "only in the batch: 'z'"),
        (np.ones((5, 4)), "4 in the batch"),
    ):
        with pytest.raises(ri.InputError, match=message):
            monitor.update(batch)
    monitor.save(path)
    assert path.read_bytes() == saved
    with pytest.raises(ri.InputError, match="another model"):
        ri.Monitor.load(path, MODEL.scaled(1.001))
    for place in range(0, len(saved), 97):
        path.write_bytes(saved[:place] + bytes([saved[place] ^ 4]) + saved[place + 1 :])
        with pytest.raises(ri.InputError, match=r"state\.parquet"):
            ri.Monitor.load(path, MODEL)
    with pytest.raises(ri.InputError, match="run_length"):
        ri.Monitor(MODEL, run_length=0)
