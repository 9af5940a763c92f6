"""What happens when actors die, stall or are not there."""

import os
import time

import numpy as np
import pytest

import rayising as ri
from rayising.engine.run import each
from rayising.engine.workers import current


def pids(n_units=12):
    return set(each(lambda _: time.sleep(0.02) or os.getpid(), n_units, "pids", most=1))


def until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def first_time(path):
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def test_nested_blocks_share_one_pool(on_ray):
    with on_ray(2):
        both = pids()
        with on_ray(1):
            one = pids()
    assert (len(both), len(one)) == (2, 1)
    assert one < both
    assert os.getpid() not in both


def test_large_read_only_arrays_are_not_copied_for_an_actor(on_ray):
    def mapping(array):
        with open("/proc/self/maps") as maps:
            spans = [(line.split()[0].split("-"), line) for line in maps]
        return next(line for (low, high), line in spans if int(low, 16) <= array.ctypes.data < int(high, 16))

    if not os.path.exists("/proc/self/maps"):
        pytest.skip("needs /proc")
    data = ri.sample(ri.models.empty(64), 10**5, seed=0)
    with on_ray(1):
        assert "plasma" in next(each(lambda _: mapping(data.bits), 2, "units"))


def test_work_of_a_killed_actor_is_done_by_another(on_ray, tmp_path, capfd):
    def unit(index):
        if index == 9 and first_time(tmp_path / "died"):
            os._exit(1)
        return index

    with on_ray(2):
        assert list(each(unit, 40, "units")) == list(range(40))
    out, err = capfd.readouterr()
    assert not out
    assert "A worker was lost" in err


def test_a_task_that_always_kills_its_actor_is_given_up(on_ray, monkeypatch):
    monkeypatch.setattr("rayising.engine.ray.pool.MAX_LOSSES", 2)
    with on_ray(2):
        with pytest.raises(ri.ClusterError, match="killed its worker 2 times"):
            list(each(lambda index: index or os._exit(1), 2, "units"))
        assert list(each(lambda index: index, 2, "units")) == [0, 1]


def test_a_stalled_task_is_sent_again_and_its_actor_replaced(on_ray, tmp_path, monkeypatch):
    import psutil

    def unit(index):
        if index == 3 and first_time(tmp_path / "stalled"):
            (tmp_path / "stalled").write_text(str(os.getpid()))
            time.sleep(3600)
        return index

    monkeypatch.setattr("rayising.engine.ray.pool.STALL_SECONDS", 0.2)
    monkeypatch.setattr("rayising.engine.ray.pool.ABANDON_SECONDS", 0.2)
    with on_ray(2):
        assert list(each(unit, 30, "units")) == list(range(30))
        until(lambda: not psutil.pid_exists(int((tmp_path / "stalled").read_text())))


def test_without_capacity_it_says_so_and_gives_up(on_ray, monkeypatch, capfd):
    from rayising.engine.ray import pool, session

    monkeypatch.setenv("RAYISING_PATIENCE", "1.5")
    monkeypatch.setattr(pool, "NOTICE_SECONDS", 0.1)
    starved = pool.Pool(session.Session())
    starved.actor_set.remote = starved.actor_set.remote.options(num_cpus=10**4)
    with pytest.raises(ri.ClusterError, match=r"no free CPU for 1\.5 s"):
        starved.wait_for_actors(1)
    assert "No worker is up yet" in capfd.readouterr().err


def test_a_backlog_asks_for_more_actors_than_there_are_cpus(on_ray, monkeypatch):
    """That request is what an autoscaler answers with a node."""
    from rayising.engine.ray.session import Session

    with on_ray(2):
        actor_set = current().pool.actor_set
    monkeypatch.setattr(actor_set, "session", Session(embedded=False))
    monkeypatch.setattr("ray.cluster_resources", lambda: {"CPU": 2})
    monkeypatch.setattr("rayising.engine.ray.pool.GROW_SECONDS", 0.1)
    with on_ray(None):
        loop = each(lambda _: time.sleep(0.3), 100, "units", most=1)
        assert any(len(actor_set.ready) + len(actor_set.starting) > 2 for _ in loop)
        loop.close()
        until(lambda: not actor_set.starting)


def test_work_that_cannot_travel_is_named(on_ray, tmp_path, monkeypatch):
    with on_ray(1), open(tmp_path / "here_only.py", "w") as file:
        with pytest.raises(ri.InputError, match="cannot be sent"):
            list(each(lambda _: file, 2, "units"))
        print("def unit(index): return index", file=file, flush=True)
        pids()
        monkeypatch.syspath_prepend(tmp_path)
        with pytest.raises(ri.ClusterError, match="here_only"):
            list(each(__import__("here_only").unit, 2, "units"))


def test_results_outlive_the_object_store(on_ray):
    def frozen(_):
        (array := np.arange(10**5)).flags.writeable = False
        return array

    with on_ray(1):
        array, _ = each(frozen, 2, "units")
        assert current().size == 1
    owner = array
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    owner = getattr(owner, "obj", owner)
    assert owner.flags.owndata


def test_a_version_mismatch_is_named():
    from rayising.engine.ray.actor_set import check_versions

    check_versions("node-7", {"numpy": "2.4.1"}, {"numpy": "2.4.6"})
    with pytest.raises(ri.ClusterError, match=r"node-7: numba is none there and 0\.68\.1 here"):
        check_versions("node-7", {"numba": "none"}, {"numba": "0.68.1"})
