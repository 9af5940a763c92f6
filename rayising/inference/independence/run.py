"""The independence test, by whichever method was asked for."""

from functools import partial

from rayising.core.result import Result
from rayising.engine.workers import one_blas_thread
from rayising.inference.guarantees import Alternative, Guarantee
from rayising.inference.independence.combined import combined_test
from rayising.inference.independence.dependent import dependent_rows_test
from rayising.inference.independence.localization import localize
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.theory.alternatives import ZERO_FIELD_METHODS


@one_blas_thread
def run_independence(question: Question, prepared: Prepared, alternative: Alternative) -> Result:
    guarantee = Guarantee.of(question, prepared, alternative)
    prepared = guarantee.prepared
    algorithm = alternative.bounds.algorithm(question.method.name)

    data = prepared.data
    # The paper's methods are imported only when they are asked for, since loading their kernels takes time.
    if algorithm in ZERO_FIELD_METHODS:
        from rayising.inference.independence.zero_field import structured_test

        evidence = structured_test(data, algorithm)
    elif algorithm == "learn-then-test":
        from rayising.inference.learn_then_test.algorithms import learn_dependence

        evidence = learn_dependence(data, question, alternative)
    elif algorithm == "localization":
        evidence = localize(data, question)
    else:
        evidence = guarantee.backing(partial(combined_test, data, question), partial(localize, data, question))
    if prepared.batches:
        max_only = algorithm == "localization"
        evidence = dependent_rows_test(data, prepared.batches, evidence, question.seed, max_only=max_only)
    return question.result(
        evidence.noting(*guarantee.notes),
        prepared,
        kept="no evidence of dependence",
        rejected="dependent",
        power_guaranteed=guarantee.met,
    )
