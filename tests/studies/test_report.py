import io
from html.parser import HTMLParser

import pytest

import rayising as ri
from rayising.studies.runs import RunFolder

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


def page_for(cli, folder, **tables):
    manifest = {"format": 1, "name": "job", "job": {}, "tick": None, "inputs": {}, "seed": 0, "versions": {}}
    run = RunFolder(folder)
    run.save(run.claim(manifest, any_seed=False), 0, {kind: named(table) for kind, table in tables.items()})
    assert cli("report", folder)[:2] == (0, f"{folder}/report.html\n")
    page = Tags((folder / "report.html").read_text("utf-8"))
    assert not page.names & {"script", "b", "link"}
    assert all(source.startswith(("data:image/png", "#")) for source in page.sources)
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
    assert [bar.get_width() for bar in figure.axes[1].patches] == result.witnesses["effect"].to_pylist()
    assert list(ri.plot(study).axes[0].lines[0].get_ydata()) == study["power"].to_pylist()
    with pytest.raises(ri.InputError, match="plot takes"):
        ri.plot([1, 2])
