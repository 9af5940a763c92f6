"""A whole test in one file: is the number of spins that are +1 as often odd as even?"""

import numpy as np
from scipy.stats import binomtest

from rayising.api.data import as_source
from rayising.data.ranges import strips
from rayising.inference.prepare import prepare
from rayising.inference.question import Question
from rayising.stats.evidence import Component, combine_components


def parity_test(data, *, method="auto", alpha=0.05, seed=None):
    question = Question.checked("parity", method, alpha, seed)
    prepared = prepare(as_source(data), question.method, question.seed)
    parities = (np.bitwise_xor.reduce(block.bits) for _, block in strips(prepared.data, 2**16))
    n_odd = sum(int(np.bitwise_count(words).sum()) for words in parities)
    odd_rows = Component("odd rows", n_odd, binomtest(n_odd, prepared.data.n_samples).pvalue)
    evidence = combine_components([odd_rows], calibration="exact")
    return question.result(evidence, prepared, kept="no evidence of a bias", rejected="biased")
