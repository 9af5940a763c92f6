import os

import numpy as np
import pytest
from pyarrow import fs

import rayising as ri
from rayising.engine.checkpoint import journal
from rayising.engine.run import add, each, fold
from rayising.engine.storage import Location

RAN = []
STOP_AT = {}


def noisy(index):
    if index == STOP_AT.get("unit"):
        raise KeyboardInterrupt
    RAN.append(index)
    return {"x": np.random.default_rng(index).normal(size=9) * 9.0 ** (index % 9)}


def summed():
    return fold(noisy, add, 333, "sum")["x"].tolist()


def listed():
    return [unit["x"].tolist() for unit in each(noisy, 333, "list", most=16)]


@pytest.fixture
def resumable(tmp_path, monkeypatch):
    """Run a loop under the journal, saving every batch, and return its result and the units that it ran."""
    monkeypatch.setattr(journal, "SAVE_SECONDS", 0)

    def run(loop, stop_at=None):
        RAN.clear()
        STOP_AT["unit"] = stop_at
        with ri.threads(1), journal.journaled(Location(fs.LocalFileSystem(), str(tmp_path))):
            return loop(), list(RAN)

    yield run
    STOP_AT.clear()


@pytest.mark.parametrize("loop", [summed, listed])
def test_a_loop_resumes_where_it_stopped(resumable, loop):
    expected = loop()
    for stop_at in (37, 300):
        with pytest.raises(KeyboardInterrupt):
            resumable(loop, stop_at)
    result, ran = resumable(loop)
    assert result == expected
    assert ran == list(range(ran[0], 333))
    assert ran[0] > 256
    assert resumable(loop) == (expected, [])


def test_a_fold_keeps_only_its_latest_state(resumable, tmp_path):
    resumable(summed)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("loop", [summed, listed])
def test_damage_anywhere_costs_work_but_never_changes_the_result(resumable, tmp_path, loop):
    expected, _ = resumable(loop)
    segment = min(tmp_path.iterdir())
    whole = segment.read_bytes()
    start = whole.index(b"\x80\x05")
    for damaged in (
        b"",
        whole[:-20],
        *(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (start, start + 150)),
    ):
        for other in tmp_path.iterdir():
            other.unlink()
        segment.write_bytes(damaged)
        assert resumable(loop) == (expected, list(range(333)))


def test_saved_work_serves_only_the_same_data(resumable):
    def total(data):
        return lambda: fold(lambda index: {"x": data[index]}, add, len(data), "sum")["x"]

    assert [resumable(total(np.full(8, value)))[0] for value in (1, 2, 1)] == [8, 16, 8]


def test_the_key_ignores_sharing_and_writeability():
    one = np.arange(5)
    other = np.arange(5)
    text = "ab"
    other.flags.writeable = False
    assert journal.content_key([one, one, text, text]) == journal.content_key([one, other, text, "".join("ab")])
    assert journal.content_key(one) != journal.content_key(one.view(float))


def test_only_data_is_loaded(resumable):
    def loop():
        return list(each(lambda index: RAN.append(index) or os.getcwd, 1, "functions"))

    resumable(loop)
    RAN.clear()
    assert resumable(loop) == ([os.getcwd], [0])
