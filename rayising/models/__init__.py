"""Model families.

Every `coupling` and `field` is one number, or an array with one for each edge (in the order of `model.edges`) or spin.
"""

from rayising.models.families import (
    chain,
    curie_weiss,
    empty,
    erdos_renyi,
    grid,
    matching,
    random_regular,
    random_tree,
    sherrington_kirkpatrick,
)

__all__ = [
    "chain",
    "curie_weiss",
    "empty",
    "erdos_renyi",
    "grid",
    "matching",
    "random_regular",
    "random_tree",
    "sherrington_kirkpatrick",
]
