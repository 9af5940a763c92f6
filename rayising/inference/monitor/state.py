"""All that a monitor carries from one batch to the next."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rayising.core.errors import check_number
from rayising.core.model import IsingModel
from rayising.core.seeds import resolve_seed
from rayising.inference.monitor.bets import Features
from rayising.inference.monitor.detector import Detector

DEFAULT_RUN_LENGTH = 1000


@dataclass(frozen=True)
class MonitorState:
    """`model` is a digest. `extra` is for the caller, and must fit into JSON."""

    detector: Detector
    model: str
    run_length: float
    seed: int
    names: tuple[Any, ...] | None = None
    """For a model without labels: those of the first batch that had any."""
    extra: Any = None

    @classmethod
    def new(cls, model: IsingModel, run_length: float, seed: int | None) -> Self:
        detector = Detector.new(model.n_spins, len(Features.of(model).u))
        return cls(detector, model_digest(model), check_number("run_length", run_length, 1), resolve_seed(seed))


def model_digest(model: IsingModel) -> str:
    """The same for models with equal labels, fields and couplings, wherever they were read from."""
    u, v, couplings = model.edges
    order = np.lexsort((v, u))
    digest = hashlib.sha256(json.dumps([str(label) for label in model.labels]).encode())
    for array in (u[order], v[order], couplings[order], model.fields):
        digest.update((array + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()
