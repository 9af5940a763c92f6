"""Files that only the driver can see, and data that should travel once."""

import os
from pathlib import Path

import numpy as np
import pytest

import rayising as ri
from rayising.data.loading import load
from rayising.data.spool import spool
from rayising.engine.run import each
from rayising.engine.shipping import at_driver, shipped_by
from rayising.io.paths import locate
from rayising.io.samples import stored_cells


class OtherDisk:
    """A courier whose driver has its files in `there`, under the paths that this process has in `here`."""

    def __init__(self, here, there):
        self.find = lambda path: there / Path(path).relative_to(here)
        self.n_reads = 0

    def stamp(self, path):
        status = self.find(path).stat()
        return status.st_size, status.st_mtime_ns

    def read(self, path, span):
        self.n_reads += 1
        return self.find(path).read_bytes()[span.start : span.stop]

    def write(self, path, content):
        self.find(path).write_bytes(content)


@pytest.fixture
def disks(tmp_path):
    stored_cells._decoded.clear()
    (tmp_path / "here").mkdir()
    return tmp_path / "here", tmp_path / "there"


def noise(seed):
    return ri.Samples.from_numpy(np.random.default_rng(seed).random((2048, 8)) < 0.5)


@pytest.mark.parametrize("own_seed", [None, 0, 1], ids=["no copy", "an honest copy", "other data"])
def test_a_worker_uses_its_own_copy_only_if_it_has_the_content(disks, own_seed):
    here, there = disks
    ri.write_samples(noise(0), here / "x.parquet")
    source = ri.open_samples(here / "x.parquet")
    here.rename(there)
    if own_seed is not None:
        ri.write_samples(noise(own_seed), here / "x.parquet")
        os.utime(here / "x.parquet", ns=(0, (there / "x.parquet").stat().st_mtime_ns))
    with ri.threads(1), shipped_by(courier := OtherDisk(here, there)):
        assert load(source) == noise(0)
    assert (courier.n_reads == 0) == (own_seed == 0)


def test_a_file_without_a_seal_always_comes_from_the_driver(disks):
    here, there = disks
    (here / "x.parquet").write_bytes((Path(__file__).parents[1] / "released/1d7b2aa/subjects.parquet").read_bytes())
    expected = ri.read_samples(here / "x.parquet")
    source = ri.open_samples(here / "x.parquet")
    stored_cells._find.cache_clear()
    there.symlink_to(here)
    with ri.threads(1), shipped_by(courier := OtherDisk(here, there)):
        assert load(source) == expected
    assert courier.n_reads


def test_a_worker_that_cannot_see_the_spool_uses_the_drivers(disks, monkeypatch):
    here, there = disks
    monkeypatch.setenv("RAYISING_SPOOL", str(here))
    spooled = spool(noise(0))
    here.rename(there)
    (file,) = there.glob("*/0.bits")
    file.unlink()
    with ri.threads(1), shipped_by(courier := OtherDisk(here, there)):
        spooled.store(0)
        assert file.exists()
        assert load(spooled) == noise(0)
    assert courier.n_reads
    assert not here.exists()


def test_the_courier_carries_bytes_both_ways(on_ray, tmp_path):
    from rayising.engine.ray.courier import CHUNK_BYTES, RayCourier, start_courier

    content = np.random.default_rng(0).bytes(2 * CHUNK_BYTES + 99)
    file = locate(tmp_path / "file")
    with shipped_by(RayCourier(start_courier(2**23))):
        assert not at_driver(file).is_file()
        for version in (content[::-1], content):
            at_driver(file).write(version)
            with at_driver(file).open() as stream:
                assert (
                    stream.read_at(CHUNK_BYTES + 9, CHUNK_BYTES - 5) == version[CHUNK_BYTES - 5 : 2 * CHUNK_BYTES + 4]
                )
                assert stream.read_at(999, 2 * CHUNK_BYTES) == version[-99:]


def test_a_buffer_is_stored_once_for_all_loops_until_it_changes(on_ray, monkeypatch):
    from rayising.engine.ray.serialization import SharedBuffers
    from rayising.engine.workers import current

    data = np.zeros(10**5)
    with on_ray(1):
        monkeypatch.setattr(current().pool.actor_set, "buffers", buffers := SharedBuffers(2**23))
        for value, n_stored in ((1, 1), (1, 1), (2, 2)):
            data[-1] = value
            assert list(each(lambda _: data.sum(), 2, "units")) == [value, value]
            assert len(buffers.references.entries) == n_stored
