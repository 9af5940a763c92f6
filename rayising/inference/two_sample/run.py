"""The two-sample test: pool the groups, compare them, and say what differs."""

from dataclasses import replace

from rayising.core.result import Result
from rayising.engine.workers import one_blas_thread
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.inference.two_sample.combined import combined_test
from rayising.inference.two_sample.dependent import are_paired, dependent_rows_test
from rayising.inference.two_sample.pooling import pool
from rayising.inference.two_sample.witnesses import with_blame

_VERDICTS = {
    (): "the groups differ",
    ("means",): "the groups differ in their means",
    ("dependence",): "the groups differ in their dependence",
    ("means", "dependence"): "the groups differ in their means and in their dependence",
}


@one_blas_thread
def run_two_sample(question: Question, first: Prepared, second: Prepared) -> Result:
    pooled = pool(first.data, second.data)
    evidence = combined_test(pooled.data, pooled.sizes, question)
    if first.batches or second.batches or are_paired(first, second):
        evidence = dependent_rows_test(pooled, first, second, evidence, alpha=question.alpha, seed=question.seed)
    evidence = with_blame(evidence, first, second, pooled.data.labels, question.alpha)
    evidence = replace(evidence, details=evidence.details | {"group_sizes": pooled.sizes.sum(axis=0).tolist()})
    if n_unmatched := first.data.n_samples + second.data.n_samples - pooled.data.n_samples:
        evidence = evidence.noting(f"{n_unmatched:,} rows were left out, as their strata hold only one of the groups.")
    return question.result(
        evidence,
        Prepared.joint(pooled.data, first, second),
        kept="no evidence of a difference",
        rejected=_VERDICTS[tuple(evidence.details["differs"])],
    )
