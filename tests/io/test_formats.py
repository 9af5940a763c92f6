"""Each format, written by its own library, gives the samples that the same data give as CSV."""

import gzip
import json
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import rayising as ri
from tests.io.writers import ARRAY_WRITERS, FRAME_WRITERS, write_vcf

RNG = np.random.default_rng(2)
ONES = RNG.integers(0, 2, (128, 11))
SCORES = RNG.choice([0, 1, 2, 3, np.nan], (70, 3))
FRAME = pd.DataFrame(SCORES, columns=["Q1", "Q2", "Q3"]).assign(SITE=RNG.choice([4.0, 11.0], 70), NOTE="seen")


@pytest.mark.parametrize("name", FRAME_WRITERS)
def test_tables(name, tmp_path):
    FRAME.to_csv(tmp_path / "x.csv", index=False)
    FRAME_WRITERS[name](FRAME, path := tmp_path / name)
    options = {"columns": "Q*", "yes": ">=2", "strata": "SITE"}
    read = ri.read_samples(path, **options)
    assert read == ri.read_samples(tmp_path / "x.csv", **options)
    assert np.array_equal(read.to_numpy(), np.where(np.isnan(SCORES), 0, np.where(SCORES >= 2, 1, -1)))
    assert read.info["strata_names"] == [4, 11]
    (packed := tmp_path / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert ri.read_samples(packed, **options) == read


@pytest.mark.parametrize("name", ARRAY_WRITERS)
def test_matrices(name, tmp_path):
    np.savetxt(tmp_path / "x.csv", ONES, "%d", ",")
    write, options = ARRAY_WRITERS[name]
    write(ONES, path := tmp_path / name)
    for chosen in ({}, {"exclude": 1}):
        assert ri.read_samples(path, **options, **chosen) == ri.read_samples(tmp_path / "x.csv", **chosen)


@pytest.mark.parametrize("name", sorted({*FRAME_WRITERS, *ARRAY_WRITERS} - {"x.hits", "x.dets"}))
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    """Stim's text has nothing that would show it."""
    path = tmp_path / name
    options = {"columns": "Q*", "yes": ">=2"}
    if name in FRAME_WRITERS:
        FRAME_WRITERS[name](FRAME, path)
    else:
        write, options = ARRAY_WRITERS[name]
        write(ONES, path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 4 // 5 // 2 * 2 + 1])
    with pytest.raises(ri.InputError, match=name):
        ri.read_samples(path, **options)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("x.sav", "pyreadstat", "stats"), ("x.xlsx", "python_calamine", "excel"), ("x.rds", "rdata", "r")],
)
def test_a_missing_library_is_named_with_its_extra(saved, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ri.InputError, match=rf"rayising\[{extra}\]"):
        ri.read_samples(saved("content", name))


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_outrank_their_numbers(tmp_path, kind):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{kind}")
    frame = pd.DataFrame({"a": [1, 2, 2, 8], "b": [0, 1, 0, 1], "c": [0, 1, 1, 0]})
    labels = {"a": {1: "Yes", 2: "No", 8: "Unsure"}, "b": {0: "yes", 1: "no"}, "c": {0: "Not picked", 1: "Yes"}}
    write(frame, path := tmp_path / f"x.{kind}", variable_value_labels=labels)
    with pytest.raises(ri.InputError, match=r"8 \('Unsure'\)"):
        ri.read_samples(path)
    for marker in (8, "unsure"):
        assert ri.read_samples(path, na=marker).to_numpy().tolist() == [
            [1, 1, -1],
            [-1, -1, 1],
            [-1, 1, 1],
            [0, -1, -1],
        ]
    assert len(ri.read_samples(path, where={"a": "No"})) == 2


def test_declared_missing_values_are_not_blanks(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    pyreadstat.write_sav(pd.DataFrame({"a": [1, np.nan, 9]}), tmp_path / "x.sav", missing_ranges={"a": [9]})
    frame = pd.DataFrame({"a": np.array([1.0, np.nan, "r"], object)})
    pyreadstat.write_dta(frame, tmp_path / "x.dta", missing_user_values={"a": ["r"]})
    for name in ("x.sav", "x.dta"):
        assert ri.read_samples(tmp_path / name, no="").to_numpy().tolist() == [[1], [-1], [0]]


def test_a_workbook_with_a_title_two_sheets_and_an_error(tmp_path):
    with pytest.importorskip("xlsxwriter").Workbook(path := tmp_path / "x.xlsx") as book:
        wave = book.add_worksheet("wave")
        wave.write("B1", "First wave")
        for at, row in enumerate([["a", "b"], [1, "no"], [], [0, "yes"], ["1", "#N/A"]]):
            wave.write_row(2 + at, 1, row)
        book.add_worksheet("empty")
        broken = book.add_worksheet("broken")
        broken.write_column(0, 0, ["a", 1, 0])
        broken.write_formula("A4", "=1/0", None, "#DIV/0!")
    with pytest.raises(ri.InputError, match="more than one sheet: 'wave', 'broken'"):
        ri.read_samples(path)
    read = ri.read_samples(path, table="wave")
    assert (read.labels, read.to_numpy().tolist()) == (("a", "b"), [[1, -1], [-1, 1], [1, 0]])
    with pytest.raises(ri.InputError, match="'#DIV/0!' on row 4"):
        ri.read_samples(path, table="broken")


def test_matlabs_wide_matrices_and_trials(tmp_path):
    trials = RNG.integers(0, 2, (3, 4, 5))
    scipy.io.savemat(path := tmp_path / "x.mat", {"raster": ONES.T, "trials": trials, "rate": 0.5, "name": "cell"})
    with pytest.raises(ri.InputError, match=r"(?s)'raster', 'trials'.*11 rows and 128 columns"):
        ri.read_samples(path)
    assert ri.read_samples(path, table="raster", transpose=True) == ri.as_samples(ONES)
    assert ri.read_samples(path, table="raster", transpose=False).shape == (11, 128)
    read = ri.read_samples(path, table="trials", axes="subject,spin,sample")
    assert np.array_equal(read.to_numpy() > 0, np.concatenate([trial.T for trial in trials]))
    assert read.subjects.tolist() == [0] * 5 + [1] * 5 + [2] * 5


@pytest.mark.parametrize("options", [{}, {"transpose": True}, {"no": ">1", "yes": "<=1"}, {"yes": ">=2"}])
def test_sparse_entries_go_straight_to_the_bits_of_the_dense_matrix(options):
    values = RNG.choice([0, 1, np.nan] if "yes" not in options else [0, 1, 2, 3], 300)
    places = divmod(RNG.choice(1100 * 9, 300, replace=False), 9)
    halves = np.tile(values / 2, 2), tuple(np.tile(axis, 2) for axis in places)
    for matrix in (sp.coo_array((values, places), (1100, 9)), sp.coo_array(halves, (1100, 9))):
        for kind in (sp.coo_array, sp.csc_matrix, sp.csr_array):
            assert ri.as_samples(kind(matrix), **options) == ri.as_samples(matrix.toarray(), **options)


def test_counts_of_bit_strings_in_every_form(saved):
    counts = {"0 01": 2, "1 10": 1, "0 00": 1}
    rows = np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0], [0, 0, 0]])
    lines = "".join(f"{bits},{times}\n" for bits, times in counts.items())
    readers = [
        lambda **options: ri.as_samples(counts, **options),
        lambda **options: ri.read_samples(saved(json.dumps(counts), "x.json"), **options),
        lambda **options: ri.read_samples(saved("outcome,count\n" + lines), counts="count", **options),
        lambda **options: ri.read_samples(saved(lines), counts=1, **options),
        lambda **options: ri.read_samples(saved("0 01\n0 01\n1 10\n0 00\n"), separator="none", **options),
    ]
    for read in readers:
        assert (read().labels, (read().to_numpy() > 0).tolist()) == (range(3), rows.tolist())
        assert any("Spin 0 is the leftmost" in note for note in read().info["notes"])
        assert np.array_equal(read(first_spin="right").to_numpy() > 0, rows[:, ::-1])
    for content, message in (("0 01\n0 00\n", "separator='none'"), ("bits,count\n011,2\n10,1\n", "leading zeros")):
        with pytest.raises(ri.InputError, match=message):
            ri.read_samples(saved(content), **({"counts": "count"} if "count" in content else {}))


def test_objects_that_arrow_refuses():
    frame = pd.DataFrame(ONES[:, :3], columns=list("abc"))
    expected = ri.as_samples(frame)
    assert ri.as_samples(frame.astype(pd.SparseDtype(int, 0))) == expected
    assert ri.as_samples(frame.assign(note=[1, "x", {2}, object()] * 32), exclude="note") == expected
    assert ri.as_samples(pd.concat([frame, frame[["a", "a"]].add_prefix("x")], axis=1), columns="a:c") == expected
    assert ri.as_samples(frame.to_dict("records")) == expected
    assert ri.as_samples(pytest.importorskip("xarray").DataArray(frame)) == expected


def test_dimods_reads_as_json_and_as_samples(saved):
    dimod = pytest.importorskip("dimod")
    reads = dimod.SampleSet.from_samples((2 * ONES[:, :6] - 1, list("uvwxyz")), "SPIN", energy=0)
    assert ri.as_samples(reads.samples(sorted_by=None)) == ri.as_samples(reads, rows="independent")
    counted = reads.aggregate()
    assert ri.read_samples(saved(json.dumps(counted.to_serializable()), "x.json")) == ri.as_samples(counted)
    with pytest.raises(ri.InputError, match="aggregated"):
        ri.as_samples(counted.samples())


def test_vcf_calls(tmp_path):
    pytest.importorskip("cyvcf2")
    records = [("1", "rs1", "T", ["0/0", "0|1", "1/1", "./."]), ("1", ".", "T,G", ["1/2", "2|2", "0/.", "1"])]
    write_vcf(records, path := tmp_path / "x.vcf")
    with pytest.raises(ri.InputError, match="genotypes='dominant'"):
        ri.read_samples(path)
    dominant = ri.read_samples(path, genotypes="dominant")
    assert dominant.labels == ("rs1_T", "1:2_T", "1:2_G")
    assert dominant.to_numpy().T.tolist() == [[-1, 1, 1, 0], [1, -1, 0, 1], [1, 1, 0, -1]]
    recessive = ri.read_samples(path, genotypes="recessive")
    assert recessive.to_numpy().T.tolist() == [[-1, -1, 1, 0], [-1, -1, 0, 1], [-1, 1, 0, -1]]
    write_vcf([("chrX", f"v{at}", "T", list(map(str, column))) for at, column in enumerate(ONES.T)], path)
    with pytest.raises(ri.InputError, match="depend on sex"):
        ri.read_samples(path)
    assert np.array_equal(ri.read_samples(path, chromosomes="*").to_numpy() > 0, ONES)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ri.InputError, match="not a whole VCF"):
        ri.read_samples(path, chromosomes="*")


def test_plink_does_not_pool_the_sexes_on_x(tmp_path):
    male = np.arange(600) % 2 == 0
    calls = np.where(male[:, None], 2 * RNG.binomial(1, 0.45, (600, 8)), RNG.binomial(2, 0.45, (600, 8)))
    about = {"sex": np.where(male, 1, 2), "chromosome": ["X"] * 7 + ["3"], "pheno": ["-9", "1", "2"] * 200}
    pytest.importorskip("bed_reader").to_bed(path := tmp_path / "x.bed", calls.astype("i1"), properties=about)
    for chosen in ({}, {"chromosomes": "X"}):
        with pytest.raises(ri.InputError, match="7 variants are on X or Y"):
            ri.read_samples(path, genotypes="dominant", **chosen)

    def read(**options):
        return ri.read_samples(path, genotypes="dominant", rows="independent", **options)

    assert ri.independence_test(read(chromosomes="*"), seed=0).reject
    assert not ri.independence_test(read(strata="sex"), seed=0).reject
    assert np.array_equal(read(where={"sex": 2}).to_numpy() > 0, calls[~male] > 0)
    assert read(chromosomes="1-22", strata="phenotype", missing="drop").shape == (400, 1)


def test_plink_takes_repeated_ids_and_spaces(tmp_path):
    about = {"sid": ["rs1", "rs1", "rs2"], "fid": ["A", "B", "C"], "iid": ["1", "1", "2"]}
    pytest.importorskip("bed_reader").to_bed(path := tmp_path / "x.bed", np.eye(3), properties=about)
    bim = path.with_suffix(".bim")
    bim.write_text(bim.read_text().replace("\t", "  "))
    read = ri.read_samples(path, genotypes="dominant", subjects="individual")
    assert (read.labels, len(set(read.subjects))) == (("rs1_A1", "rs1#2_A1", "rs2_A1"), 3)
