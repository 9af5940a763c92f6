"""What quantum devices and their simulators write: counts or dimod's reads as JSON, and Stim's shots."""

import json
from typing import Any

import numpy as np

from rayising.core.errors import InputError
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.engine.storage import Location
from rayising.io.libraries import format_ending, local_path, optional, parsing
from rayising.io.options import TABLES_ONLY, Options
from rayising.io.samples.bit_strings import are_counts
from rayising.io.samples.postprocess import counted, select
from rayising.io.text.streams import decoded, unpacked
from rayising.kernels.bits.packing import pack

_BATCH_CELLS = 2**20


def read_json(file: Location, options: Options) -> Any:
    with unpacked(file) as stream, decoded(stream, options.encoding) as text:
        content = text.read()
    with parsing("JSON file"):
        content = json.loads(content)
    kind = content.get("type") if isinstance(content, dict) else None
    if kind == "SampleSet":
        sample_set = optional("dimod", "dimod").SampleSet
        with parsing("dimod SampleSet"):
            return sample_set.from_serializable(content)
    if kind == "BinaryQuadraticModel":
        raise InputError("This is a model, not samples.")
    if not are_counts(content):
        raise InputError('A JSON file must hold counts of bit strings, as in {"01": 7, "10": 3}, or a dimod SampleSet.')
    return content


def read_stim(file: Location, options: Options) -> Samples:
    """The shots stay packed, eight bits a byte, until a batch of them is read."""
    options.refuse((*TABLES_ONLY, "where"), "Stim's shots")
    kind = format_ending(file)[1:]
    if (width := options.shot_bits) is None:
        raise InputError(
            f"Stim's {kind} format does not record the number of bits in a shot. Give it with {say('shot_bits')}."
        )
    stim = optional("stim", "stim")
    size = {"num_detectors" if kind == "dets" else "num_measurements": width}
    with local_path(file) as path, parsing(f"{kind} file with {width:,} bits a shot"):
        packed = stim.read_shot_data_file(path=path, format=kind, bit_packed=True, **size)
    step = max(64, _BATCH_CELLS // width // 64 * 64)
    bits = np.empty((width, -(-len(packed) // 64)), np.uint64)
    for start in range(0, len(packed), step):
        cells = np.unpackbits(packed[start : start + step], axis=1, count=width, bitorder="little")
        bits[:, start // 64 : (start + step) // 64] = pack(cells.view(bool))
    info = {"notes": ["Spin 0 is the first bit of each shot, as Stim numbers them."]}
    return counted(select(Samples(bits, len(packed), info=info), options), options)
