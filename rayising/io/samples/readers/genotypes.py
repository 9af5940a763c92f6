"""What PLINK and VCF files share: the coding of genotypes, the variants' labels, and sex chromosomes."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.io.options import Options
from rayising.io.questions import Unsettled
from rayising.io.samples.cells import columns_table
from rayising.io.samples.columns import Header
from rayising.io.samples.values import Values
from rayising.io.samples.where import Selection

WORDING = {"dominant": "one or two copies", "recessive": "two copies"}


def ask_for_coding() -> Unsettled:
    return Unsettled(
        f"A genotype has three values, and a spin has two. Give {say('genotypes', 'dominant')} to read one or two "
        "copies of the counted allele as +1, or recessive for two copies.",
        genotypes="dominant",
    )


class Variants(NamedTuple):
    """Text for each variant. `alleles` are the counted ones."""

    ids: list[str]
    alleles: list[str]
    chromosomes: list[str]
    positions: list[str]

    def chosen(self, options: Options) -> Integers:
        """The variants that `columns`, `exclude` and `chromosomes` leave."""
        spins = Header(self._names()).spins(Options(options.columns, options.exclude), ())
        if options.chromosomes is None:
            return spins
        wanted = Values.named("chromosomes", options.chromosomes)
        names, index = np.unique(self.chromosomes, return_inverse=True)
        is_wanted = np.array([name in wanted or short_name(name) in wanted for name in names.tolist()])
        spins = np.asarray(spins[is_wanted[index[spins]]])
        if not len(spins):
            raise InputError(f"No variant is on those chromosomes. The file has {some(names, 30)}.")
        return spins

    def _names(self) -> list[str]:
        return [self._place(at) if name == "." else name for at, name in enumerate(self.ids)]

    def _place(self, at: int) -> str:
        return f"{self.chromosomes[at]}:{self.positions[at]}"

    def labels(self, spins: Integers) -> list[str]:
        """Each ends in its counted allele, as in PLINK's own output, so that flipped alleles never match.

        An id that comes again with the same allele is numbered, as in rs7#2_A.
        """
        times: Counter[tuple[str, str]] = Counter()
        labels = []
        for name, allele in zip(self._names(), self.alleles, strict=True):
            times[name, allele] += 1
            labels.append(f"{name}_{allele}" if times[name, allele] == 1 else f"{name}#{times[name, allele]}_{allele}")
        return [labels[at] for at in spins.tolist()]

    def check_sex(self, spins: Integers, sex_linked: set[str], ways: str) -> None:
        """Refuse to pool the sexes on X and Y, where their frequencies differ and make any two variants dependent."""
        held = Counter(self.chromosomes[at] for at in spins.tolist())
        n_linked = sum(count for name, count in held.items() if short_name(name) in sex_linked)
        if n_linked > 1:
            others = ",".join(name for name in held if short_name(name) not in sex_linked)
            autosomes = "1-22" if len(others) > 20 else others
            leave_out = f"leave them out with {say('chromosomes', autosomes)}; " if others else ""
            raise Unsettled(
                f"{n_linked:,} variants are on X or Y, where calls depend on sex, so they would seem to depend on each "
                f"other. {ways}; {leave_out}or pool the sexes all the same with {say('chromosomes', '*')}.",
                chromosomes=autosomes or "*",
            )


def pools_sexes(options: Options) -> bool:
    """Whether the user has asked for every chromosome, whatever it does."""
    return Values.named("chromosomes", options.chromosomes or ()).any_other


def short_name(chromosome: str) -> str:
    return chromosome.casefold().removeprefix("chr")


def chosen_people(people: dict[str, Any], options: Options) -> tuple[Array, Selection]:
    """For each person, whether `where` and `missing` keep them."""
    selection = Selection(columns_table(Header(list(people)), list(people.values())), options)
    kept = None
    if selection.has_conditions:
        for _ in selection.table.map(len):
            pass
        kept = selection.kept()
    return np.ones(len(people["individual"]), bool) if kept is None else kept, selection
