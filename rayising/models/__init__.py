"""Model families, and the instances that are hardest to test."""

from rayising.models.families import chain, curie_weiss, empty, grid, matching
from rayising.models.hard_distributions import (
    frozen_coupling,
    frozen_field,
    hidden_coupling,
    random_fields,
    random_matching,
)
from rayising.models.hard_graphs import (
    biclique,
    clique_chain,
    hidden_clique,
    open_cliques,
    turan_blocks,
    two_cycles,
    two_paths,
)
from rayising.models.random_families import erdos_renyi, random_regular, random_tree, sherrington_kirkpatrick

__all__ = [
    "biclique",
    "chain",
    "clique_chain",
    "curie_weiss",
    "empty",
    "erdos_renyi",
    "frozen_coupling",
    "frozen_field",
    "grid",
    "hidden_clique",
    "hidden_coupling",
    "matching",
    "open_cliques",
    "random_fields",
    "random_matching",
    "random_regular",
    "random_tree",
    "sherrington_kirkpatrick",
    "turan_blocks",
    "two_cycles",
    "two_paths",
]
