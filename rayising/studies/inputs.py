"""A job's models and data, and a fingerprint of every file that they come from."""

import hashlib
import inspect
import os
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

import rayising as ri
from rayising.core.errors import InputError, check_call, check_count, check_names
from rayising.core.model import IsingModel
from rayising.core.seeds import derive
from rayising.data.loading import load
from rayising.data.ranges import n_bytes
from rayising.data.rereadable import LOAD_BYTES
from rayising.data.source import Source
from rayising.engine.storage import Location
from rayising.engine.workers import SERIAL, using
from rayising.io.paths import blaming, companions, locate
from rayising.io.samples.covariates import with_covariates
from rayising.studies.jobs import Data, Job, Model

_HASHED_BYTES = 2**30
_CHUNK_BYTES = 2**23
_PATHS = ("path", "fields")
"""The keys that name files."""


def _fingerprint(file: Location, size: int, changed: int) -> str:
    """A file's hash. Past 1 GiB, that of its size, its time and both its ends."""
    starts = range(0, size, _CHUNK_BYTES)
    digest = hashlib.sha256(b"" if size <= _HASHED_BYTES else f"{size} {changed}".encode())
    with file.open() as stream:
        for start in starts if size <= _HASHED_BYTES else (0, size - _CHUNK_BYTES):
            digest.update(stream.read_at(min(_CHUNK_BYTES, size - start), start))
    return f"{'sha256' if size <= _HASHED_BYTES else 'ends'}:{digest.hexdigest()}"


class Inputs:
    """Relative paths start at the job file's folder."""

    def __init__(self, job: Job, job_file: Location, tick: datetime | None) -> None:
        self.job = job
        self.job_file = job_file
        self.tick = tick
        self.stamps: list[tuple[Location, tuple[int, int]]] = []
        self.fingerprints: dict[str, str] = {}
        for part in (job.sample, job.data, *job.tests, *job.studies):
            self._register(part)

    def _register(self, part: Any) -> None:
        paths = [getattr(part, key, None) for key in _PATHS]
        if isinstance(part, Data) and _is_list_file(part.options):
            paths.append(part.options["all_samples"])
        if isinstance(model := getattr(part, "model", None), dict):
            paths = [path for key in _PATHS for path in (model.get(key), *part.vary.model.get(key, ()))]
        for path in (path for path in paths if isinstance(path, str)):
            if (name := self.job.fill(path, self.tick)) not in self.fingerprints:
                file = locate(self._resolve(path))
                files = [file, *companions(file)]
                self.fingerprints[name] = " ".join(map(self._watch, files))
        for key in ("model", "data", "against", "other"):
            if isinstance(inner := getattr(part, key, None), Model | Data):
                self._register(inner)

    def _watch(self, file: Location) -> str:
        with blaming(file.name):
            self.stamps.append((file, stamp := file.stamp()))
            return _fingerprint(file, *stamp)

    def _resolve(self, path: str) -> str:
        path = os.path.expanduser(self.job.fill(path, self.tick))
        if "://" in path or os.path.isabs(path):
            return path
        if self.job_file.is_local:
            return os.path.join(os.path.dirname(self.job_file.path), path)
        return re.sub(r"[^/?]*(\?.*)?$", lambda end: path + (end[1] or ""), self.job_file.name, count=1)

    def changed(self) -> str | None:
        """The name of a file that is no longer as it was when it was fingerprinted."""
        for file, stamp in self.stamps:
            try:
                if file.stamp() != stamp:
                    return file.name
            except InputError:
                return file.name
        return None

    def model(self, spec: Model, seed: int) -> IsingModel:
        """A random family without a seed of its own follows the job's, so equal tables give equal models."""
        options = dict(spec.model_extra or {})
        if spec.path is not None:
            check_call(ri.read_model, 1, options, "reading option")
            if isinstance(fields := options.get("fields"), str):
                options["fields"] = self._resolve(fields)
            model = ri.read_model(self._resolve(spec.path), **options)
        else:
            check_names([name := str(spec.family).replace("-", "_")], ri.models.__all__, "family")
            if "seed" in inspect.signature(family := getattr(ri.models, name)).parameters:
                options.setdefault("seed", derive(seed, "model"))
            check_call(family, 0, options, f"{name} parameter")
            try:
                model = family(**options)
            except (TypeError, ValueError) as error:
                raise InputError(f"{name}: {error}") from None
            if not isinstance(model, IsingModel):
                raise InputError(f"{name} does not give one model. Save the one you want with write_model.")
        if not spec.plant:
            return model
        u, v = ([check_count("A planted edge's spin", edge[end], 0) for edge in spec.plant] for end in (0, 1))
        planted = IsingModel.from_edges(model.n_spins, u, v, np.array([edge[2] for edge in spec.plant], float))
        return IsingModel(model.couplings + planted.couplings, model.fields, model.labels)

    def data(self, spec: Data, seed: int, purpose: str | None = None) -> Callable[[], Source]:
        """Check the table, and give what opens the data. With a `purpose`, draws differ from the main data's."""
        if spec.model is not None:
            model = self.model(spec.model, seed)
            options: dict[str, Any] = {"seed": seed if purpose is None else derive(seed, purpose)} | spec.options
            check_call(ri.stream, 2, options, "sampling option")
            return lambda: ri.stream(model, spec.n_samples, **options)
        check_call(ri.open_samples, 1, spec.options, "reading option")
        return lambda: _open(self._resolve(str(spec.path)), self._reading(spec))

    def data_with_covariates(
        self, spec: Data, columns: Any, seed: int, purpose: str | None = None
    ) -> Callable[[], tuple[Source, pa.Table | None]]:
        """Like `data`, with these columns of its file as covariates."""
        opened = self.data(spec, seed, purpose)
        if not columns:
            return lambda: (opened(), None)
        listed = columns if isinstance(columns, list) else [columns]
        if spec.path is None or not all(isinstance(column, str | int) for column in listed):
            raise InputError('covariates must name columns of the data\'s file, as in ["age", "sex"].')
        return partial(with_covariates, ri.open_samples, self._resolve(spec.path), self._reading(spec), listed)

    def _reading(self, spec: Data) -> dict[str, Any]:
        if _is_list_file(spec.options):
            return spec.options | {"all_samples": self._resolve(spec.options["all_samples"])}
        return spec.options


def _is_list_file(options: dict[str, Any]) -> bool:
    """Whether `all_samples` names a file, and is neither a number nor the list itself."""
    return isinstance(listed := options.get("all_samples"), str) and not listed.isdecimal()


def _open(path: str, options: dict[str, Any]) -> Source:
    """A local file is loaded if it is small, since the workers may be on other machines."""
    source = ri.open_samples(path, **options)
    with using(SERIAL):
        return load(source) if locate(path).is_local and n_bytes(source) <= LOAD_BYTES else source
