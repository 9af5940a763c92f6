"""Does the model's graph have a property? The null is always that it does not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rayising.api.data import as_source
from rayising.api.verdict import Question, check_spins
from rayising.core.errors import InputError, Refusal, check_number
from rayising.core.result import Result
from rayising.data.loading import load
from rayising.data.samples import Samples
from rayising.inference.graph.assumptions import biased_spin, require_zero_field
from rayising.inference.graph.connectivity import all_equal, any_field_connectivity
from rayising.inference.graph.cycles import any_field_cycle
from rayising.inference.graph.exhaustive_fit import fit_every_graph
from rayising.inference.graph.forest_fit import fit_forest
from rayising.inference.graph.properties import Clique, Supplied, has_cycle, is_connected
from rayising.inference.graph.screening import screen_connectivity, screen_cycle, screen_property
from rayising.inference.row_order import require_independent_rows
from rayising.stats.evidence import Evidence
from rayising.theory.graph_class import GraphClass
from rayising.theory.graph_sizes import METHODS, check_fit_spins, samples_needed

_MAX_SAMPLES = 2**31 - 1


def connectivity_test(
    data: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test whether the graph is connected, against the null that the spins split into independent groups.

    "auto" is valid with any fields and signs. "screening", "all-equal" and "correlation-fit" (up to 6 spins) need a
    zero field. `witnesses` is the spanning tree, weakest link last, and `groups` lists the spins that were joined.
    Given `min_coupling`, `power_guaranteed` says whether there were samples enough for `power`.

    Examples
    --------
    >>> import rayising as ri
    >>> connectivity_test(ri.sample(ri.models.matching(4, 0.5), 500, seed=0)).groups
    [[0, 1], [2, 3]]
    """
    ask = GraphTestInputs.checked(
        "connectivity", data, method, alpha, seed, power, None, min_coupling, max_coupling, max_degree
    )
    samples, alpha = ask.samples, ask.question.alpha
    if method == "auto":
        evidence = any_field_connectivity(samples, alpha)
    elif method == "screening":
        evidence = screen_connectivity(samples, ask.stated, alpha)
    else:
        evidence = all_equal(samples) if method == "all-equal" else fit_every_graph(samples, is_connected)
    return ask.result(evidence, kept="not shown to be connected", rejected="connected")


def cycle_test(
    data: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test whether the graph has a cycle, against the null that it is a forest.

    "auto" is valid with any fields and signs, and its `witnesses` are the cycle, weakest edge last. The others need a
    zero field. "screening" needs `max_coupling`. "correlation-fit" needs both limits on the couplings, or with no
    `min_coupling` tries every forest of up to 6 spins.
    """
    ask = GraphTestInputs.checked(
        "cycle", data, method, alpha, seed, power, None, min_coupling, max_coupling, max_degree
    )
    samples, alpha = ask.samples, ask.question.alpha
    if method == "auto":
        evidence = any_field_cycle(samples, alpha)
    elif method == "screening":
        evidence = screen_cycle(samples, ask.stated, alpha)
    elif min_coupling is None:
        evidence = fit_every_graph(samples, has_cycle)
    else:
        evidence = fit_forest(samples, ask.stated, alpha)
    return ask.result(evidence, kept="no evidence of a cycle", rejected="has a cycle")


def clique_test(
    data: Any,
    size: int,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test whether `size` spins are all neighbours of each other, in a model with no field.

    "auto" and "screening" need `max_coupling` and `max_degree`, and their `witnesses` are the clique's edges.
    "screening" is the paper's, and sees positive moments only.
    "correlation-fit" needs no caps, sees couplings of any sign, and takes up to 6 spins.
    """
    ask = GraphTestInputs.checked(
        "clique", data, method, alpha, seed, power, size, min_coupling, max_coupling, max_degree
    )
    words = f"a clique of {ask.stated.size}"
    return ask.result(
        ask.any_property(Clique(ask.stated.size)), kept=f"no evidence of {words}", rejected=f"has {words}"
    )


def property_test(
    data: Any,
    has_property: Callable[[Any], bool],
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test for any property that adding an edge never takes away, with the methods of `clique_test`.

    `has_property` is given a `rustworkx.PyGraph`, in which node i holds the label of spin i, and returns a bool.
    """
    if not callable(has_property):
        raise InputError(f"has_property must be a function from a graph to True or False, not {has_property!r}.")
    ask = GraphTestInputs.checked(
        "property", data, method, alpha, seed, power, None, min_coupling, max_coupling, max_degree
    )
    holds, n, nothing = Supplied(has_property, ask.samples.labels), ask.samples.n_spins, np.empty(0, np.int64)
    if holds(n, nothing, nothing):
        raise InputError("has_property holds with no edges. It must be one that edges bring about: test its opposite.")
    return ask.result(ask.any_property(holds), kept="no evidence of the property", rejected="has the property")


@dataclass(frozen=True)
class GraphTestInputs:
    """A checked question, and data that its method may use."""

    question: Question
    stated: GraphClass
    samples: Samples
    power: float
    notes: tuple[str, ...]

    @classmethod
    def checked(
        cls, test: str, data: Any, method: str, alpha: float, seed: int | None, power: float, *limits: object
    ) -> Self:
        question, source = Question.checked(test, method, METHODS[test], alpha, seed), as_source(data)
        check_spins(source, 3 if test == "cycle" else 2, test)
        stated, power = GraphClass.checked(test, source.n_spins, *limits), check_number("power", power, 0, 1)
        any_field = method == "auto" and test in ("connectivity", "cycle")
        if method in ("auto", "screening") and not any_field:
            stated.null_moment()
        if method == "correlation-fit" and not (test == "cycle" and stated.min_coupling):
            check_fit_spins(source.n_spins)
        if source.n_samples > _MAX_SAMPLES:
            raise InputError(f"The {test} test takes at most {_MAX_SAMPLES:,} samples, not {source.n_samples:,}.")
        if source.strata is not None and source.strata.any():
            raise Refusal(
                f"The {test} test cannot allow for strata: groups that differ would pass for edges. "
                "Test each group on its own."
            )
        samples = load(source)
        notes = require_independent_rows(samples, f"the {test} test", question.seed)
        if not any_field:
            require_zero_field(samples, stated)
            samples = samples.complete()
        return cls(question, stated, samples, power, notes)

    def any_property(self, holds: Clique | Supplied) -> Evidence:
        if self.question.method == "correlation-fit":
            return fit_every_graph(self.samples, holds)
        return screen_property(self.samples, self.stated, holds.search, careful=self.question.method == "auto")

    def result(self, evidence: Evidence, *, kept: str, rejected: str) -> Result:
        guaranteed, notes = None, list(self.notes)
        if self.stated.min_coupling is not None:
            try:
                needed = samples_needed(self.stated, self.question.method, self.question.alpha, self.power)
                covered = not self.samples.has_missing and biased_spin(self.samples) is None
                guaranteed = covered and self.samples.n_samples >= needed
                kind = "models" if self.question.method == "correlation-fit" else "ferromagnets"
                notes.append(f"Power {self.power:g} against zero-field {kind} takes {needed:,} complete rows.")
            except InputError as error:
                guaranteed = False
                notes.append(f"Power is not guaranteed. {error}")
        return self.question.result(
            evidence.noting(*notes), self.samples, kept=kept, rejected=rejected, power_guaranteed=guaranteed
        )
