import json
from contextlib import nullcontext
from datetime import datetime

import pytest

import rayising as ri
from rayising.studies import ledger
from rayising.studies.report import render
from rayising.studies.runner import run_job

MODEL = ri.models.chain(6, 0.3)
JOB = """
every = "1d"
data = { path = "{tick}.parquet" }
[[tests]]
test = "monitor"
against = { path = "q.parquet" }
"""


@pytest.fixture
def night(tmp_path):
    """Runs the job for a day of January 2030, on rows from `source`."""
    (tmp_path / "job.toml").write_text(JOB)
    ri.write_model(MODEL, tmp_path / "q.parquet")

    def run(day, source=MODEL, seed=None, output="runs"):
        if not (path := tmp_path / f"2030-01-{day:02}.parquet").exists():
            ri.write_samples(ri.sample(source, 300, seed=day if seed is None else seed), path)
        place = str(tmp_path / output)
        return run_job(tmp_path / "job.toml", nullcontext(), print, output=place, seed=0, moment=datetime(2030, 1, day))

    return run


def days(run):
    return [int(tick[-2:]) for tick in run.history["tick"].to_pylist()]


def test_the_ticks_give_what_one_monitor_would(night):
    monitor = ri.Monitor(MODEL, seed=0)
    for day, source in enumerate([MODEL, MODEL, MODEL.scaled(2.5)], 1):
        status = monitor.update(ri.sample(source, 300, seed=day))
        run = night(day, source)
        assert run.history["evidence"][-1].as_py() == status.evidence
    assert run.results["reject"].to_pylist() == [True]
    assert run.results["conclusion"][0].as_py().endswith("since about batch 3 (2030-01-03)")
    assert run.history["low"].to_pylist()[2] > max(run.history["high"].to_pylist()[:2])
    assert "tick by tick" in render(run)


def test_retried_late_missed_and_repeated_ticks_count_once(night, tmp_path):
    for day in (1, 2, 5):
        night(day, output="runs/{tick}/first")
    assert days(night(2, output="runs/{tick}/second")) == [1, 2]
    assert days(night(3)) == [1, 2, 5, 3]
    repeated = night(6, seed=5)
    assert repeated.results["conclusion"][0].as_py().startswith("not counted, as 2030-01-05 had the same rows")
    assert days(night(7)) == [1, 2, 5, 3, 7]


def test_overlapping_ticks_take_turns(night, monkeypatch):
    night(1)
    write_state = ledger.write_state

    def after_a_rival(state, file):
        monkeypatch.setattr(ledger, "write_state", write_state)
        night(3)
        write_state(state, file)

    monkeypatch.setattr(ledger, "write_state", after_a_rival)
    assert days(night(2)) == [1, 3, 2]
    assert days(night(4)) == [1, 3, 2, 4]


def test_a_tick_that_was_stopped_in_a_clash_is_counted_on_its_retry(night, monkeypatch):
    night(1)
    write_state = ledger.write_state

    def stopped_after_a_rival(state, file):
        monkeypatch.setattr(ledger, "write_state", write_state)
        night(2)
        write_state(state, file)
        raise KeyboardInterrupt

    monkeypatch.setattr(ledger, "write_state", stopped_after_a_rival)
    with pytest.raises(KeyboardInterrupt):
        night(3)
    assert days(night(3)) == [1, 2, 3]


def test_a_device_that_dies_again_gives_its_alarm_again(night):
    dead = ri.models.empty(6, -50.0)
    assert [night(day, dead if day in (1, 6) else MODEL).results["reject"][0].as_py() for day in range(1, 7)][-2:] == [
        False,
        True,
    ]


def test_a_new_model_starts_a_new_monitor(night, tmp_path):
    night(1)
    ri.write_model(MODEL.scaled(1.1), tmp_path / "q.parquet")
    assert days(night(2)) == [2]


def test_a_damaged_state_is_named_and_nothing_is_added(night, tmp_path):
    night(1)
    [state] = (tmp_path / "runs" / "monitors").glob("*/*")
    state.write_bytes(state.read_bytes()[:-9])
    with pytest.raises(ri.InputError, match=state.name):
        night(2)
    assert list(state.parent.iterdir()) == [state]


def test_a_monitor_needs_a_schedule(tmp_path):
    (tmp_path / "job.toml").write_text(JOB.replace('every = "1d"', "").replace("{tick}", "q"))
    ri.write_model(MODEL, tmp_path / "q.parquet")
    with pytest.raises(ri.InputError, match="scheduled jobs"):
        run_job(tmp_path / "job.toml", nullcontext(), print, output=str(tmp_path / "run"))


@pytest.mark.parametrize(("tolerance", "status"), [(1.0, 0), (0.01, 3)])
def test_a_job_has_distances_and_a_gate(cli, monkeypatch, tmp_path, tolerance, status):
    chain = '{ family = "chain", n_spins = 6, coupling = 0.3 }'
    steps = f'{{ test = "distance", against = {chain} }}, '
    steps += f'{{ test = "identity", against = {chain}, options = {{ tolerance = {tolerance} }} }}'
    (job := tmp_path / "job.toml").write_text(f"data = {{ model = {chain}, n_samples = 300 }}\ntests = [{steps}]")
    monkeypatch.setattr(ri, "cluster", lambda *_: nullcontext())
    assert cli("run", job, "-o", tmp_path / "run", "--seed", 0, "--fail-unless-within")[0] == status
    run = ri.read_run(tmp_path / "run")
    assert (
        json.loads(run.results["details"][0].as_py())["high"] == ri.distance(ri.sample(MODEL, 300, seed=0), MODEL).high
    )
    assert "distance" in render(run)
