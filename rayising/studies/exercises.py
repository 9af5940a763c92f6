"""A small use of every feature, made from the table of methods. Running them all compiles the kernels."""

import inspect
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rayising as ri
from rayising.core.errors import MixingError, Refusal
from rayising.core.model import IsingModel
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.inference.methods import ANALYSES, Analysis, Method, find_analysis, methods_of
from rayising.sampling.choose import METHODS as SAMPLERS

_ARGUMENTS = {"size": 3, "has_property": lambda graph: graph.num_edges() > 3, "seed": 0, "resamples": 99}
"""By name, for the functions that have them."""
_CAPS = {"max_coupling": 0.5, "max_degree": 3}
_NEED_CAPS = ("cycle", "clique", "property")
_FEW_SPINS = 5
_MANY_SPINS = 24
"""More than can be enumerated."""
_ROWS = 900


def ask(method: Method, data: Source, other: Source, model: IsingModel, **options: Any) -> Any:
    """Call a method on `data`. It gets `other` or `model` if it takes a second input, and whatever else it needs."""
    analysis = find_analysis(method.analysis)
    function = analysis.load()
    parameters = inspect.signature(function).parameters
    arguments = {name: value for name, value in _ARGUMENTS.items() if name in parameters}
    if analysis.name in _NEED_CAPS:
        arguments |= _CAPS
    if method.name != "auto":
        arguments["method"] = method.name
    inputs: list[object] = [data]
    if analysis.second_input is not None:
        inputs.append(model if analysis.second_input == "model" else other)
    return function(*inputs, **arguments | options)


def _kinds_of_data(model: IsingModel, seed: int) -> list[Samples]:
    """Complete, independent rows; and then with missing cells, strata, order and subjects, alone and together."""
    plain = ri.sample(model, _ROWS, seed=seed)
    rows = np.arange(_ROWS)
    observed = ri.sample(ri.models.empty(model.n_spins, 2.5), _ROWS, seed=seed + 1).bits
    repeated = plain.take(rows // 3)
    complete = [plain, repeated.replace(rows="unknown"), repeated.replace(subjects=rows // 3 + seed * _ROWS)]
    pooled = [*complete, *(data.replace(observed=observed) for data in complete)]
    return [*pooled, *(data.grouped(rows // 300) for data in pooled)]


def _analyse(analysis: Analysis) -> None:
    """Each method on few spins, and the default on more. The other side differs, so that witnesses are sought."""
    methods = methods_of(analysis.name)
    parameters = inspect.signature(analysis.load()).parameters
    for n_spins, chosen in ((_FEW_SPINS, [*methods.values()]), (_MANY_SPINS, [methods["auto"]])):
        model = ri.models.chain(n_spins, 0.1)
        groups = zip(_kinds_of_data(ri.models.chain(n_spins, 0.4), 0), _kinds_of_data(model, 2), strict=True)
        for data, other in groups:
            variants: list[dict[str, Any]] = [{}]
            if "against" in parameters and analysis.second_input is None:
                variants += [{"against": other}, {"against": model}]
            if "fit_temperature" in parameters:
                variants.append({"fit_temperature": True})
            for method in chosen:
                for options in variants if method.name == "auto" else variants[:1]:
                    with suppress(Refusal):
                        ask(method, data, other, model, **options)


def _sample() -> None:
    couplings = np.linspace(-0.1, 0.2, _MANY_SPINS - 1)
    uneven = ri.models.chain(_MANY_SPINS, couplings, np.linspace(-1, 1, _MANY_SPINS))
    dense = ri.models.sherrington_kirkpatrick(_MANY_SPINS, 0.1, seed=0)
    for model in (ri.models.grid((3, 3), 0.1), ri.models.grid((6, 6), 0.5), uneven, dense):
        for method in SAMPLERS:
            with suppress(MixingError):
                data = ri.sample(model, 64, method=method, seed=0)
        ri.entropy(model)
        ri.log_likelihood(model, data)


def _read_and_write() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for data in _kinds_of_data(ri.models.chain(_FEW_SPINS, 0.4), 0)[:4:3]:
            for name in ("x.csv", "x.parquet"):
                ri.write_samples(data, Path(folder, name))
                ri.read_samples(Path(folder, name))


def exercises() -> Iterator[tuple[str, Callable[[], None]]]:
    """Each feature's name, and what runs it."""
    yield "sample", _sample
    yield "files", _read_and_write
    for analysis in ANALYSES:
        yield analysis.name, partial(_analyse, analysis)
