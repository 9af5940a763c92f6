import csv
import json
import os
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

import rayising as ri
from rayising.data.loading import load
from rayising.engine.storage import Location
from rayising.io import parquet
from rayising.io.samples import sample_file, stored_cells
from rayising.io.tables import write_table


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(sample_file, "PANEL", 4)
    monkeypatch.setattr(sample_file, "_BLOCK_BITS", 4096)
    stored_cells._decoded.clear()


@pytest.fixture
def x():
    rng = np.random.default_rng(0)
    cells = rng.choice([0, 1, np.nan], (2500, 10), p=[0.5, 0.49, 0.01])
    return ri.Samples.from_numpy(cells, labels="abcdefghij", rows="time-series", strata=rng.choice(["u", "v"], 2500))


@pytest.fixture
def path(tmp_path, x):
    ri.write_samples(x, tmp_path / "x.parquet")
    return tmp_path / "x.parquet"


def test_samples_come_back_whole(path, x):
    for place in (path, path.as_uri()):
        assert (back := ri.read_samples(place)) == x
        assert back.info == x.info
    options = {"exclude": "a:c", "missing": "drop", "rows": "independent"}
    assert ri.read_samples(path, **options) == ri.as_samples(x, **options)
    assert ri.open_samples(path, rows="independent").rows == "independent"
    with pytest.raises(ri.InputError, match="does not apply"):
        ri.read_samples(path, transpose=True)


def test_any_block_equals_the_one_in_memory(path, x):
    source = pickle.loads(pickle.dumps(ri.open_samples(path)))
    rng = np.random.default_rng(1)
    for _ in range(40):
        spins, words = (np.sort(rng.choice(size, 2, replace=False)).tolist() for size in (11, 41))
        at = range(*spins), range(64 * words[0], min(64 * words[1], 2500))
        assert all(map(np.array_equal, source.block(*at), x.block(*at)))


def test_an_unchanged_file_pickles_alike_so_that_a_run_can_resume(path):
    assert pickle.dumps(ri.open_samples(path)) == pickle.dumps(ri.open_samples(path))


def test_a_block_reads_only_its_row_groups(path, monkeypatch):
    groups = []
    read = pq.ParquetFile.read_row_group
    monkeypatch.setattr(
        pq.ParquetFile,
        "read_row_group",
        lambda self, i, *rest, **more: groups.append(i) or read(self, i, *rest, **more),
    )
    ri.open_samples(path).block(range(5, 7), range(1088, 1152))
    assert groups == [4]


def test_actors_read_the_file_and_draw_for_it(tmp_path, on_ray):
    model = ri.models.chain(6, coupling=0.2)
    x = ri.sample(model, 70_000, seed=3)
    with on_ray(2):
        ri.write_samples(ri.stream(model, 70_000, seed=3), tmp_path / "x.parquet")
        pairs = ri.correlations(ri.open_samples(tmp_path / "x.parquet"))
    assert pairs == ri.correlations(x)


def test_a_stream_is_written_as_it_would_be_sampled(tmp_path):
    model = ri.models.chain(6, coupling=0.2)
    with ri.threads(2):
        ri.write_samples(ri.stream(model, 3001, seed=3), tmp_path / "x.parquet")
    assert ri.read_samples(tmp_path / "x.parquet") == ri.sample(model, 3001, seed=3)


@pytest.mark.parametrize("remote", [False, True])
def test_a_failed_write_leaves_the_old_file(path, x, monkeypatch, remote):
    class Failing(ri.Samples):
        def block(self, spins, samples):
            if samples.start:
                raise KeyboardInterrupt
            return super().block(spins, samples)

    system = fs.SubTreeFileSystem(str(path.parent), fs.LocalFileSystem()) if remote else fs.LocalFileSystem()
    file = Location(system, path.name if remote else str(path), path.name)
    with pytest.raises(KeyboardInterrupt):
        sample_file.write(Failing(x.bits, 2500), file)
    assert (ri.read_samples(path), list(path.parent.iterdir())) == (x, [path])
    sample_file.write(x.take(range(9)), file)
    assert sample_file.open_file(file).n_samples == 9


def test_damage_is_refused_by_name(path):
    whole = path.read_bytes()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ri.InputError, match=r"x\.parquet: .*truncated"):
            ri.read_samples(path)
    stored_cells._decoded.clear()
    path.write_bytes(whole[:200] + bytes([whole[200] ^ 1]) + whole[201:])
    with pytest.raises(ri.InputError, match=r"x\.parquet: .*damaged"):
        ri.read_samples(path)


def test_a_newer_version_and_the_wrong_kind_are_refused(tmp_path, x, path, monkeypatch):
    with monkeypatch.context() as patch:
        writer = parquet.writer
        patch.setattr(parquet, "writer", lambda *arguments, **header: writer(*arguments, **header | {"version": 9}))
        ri.write_samples(x, tmp_path / "new.parquet")
        ri.write_model(ri.IsingModel([[0]]), tmp_path / "model.parquet")
    for read, name, message in [
        (ri.read_samples, "new", "version 9 of the samples format"),
        (ri.read_model, "model", "version 9 of the model format"),
        (ri.read_samples, "model", "holds a model, not samples"),
        (ri.read_model, "x", "holds samples, not a model"),
        (ri.read_samples, "absent", "no such file"),
    ]:
        with pytest.raises(ri.InputError, match=message):
            read(tmp_path / f"{name}.parquet")


def test_a_file_replaced_under_its_reader_is_noticed(path, x):
    source = ri.open_samples(path)
    ri.write_samples(x.take(range(100)), path)
    with pytest.raises(ri.InputError, match="has changed"):
        source.block(range(2), range(64))


def test_a_file_is_known_by_its_content(path, x):
    """An honest copy has another time. Other bits may have the same size and time."""
    x = ri.Samples.from_numpy(np.random.default_rng(0).random((2048, 8)) < 0.5)
    ri.write_samples(x, path)
    source = ri.open_samples(path)
    path.write_bytes(path.read_bytes())
    os.utime(path, ns=(1, 1))
    assert load(source) == x
    size = path.stat().st_size
    ri.write_samples(x.replace(bits=~x.bits), path)
    os.utime(path, ns=(1, 1))
    stored_cells._decoded.clear()
    assert path.stat().st_size == size
    with pytest.raises(ri.InputError, match="has changed"):
        load(source)


def test_a_header_past_arrows_default_limit_reads_back(path):
    labels = ["a" * 10**8, "b"]
    ri.write_model(ri.IsingModel(np.zeros((2, 2)), labels=labels), path)
    assert ri.read_model(path).labels == tuple(labels)


def test_formulas_stay_text_in_csv(tmp_path, x):
    labels = ["=1+1", "+a", "-b", "@c", "'=d", "'e", 'f,"g"', "h", "i", "j"]
    ri.write_samples(x := x.replace(labels=labels, strata=None, rows=None), path := tmp_path / "x.csv")
    assert ri.read_samples(path) == x
    assert next(csv.reader(path.read_text().splitlines()))[:5] == ["'=1+1", "'+a", "'-b", "'@c", "''=d"]
    write_table(pa.table({"=u": ["=1+1", None], "r": [-0.5, 1.0], "notes": [["a"], []]}), path)
    rows = list(csv.reader(path.read_text().splitlines()))
    assert rows == [["'=u", "r", "notes"], ["'=1+1", "-0.5", '["a"]'], ["", "1", "[]"]]


def test_the_correlations_command(cli, saved, tmp_path):
    data = saved("id;=a;b;c\n1;2;2;1\n2;1;1;1\n3;2;2;2\n4;1;1;2\n")
    reading = ("--exclude", "id", "--yes", "2", "--no", "1", "--header", "--workers", "1")
    status, out, err = cli("correlations", data, *reading, "--top", "1")
    assert (status, out.split()[3:], "2 = +1; 1 = -1" in err) == (0, ["=a", "b", "+1.000000"], True)
    assert cli("correlations", data, *reading, "-o", tmp_path / "pairs.parquet")[0] == 0
    assert pq.read_table(tmp_path / "pairs.parquet").num_rows == 3
    status, _, err = cli("correlations", data)
    assert (status, "--exclude id" in err) == (2, True)
    assert cli("correlations", data, *reading, "-o", tmp_path / "pairs.xlsx")[0] == 2


def test_the_header_is_the_documented_json(path):
    header = json.loads(pq.read_metadata(path).metadata[b"rayising"])
    assert (header["kind"], header["version"], header["block_spins"], header["block_samples"]) == (
        "samples",
        3,
        4,
        1024,
    )
