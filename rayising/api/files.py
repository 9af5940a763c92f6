"""Reading and writing samples and models."""

from typing import Any

from rayising.api.data import as_source
from rayising.io import model_file, sample_file
from rayising.io.formats import from_file, from_samples
from rayising.io.options import Options
from rayising.io.paths import PathLike, blaming, locate
from rayising.io.refine import finished
from rayising.sampling.stream import gather
from rayising.values.model import IsingModel
from rayising.values.samples import Samples
from rayising.values.source import Source


def read_samples(path: PathLike, **options: Any) -> Samples:
    """Read samples from delimited text, bit strings, Parquet, .npy or PLINK .bed, at a path or a `pyarrow.fs` URI.

    Text may be compressed or zipped. 0/1, -1/+1, y/n and true/false are known, and so are blank, ? and NA for
    missing cells; anything else must be named. `info["notes"]` says how the file was read.

    Parameters
    ----------
    columns, exclude
        The spins, or the columns that are not: labels, positions from 0, or ranges such as "Q1:Q5" and "2-10".
    counts
        The column that says how often each row was seen. Counted rows are independent.
    strata
        One or more columns that put the rows in groups. `info["strata_names"]` lists the groups.
    rows
        "independent" or "time-series", if that is known.
    missing
        "pairwise" (the default) keeps incomplete rows, and "drop" leaves them out.
    yes, no, na
        Values to read as +1, as -1 and as missing, such as "agree", [1, 2, 3] or "1-3".
    long
        The (sample, spin, value) columns of a table with one line for each cell.
    transpose
        True if the file has one row for each spin.
    header, separator, skip, encoding
        For text: whether the first row holds labels; a character, "tab", "space" or "none"; the number of lines to
        skip at the top; and the encoding, if not UTF-8.
    genotypes, allele
        For PLINK: "dominant" or "recessive", and the allele to count, "A1" (the default) or "A2".
    """
    return gather(open_samples(path, **options))


def open_samples(path: PathLike, **options: Any) -> Source:
    """Like `read_samples`, but a file from `write_samples` stays on disk, and workers read the blocks they need.

    Such a file is read into memory all the same under options that change its rows or columns.
    """
    checked, file = Options.checked(options), locate(path)
    with blaming(file.name):
        if (source := sample_file.open_file(file)) is None:
            return finished(from_file(file, checked), checked)
        source.rows = checked.rows or source.rows
        if checked.given <= {"rows", "missing"} and not (checked.missing == "drop" and source.has_missing):
            return source
    samples = gather(source)
    with blaming(file.name):
        return finished(from_samples(samples, checked), checked)


def write_samples(data: Any, path: PathLike) -> None:
    sample_file.write(as_source(data), locate(path))


def read_model(path: PathLike) -> IsingModel:
    file = locate(path)
    with blaming(file.name):
        return model_file.read(file)


def write_model(model: IsingModel, path: PathLike) -> None:
    model_file.write(model, locate(path))
