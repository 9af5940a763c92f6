import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest

import rayising as ri
from rayising.io.samples import concat
from rayising.io.text import table
from rayising.kernels.bits import tokens

CLEAN = "a,b,c\n1,0,1\n0,?,1\n0,0,0\n1,1,0\n"
SPINS = [[1, -1, 1], [-1, 0, 1], [-1, -1, -1], [1, 1, -1]]
BODY = CLEAN.removeprefix("a,b,c\n")


def numbered(template):
    return "".join(template.format(at, line) for at, line in enumerate(BODY.splitlines(), 1))


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": " " + CLEAN.replace(",", " \t ").replace("\n", " \n "),
    "padded": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "blank rows": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "title": "Votes of 1984\n\n" + CLEAN,
    "padded title": "Votes,,\n,,\n" + CLEAN,
    "title with a comma": "Votes, by member\nSecond session\n" + CLEAN,
    "comments": "# made by hand\n" + CLEAN + "# the end\n",
    "numpy header": "# " + CLEAN.replace(",", " "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "a,b,c\n" + BODY.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,")[:-1],
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "write.csv": '"","a","b","c"\n' + numbered('"{}",{}\n').replace("?", "NA"),
    "write.table": ('"a","b","c"\n' + numbered('"{}",{}\n')).replace(",", " "),
    "minus one": CLEAN.replace("0", "-1"),
    "signed": CLEAN.replace("0", "\N{MINUS SIGN}1").replace(",1", ",+1"),
    "words": CLEAN.replace("0", "No").replace("1", "YES").replace("?", "n/a"),
    "booleans": CLEAN.replace("0", "FALSE").replace("1", "True").replace("?", ""),
    "floats": CLEAN.replace("0", "0.0").replace("1", "1.000000000000000000e+00").replace("?", "nan"),
    "decimal commas": CLEAN.replace(",", ";").replace("0", "0,0").replace("1", "1,00"),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_table_in_many_forms(saved, form):
    x = ri.read_samples(saved(FORMS[form]))
    assert (x.labels, x.to_numpy().tolist()) == (("a", "b", "c"), SPINS)


@pytest.mark.parametrize(
    "content",
    [BODY, "Votes\n" + BODY, BODY.replace(",", ""), "Votes\n" + BODY.replace(",", ""), BODY.replace("\n", ",\n")],
)
def test_a_file_without_a_header_is_unlabelled(saved, content):
    x = ri.read_samples(saved(content))
    assert (x.labels, x.to_numpy().tolist()) == (range(3), SPINS)


@pytest.mark.parametrize(("header", "labels"), [("0,1,2", (0, 1, 2)), ("1,2,3", ("1", "2", "3")), ("x,y,n", None)])
def test_labels_that_look_like_values(saved, header, labels):
    assert ri.read_samples(saved(f"{header}\n{BODY}")).labels == (labels or ("x", "y", "n"))


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


PACKED = {
    "gz": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped("data.csv", "__MACOSX/._data.csv"),
}


@pytest.mark.parametrize("ending", PACKED)
def test_compressed_files(saved, ending):
    assert ri.read_samples(saved(PACKED[ending], f"data.{ending}")).to_numpy().tolist() == SPINS
    with pytest.raises(ri.InputError, match=r"cut\..*(?i:truncated|damaged)"):
        ri.read_samples(saved(PACKED[ending][:-9], f"cut.{ending}"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("a,b,c\n", {}, "no rows"),
        ("id,a\n7,1\n8,0\n", {}, r"Column 'id' holds 7, 8.*exclude='id'"),
        ("5,1,0\n1,0,0\n1,1,1\n", {"header": False}, "counts=0"),
        ("a,b,count\n1,0,1\n0,1,1\n", {}, "By its name, column 'count'.*counts='count'"),
        ("Group,a,b\n1,0,1\n0,1,1\n", {}, "strata='Group'"),
        ("a,b\n1,2\n2,1\n", {}, "coded 1/2"),
        ("a,b\n1,2\n0,1\n", {"yes": 2, "no": 1}, "0 on line 3"),
        ("a,b\n1,-1\n0,1\n", {}, "mix the codings"),
        ("a,b\n1,1\nyes,0\n0,1\n", {}, "Column 'a' mixes numbers with words"),
        ("a,b\n1,\n,1\n", {}, "If a blank cell means no"),
        ("0,1\n1,1\n0,0\n", {}, "could be labels or data"),
        ("1,0,7\n1,1,0\n0,0,1\n", {}, "could be labels or data"),
        ("a,a\n1,0\n", {}, "repeated"),
        ("a,,c\n1,0,1\n0,1,1\n", {}, "Column 1 has no label"),
        ("a,b\n" + BODY, {}, "Line 1 has 2 cells"),
        (CLEAN + "1,0\n", {}, "Line 6 has 2 cells"),
        (CLEAN + "\n1,0,1,1\n", {}, "Line 7 has 4 cells"),
        (CLEAN + '1,"0,1\n1,0,1\n', {}, "quotation mark on line 6"),
        ("101\n10\n111\n", {}, "Line 2 has 2 cells"),
        ("10\n101\n111\n", {}, "Line 2 has 3 cells"),
        (CLEAN.encode("utf-16"), {}, "encoding="),
        (CLEAN.encode("utf-16-le"), {}, "encoding="),
        (zipped("a.csv", "b.csv"), {}, "holds 2 files"),
        (CLEAN, {"exclude": "aa"}, "Did you mean 'a'"),
        ("#DIV/0!,0,1\n" + BODY, {"header": False}, "'#DIV/0!' on line 1"),
        ("s,u,x\n1,qa,1\n2,QA.,0\n", {"long": "s,u,x"}, "both 'qa' and 'QA.'"),
        (CLEAN, {"exclude": 3}, "position 3"),
        (BODY, {"exclude": "a"}, "no labels"),
        (CLEAN, {"exclude": ":"}, "no columns left"),
        (CLEAN, {"exlude": "a"}, "Did you mean 'exclude'"),
        (CLEAN, {"missing": "impute"}, "pairwise"),
        (CLEAN, {"yes": 1, "no": "0-1"}, "only one of"),
        (CLEAN, {"genotypes": "dominant"}, "does not apply"),
        (CLEAN, {"encoding": "runes"}, "no text encoding"),
        (CLEAN, {"strata": "b"}, "Every row needs a value in column 'b', but line 3"),
        ("g,a\nx,1\nX,0\n", {"strata": "g"}, "both 'x' and 'X'"),
        ("n,a\n1.5,1\n2,0\n", {"counts": "n"}, "line 2 has '1.5'"),
        ("n,a\n2.000,1\n2,0\n", {"counts": "n"}, "plain whole numbers"),
        ("n,a\n1e15,1\n2,0\n", {"counts": "n"}, "GiB.*Check the counts"),
        ("a,b\n?,1\n0,?\n", {"missing": "drop"}, "keeps 0 of 2"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(saved, content, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.read_samples(saved(content), **options)


def test_named_values_and_their_report(saved):
    x = ri.read_samples(saved("a,b\n1,5\n3,9\n4,2\n"), yes="1-3", no=[4, 5, 6], na="7-9")
    assert x.to_numpy().tolist() == [[1, -1], [1, 0], [-1, 1]]
    assert x.info["notes"] == ["Values were read as: 1, 2, 3 = +1; 4, 5 = -1; 9 = missing."]


def test_blank_rows_are_samples_if_blank_means_no(saved):
    x = ri.read_samples(saved("a,b\n,\nx,\n,\n,x\n"), yes="x", no="")
    assert x.to_numpy().tolist() == [[-1, -1], [1, -1], [-1, -1], [-1, 1]]


def test_columns_by_label_position_and_range(saved):
    path = saved("id,q1,q2,q3,age\n7,1,0,1,30\n8,0,0,1,40\n")
    for options in ({"columns": "q1:q3"}, {"columns": "1-3"}, {"exclude": "ID,age"}, {"exclude": [0, -1]}):
        assert ri.read_samples(path, **options).labels == ("q1", "q2", "q3")
    assert ri.read_samples(path, columns=["q3", "q1"]).to_numpy().tolist() == [[1, 1], [1, -1]]


def test_positions_among_numbered_labels_must_be_marked(saved):
    path = saved("1,2,3\n" + BODY)
    for columns in (1, "1-2"):
        with pytest.raises(ri.InputError, match="labels are numbers too"):
            ri.read_samples(path, columns=columns)
    assert [ri.read_samples(path, columns=both).labels for both in ("1:2", "1,2", "@0-1", "@0,@1")] == [("1", "2")] * 4


def test_ids_that_start_like_comments(saved):
    for top in ("", "#,a,b,c\n", "#id,a,b,c\n"):
        assert ri.read_samples(saved(top + numbered("#{},{}\n")), exclude=0).to_numpy().tolist() == SPINS


def test_counts_and_strata(saved):
    path = saved("site,arm,n,a\nrome,10,2,1\noslo,9,1,0\nlima,9,0,1\nrome,9,3,?\n")
    x = ri.read_samples(path, counts="n", strata=["site", "arm"])
    assert (x.rows, x.to_numpy()[:, 0].tolist()) == ("independent", [1, 1, -1, 0, 0, 0])
    assert (x.strata.tolist(), x.info["strata_names"]) == ([2, 2, 0, 1, 1, 1], [["oslo", 9], ["rome", 9], ["rome", 10]])
    x = ri.read_samples(path, counts="n", strata="arm", exclude="site", missing="drop")
    assert (x.strata.tolist(), x.info["strata_names"], x.info["dropped_rows"]) == ([1, 1, 0], [9, 10], 3)


@pytest.mark.parametrize("top", ["", "cell,t1,t2,t3,t4\n", ",0,1,2,3\n"])
def test_transposed(saved, top):
    path = saved(top + "a,1,0,0,1\nb,0,?,0,1\nc,1,1,0,0\n")
    assert ri.read_samples(path, transpose=True) == ri.read_samples(saved(CLEAN, "clean.csv"))
    assert ri.read_samples(path, transpose=True, exclude="b").labels == ("a", "c")


def test_a_transposed_file_in_many_chunks(saved, monkeypatch):
    monkeypatch.setattr(table, "CHUNK", 2000)
    spins = np.random.default_rng(0).choice([-1, 0, 1], (400, 130), p=[0.5, 0.0005, 0.4995])
    path = saved("".join(",".join(row) + "\n" for row in np.array(["0", "?", "1"])[spins + 1]))
    assert np.array_equal(ri.read_samples(path, transpose=True).to_numpy(), spins.T)


def test_long_tables(saved):
    lines = "who,item,said,site\n10,b,y,x\n9,b,n,z\n9,a,y,z\n"
    x = ri.read_samples(saved(lines), long="who,item,said", strata="site")
    assert (x.labels, x.to_numpy().tolist(), x.strata.tolist()) == (("b", "a"), [[-1, 1], [1, 0]], [1, 0])
    assert ri.read_samples(saved(lines), long=[0, 1, 2], no="", all_samples=2).to_numpy().tolist() == [[-1, 1], [1, -1]]
    with pytest.raises(ri.InputError, match="more than one line for who 9 and item 'a'"):
        ri.read_samples(saved(lines + "9,a,n,z\n"), long="who,item,said")
    with pytest.raises(ri.InputError, match="Sample 10 is in more than one stratum"):
        ri.read_samples(saved(lines + "10,a,y,z\n"), long="who,item,said", strata="site")


@pytest.mark.parametrize("seed", range(24))
def test_random_tables_equal_what_the_csv_module_wrote(saved, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(table, "CHUNK", int(rng.choice([100, 1000, 5000])))
    monkeypatch.setattr(concat, "SPOOL_BYTES", 500)
    spins = rng.choice([-1, 0, 1], (rng.integers(250, 700), rng.integers(2, 30)), p=[0.5, 0.002, 0.498])
    words = [("0", "", "1"), ("-1", "NA", "1"), ("n", "?", "y"), ("false", "nan", "true")][seed % 4]
    words = [f"{word:>{seed // 8 * 5}}" for word in words]
    groups = rng.choice(["a,b", 'say "x"', "two\nlines", "p;q|r", "é"], len(spins))
    counts = rng.integers(0, 4, len(spins))
    writer = csv.writer(buffer := io.StringIO(), delimiter=",;\t"[seed % 3], quoting=int(rng.integers(2)))
    writer.writerow(["g", *(f"s{u}" for u in range(spins.shape[1])), "times"])
    writer.writerows([g, *(words[s + 1] for s in row), n] for g, row, n in zip(groups, spins, counts, strict=True))
    with ri.threads(1 + seed % 2):
        x = ri.read_samples(saved(buffer.getvalue()), strata="g", counts="times")
    assert np.array_equal(x.to_numpy(), np.repeat(spins, counts, axis=0))
    assert np.array_equal(np.array(x.info["strata_names"])[x.strata], np.repeat(groups, counts))


@pytest.mark.parametrize("odd", ["2", "10", "100", "1000", "0x"])
def test_a_late_odd_value_is_found_on_its_line(saved, monkeypatch, odd):
    monkeypatch.setattr(table, "CHUNK", 300)
    with pytest.raises(ri.InputError, match=r"Column 'b'.* on line 1,202 "):
        ri.read_samples(saved("a,b\n" + "1,0\n\n0,1\n" * 400 + f"1,{odd}\n" + "1,0\n" * 50))


def test_the_look_up_kernel_equals_a_dict():
    rng = np.random.default_rng(0)
    texts = list(dict.fromkeys(b"abcdefgh"[: rng.integers(9)] + rng.bytes(rng.integers(3)) for _ in range(300)))[:250]
    known = {raw: at for at, raw in enumerate(texts[1:], 1)}
    picks = rng.integers(1, len(texts), 3000)
    starts = np.arange(0, 3000, 3)
    columns = np.array([2, 0])
    codes = np.empty((1000, 2), np.uint8)

    def look_up(cells):
        offsets = np.cumsum([0, *map(len, cells)], dtype=np.int32)
        offsets.flags.writeable = False
        data = np.frombuffer(b"".join(cells) + b"x" * tokens.PADDING, np.uint8)
        return tokens.look_up(data, offsets, starts, columns, *tokens.vocabulary(known), codes)

    assert look_up(cells := [texts[at] for at in picks])
    assert np.array_equal(codes, picks.reshape(-1, 3)[:, columns])
    for stranger in (texts[0], b"abcdefgh\0\0", b"abcdefgh123"):
        assert not look_up([*cells[:-1], stranger])


def test_a_header_over_a_mebibyte(saved):
    cells = np.random.default_rng(0).integers(0, 2, (5, 100_000))
    lines = [",".join(f"variant{u:06}" for u in range(100_000)), *(",".join(map(str, row)) for row in cells.tolist())]
    x = ri.read_samples(saved("\n".join(lines)))
    assert np.array_equal(x.to_numpy(), 2 * cells - 1)
    assert len(str(x.info)) < 500


def test_reading_text_does_not_import_pandas(saved):
    code = f"import sys, rayising; rayising.read_samples({str(saved(CLEAN))!r}); sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_composed_and_decomposed_accents_are_one_stratum(saved):
    assert ri.read_samples(saved("g,a\n\u00e9,1\ne\u0301,0\n"), strata="g").info["strata_names"] == ["\u00e9"]
