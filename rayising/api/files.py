"""Reading and writing samples and models."""

from functools import partial
from typing import Any

from rayising.api.data import as_source, check_model
from rayising.core.errors import InputError, check_names
from rayising.core.model import IsingModel
from rayising.data.limits import check_disk
from rayising.data.loading import load
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.io.inspection import read_model_assuming
from rayising.io.models import model_file
from rayising.io.models.model_csv import write_model_csv
from rayising.io.options import Options
from rayising.io.paths import PathLike, blaming, locate
from rayising.io.questions import read_or_ask
from rayising.io.samples import sample_file
from rayising.io.samples.formats import from_file, from_samples
from rayising.io.samples.postprocess import finished
from rayising.io.samples.sample_csv import write_csv


def read_samples(path: PathLike, **options: Any) -> Samples:
    """Read samples from a file, at a path or a `pyarrow.fs` URI.

    It may be delimited text, bit strings or their counts, Parquet, a spreadsheet, a file of SPSS, Stata, SAS, R,
    MATLAB, numpy, scipy or Stim, or genotypes in PLINK's .bed or in VCF. 0/1, -1/+1, y/n and true/false are known,
    and so are blank, ? and NA for missing cells; anything else must be named. `info["notes"]` says how it was read.

    Parameters
    ----------
    path
        A local path or a `pyarrow.fs` URI.
    columns, exclude
        The spins, or the columns that are not: labels, positions from 0, ranges such as "Q1:Q5" and "2-10", or
        patterns such as "PHQ*".
    counts
        The column that says how often each row was seen. Counted rows are independent, but for their subjects.
    strata
        One or more columns that put the rows in groups. `info["strata_names"]` lists the groups.
    subjects
        One or more columns that say whose rows they are: people, families, trials or chains. Rows of one subject
        may depend on each other in any way. A left-out column that is named like an id, and whose values repeat,
        needs this option or `rows`.
    rows
        "independent" or "time-series", if that is known.
    missing
        "pairwise" (the default) keeps incomplete rows. "drop" leaves them out, and also those without a stratum or
        a subject.
    where
        The values that a row must have to be kept, as in {"arm": "1,2", "age": ">=18"}. "*" is any but a missing one.
    yes, no, na
        Values to read as +1, as -1 and as missing, such as "agree", [1, 2, 3], "1-3", ">=2", or "*" for any other.
    coding
        Some columns' own `yes`, `no` and `na`, as in {"PHQ*": {"yes": ">=2"}, "tools:seeds": {"no": ""}}.
    long
        The (sample, spin, value) columns of a table with one line for each cell, or (sample, spin) for events.
    all_samples
        For a long table: the number of samples, their list, or a file that lists them, with those that have no line.
    transpose
        True if the file has one row for each spin.
    axes
        What runs along each axis of an array, as in "subject,spin,sample".
    first_spin
        Which end of a bit string is spin 0: "left" (the default) or "right".
    table
        The sheet, R object, MATLAB variable or array to read, if the file has several.
    header, header_rows, skip
        For text and sheets: whether the first row holds labels; the rows in the header, of which the first holds
        them; and the number of lines to skip at the top.
    separator, encoding
        For text: a character, "tab", "space" or "none"; and the encoding, if not UTF-8.
    genotypes, allele, chromosomes
        For PLINK and VCF: "dominant" or "recessive"; PLINK's allele to count, "A1" (the default) or "A2"; and the
        chromosomes to read, such as "1-22".
    shot_bits
        For Stim's files: the number of bits in a shot.

    Returns
    -------
    Samples
        The rows, packed in memory.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("votes.csv").write_text('''party,a,b
    ... D,y,n
    ... R,n,n
    ... R,y,y''')
    >>> read_samples("votes.csv", exclude="party").to_numpy().tolist()
    [[1, -1], [-1, -1], [1, 1]]
    """
    return load(open_samples(path, **options))


def open_samples(path: PathLike, **options: Any) -> Source:
    """Like `read_samples`, but a file from `write_samples` stays on disk, and workers read the blocks they need.

    Such a file is read into memory all the same under options that change its rows or columns.

    Parameters
    ----------
    path
        A local path or a `pyarrow.fs` URI.
    **options
        Those of `read_samples`.

    Returns
    -------
    Source
        Data that every test takes. A file that stays on disk must not change while it is in use.

    Examples
    --------
    >>> write_samples([[0, 1], [1, 1], [1, 0]], "x.parquet")
    >>> open_samples("x.parquet")
    SampleFile(x.parquet: 3 rows x 2 spins)
    """
    checked, file = Options.checked(options), locate(path)
    with blaming(file.name):
        if (source := sample_file.open_file(file)) is None:
            return finished(read_or_ask(lambda assumed: from_file(file, checked.assuming(assumed)), file), checked)
        source.order = checked.rows or source.order
        if checked.given <= {"rows", "missing"} and not (checked.missing == "drop" and source.has_missing):
            return source
    samples = load(source)
    with blaming(file.name):
        return finished(from_samples(samples, checked), checked)


def write_samples(data: Any, path: PathLike) -> None:
    """Write samples, a stream or any other data, block by block. An old file is replaced only once all is written.

    A .parquet file is bit-packed and keeps the strata, the subjects, `rows` and `info`. A .csv file holds 0, 1
    and ? alone, so data with strata or subjects are refused.

    Parameters
    ----------
    data
        Samples, a stream, an array or a data frame.
    path
        A local path or a `pyarrow.fs` URI that ends in .parquet or .csv.

    Examples
    --------
    >>> write_samples([[0, 1], [1, 1], [1, 0]], "x.parquet")
    >>> read_samples("x.parquet")
    Samples(3 rows x 2 spins)
    """
    source, file = as_source(data), locate(path)
    if file.is_local:
        check_disk(source.n_samples, source.n_spins, file.path)
    (sample_file.write if file.ending(".parquet", ".csv") == ".parquet" else write_csv)(source, file)


def read_model(path: PathLike, **options: Any) -> IsingModel:
    """Read a model from our Parquet, UAI, dimod's .bqm, JSON or COO, a .qubo file, or an edge list or a matrix.

    `info["log_offset"]`, where present, is what to add to the model's log partition function to get the file's.

    Parameters
    ----------
    path
        A local path or a `pyarrow.fs` URI.
    convention
        For text: "exponent" for P proportional to exp(+sum) over spins of -1 and +1, "energy" for
        exp(-sum / temperature), "qubo" for such an energy over 0 and 1, or "0/1" for exp(+sum) over 0 and 1.
    temperature
        For an energy, which is what dimod's files and .qubo files hold.
    layout
        "edges", "matrix", or "triangle" for the upper triangle by rows. It is needed where the shape does not tell.
    numbering
        For an edge list whose spins are numbers: 0 or 1 if they are positions counted from there, or "labels".
    diagonal
        "fields" if the entries that pair a spin with itself are its field.
    pairs
        For a file that holds both [u, v] and [v, u]: "once" if the sum is over u < v, or "twice" if it takes both.
    fields
        The path of a file with each spin's field.
    encoding
        The text's encoding, if not UTF-8.

    Returns
    -------
    IsingModel
        The model, in the spin convention whatever the file's.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("edges.csv").write_text('''u,v,coupling
    ... a,b,1.0
    ... b,c,-0.5''')
    >>> read_model("edges.csv", convention="energy", temperature=2).edges[2]
    array([-0.5 ,  0.25])
    """
    check_names(
        options, ["convention", "temperature", "layout", "numbering", "diagonal", "pairs", "fields", "encoding"]
    )
    file = locate(path)
    with blaming(file.name):
        return read_or_ask(partial(read_model_assuming, file, options), file)


def write_model(model: IsingModel, path: PathLike, **options: Any) -> None:
    """Write a model as .parquet, which keeps its `info`, or as .csv.

    The first line of a .csv file records the options, so reading it takes none.

    Parameters
    ----------
    model
        The model to write.
    path
        A local path or a `pyarrow.fs` URI that ends in .parquet or .csv.
    layout
        For .csv: "edges" (the default) or "matrix".
    convention, temperature
        For .csv: as in `read_model`. The default is "exponent".

    Examples
    --------
    >>> model = IsingModel([[0, 0.5], [0.5, 0]], labels=["a", "b"])
    >>> write_model(model, "model.csv", layout="matrix")
    >>> read_model("model.csv") == model
    True
    """
    model, file = check_model(model), locate(path)
    check_names(options, ["convention", "temperature", "layout"])
    if file.ending(".parquet", ".csv") == ".csv":
        write_model_csv(model, file, **options)
    elif options:
        raise InputError(f"The option {next(iter(options))} applies only to .csv files.")
    else:
        model_file.write(model, file)
