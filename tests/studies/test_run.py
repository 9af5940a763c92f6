"""Jobs, run folders and resuming. Most run on threads, which give the same answers as Ray."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

import rayising as ri
from rayising.core.errors import without_secrets
from rayising.engine import run, storage
from rayising.engine.checkpoint import journal
from rayising.io.paths import locate
from rayising.studies import runner
from rayising.studies.inputs import Inputs
from rayising.studies.jobs import Data, read_job
from rayising.studies.monitoring import Schedule
from rayising.studies.steps import plan

JOBS = Path(__file__).parents[2] / "jobs"
CHAIN = 'model = { family = "chain", n_spins = 6, coupling = 0.3 }\n'
TWO_TESTS = """
[data]
path = "x.parquet"
[[tests]]
test = "independence"
[[tests]]
test = "independence"
options = { method = "learn-then-test" }
"""
STUDY = f"""
[[studies]]
test = "independence"
{CHAIN}n_samples = [20, 60]
replicates = 24
options = {{ method = "localization" }}
vary.model.coupling = [0, 0.3]
"""


@pytest.fixture
def job(tmp_path):
    """Write a job file beside x.parquet, and run it."""
    ri.write_samples(ri.sample(ri.models.chain(6, 0.3), 500, seed=0), tmp_path / "x.parquet")

    def start(text=None, folder="run", say=lambda _: None, **options):
        if text is not None:
            (tmp_path / "job.toml").write_text(text)
        output = folder if "://" in folder else str(tmp_path / folder)
        return runner.run_job(tmp_path / "job.toml", ri.threads(1), say, output=output, **options)

    return start


def tables(done):
    return done.results, done.witnesses, done.components, done.hypotheses


def interrupt(_):
    raise KeyboardInterrupt


def stopped(job, text, **options):
    """Run the job as far as its first step."""
    with pytest.raises(KeyboardInterrupt):
        job(text, say=interrupt, **options)


def test_the_quickstart_runs_on_ray_and_matches_the_api(cli, on_ray, tmp_path):
    status, out, _ = cli("run", JOBS / "quickstart.toml", "-o", tmp_path, "--workers", 2)
    assert (status, out.count(": dependent")) == (0, 3)
    done, model = ri.read_run(tmp_path), ri.models.grid((8, 8), 0.05)
    data = ri.read_samples(tmp_path / "samples.parquet")
    assert (data, ri.read_model(tmp_path / "model.parquet")) == (ri.sample(model, 10_000, seed=0), model)
    expected = ri.independence_test(data, seed=0)
    assert done.finished
    assert done.results.slice(0, 1).drop_columns("name") == expected.to_arrow()
    assert done.witnesses["u"][0].as_py() == str(expected.witnesses["u"][0])
    assert set(done.hypotheses["name"].to_pylist()) == {"independence learn-then-test"}
    status, out, _ = cli("run", JOBS / "quickstart.toml", "-o", tmp_path, "--fail-on-reject")
    assert (status, "already finished" in out) == (3, True)


def test_a_scheduled_jobs_folder_is_named_by_its_tick(cli, on_ray, tmp_path):
    for moment in ("2030-01-31T03:00", "2030-02-01T00:30+02:00"):
        assert cli("run", JOBS / "nightly-drift.toml", "-o", tmp_path, "--tick", moment, "--seed", 0)[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["2030-01-31", "monitors"]
    assert ri.read_run(tmp_path / "2030-01-31").results["reject"].to_pylist() == [False]
    with pytest.raises(ri.InputError, match="2030-01-31"):
        ri.read_run(tmp_path)


@pytest.mark.parametrize("path", sorted(JOBS.glob("*.toml")), ids=lambda path: path.name)
def test_every_example_is_valid(path):
    spec = read_job(file := locate(path))
    schedule = Schedule(spec.name, "2030-01-31", locate("monitors"))
    assert plan(spec, Inputs(spec, file, spec.tick(None)), 0, Data(path="samples.parquet"), schedule)


def test_ticks_fill_paths(job, tmp_path):
    shutil.copy(tmp_path / "x.parquet", tmp_path / "00.parquet")
    text = 'every = "6h"' + TWO_TESTS.replace("x.parquet", "{previous:%H}.parquet")
    assert list(job(text, moment=datetime(2030, 1, 31, 11, 59)).manifest["inputs"]) == ["00.parquet"]
    assert ri.read_run(tmp_path / "run" / "2030-01-31T0600").finished


def test_a_study_has_the_rows_of_power(job):
    search = f'[[studies]]\ntest = "identity"\n{CHAIN}against = {{ family = "empty", n_spins = 6 }}\n'
    results = job(STUDY + search + "replicates = 5\nsearch = { start = 40 }", seed=4).results
    options = {"n_samples": [20, 60], "replicates": 24, "method": "localization", "seed": 4}
    expected = ri.power(ri.independence_test, ri.models.chain(6, 0.3), **options)
    assert results.slice(2, 2).select(expected.column_names) == expected
    assert results.column_names[:5] == ["name", "test", "family", "method", "coupling"]
    assert results["name"][2].as_py() == "independence, coupling=0.3"
    assert results["found"].to_pylist().count(True) == 1


def test_the_two_sides_of_a_two_sample_test_are_different_draws(job):
    drawn = f"{{ {CHAIN.strip()}, n_samples = 300 }}"
    done = job(f'[[tests]]\ntest = "two-sample"\ndata = {drawn}\nother = {drawn}', seed=0)
    assert 0.01 < done.results["pvalue"][0].as_py() < 1


def test_a_resumed_run_keeps_its_fresh_seed(job, tmp_path):
    stopped(job, TWO_TESTS)
    half = ri.read_run(tmp_path / "run")
    assert (half.finished, len(half.results)) == (False, 1)
    said = []
    assert tables(job(say=said.append)) == tables(job(folder="other", seed=half.manifest["seed"]))
    assert len(said) == 2


def test_a_step_resumes_from_its_journal_after_a_full_disk(job, tmp_path, monkeypatch):
    expected, write, batches, starts = job(STUDY, "other", seed=0), storage._drafted, run._batches, []

    def full_for_parts(target, **options):
        if target.suffix == ".parquet":
            raise OSError(28, "No space left on device")
        return write(target, **options)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "_drafted", full_for_parts)
        with pytest.raises(OSError, match=r"Cannot write in .*No space"):
            job(seed=0)
    monkeypatch.setattr(run, "_batches", lambda *loop: starts.append(loop[3]) or batches(*loop))
    assert tables(job()) == tables(expected)
    assert sum(label.startswith("replicates") for label in starts) == 3
    assert not (tmp_path / "run" / "journal").exists()


@pytest.mark.parametrize("finished", [False, True])
def test_a_folder_never_takes_other_work(job, tmp_path, finished):
    job(TWO_TESTS) if finished else stopped(job, TWO_TESTS)
    files = {path: path.read_bytes() for path in (tmp_path / "run").rglob("*.*")}
    with pytest.raises(ri.InputError, match="another seed"):
        job(seed=1)
    with pytest.raises(ri.InputError, match=r"another job \(changed: tests"):
        job(TWO_TESTS.replace("learn-then-test", "localization"))
    ri.write_samples(ri.sample(ri.models.chain(6, 0.3), 500, seed=1), tmp_path / "x.parquet")
    with pytest.raises(ri.InputError, match=r"other inputs \(changed: x.parquet"):
        job(TWO_TESTS)
    assert files == {path: path.read_bytes() for path in (tmp_path / "run").rglob("*.*")}


def test_a_models_file_of_fields_is_an_input_beside_the_job(job, tmp_path):
    (tmp_path / "edges.csv").write_text("u,v,weight\na,b,0.1\n")
    (tmp_path / "fields.csv").write_text("a,20\nb,-20\n")
    job('[sample]\nn_samples = 9\nmodel = { path = "edges.csv", convention = "exponent", fields = "fields.csv" }')
    assert (ri.read_samples(tmp_path / "run" / "samples.parquet").to_numpy() == [1, -1]).all()
    (tmp_path / "fields.csv").write_text("a,20\nb,20\n")
    with pytest.raises(ri.InputError, match=r"other inputs \(changed: fields.csv"):
        job()


def test_a_job_names_a_property_by_its_function(job):
    options = '{ has_property = "rustworkx:is_connected", max_coupling = 0.3, max_degree = 2 }'
    done = job(f'seed = 0\n[data]\n{CHAIN}n_samples = 20_000\n[[tests]]\ntest = "property"\noptions = {options}')
    assert done.results["conclusion"].to_pylist() == ["has the property"]


def test_other_code_does_not_resume_a_run(job, monkeypatch):
    stopped(job, TWO_TESTS)
    monkeypatch.setattr(runner, "installed_code", dict)
    with pytest.raises(ri.InputError, match=r"other versions \(changed: code"):
        job()


def test_an_input_that_changes_during_the_run_stops_it(job, tmp_path):
    with pytest.raises(ri.InputError, match="changed while the job ran"):
        job(TWO_TESTS, say=lambda _: ri.write_samples(ri.sample(ri.models.empty(6), 99), tmp_path / "x.parquet"))
    assert len(ri.read_run(tmp_path / "run").results) == 1


def test_overlapping_runs_agree(job, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "SAVE_SECONDS", 0)
    (tmp_path / "job.toml").write_text(STUDY)
    with ThreadPoolExecutor(3) as pool:
        runs = [future.result() for future in [pool.submit(job) for _ in range(3)]]
    expected = job(folder="other", seed=runs[0].manifest["seed"])
    assert all(tables(done) == tables(expected) for done in runs)


def test_a_folder_of_other_files_is_left_alone(job):
    with pytest.raises(ri.InputError, match="but no run"):
        job(TWO_TESTS, folder=".")


def test_a_job_that_fails_at_once_can_be_corrected_in_place(job):
    with pytest.raises(ri.InputError, match="method must be one of"):
        job(STUDY.replace("localization", "lokal"))
    assert job(STUDY).finished


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["lost", "empty"])
def test_a_lost_or_empty_part_is_noticed_and_redone(job, tmp_path, harm):
    expected = job(TWO_TESTS)
    parts = sorted((tmp_path / "run").rglob("*.parquet"))
    assert expected.manifest["parts"] == [part.name for part in parts]
    for part in parts:
        harm(part)
        with pytest.raises(ri.InputError, match=part.name):
            ri.read_run(tmp_path / "run")
        said = []
        assert tables(job(say=said.append)) == tables(expected)
        assert len(said) == 2


def test_a_damaged_manifest_is_refused_or_restored(job, tmp_path):
    expected = job(TWO_TESTS, seed=5)
    manifest, finished = (tmp_path / "run" / name for name in ("manifest.json", "finished.json"))
    for files in ([finished], [manifest, finished]):
        for file in files:
            file.write_text(file.read_text().replace('"seed": 5', '"seed": 4'))
        with pytest.raises(ri.InputError, match=r"finished\.json is damaged"):
            ri.read_run(tmp_path / "run")
        assert tables(job(seed=5)) == tables(expected)
    finished.write_text(json.dumps({"format": 3}))
    with pytest.raises(ri.InputError, match="Upgrade"):
        ri.read_run(tmp_path / "run")


def test_an_empty_manifest_alone_does_not_block_a_folder(job, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "manifest.json").touch()
    assert job(TWO_TESTS).finished


def test_keys_in_uris_reach_neither_manifest_nor_message(job, tmp_path):
    text = TWO_TESTS.replace("x.parquet", f"file://{tmp_path}/x.parquet?token=hunter2")
    assert "hunter2" not in json.dumps(job(text).manifest)
    with pytest.raises(ri.InputError) as caught:
        job(TWO_TESTS, folder="nosuch://me:hunter2@bucket/run")
    assert "hunter2" not in str(caught.value)
    assert without_secrets("s3://id:a/b?c@bucket/x?region=r: gone.") == "s3://bucket/x: gone."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1" + TWO_TESTS, "There is no key 'sead'. Did you mean 'seed'?"),
        (TWO_TESTS.replace("options", "optoins"), "tests[2]: There is no key 'optoins'. Did you mean 'options'?"),
        (TWO_TESTS.replace("method", "metod"), "tests[2]: There is no independence option 'metod'"),
        (TWO_TESTS.replace("independence", "independance"), "Did you mean 'independence'?"),
        (TWO_TESTS.replace("independence", "identity"), "takes against"),
        (TWO_TESTS.replace('path = "x.parquet"', 'path = "x.parquet"\noptions.exclud = [0]'), "'exclud'"),
        (TWO_TESTS.replace("x.parquet", "y.parquet"), "y.parquet"),
        (TWO_TESTS.replace("x.parquet", "{tick}.parquet"), "scheduled jobs"),
        (TWO_TESTS + '[[tests]]\ntest = "independence"', "a name of its own"),
        (STUDY.replace("chain", "chian"), "Did you mean 'chain'?"),
        (STUDY.replace("n_spins", "spins"), "There is no chain parameter 'spins'"),
        (STUDY.replace("n_spins = 6", 'n_spins = "six"'), "n_spins"),
        (STUDY.replace("replicates = 24", "replicates = 0"), "studies[1].replicates"),
        (STUDY.replace('test = "independence"', ""), "studies[1].test: this key is required"),
        ("", "nothing to do"),
        ("[data", "not TOML"),
    ],
)
def test_a_faulty_job_is_explained(job, cli, on_ray, tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    status, _, err = cli("run", tmp_path / "job.toml", "-o", tmp_path / "run")
    assert status == 2
    assert message in err
    assert not list((tmp_path / "run").glob("*"))
