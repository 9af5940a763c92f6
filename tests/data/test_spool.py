import gc
from pathlib import Path

import numpy as np
import pytest

import rayising as ri
from rayising.data import spool


@pytest.fixture(autouse=True)
def _small_files(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "FILE_BYTES", 1)
    monkeypatch.setenv("RAYISING_SPOOL", str(tmp_path))


@pytest.mark.parametrize("samples", [range(1601), range(448, 1088), range(1536, 1601)])
def test_blocks_are_those_of_the_source(samples):
    source = ri.Samples.from_numpy(np.random.default_rng(0).choice([0, 1, np.nan], (1601, 9)))
    np.testing.assert_equal(spool.spool(source).block(range(2, 7), samples), source.block(range(2, 7), samples))


def test_each_block_is_drawn_once_and_the_files_go_with_the_spool(monkeypatch, tmp_path):
    drawn, read = [], spool.read_range
    monkeypatch.setattr(spool, "read_range", lambda *place: drawn.append(place[2]) or read(*place))
    spooled = spool.spool(ri.stream(ri.models.chain(1500, 0.1), 2000, seed=0))
    assert ri.independence_test(spooled, method="localization", seed=0).reject
    assert sorted(drawn) == [0, 1, 2, 3]
    del spooled
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_stream_past_the_budget_is_refused():
    with pytest.raises(ri.InputError, match=r"budget of 256 GiB.*RAYISING_SPOOL_GIB"):
        ri.correlations(ri.stream(ri.models.empty(10**4), 10**9), top=1)


def test_a_worker_that_cannot_see_the_spool_says_so():
    spooled = spool.spool(ri.stream(ri.models.empty(5), 100))
    spooled.folder.delete_folder()
    with pytest.raises(ri.ClusterError, match="all nodes share"):
        spooled.store(0)


@pytest.mark.parametrize("by_rows", [False, True])
def test_a_flipped_bit_is_drawn_again(by_rows):
    source = ri.Samples.from_numpy(np.random.default_rng(0).choice([0, 1, np.nan], (100, 3)))
    spooled = spool.spool(source, by_rows=by_rows)
    file = Path(spooled.folder.path, "0.bits")
    whole = file.read_bytes()
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        np.testing.assert_equal(spooled.block(range(3), range(100)), source.block(range(3), range(100)))
