"""The four graph tests, by whichever method was asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rayising.core.errors import InputError, check_number
from rayising.core.hints import say
from rayising.core.result import Result
from rayising.data.rereadable import held_if_small, stored
from rayising.data.source import Source
from rayising.inference.graph.assumptions import RISK
from rayising.inference.graph.connectivity import all_equal, any_field_connectivity
from rayising.inference.graph.cycles import any_field_cycle, first_cycle
from rayising.inference.graph.exhaustive_fit import fit_every_graph
from rayising.inference.graph.forest_fit import fit_forest
from rayising.inference.graph.network import MAX_JOINED_SPINS, NetworkEdges
from rayising.inference.graph.properties import Clique, Supplied, has_cycle, is_connected
from rayising.inference.graph.screening import screen_connectivity, screen_cycle, screen_property
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.scan.margins import margins_of
from rayising.stats.evidence import Evidence
from rayising.stats.zero_field import biased_spin, require_zero_field
from rayising.theory.graph_class import GraphClass
from rayising.theory.graph_sizes import check_fit_spins, samples_needed


@dataclass(frozen=True)
class GraphTestInputs:
    """A question, the class of graphs that the user stated, and data that do not contradict the method."""

    question: Question
    prepared: Prepared
    samples: Source
    stated: GraphClass
    power: float

    @classmethod
    def checked(cls, question: Question, prepared: Prepared, power: float, *limits: object) -> Self:
        """`limits` are those of `GraphClass.checked`."""
        test = question.test
        method = question.method.name
        stated = GraphClass.checked(test, prepared.data.n_spins, *limits)
        power = check_number("power", power, 0, 1)
        if method == "screening":
            stated.null_moment()
        if method == "correlation-fit" and not (test == "cycle" and stated.min_coupling):
            check_fit_spins(prepared.data.n_spins)
        samples = held_if_small(stored(prepared.data))
        if method != "auto":
            # Every observed cell counts here, since the few complete rows could hide a field.
            margins = margins_of(prepared.given if prepared.given.has_missing else samples)
            advice = f"Use {say('method', 'auto')}."
            require_zero_field(margins, samples.labels, risk=RISK, what="this method", advice=advice)
        return cls(question, prepared, samples, stated, power)

    @property
    def method(self) -> str:
        return self.question.method.name

    @property
    def edges(self) -> NetworkEdges:
        return NetworkEdges(self.samples, self.prepared.batches)

    @property
    def is_plain(self) -> bool:
        """Whether the rows are complete, independent and of one population, and show no field, as the paper assumes."""
        samples = self.samples
        if samples.has_missing or samples.design.n_strata > 1 or self.prepared.batches or self.prepared.thinned:
            return False
        return biased_spin(margins_of(samples), RISK) is None

    def result(self, evidence: Evidence, *, kept: str, rejected: str) -> Result:
        guaranteed = None
        if self.stated.min_coupling is not None:
            guaranteed, note = self._guarantee()
            evidence = evidence.noting(note)
        return self.question.result(evidence, self.prepared, kept=kept, rejected=rejected, power_guaranteed=guaranteed)

    def _guarantee(self) -> tuple[bool, str]:
        try:
            needed = samples_needed(self.stated, self.method, self.question.alpha, self.power)
        except InputError as error:
            return False, f"Power is not guaranteed. {error}"
        kind = "models" if self.method == "correlation-fit" else "ferromagnets"
        note = f"Power {self.power:g} against zero-field {kind} takes {needed:,} complete rows."
        return self.is_plain and self.samples.n_samples >= needed, note


def run_connectivity(inputs: GraphTestInputs) -> Result:
    samples = inputs.samples
    alpha = inputs.question.alpha
    if inputs.method == "auto":
        evidence = any_field_connectivity(samples, alpha, inputs.prepared.batches)
    elif inputs.method == "screening":
        evidence = screen_connectivity(samples, inputs.stated, alpha)
    elif inputs.method == "all-equal":
        evidence = all_equal(samples)
    else:
        evidence = fit_every_graph(samples, is_connected)
    return inputs.result(evidence, kept="not shown to be connected", rejected="connected")


def run_cycle(inputs: GraphTestInputs) -> Result:
    samples = inputs.samples
    alpha = inputs.question.alpha
    if inputs.method == "auto":
        bound = any_field_cycle(samples, alpha, inputs.prepared.batches)
        if samples.n_spins <= MAX_JOINED_SPINS:
            evidence = inputs.edges.joined(bound, first_cycle, alpha)
        else:
            evidence = inputs.edges.verified(bound, alpha)
    elif inputs.method == "screening":
        evidence = inputs.edges.doubted(screen_cycle(samples, inputs.stated, alpha), alpha)
    elif inputs.stated.min_coupling is None:
        evidence = fit_every_graph(samples, has_cycle)
    else:
        evidence = fit_forest(samples, inputs.stated, alpha)
    return inputs.result(evidence, kept="no evidence of a cycle", rejected="has a cycle")


def run_clique(inputs: GraphTestInputs) -> Result:
    size = inputs.stated.size
    evidence = _any_property(inputs, Clique(size))
    return inputs.result(evidence, kept=f"no evidence of a clique of {size}", rejected=f"has a clique of {size}")


def run_property(inputs: GraphTestInputs, has_property: Callable[[Any], bool]) -> Result:
    holds = Supplied(has_property, inputs.samples.labels)
    no_ends = np.empty(0, np.int64)
    if holds(inputs.samples.n_spins, no_ends, no_ends):
        raise InputError("has_property holds with no edges. It must be one that edges bring about: test its opposite.")
    return inputs.result(_any_property(inputs, holds), kept="no evidence of the property", rejected="has the property")


def _any_property(inputs: GraphTestInputs, holds: Clique | Supplied) -> Evidence:
    if inputs.method == "correlation-fit":
        return fit_every_graph(inputs.samples, holds)
    stated = inputs.stated
    if inputs.method == "screening":
        return screen_property(inputs.samples, stated, holds.search, careful=False)
    if stated.max_coupling is None or stated.max_degree is None or not inputs.is_plain:
        return inputs.edges.evidence(holds.search)
    bound = screen_property(inputs.samples, stated, holds.search, careful=True)
    if inputs.samples.n_spins > MAX_JOINED_SPINS:
        return bound
    return inputs.edges.joined(bound, holds.search, inputs.question.alpha)
