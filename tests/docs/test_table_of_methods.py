"""The manual's table of methods is the code's."""

from itertools import groupby
from pathlib import Path

from rayising.inference.methods import ANALYSES, methods_of


def table():
    lines = ["| analysis | methods | dependent rows | missing cells | strata |", "|---|---|---|---|---|"]
    for analysis in ANALYSES:
        methods = methods_of(analysis.name).values()
        for takes, alike in groupby(methods, lambda method: (method.dependent_rows, method.missing, method.strata)):
            names = ", ".join(f"`{method.name}`" for method in alike)
            function = "Monitor" if analysis.name == "monitor" else analysis.function.partition(":")[2]
            lines.append(f"| `{function}` | {names} | {' | '.join(takes)} |")
    return "\n".join(lines)


def test_the_manual_has_the_table():
    page = (Path(__file__).parents[2] / "docs/choosing.md").read_text()
    assert table() in page, f"Put this in docs/choosing.md:\n{table()}"
