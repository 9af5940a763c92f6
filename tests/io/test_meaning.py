"""What a table means: each column's coding, which rows are samples, and what a question's advice leads to."""

import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import rayising as ri
from rayising.core.labels import match
from rayising.data import constants
from rayising.studies.runner import run_job

RNG = np.random.default_rng(0)
TICKS = RNG.random((60, 2)) < 0.4
OWNS = RNG.choice([-1, 0, 1], 60, p=[0.45, 0.1, 0.45])
SURVEY = pd.DataFrame(
    {
        "owns": np.array(["No", None, "Yes"])[OWNS + 1],
        "pet_cat": np.where(TICKS[:, 0], 1, np.nan),
        "pet_dog": np.where(TICKS[:, 1], 1, np.nan),
    }
)
SURVEY_SPINS = np.column_stack([OWNS, 2 * TICKS - 1])


def spins(samples):
    return samples.to_numpy().tolist()


def advice(error):
    """The options that a message spells out for Python, each as keywords."""
    return [
        eval(f"dict({typed})")
        for typed in re.findall(r"\w+=(?:\{.*?\}\}|\{.*?\}|'.*?'|\d+|True|False)", str(error.value))
    ]


@pytest.mark.parametrize("source", ["frame", "array", "blank", "NA", "transposed", "long", "parquet"])
def test_tick_boxes_beside_an_item_are_asked_about_and_the_advice_reads_them(source, saved, tmp_path):
    options = {}
    read = ri.read_samples
    if source in ("frame", "array"):
        read = ri.as_samples
        data = SURVEY if source == "frame" else SURVEY.assign(owns=np.where(OWNS, OWNS > 0, np.nan)).to_numpy()
    elif source == "transposed":
        data = saved(SURVEY.add_prefix("p", axis=0).T.to_csv())
        options = {"transpose": True}
    elif source == "long":
        data = saved(SURVEY.reset_index().melt("index").to_csv(index=False))
        options = {"long": "index,variable,value"}
    elif source == "parquet":
        SURVEY.to_parquet(data := tmp_path / "x.parquet")
    else:
        data = saved(SURVEY.to_csv(na_rep="" if source == "blank" else "NA"))
    with pytest.raises(ri.InputError, match="as in a tick box") as asked:
        read(data, **options)
    as_no, as_missing = advice(asked)
    assert np.array_equal(read(data, **options, **as_no).to_numpy(), SURVEY_SPINS)
    assert np.array_equal(read(data, **options, **as_missing).to_numpy()[:, 1:], TICKS)


def test_a_unanimous_item_with_ordinary_nonresponse_is_read_and_named():
    cells = np.column_stack([RNG.integers(0, 2, (200, 2)), np.ones(200), np.zeros(200)])
    cells[:4, 0] = cells[10:15, 2] = np.nan
    result = ri.independence_test(ri.as_samples(cells, labels="abcd", rows="independent"), seed=0)
    assert "Constant columns, which can show no dependence: 'c', 'd'." in result.notes
    marked = np.ma.masked_invalid(SURVEY[["pet_cat", "pet_dog"]].to_numpy())
    assert np.array_equal(ri.as_samples(marked).to_numpy(), TICKS)


def test_constant_spins_of_a_stored_file_are_sought_within_a_budget(tmp_path, monkeypatch):
    cells = RNG.random((3000, 4)) < 0.5
    cells[:, 1] = cells[:, 3] = False
    cells[-1, 3] = True
    ri.write_samples(cells, path := tmp_path / "x.parquet")
    assert constants.constant_notes(ri.open_samples(path)) == ["Constant columns, which can show no dependence: 1."]
    monkeypatch.setattr(constants, "_MOST_CELLS", 9000)
    assert constants.constant_notes(ri.open_samples(path)) == ["Constant columns in the first 2,048 rows: 1, 3."]


SCALES = "mood1,mood2,smokes,brand\n0,3,1,\n2,1,2,Acme\n9,2,2,Best\n1,0,1,NA\n"
SCALE_SPINS = [[-1, 1, 1, -1], [1, -1, -1, 1], [0, 1, -1, 1], [-1, -1, 1, 0]]


def test_own_codings_are_alike_in_python_a_command_and_a_job(saved, cli, tmp_path):
    path = saved(SCALES + SCALES.split("\n", 1)[1] * 5)
    coding = {"mood*": {"yes": ">=2"}, "smokes": {"yes": 1, "no": 2}, "brand": {"yes": "*", "no": ""}}
    samples = ri.read_samples(path, coding=coding, na=9, where={"smokes": "1-2"}, columns=":")
    assert spins(samples)[:4] == SCALE_SPINS
    expected = ri.correlations(samples)["correlation"].to_pylist()
    typed = (
        "--coding mood* yes >=2 --coding smokes yes 1 --coding smokes no 2 --coding brand yes * --coding brand no ''"
    )
    typed += " --na 9 --where smokes 1-2 --columns :"
    assert cli("correlations", path, *shlex.split(typed), "-o", tmp_path / "r.csv", "--workers", 1)[0] == 0
    assert pd.read_csv(tmp_path / "r.csv")["correlation"].tolist() == pytest.approx(expected)
    job = """
        [data]
        path = "data.csv"
        options.na = 9
        options.columns = ":"
        options.where = { smokes = "1-2" }
        options.coding = { "mood*" = { yes = ">=2" }, smokes = { yes = 1, no = 2 }, brand = { yes = "*", no = "" } }
        [[tests]]
        test = "correlations"
    """
    run = run_job(saved(job, "job.toml"), ri.threads(1), lambda _: None, output=str(tmp_path / "run"))
    assert run.pairs["correlation"].to_pylist() == pytest.approx(expected)


@pytest.mark.parametrize("holder", [np.asarray, pd.DataFrame, lambda cells: cells.astype(object)])
def test_cut_offs_equal_numpys_comparisons(holder):
    cells = RNG.normal(size=(300, 3)).round(2)
    cells[RNG.random(cells.shape) < 0.1] = np.nan
    cells[5] = -99
    expected = np.where(np.isnan(cells) | (cells == -99) | (cells > 2), 0, np.where(cells >= 0.25, 1, -1))
    for options in ({"yes": ">=0.25"}, {"no": "<0.25"}, {"yes": ">= 0.25", "no": "<0.25"}):
        assert np.array_equal(ri.as_samples(holder(cells), na=[-99, ">2"], **options).to_numpy(), expected)


def test_a_cut_off_asks_before_it_reads_a_non_answer(saved):
    path = saved(SCALES)
    with pytest.raises(ri.InputError, match="would read 9 as answers") as asked:
        ri.read_samples(path, columns="MOOD*", yes=">=2")
    first_column = [ri.read_samples(path, columns="mood*", yes=">=2", **way).to_numpy()[2, 0] for way in advice(asked)]
    assert first_column == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "sleep*"}, "fits no column"),
        ({"columns": "mood*", "yes": ">=2", "no": "<=2"}, "overlap near 2"),
        ({"columns": "mood*", "yes": ">=2", "no": 0, "na": 9}, "1 on line"),
        ({"columns": "mood*", "coding": {"smokes": {"yes": 1}}}, "no such column is read as a spin"),
        ({"coding": {"smokes": "yes"}}, "coding must be like"),
        ({"coding": {"smokes": {"maybe": 1}}}, "must be one of 'yes'"),
        ({"where": {"smokes": 5}}, "None of the 4 rows"),
        ({"columns": "smokes", "yes": 1, "no": 2, "first_spin": "right"}, "not bit strings"),
    ],
)
def test_options_that_cannot_hold_are_refused(saved, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.read_samples(saved(SCALES), **options)


def test_any_other_value_does_not_leave_a_nucleotide_as_true():
    assert spins(ri.as_samples({"site": ["A", "T", "N", "A"]}, yes="A", no="*", na="N")) == [[1], [-1], [0], [1]]


def test_choosing_columns_does_not_drop_the_counts(saved):
    path = saved("a,b,energy,num_occurrences\n1,1,-2.5,40\n0,1,0.5,3\n")
    with pytest.raises(ri.InputError, match="how often each row was seen") as asked:
        ri.read_samples(path, columns="a,b")
    assert [len(ri.read_samples(path, columns="a,b", **way)) for way in advice(asked)] == [43, 2]
    patterns = pd.DataFrame(np.arange(64)[:, None] >> np.arange(6) & 1).add_prefix("q").assign(seen=range(64))
    with pytest.raises(ri.InputError, match=r"frequency table.*'seen'"):
        ri.as_samples(patterns, columns="q*")
    assert len(ri.as_samples(pd.concat([patterns, patterns]), columns="q*")) == 128


BELOW = "r1,1,0\nr2,0,0\nr3,1,1\n"


@pytest.mark.parametrize(
    ("top", "options"),
    [
        ('who,a,b\nRespondent,Tea?,Milk?\n"{""ImportId"":""x""}","{""ImportId"":""y""}","{""ImportId"":""z""}"\n', {}),
        ("who,a,b\nRespondent,Tea?,Milk?\n", {}),
        ("who,a,b\nRespondent,Tea?,Milk?\n", {"yes": "*"}),
        ("who,a,b\n,Response,Response\n", {"no": ",0", "yes": 1}),
        (",a,b\n,hot,cold\nwho,,\n", {}),
        ("who,a,b\npoints,1,1\n", {"header_rows": 2}),
    ],
)
def test_further_header_rows_are_no_respondents(saved, top, options):
    samples = ri.read_samples(saved(top + BELOW), columns="a,b", **options)
    assert (samples.labels, spins(samples)) == (("a", "b"), [[1, -1], [-1, -1], [1, 1]])


def test_skipping_the_labels_leads_to_header_rows(saved):
    with pytest.raises(ri.InputError, match="header_rows=2 in place of skip="):
        ri.read_samples(saved("who,a,b\nRespondent,Tea?,Milk?\n" + BELOW), columns="a,b", skip=1)


def test_a_row_that_could_be_header_or_respondent_is_asked_about(saved):
    path = saved("age,a,b\nyears,,\n31,1,0\n45,0,1\n")
    with pytest.raises(ri.InputError, match="Line 2 could belong to the header") as asked:
        ri.read_samples(path, exclude="age")
    assert [len(ri.read_samples(path, exclude="age", **way)) for way in advice(asked)] == [2, 3]
    options = "id,drink,food\n,Tea,Rice\n" + "".join(f"{at},Tea,\n{at}0,,Rice\n" for at in range(1, 4))
    with pytest.raises(ri.InputError, match="Line 2 could belong to the header"):
        ri.read_samples(saved(options), exclude="id", yes="*", no="")
    events = saved("cart,item\nc0,saffron\n" + "c1,rice\nc1,tea\nc2,rice\n" * 3)
    assert ri.read_samples(events, long="cart,item", all_samples=3).shape == (3, 3)


@pytest.mark.parametrize("ticked", ["1", "Tea"])
def test_titles_and_blank_rows_are_no_samples_even_if_blank_means_no(saved, ticked):
    rows = [f"p{at},{ticked * (at % 2)},{ticked * (at % 3 == 1)}," for at in range(6)]
    text = "\n".join(["Drinks,,,", ",,,", "who,a,b,", *rows[:3], ",,,", *rows[3:], ",,,"])
    samples = ri.read_samples(saved(text), exclude="who", yes="*", no="")
    assert spins(samples) == [[-1, -1], [1, 1], [-1, -1], [1, -1], [-1, 1], [1, -1]]
    assert len(ri.read_samples(saved("p0,,\np1,1,\np2,1,1\n"), exclude=0, no="")) == 3


def test_a_cut_off_does_not_read_a_row_of_totals(saved):
    with pytest.raises(ri.InputError, match="'Total' on line 4 is not a sample"):
        ri.read_samples(saved("who,a,b\nx,0,3\ny,2,1\nTotal,2,4\n"), exclude="who", yes=">1")


ARMS = "arm,a,b\n1,1,0\n,oops,0\n2,0,1\n-9,1,1\n2,?,1\n"


def test_rows_can_be_left_out_before_their_cells_are_judged(saved):
    path = saved(ARMS)
    kept = [[1, -1], [-1, 1], [0, 1]]
    for wanted in ("1,2", ">0", "!=-9"):
        samples = ri.read_samples(path, where={"arm": wanted})
        assert (spins(samples), samples.info["notes"][0]) == (
            kept,
            "2 of 5 rows were dropped for their value in 'arm'.",
        )
    with pytest.raises(ri.InputError, match="line 3 has blank") as asked:
        ri.read_samples(path, strata="arm")
    assert ri.read_samples(path, strata="arm", **advice(asked)[0]).info["strata_names"] == [-9, 1, 2]
    assert len(ri.read_samples(path, strata="arm", missing="drop")) == 3
    assert ri.read_samples(path, where={"arm": "1,2"}, subjects=np.arange(5)).subjects.tolist() == [0, 2, 4]
    assert len(ri.as_samples(np.eye(3), strata=np.array([1, np.nan, 2]), missing="drop")) == 2


def test_where_keeps_covariates_in_step_and_takes_any_frame(saved):
    from rayising.io.samples.covariates import with_covariates

    path = saved("arm,age,a\n1,30,1\n-9,40,0\n2,50,0\n")
    _, ages = with_covariates(ri.read_samples, path, {"where": {"arm": ">0"}}, ["age"])
    assert ages["age"].to_pylist() == [30, 50]
    frame = pa.table({"site": pa.array(["x", "y", "x"], pa.string_view()), "a": [1, 0, 0]})
    assert spins(ri.as_samples(frame, where={"site": "x"})) == [[1], [-1]]


def test_a_headerless_files_spins_keep_their_column_numbers_and_still_match_by_position(saved):
    path = saved("p,1,0,1\nq,0,0,1\nr,1,1,0\n")
    samples = ri.read_samples(path, exclude=0)
    assert samples.labels == (1, 2, 3)
    assert match(samples.labels, ("x", "y", "z"), "we", "they").tolist() == [0, 1, 2]
    assert match(range(3), ri.read_samples(path, columns="3,2,1").labels, "we", "they").tolist() == [0, 1, 2]
    assert match(samples.labels, (3, 1, 2), "we", "they").tolist() == [1, 2, 0]
    assert ri.as_samples(np.eye(3), exclude=0).labels == range(2)


def test_annotations_of_a_transposed_table(saved):
    text = "Gene,Annotation,Size,s1,s2,s3\ng1,pump,30,x_1,,x_3\ng2,porin,41,,y_2,y_3\n"
    options = {"transpose": True, "yes": "*", "no": ""}
    with pytest.raises(ri.InputError, match="'Annotation' are not samples"):
        ri.read_samples(saved(text), **options)
    assert spins(ri.read_samples(saved(text), exclude="Annotation:Size", **options)) == [[1, -1], [-1, 1], [1, 1]]
    assert ri.read_samples(saved(text), exclude="Annotation,g1,Size", **options).labels == ("g2",)
    genes = ri.read_samples(saved("Gene\ts1\ts2\ts3\ng1\t1\t0\t1\ng2\t0\t1\t1\n", "genes.Rtab"))
    assert (genes.labels, genes.shape) == (("g1", "g2"), (3, 2))


def test_one_message_holds_all_that_is_open_and_inspect_shows_the_reading(saved, cli):
    path = saved("SEQN,q1,q2,q3\n101,0,3,0\n102,1,7,0\n103,2,,0\n104,3,0,0\n")
    with pytest.raises(ri.InputError, match=r"(?s)2 things.*exclude='SEQN'.*yes='>=1' and na='7'"):
        ri.read_samples(path)
    status, out, _ = cli("inspect", path)
    supposed = re.search(r"Supposing (.*):", out)[1]
    assert (status, supposed) == (2, "--exclude SEQN --yes '>=1' --na 7")
    status, out, _ = cli("inspect", path, *shlex.split(supposed))
    assert status == 0
    assert "4 rows of 3 spins" in out
    assert re.search(r"q2 +1 +1 +2 +3 = \+1; 0 = -1; 7, blank = missing\nq3 +0 +4 +0 +CONSTANT", out)


@pytest.mark.parametrize("command", ["inspect", "correlations", "associations", "network", "fit", "test independence"])
def test_control_codes_in_labels_do_not_reach_the_terminal(saved, cli, command):
    rows = "".join(f"{at % 2},{at % 2 if at % 9 else 1 - at % 2}\n" for at in RNG.permutation(90))
    path = saved("a\x1b]0;title\x07,b\x9b2J\n" + rows)
    status, out, err = cli(*command.split(), path, "--rows", "independent")
    assert status == 0, err
    assert r"a\x1b]0;title\x07" in out
    assert not re.search("[\x07\x1b\x9b]", out + err)
    assert ri.read_samples(path).labels[1] == "b\x9b2J"


def test_a_line_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr("rayising.io.text.streams.LONGEST_LINE", 1000)
    path = saved("0," * 600)
    for read in (ri.read_samples, ri.read_model, lambda path: ri.read_samples(path, skip=1)):
        with pytest.raises(ri.InputError, match="past the limit of 1,000 characters"):
            read(path)
