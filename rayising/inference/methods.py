"""The table of methods: what can be asked, and what each method can take.

`prepare` enforces it. The commands, the checks of a job, the table in the manual and the conformance suite are all
made from it. It imports nothing heavy, so that `rayising --help` stays instant.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from rayising.core.errors import check_choice, check_names


@dataclass(frozen=True)
class Analysis:
    """A question that users can ask. `function` names its public function, as "module:function"."""

    name: str
    function: str
    summary: str
    is_test: bool = True
    """A test takes `method`, `alpha` and `seed`, and returns a `Result`."""
    second_input: Literal["model", "samples"] | None = None
    options: tuple[str, ...] | None = ()
    """The groups of further options that a test's command has, from `cli.tests`. None if it has no command."""

    def load(self) -> Callable[..., Any]:
        function: Callable[..., Any] = pkgutil.resolve_name(self.function)
        return function


@dataclass(frozen=True)
class Method:
    """One way to answer an analysis. The defaults are those of a method for complete, independent rows."""

    analysis: str
    name: str
    dependent_rows: Literal["corrected", "thinned", "ignored"] = "thinned"
    """For rows that depend on each other, it is "corrected" by their design effect or takes them "thinned". Only a
    method that claims no error and no p-value may have them "ignored"."""
    missing: Literal["used", "dropped"] = "dropped"
    """Whether it uses rows that have missing cells."""
    strata: Literal["within", "pooled", "refused"] = "refused"
    """It works "within" each stratum, or takes them "pooled" because its null is the same in all."""
    min_spins: int = 1
    min_samples: int = 1
    """The fewest rows that may be left when incomplete ones are dropped."""
    max_samples: int | None = None
    scheme: str | None = None
    """For the independence and two-sample tests: a `stats.schemes.SchemeFactory` to resample with."""

    def __str__(self) -> str:
        analysis = find_analysis(self.analysis)
        whole = f"the {self.analysis} test" if analysis.is_test else self.analysis
        return whole if self.name == "auto" else f'method="{self.name}" of {whole}'


def _alike(method: Method, *names: str) -> list[Method]:
    """The method, and others of these names that can take the same data."""
    return [method, *(replace(method, name=name) for name in names)]


ANALYSES = [
    Analysis(
        "independence",
        "rayising:independence_test",
        "Are the columns of DATA independent?",
        options=("resamples", "alternative"),
    ),
    Analysis(
        "identity",
        "rayising:identity_test",
        "Are the rows of DATA draws from a model?",
        second_input="model",
        options=("temperature", "tolerance", "resamples", "alternative"),
    ),
    Analysis(
        "two-sample",
        "rayising:two_sample_test",
        "Do DATA and SECOND differ, or the two groups of DATA?",
        second_input="samples",
        options=("resamples",),
    ),
    Analysis("fit", "rayising:fit_test", "Is a pairwise model enough for DATA?", options=("resamples",)),
    Analysis(
        "connectivity", "rayising:connectivity_test", "Are all the spins joined in one graph?", options=("graph",)
    ),
    Analysis("cycle", "rayising:cycle_test", "Does the graph have a cycle, or will a forest do?", options=("graph",)),
    Analysis("clique", "rayising:clique_test", "Are some spins all neighbours?", options=("size", "graph")),
    Analysis("property", "rayising:property_test", "Does the graph have a monotone property?", options=None),
    Analysis("fitting", "rayising:fit", "Fit an Ising model to DATA.", is_test=False),
    Analysis("network", "rayising:network", "The pairs that are coupled, given all other spins.", is_test=False),
    Analysis("distance", "rayising:distance", "How far DATA are from a model.", is_test=False, second_input="model"),
    Analysis(
        "monitor",
        "rayising.api.monitor:first_status",
        "Has the source drifted from a model?",
        is_test=False,
        second_input="model",
    ),
    Analysis("associations", "rayising:associations", "Every pair that is dependent.", is_test=False),
    Analysis("correlations", "rayising:correlations", "The most strongly correlated pairs.", is_test=False),
    Analysis("moments", "rayising:moments", "Means and pair moments.", is_test=False),
]

_GRAPH_ROWS = 2**31 - 1
"""The graph tests count in 32 bits."""

METHODS = [
    *_alike(
        Method("independence", "auto", "corrected", "used", "within", min_spins=2),
        "resampling",
        "one-pass",
        "localization",
    ),
    Method("independence", "learn-then-test", "thinned", "used", "within", min_spins=2),
    *_alike(Method("independence", "forest", "thinned", "used", min_spins=2), "ferromagnet"),
    Method("independence", "high-temperature-ferromagnet", min_spins=2, min_samples=2),
    *_alike(Method("identity", "auto", "corrected", "used", "pooled"), "resampling", "one-pass"),
    *_alike(Method("identity", "localization", "thinned", "used", "pooled"), "learn-then-test", "forest"),
    *_alike(Method("two-sample", "auto", "corrected", "used", "within"), "resampling", "one-pass", "permutation"),
    Method("fit", "auto", "corrected", "used", "within", min_spins=3),
    Method("connectivity", "auto", "corrected", "used", "within", min_spins=2, max_samples=_GRAPH_ROWS),
    *_alike(Method("connectivity", "screening", min_spins=2, max_samples=_GRAPH_ROWS), "all-equal", "correlation-fit"),
    Method("cycle", "auto", "corrected", "used", "within", min_spins=3, max_samples=_GRAPH_ROWS),
    *_alike(Method("cycle", "screening", min_spins=3, max_samples=_GRAPH_ROWS), "correlation-fit"),
    Method("clique", "auto", "corrected", "used", "within", min_spins=2, max_samples=_GRAPH_ROWS),
    *_alike(Method("clique", "screening", min_spins=2, max_samples=_GRAPH_ROWS), "correlation-fit"),
    Method("property", "auto", "corrected", "used", "within", min_spins=2, max_samples=_GRAPH_ROWS),
    *_alike(Method("property", "screening", min_spins=2, max_samples=_GRAPH_ROWS), "correlation-fit"),
    *_alike(Method("fitting", "auto", "corrected", "used", "within"), "moment-matching"),
    *_alike(Method("fitting", "exact", "corrected", "used"), "pseudo-likelihood", "l1"),
    Method("network", "auto", "corrected", "used", "within", min_spins=2),
    Method("distance", "auto", "corrected", "used", "pooled"),
    Method("monitor", "auto", "thinned", "used", "pooled"),
    Method("associations", "auto", "corrected", "used", "within", min_spins=2, max_samples=_GRAPH_ROWS),
    Method("correlations", "auto", "ignored", "used", "within"),
    Method("moments", "auto", "corrected", "used", "within"),
]


def tests() -> dict[str, Analysis]:
    """The analyses that are tests, by name."""
    return {analysis.name: analysis for analysis in ANALYSES if analysis.is_test}


def find_analysis(name: str) -> Analysis:
    known = {analysis.name: analysis for analysis in ANALYSES}
    check_names([name], known, "analysis")
    return known[name]


def methods_of(analysis: str) -> dict[str, Method]:
    """An analysis's methods by name. One that lists none has a single, default `Method`."""
    listed = {method.name: method for method in METHODS if method.analysis == analysis}
    return listed or {"auto": Method(analysis, "auto")}


def find_method(analysis: str, name: str = "auto") -> Method:
    known = methods_of(analysis)
    return known[check_choice("method", name, known)]
