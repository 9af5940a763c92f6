import io
from html.parser import HTMLParser

import pytest

import rayising as ri
from rayising.studies.runs import RunFolder
from rayising.studies.tables import answer_tables

LABELS = ["<script>alert(1)</script>", r"$\nosuch$", "c"]


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.sources, self.text = set(), [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def result():
    return ri.independence_test(ri.sample(ri.models.chain(3, 1.0), 200, seed=0).replace(labels=LABELS), seed=0)


@pytest.fixture(scope="module")
def study():
    return ri.power(ri.independence_test, ri.models.chain(3, 0.3), n_samples=[20, 80], replicates=10, seed=0)


def named(table):
    return table.add_column(0, "name", [["<b>step</b>"] * len(table)])


def safe(html):
    page = Tags(html)
    assert not page.names & {"script", "b", "link"}
    assert all(source.startswith(("data:image/png", "#")) for source in page.sources)
    return page


def page_for(cli, folder, **tables):
    manifest = {"format": 1, "name": "job", "job": {}, "tick": None, "inputs": {}, "seed": 0, "versions": {}}
    run = RunFolder(folder)
    run.save(run.claim(manifest, any_seed=False), 0, {kind: named(table) for kind, table in tables.items()})
    assert cli("report", folder)[:2] == (0, f"{folder}/report.html\n")
    page = safe((folder / "report.html").read_text("utf-8"))
    assert "img" in page.names
    assert "has not finished" in page.text
    return page.text


def test_a_tests_page_is_self_contained_and_keeps_labels_as_text(cli, tmp_path, result):
    components = result.components.rename_columns({"name": "component"})
    text = page_for(cli, tmp_path, results=result.to_arrow(), witnesses=result.witnesses, components=components)
    assert LABELS[0] in text
    assert "<b>step</b>: dependent" in text


def test_a_studys_page_lists_its_rates(cli, tmp_path, study):
    assert f"{study['high'][0].as_py():.3f}" in page_for(cli, tmp_path, results=study)


def test_plots_show_the_values(result, study):
    figure = ri.plot(result)
    figure.savefig(io.BytesIO())
    _, witnesses, decisive, *_ = sorted(figure.axes, key=lambda axes: bool(axes.patches))
    assert list(witnesses.collections[0].get_offsets()[:, 0]) == result.witnesses["effect"].to_pylist()
    assert sum(bar.get_height() for bar in decisive.patches) == len(result.null_distribution)
    assert f"{result.statistic:.3g} in the data" in decisive.get_title()
    assert list(ri.plot(study).axes[0].lines[0].get_ydata()) == study["power"].to_pylist()
    with pytest.raises(ri.InputError, match="plot takes"):
        ri.plot([1, 2])


def test_a_run_keeps_the_null_distribution(result):
    kept = answer_tables("independence", result)[0]["null_distributions"].to_pylist()
    assert [row["value"] for row in kept if row["component"] == "max"] == result.null_distribution["max"].to_pylist()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = ri.sample(ri.models.chain(3, 1.0), 400, seed=0).replace(labels=LABELS)
    model = ri.IsingModel.from_edges(3, [1], [2], [0.5], labels=LABELS)
    ri.write_samples(data, "x.parquet")
    ri.write_model(model, "q.parquet")
    return data, model


@pytest.mark.parametrize(
    ("command", "n_figures"),
    [
        ("test independence", 1),
        ("test identity --model q.parquet --tolerance 0.1", 2),
        ("network", 2),
        ("network --model q.parquet", 2),
        ("fit --form 0/1", 1),
        ("distance --model q.parquet", 1),
        ("associations", 0),
        ("correlations", 0),
    ],
)
def test_a_command_writes_its_report_and_prints_the_same(command, n_figures, files, cli, tmp_path):
    arguments = [*command.split(), "x.parquet", "--seed", 0]
    assert cli(*arguments, "--report", "page.html")[:2] == (0, cli(*arguments)[1])
    page = safe((tmp_path / "page.html").read_text("utf-8"))
    assert len(page.sources) == n_figures
    assert LABELS[0] in page.text


def test_a_reports_name_is_checked_before_the_work(files, cli, tmp_path):
    (tmp_path / "link.html").symlink_to("x.parquet")
    assert cli("network", "x.parquet", "--report", "page.pdf")[:2] == (2, "")
    assert "would destroy the input" in cli("network", "x.parquet", "--report", "link.html")[2]


def test_a_notebook_shows_the_headline_and_keeps_labels_as_text(result, files):
    data, model = files
    status = ri.Monitor(model, run_length=10, seed=0).update(data)
    for answer in (
        result,
        ri.network(data),
        ri.network(data, against=model),
        ri.fit(data),
        ri.distance(data, model),
        status,
    ):
        shown = safe(answer._repr_html_())
        assert shown.text.startswith(str(answer).splitlines()[0])
        assert LABELS[0] in shown.text
