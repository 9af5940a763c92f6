"""Reading and writing samples and models."""

from typing import Any

from rayising.api.data import as_source
from rayising.io import model_file, sample_file
from rayising.io.paths import PathLike, blaming, locate
from rayising.sampling.stream import gather
from rayising.values.model import IsingModel
from rayising.values.samples import Samples
from rayising.values.source import Source


def read_samples(path: PathLike, **options: Any) -> Samples:
    return gather(open_samples(path, **options))


def open_samples(path: PathLike, **options: Any) -> Source:
    file = locate(path)
    with blaming(file.name):
        if (source := sample_file.open_file(file)) is not None:
            return source
        import numpy as np

        return Samples.from_numpy(np.loadtxt(file.path, delimiter=","), **options)


def write_samples(data: Any, path: PathLike) -> None:
    sample_file.write(as_source(data), locate(path))


def read_model(path: PathLike) -> IsingModel:
    file = locate(path)
    with blaming(file.name):
        return model_file.read(file)


def write_model(model: IsingModel, path: PathLike) -> None:
    model_file.write(model, locate(path))
