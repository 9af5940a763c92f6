import itertools
import json

import numpy as np
import pytest

import rayising as ri

STATES = np.array(list(itertools.product([-1, 1], repeat=4)))
EXPONENT = {"convention": "exponent"}
ONCE = {"pairs": "once"}


def random_model(labels=None, n_spins=4):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.normal(size=(n_spins, n_spins)), 1)
    upper[:, -1] = 0
    return ri.IsingModel(upper + upper.T, rng.normal(size=n_spins), labels)


def log_weights(model):
    return model.info.get("log_offset", 0) - model.energy(STATES)


def assert_close(left, right):
    assert tuple(map(str, left.labels)) == tuple(map(str, right.labels))
    np.testing.assert_allclose(left.couplings.toarray(), right.couplings.toarray(), atol=1e-13)
    np.testing.assert_allclose(left.fields, right.fields, atol=1e-13)


@pytest.mark.parametrize("labels", [None, [7, 5, 300, 1], ["=1+1", "a b", 'c,"d"', "#é"]])
def test_files_come_back(tmp_path, labels):
    model = random_model(labels)
    model.info["source"] = {"size": np.int64(3)}
    ri.write_model(model, tmp_path / "q.parquet")
    assert ((back := ri.read_model(tmp_path / "q.parquet")), back.info) == (model, model.info)
    for layout, (convention, temperature) in itertools.product(
        ["edges", "matrix"], [("exponent", None), ("energy", 0.3), ("0/1", None), ("qubo", 2)]
    ):
        ri.write_model(model, tmp_path / "q.csv", layout=layout, convention=convention, temperature=temperature)
        assert_close(ri.read_model(tmp_path / "q.csv"), model)


def test_a_model_without_numbers_comes_back(tmp_path):
    for name in ("q.parquet", "q.csv"):
        ri.write_model(model := ri.IsingModel(np.zeros((3, 3))), tmp_path / name)
        assert ri.read_model(tmp_path / name) == model


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("variables", [[2, 0, 3, 1], ["d", "a", "c", "b"], [40, 7, 12, 9]])
def test_energies_go_to_and_from_dimod(vartype, variables):
    dimod = pytest.importorskip("dimod")
    bqm = dimod.generators.gnp_random_bqm(variables, 0.9, vartype, random_state=1)
    bqm.offset = 0.7
    model = ri.from_dimod(bqm, temperature=0.4)
    states = (STATES if vartype == "SPIN" else (STATES + 1) // 2, list(model.labels))
    np.testing.assert_allclose(-0.4 * log_weights(model), bqm.energies(states), atol=1e-13)
    back = ri.to_dimod(model, temperature=0.4)
    np.testing.assert_allclose(back.energies((STATES, list(model.labels))), bqm.energies(states), atol=1e-13)
    with pytest.raises(ri.InputError, match="temperature"):
        ri.from_dimod(bqm)


def test_isingfit():
    numbers = random_model()
    ones = (STATES + 1) // 2
    weights = numbers.couplings.toarray()
    thresholds = numbers.fields
    model = ri.from_isingfit(weights, thresholds)
    np.testing.assert_allclose(log_weights(model), (ones @ weights * ones).sum(1) / 2 + ones @ thresholds, atol=1e-13)
    assert_close(ri.IsingModel(*ri.to_isingfit(model)), numbers)
    pd = pytest.importorskip("pandas")
    named = ri.from_isingfit(pd.DataFrame(weights, columns=list("abcd")), pd.Series(thresholds, list("abcd"))[::-1])
    assert (named.labels, named.fields.tolist()) == (tuple("abcd"), model.fields.tolist())
    matrix = pytest.importorskip("xarray").DataArray(weights, [list("abcd")] * 2)
    assert ri.from_isingfit(matrix, thresholds) == named


def test_uai_equals_the_product_of_its_tables(saved):
    rng = np.random.default_rng(0)
    scopes = [(0,), (2, 0), (), (0, 2), (1, 3), (3,), (3,)]
    tables = [rng.uniform(0.1, 9, (2,) * len(scope)) for scope in scopes]
    lines = ["MARKOV", "4", "2 2 2 2", len(scopes), *(" ".join(map(str, (len(s), *s))) for s in scopes)]
    lines += [f"\n{table.size}\n{' '.join(map(str, table.ravel()))}" for table in tables]
    model = ri.read_model(saved("\n".join(map(str, lines)), "q.uai"))
    product = [
        np.prod([table[tuple(state[list(scope)])] for scope, table in zip(scopes, tables, strict=True)])
        for state in (STATES + 1) // 2
    ]
    np.testing.assert_allclose(log_weights(model), np.log(product), atol=1e-13)


CHAIN = [[0, 0.5, 0, 0], [0.5, 0, -2, 0], [0, -2, 0, 1], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("content", "options", "labels"),
    [
        ("4 3\n1 2 .5\n2 3 -2\n4 3 1\n", {}, range(4)),
        ("u,v,J\n0,1,.5\n1,2,-2\n2,3,1\n", {}, range(4)),
        ("1,2,.5\n2,3,-2\n3,4,1\n", {"layout": "edges", "numbering": 1}, range(4)),
        ("9,2,.5\n2,3,-2\n3,4,1\n", {"layout": "edges", "numbering": "labels"}, (9, 2, 3, 4)),
        ("A chain\nweight,i,j\n.5,0,1\n-2,1,2\n1,2,3\n", {}, range(4)),
        ("from;to;weight\na;b;0,5\nb;c;-2\nc;d;1\n", {}, tuple("abcd")),
        ("0 .5 0 0\n.5 0 -2 0\n0 -2 0 1\n0 0 1 0\n", ONCE, range(4)),
        ("0 .5 0 0\n0 0 -2 0\n0 0 0 1\n0 0 0 0\n", {}, range(4)),
        (",a,b,c,d\na,0,.5,0,0\nb,.5,0,-2,0\nc,0,-2,0,1\nd,0,0,1,0\n", ONCE, tuple("abcd")),
        ("a b c d\na 0 .5 0 0\nb .5 0 -2 0\nc 0 -2 0 1\nd 0 0 1 0\n", ONCE, tuple("abcd")),
        ("a,0,.5,0,0\nb,.5,0,-2,0\nc,0,-2,0,1\nd,0,0,1,0\n", ONCE, tuple("abcd")),
        (".5\n0\n0\n-2\n0\n1\n", {"layout": "triangle"}, range(4)),
    ],
)
def test_edge_lists_and_matrices(saved, content, options, labels):
    assert ri.read_model(saved(content), **EXPONENT, **options) == ri.IsingModel(CHAIN, labels=labels)


@pytest.mark.parametrize(
    "fields", ["1\n2\n3\n", "1 2 3\n", '"","x"\n"c",3\n"a",1\n"b",2\n', '"","x"\n"1",1\n"2",2\n"3",3\n']
)
def test_thresholds_from_a_second_file(saved, fields):
    weights = saved(",a,b,c\na,0,4,0\nb,4,0,0\nc,0,0,0\n")
    model = ri.read_model(weights, convention="0/1", fields=saved(fields, "t.csv"))
    assert model.fields.tolist() == [1.5, 2, 1.5]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("MARKOV 3 2 2 2 1 3 0 1 2 8 1 1 1 1 1 1 1 1", {}, r"Factor 0 is over 3 variables \(0, 1, 2\)"),
        ("MARKOV 2 2 3 0", {}, "Variable 1 has 3 states"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 0 1 1", {}, r"factor 0 \(over 0, 1\) has a zero entry"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 -1 1 1", {}, "positive"),
        ("MARKOV 2 2 2 1 2 0 1 4 1 1", {}, "truncated"),
        ("MARKOV 2 2 2 1 1 2 2 1 1", {}, "below 2"),
        ("MARKOV 1 2 1 1 0 2 1 1 2 1 1", {}, "more after the last table"),
        ("MARKOV 1 2 0", EXPONENT, "does not apply to UAI"),
        ("0 1\n1 0\n", {}, "convention="),
        ("0 1\n1 0\n", {"convention": "energy"}, "temperature=1"),
        ("0 1\n1 0\n", {"convention": "0/1"}, "needs its thresholds"),
        ("0 1\n1 0\n", EXPONENT | ONCE | {"temperature": 2}, "only to convention='energy'"),
        ("0 1\n2 0\n", EXPONENT, "symmetric"),
        ("1 1\n1 0\n", EXPONENT, "diagonal='fields'"),
        ("0 nan\nnan 0\n", EXPONENT, "Line 1 has 'nan'"),
        ("0 1 2\n1 2 1\n2 1 0\n", EXPONENT, "edges or a matrix"),
        ("0 1 1\n1 2 1\n0 2 1\n", EXPONENT, "edges or a matrix"),
        ("1 2 1\n2 3 1\n", EXPONENT, "numbering="),
        ("0 1 1\n1 0 1\n", EXPONENT, "comes again"),
        ("4 3\n1 2 1\n3 4 1\n", EXPONENT, "promises 3 edges"),
        ("0 99999999999 1\n", EXPONENT | {"numbering": 0}, "may have"),
        ("NA .1 .2 .3\n.1 0 1 1\n.2 1 0 1\n.3 1 1 0\n", EXPONENT, "neither a square matrix"),
        ("", EXPONENT, "no numbers"),
        ("#a", EXPONENT | {"layout": "matrix"}, "neither a square matrix"),
        ("# vartype=BINARY\n0 1 -1e308\n", {"temperature": 1}, "Line 2 has '-1e308'"),
    ],
)
def test_refusals(saved, content, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.read_model(saved(content), **options)


Q = np.array([[-1.5, 0.5, 0, 0], [0.25, 2, -1, 0], [0, 0, 0.5, 3], [1, 0, -2, -0.75]])


def matrix_text(matrix):
    return "".join(",".join(map(str, row)) + "\n" for row in matrix)


def edge_text(matrix):
    return "".join(f"{u} {v} {matrix[u, v]}\n" for u, v in np.argwhere(matrix))


UPPER = np.triu(Q) + np.tril(Q, -1).T
SYMMETRIC = (Q + Q.T) / 2


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (matrix_text(Q), {"convention": "qubo", "pairs": "twice"}),
        (matrix_text(SYMMETRIC), {"convention": "qubo", "pairs": "twice"}),
        (matrix_text(UPPER + np.triu(UPPER, 1).T), {"convention": "qubo", "pairs": "once"}),
        (matrix_text(UPPER), {"convention": "qubo"}),
        (edge_text(SYMMETRIC), {"convention": "qubo", "pairs": "twice"}),
        (edge_text(UPPER + np.triu(UPPER, 1).T), {"convention": "qubo", "pairs": "once"}),
        ("# vartype=BINARY\n" + edge_text(UPPER), {}),
        ("# vartype=BINARY\n" + edge_text(UPPER), {"convention": "energy"}),
        ("c by hand\np qubo 0 4 4 4\nc terms\n" + edge_text(UPPER), {}),
    ],
)
def test_a_qubo_has_the_energy_x_q_x(saved, content, options):
    ones = (STATES + 1) // 2
    model = ri.read_model(saved(content), temperature=0.5, **options)
    np.testing.assert_allclose(-0.5 * log_weights(model), (ones @ Q * ones).sum(axis=1), atol=1e-13)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimods_json_and_coo(saved, vartype):
    dimod = pytest.importorskip("dimod")
    from dimod.serialization import coo

    bqm = dimod.BinaryQuadraticModel(Q.diagonal(), np.triu(UPPER, 1), 0, vartype)
    for content in (json.dumps(bqm.to_serializable()), coo.dumps(bqm, vartype_header=True)):
        assert_close(ri.read_model(saved(content), temperature=2), ri.from_dimod(bqm, temperature=2))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (matrix_text(SYMMETRIC), {}, r"(?s)3 things.*convention=.*pairs='twice'.*diagonal='fields'"),
        (edge_text(SYMMETRIC), {"convention": "qubo", "pairs": "once", "layout": "matrix"}, "neither a square"),
        (edge_text(Q), {"convention": "qubo", "pairs": "once"}, "with another number"),
        ("# vartype=BINARY\n0 1 2\n", {"convention": "0/1"}, "energy over BINARY"),
        ("# vartype=INTEGER\n0 1 2\n", {}, "vartype must be one of"),
        ("p qubo 0 4 4 5\n" + edge_text(UPPER), {}, "promises 9"),
        ('{"type": "SampleSet"}', {}, "its type is 'SampleSet'"),
    ],
)
def test_a_convention_is_never_assumed(saved, content, options, message):
    with pytest.raises(ri.InputError, match=message):
        ri.read_model(saved(content), **options)
