import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

import rayising as ri
from rayising.api.data import as_source
from rayising.core.labels import match
from rayising.io.samples import cells

ONES = np.random.default_rng(0).integers(0, 2, (200, 5))
SPINS = 2 * ONES - 1
NAMES = tuple("abcde")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(cells, "_BATCH_CELLS", 400)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">i4", "u8", "f2", "f4", "g", "c8", "O", "U1", "S1"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_any_dtype(dtype, order):
    array = ONES.astype(dtype, order=order)
    assert np.array_equal(ri.as_samples(array).to_numpy(), SPINS)
    assert np.array_equal(ri.as_samples(array, exclude=2).to_numpy(), SPINS[:, [0, 1, 3, 4]])
    assert np.array_equal(ri.as_samples(array.T, transpose=True).to_numpy(), SPINS)


@pytest.mark.parametrize(
    "data",
    [
        [[1, None], [0, 1]],
        [["y", "?"], ["n", "y"]],
        np.array([[1, np.nan], [-1, 1]]),
        np.ma.masked_equal([[1, 9], [0, 1]], 9),
        np.ma.masked_equal([["y", "z"], ["n", "y"]], "z"),
        sp.coo_array(np.array([[1, np.nan], [0, 1]])),
        np.array([(True, np.nan), (False, 1)], [("a", "?"), ("b", "f8")]),
        {"a": [True, False], "b": [None, True]},
        pa.record_batch({"a": ["Yes", "No"], "b": [None, 1]}),
    ],
)
def test_missing_cells(data):
    assert ri.as_samples(data).to_numpy().tolist() == [[1, 0], [-1, 1]]


@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_array, sp.coo_array])
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_sparse(kind, dtype):
    assert ri.as_samples(kind(ONES.astype(dtype)), labels=NAMES) == ri.Samples.from_numpy(ONES, labels=NAMES)


def test_pandas_and_its_index(tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(ONES, columns=NAMES).astype({"a": bool, "b": "Int8", "c": "category", "d": str, "e": "f4"})
    expected = ri.Samples.from_numpy(ONES, labels=NAMES)
    for index in (frame.index, ONES[:, 0], pd.Index([f"p{i}" for i in range(200)], name="who")):
        assert ri.as_samples(frame.set_index(index)) == expected
        frame.set_index(index).to_parquet(tmp_path / "frame.parquet")
        assert ri.read_samples(tmp_path / "frame.parquet") == expected
    assert ri.as_samples(pd.DataFrame(ONES)).labels == (0, 1, 2, 3, 4)
    assert ri.as_samples(frame, strata=frame["d"]).info["strata_names"] == ["0", "1"]
    assert ri.as_samples(frame.T.astype(int), transpose=True) == expected
    refused = {"not a table": frame["a"], "repeated": frame[["a", "a"]], "mixes": pd.DataFrame({"a": [1, "y"]})}
    for message, bad in refused.items():
        with pytest.raises(ri.InputError, match=message):
            ri.as_samples(bad)


def test_polars():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(ONES, schema=NAMES).cast({"a": pl.Boolean, "b": pl.String, "c": pl.Decimal(3, 1)})
    frame = frame.with_columns(pl.col("d").cast(pl.String).cast(pl.Categorical))
    assert ri.as_samples(pl.concat([frame[:77], frame[77:]])) == ri.Samples.from_numpy(ONES, labels=NAMES)


def test_ordinary_parquet_and_npy(tmp_path):
    pq.write_table(pa.table({"id": np.arange(200)} | dict(zip(NAMES, ONES.T, strict=True))), tmp_path / "x", 70)
    assert np.array_equal(ri.read_samples(tmp_path / "x", exclude="id").to_numpy(), SPINS)
    np.save(tmp_path / "x.npy", SPINS.T)
    np.savez_compressed(tmp_path / "x.npz", SPINS.T)
    for name in ("x.npy", "x.npz"):
        assert np.array_equal(ri.read_samples(tmp_path / name, transpose=True).to_numpy(), SPINS)
    np.save(tmp_path / "objects.npy", ONES.astype(object))
    with pytest.raises(ri.InputError, match="Python objects"):
        ri.read_samples(tmp_path / "objects.npy")


def test_counts_and_strata_as_arrays():
    counts = np.arange(200) % 4 * np.where(np.arange(200) % 7, 1, 64)
    sites = np.array(["b", "a", "c", "a"] * 50)
    x = ri.as_samples(ONES, counts=counts, strata=sites)
    assert np.array_equal(x.to_numpy(), np.repeat(SPINS, counts, axis=0))
    assert np.array_equal(np.array(x.info["strata_names"])[x.strata], np.repeat(sites, counts))
    assert x.take(np.flatnonzero(x.strata)).info["strata_names"] == ["c"]
    assert "strata_names" not in x.replace(strata=None).info


def test_dimod_sample_sets():
    dimod = pytest.importorskip("dimod")
    reads = dimod.SampleSet.from_samples((ONES, list("edcba")), "BINARY", energy=0, sort_labels=False)
    single = ri.as_samples(reads)
    counted = ri.as_samples(reads.aggregate())
    assert (single.labels, single.rows, counted.rows) == (tuple("edcba"), "unknown", "independent")
    assert np.array_equal(single.to_numpy(), SPINS)
    assert sorted(counted.to_numpy().tolist()) == sorted(SPINS.tolist())


def test_sources_pass_through_and_take_options():
    x = ri.Samples.from_numpy(ONES, labels=NAMES)
    assert as_source(x) is x
    grouped = ri.as_samples(x, strata="a", exclude="e", rows="time-series")
    assert (grouped.labels, grouped.rows, grouped.info["strata_names"]) == (tuple("bcd"), "time-series", [-1, 1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (ri.IsingModel([[0]]), "not a model"),
        ("votes.csv", "read_samples"),
        (None, "not a NoneType"),
        ([], "no rows"),
        (np.zeros((0, 3)), "no rows"),
        (np.zeros((3, 0)), "no columns"),
        ([0, 1], "one row a sample"),
        ([[0, 1], [1]], "differ in length"),
        (ONES + 1, "coded 1/2"),
        (ONES / 2, "0.5 on row"),
        (np.array([[1, 0], [-1, 1]]), "mix the codings"),
        ({"a": [[1], [0]]}, "not single values"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(ri.InputError, match=message):
        as_source(data)


def test_numbered_labels_match_unlabelled_spins_by_number():
    assert match(range(3), ("2", "0", "1"), "we", "they").tolist() == [1, 2, 0]
    assert match((2, 0, 1), range(3), "we", "they").tolist() == [2, 0, 1]
    assert match((3, 1, 2), range(3), "we", "they").tolist() == [0, 1, 2]
