"""The default identity test's witnesses: the couplings and fields that differ, each given the other differences."""

from dataclasses import replace

import numpy as np

from rayising.core.model import IsingModel
from rayising.inference.network.blame import blame
from rayising.inference.network.groups import Group
from rayising.inference.network.regressions import Regressor
from rayising.inference.prepare import Prepared
from rayising.stats.evidence import Evidence

_TOO_DENSE = "The model has too many edges at each spin to tell which is wrong, so the witnesses are only suspects."


def with_blame(evidence: Evidence, prepared: Prepared, model: IsingModel, alpha: float) -> Evidence:
    """The evidence comes with suspects, which are found by their scores. Without a rejection none is blamed."""
    suspects = evidence.witnesses
    witnesses = suspects._replace(pvalue=np.ones(len(suspects.u)))
    if evidence.pvalue <= alpha:
        if (factor := evidence.details.get("inverse_temperature")) is not None:
            model = model.scaled(factor)
        regressor = Regressor((Group.of(prepared.data, batches=prepared.batches),), model)
        if (blamed := blame(regressor, suspects, with_fields=True)) is None:
            evidence = evidence.noting(_TOO_DENSE)
        else:
            witnesses = blamed._replace(pvalue=np.maximum(blamed.pvalue, evidence.pvalue))
    return replace(evidence, witnesses=witnesses)
