"""Genotypes in VCF or BCF, through cyvcf2."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import numpy as np

from rayising.arrays import Array
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.data.samples import Samples
from rayising.engine.storage import Location
from rayising.io.libraries import local_path, optional, parsing
from rayising.io.options import TABLES_ONLY, Options
from rayising.io.samples.concat import Planes, joined
from rayising.io.samples.postprocess import counted
from rayising.io.samples.readers.genotypes import WORDING, Variants, ask_for_coding, chosen_people, pools_sexes
from rayising.kernels.bits.packing import pack

_NO_CALL = -1
_NO_COPY = -2
"""What fills the row of a call that has fewer alleles than others, such as a man's on X."""
_BATCH_CELLS = 2**20


def read(file: Location, options: Options) -> Samples:
    """One spin for each alternate allele. A haploid call counts as two copies, as in PLINK."""
    options.refuse(TABLES_ONLY, "VCF files")
    if named := [name for name in ("strata", "subjects") if isinstance(getattr(options, name), tuple)]:
        raise InputError(f"A VCF file has no columns for {say(named[0])} to name. In Python, give one value a sample.")
    cyvcf2 = optional("cyvcf2", "vcf")
    variants = Variants([], [], [], [])
    filters: list[str | None] = []
    with local_path(file, unpack=False) as path, parsing("VCF file"), closing(cyvcf2.VCF(path)) as records:
        if not records.samples:
            raise InputError("This VCF file has no samples.")
        kept, selection = chosen_people({"individual": records.samples}, options)
        calls = _calls(records, options.genotypes, variants, filters)
        bits, observed = joined(_pieces(calls, kept), axis=0)
    spins = variants.chosen(options)
    if not pools_sexes(options) and options.strata is None:
        variants.check_sex(spins, {"x", "y"}, f"In Python, give each sample's sex as {say('strata')}")
    labels = variants.labels(spins)
    copies = "the" if options.genotypes is None else f"{WORDING[options.genotypes]} of the"
    notes = [f"+1 is {copies} alternate allele, which ends each label: {some(labels, 3)}.", *selection.notes()]
    if n_failed := sum(filters[at] is not None for at in spins.tolist()):
        notes.append(f"{n_failed:,} of the spins come from records that failed a FILTER.")
    samples = Samples(bits, kept.sum(), observed=observed).subset(spins)
    info = {"genotypes": options.genotypes, "notes": notes}
    return counted(samples.replace(labels=labels, info=info), selection.of_kept_rows(options))


def _calls(
    records: Any, genotypes: str | None, variants: Variants, filters: list[Any]
) -> Iterator[tuple[Array, Array]]:
    """For each alternate allele, who is +1 and who has no call. It adds the allele to `variants` and `filters`."""
    for record in records:
        if not record.ALT:
            continue
        if "GT" not in record.FORMAT:
            raise InputError(f"The record at {record.CHROM}:{record.POS} has no genotypes (GT).")
        first, *others = record.genotype.array().T[:-1]  # The last row is the phase.
        if genotypes is None and any((copy >= 0).any() for copy in others):
            raise ask_for_coding()
        uncalled = first < 0
        for copy in others:
            uncalled |= copy == _NO_CALL
        for number, allele in enumerate(record.ALT, 1):
            up = first == number
            for copy in others:
                up = up & ((copy == number) | (copy == _NO_COPY)) if genotypes == "recessive" else up | (copy == number)
            for column, text in zip(variants, (record.ID or ".", allele, record.CHROM, str(record.POS)), strict=True):
                column.append(text)
            filters.append(record.FILTER)
            yield up, uncalled


def _pieces(calls: Iterator[tuple[Array, Array]], kept: Array) -> Iterator[Planes]:
    rows = slice(None) if kept.all() else kept
    while batch := list(islice(calls, max(1, _BATCH_CELLS // len(kept)))):
        up, uncalled = (np.array(plane)[:, rows].T for plane in zip(*batch, strict=True))
        yield pack(up), pack(~uncalled) if uncalled.any() else None
