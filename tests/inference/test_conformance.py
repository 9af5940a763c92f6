"""Every method answers or refuses as it declares, and a new test or null scheme needs one file and one line."""

import json
from dataclasses import replace

import pytest
from scipy.stats import ks_2samp

import rayising as ri
from rayising.inference import methods
from rayising.inference.methods import Analysis, Method
from tests.inference import conformance

TOY_TEST = Analysis("parity", "tests.inference.toy_parity:parity_test", "Is a row's parity a fair coin?")
TOY_SCHEME = Method("independence", "toy", min_spins=2, scheme="tests.inference.toy_scheme:NumpyPermutations")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return conformance.write_inputs(tmp_path_factory.mktemp("conformance"))


@pytest.fixture(autouse=True)
def _one_thread():
    with ri.threads(1):
        yield


@pytest.mark.parametrize("method", conformance.all_methods(), ids=lambda method: f"{method.analysis} {method.name}")
def test_a_method_does_what_it_declares(method, inputs):
    conformance.check_method(method, inputs)


@pytest.mark.parametrize("false_claim", [{"missing": "used"}, {"strata": "within"}])
def test_a_false_declaration_is_caught(false_claim, inputs):
    method = replace(methods.find_method("independence", "high-temperature-ferromagnet"), **false_claim)
    with pytest.raises((AssertionError, ri.Refusal)):
        conformance.check_method(method, inputs)


@pytest.fixture
def toys():
    methods.ANALYSES.append(TOY_TEST)
    methods.METHODS.append(TOY_SCHEME)
    yield
    methods.ANALYSES.remove(TOY_TEST)
    methods.METHODS.remove(TOY_SCHEME)


@pytest.mark.parametrize(("test", "method"), [("parity", "auto"), ("independence", "toy")])
def test_a_toy_appears_everywhere_by_itself(test, method, toys, inputs, cli, on_ray, tmp_path):
    (listed,) = [each for each in conformance.all_methods() if (each.analysis, each.name) == (test, method)]
    conformance.check_method(listed, inputs)

    ri.write_samples(ri.sample(conformance.MODEL, 500, seed=0), data := tmp_path / "x.parquet")
    assert test in cli("test", "--help")[1]
    assert method in cli("test", test, "--help")[1]
    printed = json.loads(cli("test", test, data, "--method", method, "--seed", 0, "--json")[1])
    assert (printed["test"], printed["method"]) == (test, method)

    job = f'seed = 0\n[data]\npath = "x.parquet"\n[[tests]]\ntest = "{test}"\noptions = {{ method = "{method}" }}'
    (tmp_path / "job.toml").write_text(job)
    assert cli("run", tmp_path / "job.toml", "-o", tmp_path / "run")[0] == 0
    assert ri.read_run(tmp_path / "run").results["pvalue"].to_pylist() == [printed["pvalue"]]


def test_a_scheme_gives_the_null_distribution_of_the_fused_kernel(toys):
    data = ri.sample(ri.models.chain(6, 0.3), 300, seed=0)
    fused, apart = (ri.independence_test(data, method=name, seed=0).null_distribution for name in ("auto", "toy"))
    assert fused != apart
    for name in fused.column_names:
        assert ks_2samp(fused[name].to_numpy().round(6), apart[name].to_numpy().round(6)).pvalue > 0.001
