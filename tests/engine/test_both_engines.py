"""One suite over threads and actors: whatever runs the units, the answers are the same bits."""

import time
from contextlib import closing

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import rayising as ri
from rayising.data import rereadable, spool
from rayising.engine.run import add, each, fold
from rayising.engine.workers import SERIAL, current, using
from rayising.scan import tiles


@pytest.fixture(params=["threads-1", "threads-2", "actors-1", "actors-2"])
def engine(request):
    kind, size = request.param.split("-")
    with (ri.threads if kind == "threads" else request.getfixturevalue("on_ray"))(int(size)):
        yield


def serially(work):
    with using(SERIAL):
        return work()


def test_results_come_in_key_order(engine):
    def slow_at_first(index):
        time.sleep(0.05 * (index == 0))
        return index

    assert list(each(slow_at_first, 777, "units")) == list(range(777))


@pytest.mark.parametrize("n_units", [1, 7, 1000])
def test_batching_does_not_show_in_a_float_sum(engine, n_units):
    def total():
        return fold(lambda i: {"x": np.random.default_rng(i).normal(size=50) * 9.0 ** (i % 9)}, add, n_units, "sum")

    assert total()["x"].tobytes() == serially(total)["x"].tobytes()


def test_one_seed_gives_one_answer(engine):
    def answers():
        few = ri.sample(ri.models.grid((5, 5), 0.02), 60_001, seed=1)
        many = ri.models.chain(2100, 0.1)
        methods = "resampling", "localization", "learn-then-test"
        tests = [ri.independence_test(few, method=method, seed=2, resamples=99).to_dict() for method in methods]
        study = ri.power(ri.independence_test, ri.models.chain(4, 0.1), n_samples=100, replicates=9, seed=3)
        return few, tests, study, ri.correlations(ri.stream(many, 300, seed=4), top=20)

    assert answers() == serially(answers)


@pytest.mark.parametrize("kind", [ri.InputError, ri.Refusal, ri.MixingError, ZeroDivisionError])
def test_the_first_error_arrives_as_itself(engine, kind):
    def failing(index):
        if index >= 5:
            raise kind(f"unit {index}")

    with pytest.raises(kind) as caught:
        list(each(failing, 50, "units"))
    assert type(caught.value) is kind
    assert str(caught.value) == "unit 5"


def test_closing_a_loop_stops_its_work(engine, tmp_path):
    with closing(each(lambda index: (tmp_path / str(index)).touch(), 10**6, "units", most=2)) as results:
        next(results)
    assert list(each(lambda index: index, 3, "units")) == [0, 1, 2]
    assert len(list(tmp_path.iterdir())) < 20


def test_arrays_keep_their_writeability_both_ways(engine):
    arrays = [np.zeros((size, 4))[:, ::step] for size in (2, 50_000) for step in (1, 2) for _ in "rw"]
    for array in arrays[::2]:
        array.flags.writeable = False
    flags = [array.flags.writeable for array in arrays]
    for there, back in each(lambda _: ([array.flags.writeable for array in arrays], arrays), 2, "units"):
        assert there == [array.flags.writeable for array in back] == flags


def inside(_):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}, current() is SERIAL


def test_units_get_one_blas_thread_and_no_workers_of_their_own(engine):
    for counts, serial in each(inside, 2, "units"):
        assert counts <= {1}
        assert serial


def test_the_blas_limit_can_be_set_by_one_thread_after_another():
    before = inside(0)[0]
    with ri.threads(1):
        list(each(inside, 1, "units"))
    with ri.threads(2):
        assert all(counts <= {1} for counts, _ in each(inside, 8, "units"))
    assert inside(0)[0] == before


def test_a_spooled_stream_gives_the_answers_of_a_loaded_one(engine, monkeypatch, tmp_path):
    stream = ri.stream(ri.models.chain(2100, 0.1), 1300, seed=5)
    expected = ri.correlations(stream, top=50)
    monkeypatch.setattr(rereadable, "LOAD_BYTES", 0)
    monkeypatch.setattr(spool, "FILE_BYTES", 1)
    monkeypatch.setenv("RAYISING_SPOOL", str(tmp_path))
    spooled = tiles.make_rereadable(stream)
    files = sorted(tmp_path.glob("*/*.bits"))
    assert len(files) == 3
    assert ri.correlations(spooled, top=50) == expected
    files[0].unlink()
    files[1].write_bytes(b"cut short")
    assert ri.correlations(spooled, top=50) == expected


def test_the_house_votes_are_dependent(engine, real_data):
    path = real_data / "house84" / "house-votes-84.data"
    votes = ri.read_samples(path, exclude=[0], missing="drop")
    assert ri.independence_test(votes, seed=0).conclusion == "dependent"
    cells = np.array([line.split(",")[1:] for line in path.read_text().split() if "?" not in line]) == "y"
    matrix = np.triu(np.corrcoef(cells.T), 1)
    strongest = ri.correlations(votes, top=1)["correlation"][0].as_py()
    assert strongest == pytest.approx(matrix.flat[abs(matrix).argmax()], abs=1e-12)
