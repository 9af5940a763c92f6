"""The independence test, by whichever method was asked for."""

from functools import partial

from rayising.core.result import Result
from rayising.data.source import Source
from rayising.inference.guarantees import Alternative, Guarantee
from rayising.inference.independence.combined import combined_test
from rayising.inference.independence.localization import localize
from rayising.inference.independence.row_order import under_each_reading
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.stats.evidence import Evidence
from rayising.theory.alternatives import ZERO_FIELD_METHODS


def run_independence(question: Question, prepared: Prepared, alternative: Alternative) -> Result:
    guarantee = Guarantee.of(question, prepared, alternative)
    prepared = guarantee.prepared
    algorithm = alternative.bounds.algorithm(question.method.name)

    def any_rows(data: Source) -> Evidence:
        if algorithm == "localization":
            return localize(data, question)
        return guarantee.backing(partial(combined_test, data, question), partial(localize, data, question))

    # The paper's methods are imported only when they are asked for, since loading their kernels takes time.
    if algorithm in ZERO_FIELD_METHODS:
        from rayising.inference.independence.zero_field import structured_test

        evidence = structured_test(prepared.data, algorithm)
    elif algorithm == "learn-then-test":
        from rayising.inference.learn_then_test.algorithms import learn_dependence

        evidence = learn_dependence(prepared.data, question, alternative)
    else:
        evidence = under_each_reading(any_rows, prepared, alpha=question.alpha, seed=question.seed)
    return question.result(
        evidence.noting(*guarantee.notes),
        prepared,
        kept="no evidence of dependence",
        rejected="dependent",
        power_guaranteed=guarantee.met,
    )
