"""Reading and storing whose rows they are."""

import re
import shlex

import numpy as np
import pytest

import rayising as ri
from rayising.cli.two_sample import on_two_groups
from rayising.io.samples import sample_file

VISITS = "pid,time,a,b\nx,1,0,1\ny,1,1,1\n7,1,0,0\n7,2,1,0\nx,2,1,1\ny,2,0,0\n"
LONG = "visit,pid,item,answer\n1,x,a,0\n1,x,b,1\n2,y,a,1\n2,y,b,1\n3,x,a,1\n3,x,b,0\n"


def pattern(samples):
    """The subjects, numbered as they first appear."""
    seen = {}
    return [seen.setdefault(subject, len(seen)) for subject in samples.subjects.tolist()]


def test_a_column_an_array_and_a_list_give_the_same_subjects(saved):
    read = ri.read_samples(saved(VISITS), subjects="pid", exclude="time")
    ids = ["x", "y", "7", "7", "x", "y"]
    assert (read.labels, pattern(read), read.subjects[2]) == (("a", "b"), [0, 1, 2, 2, 0, 1], 7)
    for given in (ids, np.array(ids)):
        assert ri.as_samples(read.to_numpy(), labels="ab", subjects=given) == read


@pytest.mark.parametrize("ids", [range(5), [0, 1, 2, 3, 4]])
def test_ids_that_do_not_repeat_are_not_taken_for_columns(ids):
    samples = ri.as_samples(np.eye(5, 8), subjects=ids)
    assert (samples.n_spins, samples.subjects.tolist()) == (8, [0, 1, 2, 3, 4])


def test_several_columns_name_a_subject_alike_in_every_table(saved):
    text = ri.read_samples(saved("site,id,a\nN,1,0\nS,1,1\nN,2,1\nN,1,1\n"), subjects="site,id")
    frame = ri.as_samples({"site": ["S", "N"], "id": [1.0, 2.0], "a": [0, 1]}, subjects=["site", "id"])
    assert pattern(text) == [0, 1, 2, 0]
    assert frame.subjects.tolist() == text.subjects[1:3].tolist()


def test_counted_rows_keep_their_subjects(saved):
    samples = ri.read_samples(saved("id,n,a\n5,2,0\n6,0,1\n7,1,1\n5,1,1\n"), subjects="id", counts="n")
    assert samples.subjects.tolist() == [5, 5, 7, 5]


def test_a_spin_can_be_the_subject(saved):
    samples = ri.read_samples(saved(",r1,r2,r3\nwho,0,1,0\na,1,1,0\n"), transpose=True, subjects="who")
    assert (samples.labels, pattern(samples)) == (("a",), [0, 1, 0])


def test_a_long_table_has_a_subject_for_each_sample(saved):
    assert pattern(ri.read_samples(saved(LONG), long="visit,item,answer", subjects="pid")) == [0, 1, 0]
    with pytest.raises(ri.InputError, match="Sample 1 has more than one subject"):
        ri.read_samples(saved(LONG.replace("1,x,b", "1,y,b")), long="visit,item,answer", subjects="pid")


def test_a_subject_of_a_long_table_has_a_row_in_each_stratum(saved):
    samples = ri.read_samples(saved(LONG), long="pid,item,answer", subjects="pid", strata="visit")
    assert (pattern(samples), samples.strata.tolist()) == ([0, 0, 1], [0, 2, 1])
    assert samples.to_numpy().tolist() == [[-1, 1], [1, -1], [1, 1]]


def test_two_groups_keep_matching_ids(saved):
    groups = []

    def test(first, second):
        groups.extend([first, second])
        return ri.independence_test(np.eye(8))

    on_two_groups(test, str(saved(VISITS)), {"subjects": ["pid"]}, None, "time", None)
    assert groups[0].subjects.tolist() == groups[1].subjects[[1, 2, 0]].tolist()


@pytest.mark.parametrize(
    ("cell", "message"),
    [("NA", "line 6 has 'NA'"), ("", "line 6 has blank"), ("X", "both 'x' and 'X'"), ("07", "both '7' and '07'")],
)
def test_a_missing_or_misspelled_id_is_refused(saved, cell, message):
    with pytest.raises(ri.InputError, match=message):
        ri.read_samples(saved(VISITS.replace("x,2", f"{cell},2")), subjects="pid", exclude="time")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (VISITS, {"exclude": "pid,time"}),
        (VISITS, {"columns": "a,b"}),
        (VISITS.replace("pid", "Participant ID"), {"exclude": 0, "strata": "time"}),
        (LONG, {"long": "visit,item,answer"}),
    ],
)
def test_a_left_out_id_that_repeats_is_asked_about_and_both_answers_can_be_typed(saved, cli, text, options):
    path = saved(text)
    with pytest.raises(ri.InputError, match="named like an id") as asked:
        ri.read_samples(path, **options)
    answers = [
        ri.read_samples(path, **options, **dict([hint])) for hint in re.findall(r"(\w+)='(.*?)'", str(asked.value))
    ]
    assert [(answer.subjects is None, answer.rows) for answer in answers] == [(False, "unknown"), (True, "independent")]

    command = ["correlations", path, *(part for name, value in options.items() for part in (f"--{name}", str(value)))]
    hints = re.findall(r"give (--.*?)\.", cli(*command)[2])
    assert [cli(*command, *shlex.split(hint))[0] for hint in hints] == [0, 0]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,a\n1,0\n2,1\nNA,1\nNA,0\n", {"exclude": "id"}),
        ("subject,a\nS1,0\nS1,1\n", {"exclude": "subject"}),
        ("family,a\ny,0\nn,1\ny,1\n", {"exclude": "family"}),
        ("subject,day,a\nS1,1,0\nS1,1,1\nS2,2,1\nS2,3,1\n", {"exclude": "subject", "strata": "day"}),
        ("visit,id,item,answer\n1,5,a,0\n1,6,b,1\n2,5,a,1\n2,6,b,1\n", {"long": "visit,item,answer"}),
        ("visit,id,item,answer\n1,5,a,0\n1,5,b,1\n2,6,a,1\n2,6,b,1\n", {"long": "visit,item,answer"}),
    ],
)
def test_an_id_that_leaves_no_doubt_is_not_asked_about(saved, text, options):
    assert ri.read_samples(saved(text), **options).subjects is None


def test_plink_families(tmp_path):
    bed_reader = pytest.importorskip("bed_reader")
    people = {"fid": ["A", "0", "A", "0"], "iid": ["1", "2", "3", "4"]}
    bed_reader.to_bed(path := tmp_path / "x.bed", np.eye(4), properties=people)
    with pytest.raises(ri.InputError, match="subjects='family'"):
        ri.read_samples(path, genotypes="dominant")
    assert pattern(ri.read_samples(path, genotypes="dominant", subjects="family")) == [0, 1, 0, 2]
    assert ri.read_samples(path, genotypes="dominant", subjects="individual").subjects.tolist() == [1, 2, 3, 4]


def test_subjects_are_stored_in_parquet_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(sample_file, "PANEL", 2)
    monkeypatch.setattr(sample_file, "_BLOCK_BITS", 1024)
    rng = np.random.default_rng(0)
    samples = ri.as_samples(rng.random((1500, 5)) < 0.5, subjects=rng.integers(2**62, size=1500))
    path = tmp_path / "x.parquet"
    for written in (samples.replace(subjects=None), samples):
        ri.write_samples(written, path)
        assert ri.read_samples(path) == written
    with pytest.raises(ri.InputError, match="would lose the subjects"):
        ri.write_samples(ri.open_samples(path), tmp_path / "x.csv")
