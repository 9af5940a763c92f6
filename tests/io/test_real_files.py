"""Other people's files, against answers that were worked out without rayising."""

import json
import zipfile

import numpy as np
import pytest

import rayising as ri


def test_lsat_as_sorted_rows_and_as_counts(real_data):
    rows = ri.as_samples(pytest.importorskip("rdata").read_rda(real_data / "psych/LSAT.rda")["LSAT"])
    counted = ri.read_samples(real_data / "psych/bock.table.csv", columns="Q1:Q5", counts="Ob6")
    assert np.array_equal(rows.to_numpy(), counted.to_numpy())


def test_the_group_column_of_adhd_is_not_taken_for_an_item(real_data):
    frame = pytest.importorskip("rdata").read_rda(real_data / "psych/ADHD.rda")["ADHD"]
    with pytest.raises(ri.InputError, match="strata='group'"):
        ri.as_samples(frame)
    x = ri.as_samples(frame, strata="group")
    assert (x.shape, x.info["strata_names"]) == ((355, 18), [0, 1])


def test_dwave_reads(real_data):
    x = ri.read_samples(path := real_data / "annealer/dwave_samples.zip", counts=0)
    with zipfile.ZipFile(path) as archive:
        table = np.loadtxt(archive.open("dwave_samples.csv"), np.int16, delimiter=",")
    assert (x.shape, x.rows) == ((500_000, 62), "independent")
    assert np.array_equal(x.to_numpy(), np.repeat(table[:, 1:], table[:, 0], axis=0))


@pytest.mark.parametrize(
    ("options", "yes", "no"),
    [
        ({"genotypes": "dominant"}, "1,2", 0),
        ({"genotypes": "recessive"}, 2, "0,1"),
        ({"genotypes": "recessive", "allele": "A2"}, 0, "1,2"),
    ],
)
def test_lct_equals_plinks_own_output(real_data, options, yes, no):
    pytest.importorskip("bed_reader")
    x = ri.read_samples(real_data / "plink/LCT.bed", **options)
    header, *lines = (line.split()[6:] for line in (real_data / "plink/LCT.raw").read_text().splitlines())
    copies = np.array(lines)
    assert np.array_equal(x.to_numpy(), np.where(copies == "NA", 0, 2 * np.isin(copies, str(yes).split(",")) - 1))
    assert (x.labels == tuple(header)) == ("allele" not in options)
    raw = ri.read_samples(real_data / "plink/LCT.raw", exclude="FID:PHENOTYPE", yes=yes, no=no)
    assert np.array_equal(raw.to_numpy(), x.to_numpy())


def test_plink_asks_for_a_coding_and_for_its_companions(real_data, saved):
    pytest.importorskip("bed_reader")
    with pytest.raises(ri.InputError, match="genotypes="):
        ri.read_samples(real_data / "plink/LCT.bed")
    path = saved((real_data / "plink/LCT.bed").read_bytes()[:-200], "LCT.bed")
    with pytest.raises(ri.InputError, match=r"LCT\.bim: There is no such file"):
        ri.read_samples(path, genotypes="dominant")
    for name in ("LCT.bim", "LCT.fam"):
        saved((real_data / "plink" / name).read_bytes(), name)
    with pytest.raises(ri.InputError, match="damaged"):
        ri.read_samples(path, genotypes="dominant")


def test_house_votes(real_data):
    path = real_data / "house84/house-votes-84.data"
    assert (ri.read_samples(path, exclude=0).to_numpy() == 0).sum() == 392
    assert ri.read_samples(path, exclude=0, missing="drop").shape == (232, 16)


SENATE = "senate109/S109_votes.csv --long rollnumber,icpsr,cast_code --yes 1-3 --no 4-6 --na 7-9"


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        (f"{SENATE} --rows independent", (645, 102)),
        (f"{SENATE} --rows time-series", (645, 102)),
        ("house84/house-votes-84.data --exclude 0", (435, 16)),
        ("scotus/SCOTUS_n9_N895_Data.dat", (895, 9)),
    ],
)
def test_one_command(real_data, cli, line, shape):
    name, *options = line.split()
    status, out, err = cli("test", "independence", real_data / name, *options, "--json", "--seed", 0, "--workers", 1)
    assert status == 0, err
    result = json.loads(out)
    assert (result["n_samples"], result["n_spins"], result["reject"]) == (*shape, True)


def test_dropping_keeps_none_of_the_senates_votes(real_data, cli):
    name, *options = SENATE.split()
    status, _, err = cli("correlations", real_data / name, *options, "--missing", "drop")
    assert (status, "keeps 0 of 645" in err) == (2, True)


def test_the_courts_published_fit_gives_its_moments(real_data):
    folder = real_data / "scotus"
    x = ri.read_samples(folder / "SCOTUS_n9_N895_Data.dat").to_numpy().astype(float)
    options = {"convention": "exponent", "layout": "triangle", "fields": folder / "hi_ussc_unsorted.txt"}
    model = ri.read_model(folder / "Jij_ussc_unsorted.txt", **options)
    states = 2.0 * (np.arange(512)[:, None] >> np.arange(9) & 1) - 1
    weights = np.exp(-model.energy(states))
    assert np.log(weights.sum()) == pytest.approx(9.480467, abs=1e-6)
    np.testing.assert_allclose(states.T * weights @ states / weights.sum(), x.T @ x / 895, atol=1e-5)


def test_models(real_data):
    grid = ri.read_model(real_data / "models/Grids_12.uai")
    assert (ri.log_partition(grid) + grid.info["log_offset"]) / np.log(10) == pytest.approx(303.08596, abs=1e-5)
    graph = ri.read_model(real_data / "models/G11.txt", convention="energy", temperature=2)
    assert (graph.n_spins, graph.n_edges, graph.couplings[0, 792]) == (800, 1600, -0.5)
    torus = ri.read_model(
        real_data / "annealer/synthetic_input_adjacency.csv", convention="exponent", diagonal="fields", pairs="once"
    )
    assert (torus.n_edges, torus.couplings[0, 1], torus.fields[1]) == (18, -0.2, -0.4)
    dimod = pytest.importorskip("dimod")
    bqm = dimod.BinaryQuadraticModel.from_file((path := real_data / "models/5x5_v1.bqm").read_bytes())
    assert ri.to_dimod(ri.read_model(path, temperature=1)).change_vartype("BINARY").is_almost_equal(bqm, 12)
