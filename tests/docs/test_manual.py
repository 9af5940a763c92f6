"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
from pathlib import Path

import pytest

import rayising as ri
from tests.examples import PYTHON, run_examples

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, request):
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
