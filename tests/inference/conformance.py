"""What every method must do with every kind of data, by what it declares in the table of methods."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

import rayising as ri
from rayising.inference import methods
from rayising.inference.methods import find_analysis, methods_of

MODEL = ri.models.chain(4, 0.3)
N_ROWS = 900
ROWS = ("independent", "unknown", "ordered", "time-series", "subjects")
"""Rows of "unknown" order are independent. Those that are "ordered" are not, and neither kind is declared."""
DEPENDENT = ROWS[2:]

_CAPS = {"max_coupling": 0.5, "max_degree": 3}
REQUIRED_OPTIONS = {
    "cycle": _CAPS,
    "clique": {"size": 3, **_CAPS},
    "property": {"has_property": lambda graph: graph.num_edges() > 3, **_CAPS},
}


class Kind(NamedTuple):
    rows: str
    missing: bool
    strata: bool


KINDS = [Kind(*values) for values in product(ROWS, (False, True), (False, True))]


def all_methods():
    return [method for analysis in methods.ANALYSES for method in methods_of(analysis.name).values()]


def draw(kind, seed):
    rng = np.random.default_rng(seed)
    cells = ri.sample(MODEL, N_ROWS, seed=seed).to_numpy().astype(float)
    if kind.rows in DEPENDENT:
        cells = np.repeat(cells[: N_ROWS // 3], 3, axis=0)
    if kind.missing:
        cells[rng.random(cells.shape) < 0.03] = np.nan
    rows = kind.rows if kind.rows in ("independent", "time-series") else None
    subjects = np.arange(N_ROWS) // 3 + seed * N_ROWS if kind.rows == "subjects" else None
    return ri.Samples.from_numpy(
        cells, rows=rows, subjects=subjects, strata=np.arange(N_ROWS) // 300 if kind.strata else None
    )


def write_inputs(folder):
    """For each kind, two groups in memory and the same two as files."""
    inputs = {}
    for number, kind in enumerate(KINDS):
        groups = [draw(kind, seed) for seed in (0, 1)]
        paths = [folder / f"{number}-{side}.parquet" for side in (0, 1)]
        for group, path in zip(groups, paths, strict=True):
            ri.write_samples(group, path)
        inputs[kind] = groups, [ri.open_samples(path) for path in paths]
    return inputs


def call(method, groups):
    analysis = find_analysis(method.analysis)
    second = {None: [], "model": [MODEL], "samples": [groups[1]]}[analysis.second_input]
    options = dict(REQUIRED_OPTIONS.get(analysis.name, {}))
    if method.name != "auto":
        options["method"] = method.name
    if analysis.is_test or "seed" in analysis.load().__code__.co_varnames:
        options["seed"] = 0
    if "resamples" in (analysis.options or ()):
        options["resamples"] = 99
    return analysis.load()(groups[0], *second, **options)


def plain(answer):
    """An answer as values that can be compared."""
    if isinstance(answer, ri.Result | ri.Network | ri.Distance | ri.MonitorStatus):
        return answer.to_dict()
    return (answer if hasattr(answer, "to_pylist") else answer.to_arrow()).to_pylist()


def refusal(method, kind):
    """What the message must name, if the method declares that it cannot take this kind of data."""
    if kind.strata and method.strata == "refused":
        return "strata"
    return None


def check_method(method, inputs):
    for kind, (in_memory, in_files) in inputs.items():
        if cause := refusal(method, kind):
            for groups in (in_memory, in_files):
                with pytest.raises(ri.Refusal, match=cause):
                    call(method, groups)
            continue
        answer = call(method, in_memory)
        assert plain(call(method, in_files)) == plain(answer), kind
        if isinstance(answer, ri.Result):
            check_result(answer, method, kind, in_memory)
    streams = [ri.stream(MODEL, N_ROWS, seed=seed) for seed in (0, 1)]
    drawn = [ri.sample(MODEL, N_ROWS, seed=seed) for seed in (0, 1)]
    assert plain(call(method, streams)) == plain(call(method, drawn))


def check_result(result, method, kind, groups):
    assert (result.test, result.method) == (method.analysis, method.name)
    assert 0 < result.pvalue <= 1
    assert (result.null_distribution is None) == (result.n_resamples == 0)
    used = groups if find_analysis(method.analysis).second_input == "samples" else groups[:1]
    drops = kind.missing and method.missing == "dropped"
    n_rows = sum(len(group.complete() if drops else group) for group in used)
    assert any("were dropped" in note for note in result.notes) == drops, kind
    if kind.rows == "independent":
        assert result.effective_samples == result.n_samples == n_rows, kind
    elif kind.rows in DEPENDENT and method.dependent_rows == "thinned":
        assert result.n_samples < n_rows / 2, kind
    elif kind.rows in DEPENDENT:
        assert result.n_samples == n_rows, kind
        assert result.effective_samples < 0.75 * n_rows, kind
