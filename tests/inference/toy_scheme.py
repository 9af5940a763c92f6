"""A whole null scheme in one file: permute each column with numpy."""

from dataclasses import dataclass

from rayising.core.seeds import numpy_generator
from rayising.data.samples import Samples


@dataclass
class NumpyPermutations:
    data: Samples
    seed: int

    def __call__(self, index):
        cells = numpy_generator(self.seed, "toy", index).permuted(self.data.to_numpy(), axis=0)
        return Samples.from_numpy(cells).bits
