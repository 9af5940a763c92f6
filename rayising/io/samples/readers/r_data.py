"""R's data frames and matrices, through rdata."""

import warnings
from typing import Any

import numpy as np

from rayising.engine.storage import Location
from rayising.io.libraries import chosen_table, format_ending, local_path, optional, parsing
from rayising.io.options import Options


def read(file: Location, options: Options) -> Any:
    rdata = optional("rdata", "r")
    with local_path(file) as path, parsing("R data file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each class that it reads as a plainer one, such as a tibble.
        if format_ending(file) == ".rds":
            objects = {"data": rdata.read_rds(path, default_encoding=options.encoding)}
        else:
            objects = rdata.read_rda(path, default_encoding=options.encoding)
    tables = {str(name): value for name, value in objects.items() if getattr(value, "ndim", 0) > 1}
    table = tables[chosen_table(list(tables), options.table, "object")]
    if isinstance(table, np.ma.MaskedArray):  # R has no other blank than NA, so it could stand for a no.
        return np.where(np.ma.getmaskarray(table), np.nan, table.data)
    return table
