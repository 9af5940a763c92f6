"""Other ways to write an Ising model's numbers.

A converted model's `info["log_offset"]` is the constant that the conversion leaves over: the original's log weight of
a state is ours plus the offset, and so is its log partition function.
"""

from typing import Any

import numpy as np

from rayising.arrays import Floats
from rayising.core.binary import from_binary, thresholds
from rayising.core.errors import InputError, check_number
from rayising.core.hints import say
from rayising.core.labels import numbered_order
from rayising.core.model import IsingModel
from rayising.io.libraries import optional
from rayising.io.questions import Unsettled

MOST_DENSE = 20_000
CONVENTIONS = ("exponent", "energy", "0/1", "qubo")
ENERGIES = ("energy", "qubo")
_OVER_0_AND_1 = ("0/1", "qubo")


def ask_convention() -> Unsettled:
    return Unsettled(
        f"The file does not say what its numbers mean. Give {say('convention', prefix='model-')}: 'exponent' for "
        "P ~ exp(+sum) over spins of -1 and +1, 'energy' for P ~ exp(-sum / temperature) over those, 'qubo' for "
        "such an energy over 0 and 1, or '0/1' for P ~ exp(+sum) over 0 and 1, as in IsingFit. An energy needs "
        f"{say('temperature', prefix='model-')} too.",
        convention="exponent",
    )


def checked_temperature(temperature: float | None) -> float:
    if temperature is None:
        raise Unsettled(
            "An energy E gives a distribution, exp(-E / temperature), only at some temperature. Give one, as in "
            f"{say('temperature', 1, 'model-')}.",
            temperature=1,
        )
    return check_number("temperature", temperature, 0)


def dense_couplings(model: IsingModel) -> Floats:
    if model.n_spins > MOST_DENSE:
        raise InputError(f"A matrix may have {MOST_DENSE:,} spins, not {model.n_spins:,}. Write an edge list instead.")
    return model.couplings.toarray()


def from_convention(numbers: IsingModel, convention: str, temperature: float | None) -> IsingModel:
    if convention in ENERGIES:
        numbers = numbers.scaled(-1 / checked_temperature(temperature))
    else:
        _refuse_temperature(temperature)
    return from_binary(numbers) if convention in _OVER_0_AND_1 else numbers


def to_convention(model: IsingModel, convention: str, temperature: float | None = None) -> IsingModel:
    """The inverse of `from_convention`."""
    if convention in _OVER_0_AND_1:
        model = IsingModel(4 * model.couplings, thresholds(model), model.labels)
    if convention in ENERGIES:
        return model.scaled(-checked_temperature(temperature))
    _refuse_temperature(temperature)
    return model


def _refuse_temperature(temperature: float | None) -> None:
    if temperature is not None:
        raise InputError("A temperature applies only to convention='energy' or 'qubo'.")


def import_dimod() -> Any:
    return optional("dimod", "dimod")


def from_bqm(bqm: Any, temperature: float | None) -> IsingModel:
    if not isinstance(bqm, import_dimod().BinaryQuadraticModel):
        raise InputError(f"Expected a dimod BinaryQuadraticModel, not a {type(bqm).__name__}.")
    scale = -1 / checked_temperature(temperature)
    variables = list(bqm.variables)
    order = numbered_order(variables) if all(isinstance(name, int | np.integer) for name in variables) else None
    labels = variables if order is None else None
    copy = bqm.copy() if bqm.dtype == np.float64 else import_dimod().BinaryQuadraticModel(bqm, dtype=np.float64)
    exact = copy.change_vartype("SPIN")
    linear, (u, v, quadratic), constant = exact.to_numpy_vectors(labels or range(len(variables)))
    model = IsingModel.from_edges(len(variables), u, v, scale * quadratic, scale * linear, labels)
    model.info["log_offset"] = float(scale * constant) + 0.0
    return model


def to_bqm(model: IsingModel, temperature: float) -> Any:
    energy = to_convention(model, "energy", temperature)
    offset = -temperature * model.info.get("log_offset", 0.0)
    return import_dimod().BinaryQuadraticModel.from_numpy_vectors(
        energy.fields, energy.edges, offset, "SPIN", variable_order=list(model.labels)
    )
