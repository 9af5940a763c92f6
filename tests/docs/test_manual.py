"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
import shutil
from pathlib import Path

import pytest

import rayising as ri

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if PYTHON.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, request, cli):
    blocks = PYTHON.findall(page.read_text())
    monkeypatch.chdir(tmp_path)
    if re.search(r"ri\.(cluster|read_run)\(", "".join(blocks)):
        request.getfixturevalue("on_ray")
    if "runs/quickstart" in "".join(blocks):
        assert cli("run", shutil.copy(ROOT / "jobs/quickstart.toml", tmp_path))[0] == 0
    votes = ri.sample(ri.models.chain(4, 0.5), 100, seed=0).to_numpy()
    rows = [",".join(["DR"[i % 2], *("y" if vote > 0 else "n" for vote in row)]) for i, row in enumerate(votes)]
    Path("votes.csv").write_text("\n".join(["party,a,b,c,d", *rows]))
    names = {"ri": ri}
    for block in blocks:
        exec(compile(block, page.name, "exec"), names)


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
