"""PLINK 1 genotypes, through bed-reader."""

import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import some
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.engine.storage import Location
from rayising.io.libraries import local_path, optional, parsing
from rayising.io.options import TABLES_ONLY, Options
from rayising.io.paths import blaming
from rayising.io.questions import Unsettled
from rayising.io.samples.columns import Header
from rayising.io.samples.concat import Planes, joined
from rayising.io.samples.groups import crossed
from rayising.io.samples.postprocess import counted
from rayising.io.samples.readers.genotypes import WORDING, Variants, ask_for_coding, chosen_people, pools_sexes
from rayising.io.samples.subjects import Ids, left_out_ids, subjects_of, value_of_each
from rayising.kernels.bits.packing import pack

_NO_CALL = -127
_COPIES = {"dominant": 1, "recessive": 2}
_PEOPLE = Header(("family", "sex", "phenotype", "individual"))
_ID_COLUMNS = Header(("family", "individual"))
_NO_FAMILY = "0"
_UNKNOWN = ("0", "-9", "NA")
_SEX_LINKED = {"x", "y", "23", "24"}
_TRIO = "set of .bed, .bim and .fam files, as one is damaged or they do not belong together"


def read(file: Location, options: Options) -> Samples:
    options.refuse(TABLES_ONLY, "PLINK files")
    if options.genotypes is None:
        raise ask_for_coding()
    open_bed = optional("bed_reader", "plink").open_bed
    bim, fam = (_six_columns(file.beside(ending)) for ending in (".bim", ".fam"))
    with ExitStack() as stack:
        path = stack.enter_context(local_path(file))
        stack.enter_context(parsing(_TRIO))
        sizes = {"iid_count": fam.shape[1], "sid_count": bim.shape[1]}
        bed = stack.enter_context(open_bed(path, **sizes, count_A1=options.allele != "A2", num_threads=1))
        return _read(bed, bim, fam, options, options.genotypes)


def _six_columns(file: Location) -> Array:
    """The columns of a .bim or .fam file. bed-reader would take only tabs in the first."""
    with blaming(file.name):
        file.stamp()
    with local_path(file) as path, parsing(_TRIO), warnings.catch_warnings():
        warnings.simplefilter("error")  # An empty file gets only a warning.
        return np.loadtxt(path, object, comments=None, usecols=range(6), unpack=True, ndmin=2, encoding="utf-8-sig")


def _read(bed: Any, bim: Array, fam: Array, options: Options, genotypes: str) -> Samples:
    allele = options.allele or "A1"
    variants = Variants(*(bim[column].tolist() for column in (1, 4 if allele == "A1" else 5, 0, 3)))
    spins = variants.chosen(options)
    people = _people(fam)
    kept, selection = chosen_people(people, options)
    options = selection.of_kept_rows(options)
    people = {name: column[kept] for name, column in people.items()}
    labels = variants.labels(spins)
    note = f"+1 is {WORDING[genotypes]} of allele {allele} in the .bim file, which ends each label: {some(labels, 3)}."
    info: dict[str, Any] = {"genotypes": genotypes, "counted_allele": allele, "notes": [note, *selection.notes()]}
    strata = None
    if columns := _PEOPLE.named("strata", options):
        strata, info["strata_names"] = crossed([_groups(people, str(_PEOPLE.names[at])) for at in columns])
    if not pools_sexes(options) and _may_pool_sexes(people["sex"], strata, options):
        ways = f"Compare within each sex with {say('strata', 'sex')}; keep one sex with {say('where', {'sex': 2})}"
        variants.check_sex(spins, _SEX_LINKED, ways)
    ids = [_ids(people, name) for name in _ID_COLUMNS.names]
    subjects = subjects_of([ids[at] for at in _ID_COLUMNS.named("subjects", options)])
    left_out = [("family", Ids.of(*ids[0]))] if left_out_ids(_ID_COLUMNS, (), options) else []
    rows = slice(None) if kept.all() else np.flatnonzero(kept)
    step = max(1, 2**22 // len(kept))

    def piece(start: int) -> Planes:
        calls = bed.read(np.s_[rows, spins[start : start + step]], dtype="int8")
        called = calls != _NO_CALL
        return pack(calls >= _COPIES[genotypes]), None if called.all() else pack(called)

    bits, observed = joined(map(piece, range(0, len(spins), step)), axis=0)
    read = Samples(bits, kept.sum(), labels=labels, observed=observed, strata=strata, subjects=subjects, info=info)
    return counted(read, options, left_out)


def _people(fam: Array) -> dict[str, Array]:
    """The .fam file's columns, with a blank for an unknown sex or phenotype."""
    family, individual, _, _, sex, phenotype = fam.astype(str)
    known_sex = np.where(np.isin(sex, ("1", "2")), sex, "")
    known_phenotype = np.where(np.isin(phenotype, _UNKNOWN), "", phenotype)
    return {"family": family, "sex": known_sex, "phenotype": known_phenotype, "individual": individual}


def _may_pool_sexes(sex: Array, strata: Array | None, options: Options) -> bool:
    """Strata that come as an array may hold a sex that the .fam file does not know."""
    if isinstance(options.strata, np.ndarray):
        if options.strata.shape != sex.shape or (sex == "").all():
            return False
        strata = np.unique(options.strata.astype(str), return_inverse=True)[1]
    groups = np.zeros(len(sex), np.int64) if strata is None else strata
    return bool((sex == "").any()) or value_of_each(groups, sex)[1] is not None


def _ids(people: dict[str, Array], column: object) -> tuple[Array, list[Any]]:
    """Each person's index into the distinct ids, and those ids. Someone without a family is a family of one."""
    ids = people["individual"]
    if column == "family":
        ids = np.where(people["family"] == _NO_FAMILY, np.char.add("individual ", ids), people["family"])
    elif len(np.unique(ids)) < len(ids):  # An id need only be unique within its family.
        ids = np.char.add(np.char.add(people["family"], " "), ids)
    values, index = np.unique(ids, return_inverse=True)
    return index, values.tolist()


def _groups(people: dict[str, Array], column: str) -> tuple[Array, list[Any]]:
    if n_unknown := np.count_nonzero(people[column] == ""):
        raise Unsettled(
            f"Every row needs a stratum, but the .fam file has no {column} for {n_unknown:,} of them. To leave those "
            f"out, give {say('where', {column: '*'})}.",
            where={column: "*"},
        )
    values, index = np.unique(people[column], return_inverse=True)
    return index, list(map(int, values)) if column == "sex" else values.tolist()
