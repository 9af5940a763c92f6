"""PLINK 1 genotypes, through bed-reader."""

import os
import tempfile
from typing import Any

import numpy as np
from pyarrow import fs

from rayising.arrays import Array
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.engine.storage import Location
from rayising.io.options import TABLES_ONLY, TEXT_ONLY, Options
from rayising.io.paths import blaming
from rayising.io.samples.columns import Header
from rayising.io.samples.concat import Planes, joined
from rayising.io.samples.groups import crossed
from rayising.io.samples.postprocess import counted
from rayising.io.samples.subjects import Ids, left_out_ids, subjects_of
from rayising.kernels.bits.packing import pack

_NO_CALL = -127
_FAMILY_COLUMNS = {"family": "fid", "sex": "sex", "phenotype": "pheno"}
_ID_COLUMNS = Header(("family", "individual"))
_NO_FAMILY = "0"
_CODINGS = {"dominant": (1, "one or two copies"), "recessive": (2, "two copies")}


def read(file: Location, options: Options) -> Samples:
    options.refuse(TEXT_ONLY + TABLES_ONLY, "PLINK files")
    if options.genotypes is None:
        raise InputError(
            f"A genotype has three values, and a spin has two. Give {say('genotypes', 'dominant')} to read one or two "
            "copies of the counted allele as +1, or recessive for two copies."
        )
    try:
        from bed_reader import open_bed
    except ImportError:
        raise InputError("Reading PLINK files needs bed-reader. Install rayising[plink].") from None
    trio = [file, file.beside(".bim"), file.beside(".fam")]
    with tempfile.TemporaryDirectory() as folder:
        for part in trio[1:]:
            with blaming(part.name):
                part.stamp()
        paths = [part.path if part.is_local else os.path.join(folder, f"copy{part.suffix}") for part in trio]
        for part, path in zip(trio, paths, strict=True):
            if not part.is_local:
                fs.copy_files(part.path, path, source_filesystem=part.system)
        try:
            with open_bed(paths[0], count_A1=options.allele != "A2", num_threads=1) as bed:
                return _read(bed, options, *_CODINGS[options.genotypes])
        except InputError:
            raise
        except (ValueError, IndexError) as error:
            raise InputError(f"The .bed, .bim and .fam files are damaged or do not belong together: {error}") from None


def _read(bed: Any, options: Options, copies: int, wording: str) -> Samples:
    """Read the genotypes, with +1 for at least that many `copies` of the counted allele.

    Each label ends in its counted allele, as in PLINK's own output, so that flipped alleles never match.
    """
    ids = bed.sid.tolist()
    alleles = (bed.allele_2 if options.allele == "A2" else bed.allele_1).tolist()
    for at in np.flatnonzero(bed.sid == "."):
        ids[at] = f"{bed.chromosome[at]}:{bed.bp_position[at]}"
    spins = Header(ids).spins(options, ())
    step = max(1, 2**22 // max(bed.iid_count, 1))

    def piece(start: int) -> Planes:
        calls = bed.read(np.s_[:, spins[start : start + step]], dtype="int8")
        called = calls != _NO_CALL
        return pack(calls >= copies), None if called.all() else pack(called)

    bits, observed = joined(map(piece, range(0, len(spins), step)), axis=0)
    labels = [f"{ids[at]}_{alleles[at]}" for at in spins.tolist()]
    allele = options.allele or "A1"
    note = f"+1 is {wording} of allele {allele} in the .bim file, which ends each label: {some(labels, 3)}."
    info: dict[str, Any] = {"genotypes": options.genotypes, "counted_allele": allele, "notes": [note]}
    strata = None
    if columns := Header(list(_FAMILY_COLUMNS)).named("strata", options):
        strata, info["strata_names"] = crossed([_groups(bed, list(_FAMILY_COLUMNS)[at]) for at in columns])
    people = [_ids(bed, name) for name in _ID_COLUMNS.names]
    subjects = subjects_of([people[at] for at in _ID_COLUMNS.named("subjects", options)])
    left_out = [("family", Ids.of(*people[0]))] if left_out_ids(_ID_COLUMNS, (), options) else []
    read = Samples(bits, bed.iid_count, labels=labels, observed=observed, strata=strata, subjects=subjects, info=info)
    return counted(read, options, left_out)


def _ids(bed: Any, column: object) -> tuple[Array, list[Any]]:
    """Each person's index into the distinct ids, and those ids. Someone without a family is a family of one."""
    ids = bed.iid
    if column == "family":
        ids = np.where(bed.fid == _NO_FAMILY, np.char.add("individual ", bed.iid), bed.fid)
    values, index = np.unique(ids, return_inverse=True)
    return index, values.tolist()


def _groups(bed: Any, column: str) -> tuple[Array, list[Any]]:
    values, index = np.unique(getattr(bed, _FAMILY_COLUMNS[column]), return_inverse=True)
    if column != "family" and (unknown := {"0", "-9", "NA"} & set(map(str, values))):
        raise InputError(
            f"Every row needs a stratum, but the {column} in the .fam file can be {some(sorted(unknown))}."
        )
    return index, values.tolist()
