"""Running the examples of a Markdown page, and checking the output that it shows."""

import doctest
import re
import shlex
import shutil
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import rayising as ri

PYTHON = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
_LINES = r"(?:(?!```).*\n)*"
_EXAMPLE = re.compile(
    rf"^```python\n(?P<code>{_LINES})```(?:\n\n```text\n(?P<printed>{_LINES})```)?"
    rf"|^```console\n\$ rayising (?P<command>.*)\n(?P<answer>{_LINES})```",
    re.MULTILINE,
)


def run_examples(page, quickstart, request):
    """Run a page's blocks in order, in a temporary folder that holds the files which the examples name."""
    examples = list(_EXAMPLE.finditer(page.read_text("utf-8")))
    assert examples
    blocks = [example["code"] or "" for example in examples]
    folder = request.getfixturevalue("tmp_path")
    request.getfixturevalue("monkeypatch").chdir(folder)
    if re.search(r"ri\.(cluster|read_run)\(", "".join(blocks)):
        request.getfixturevalue("on_ray")
    if "runs/quickstart" in "".join(blocks):
        assert request.getfixturevalue("cli")("run", shutil.copy(quickstart, folder))[0] == 0
    votes = ri.sample(ri.models.chain(4, 0.5), 100, seed=0).to_numpy()
    rows = [",".join(["DR"[i % 2], *("y" if vote > 0 else "n" for vote in row)]) for i, row in enumerate(votes)]
    Path("votes.csv").write_text("\n".join(["party,a,b,c,d", *rows]))
    shutil.copytree(Path(__file__).parents[1] / "docs/examples", "docs/examples")
    names = {"__name__": "__main__", "ri": ri}
    for example in examples:
        if example["command"]:
            _, printed, _ = request.getfixturevalue("cli")(*shlex.split(example["command"]))
            _check_output(example["command"], example["answer"], printed)
            continue
        with redirect_stdout(StringIO()) as output:
            exec(compile(example["code"], page.name, "exec"), names)
        if example["printed"] is not None:
            _check_output(example["code"], example["printed"], output.getvalue())


def _check_output(source, shown, printed):
    checker = doctest.OutputChecker()
    difference = checker.output_difference(doctest.Example(source, shown), printed, doctest.ELLIPSIS)
    assert checker.check_output(shown, printed, doctest.ELLIPSIS), f"{source}\n{difference}"
