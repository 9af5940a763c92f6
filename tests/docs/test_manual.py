"""The manual's examples print what it shows, its links lead somewhere, and its reference is complete."""

import csv
import re
import runpy
from pathlib import Path

import pytest

import rayising as ri
from tests.examples import PYTHON, run_examples

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run_and_print_what_is_shown(page, request):
    run_examples(page, ROOT / "jobs/quickstart.toml", request)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_public_name_imports_and_is_in_the_reference():
    reference = (ROOT / "docs/api.md").read_text()
    assert [name for name in ri.__all__ if not (getattr(ri, name) and re.search(rf"`{name}\b", reference))] == []


@pytest.mark.parametrize(
    "example", ["```python\nprint(1)\n```\n\n```text\n2\n```\n", "```console\n$ rayising --version\n2\n```\n"]
)
def test_a_wrong_output_is_seen(example, tmp_path, request):
    (page := tmp_path / "page.md").write_text(example)
    with pytest.raises(AssertionError, match="Expected"):
        run_examples(page, None, request)


@pytest.mark.parametrize("name", ["symptoms", "visits"])
def test_the_data_files_are_what_their_script_makes(name):
    rows = runpy.run_path(ROOT / "docs/examples/simulate.py")[name]()
    stored = (ROOT / f"docs/examples/{name}.csv").read_text().splitlines()
    assert list(csv.reader(stored)) == [list(map(str, row)) for row in rows]
