"""Running the Python examples of a Markdown page."""

import re
import shutil
from pathlib import Path

import rayising as ri

PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_examples(page, quickstart, request):
    """Run a page's blocks in order, in a temporary folder that holds the files which the examples name."""
    blocks = PYTHON.findall(page.read_text("utf-8"))
    assert blocks
    folder = request.getfixturevalue("tmp_path")
    request.getfixturevalue("monkeypatch").chdir(folder)
    if re.search(r"ri\.(cluster|read_run)\(", "".join(blocks)):
        request.getfixturevalue("on_ray")
    if "runs/quickstart" in "".join(blocks):
        assert request.getfixturevalue("cli")("run", shutil.copy(quickstart, folder))[0] == 0
    votes = ri.sample(ri.models.chain(4, 0.5), 100, seed=0).to_numpy()
    rows = [",".join(["DR"[i % 2], *("y" if vote > 0 else "n" for vote in row)]) for i, row in enumerate(votes)]
    Path("votes.csv").write_text("\n".join(["party,a,b,c,d", *rows]))
    names = {"ri": ri}
    for block in blocks:
        exec(compile(block, page.name, "exec"), names)
