"""Sampling designs: how the observed pairs came to be observed. Each simulates and is fitted."""

from halfseen.networks.designs.base import Design
from halfseen.networks.designs.by_degree import Degree
from halfseen.networks.designs.by_dyad import BlockDyad, CovarDyad, DoubleStandard, Dyad
from halfseen.networks.designs.by_node import BlockNode, CovarNode, Node, Snowball

# Within each family, from the simplest on.
DESIGNS: dict[str, type[Design]] = {
    design.name: design
    for design in (
        *(Dyad, CovarDyad, DoubleStandard, BlockDyad),
        *(Node, Snowball, CovarNode, Degree, BlockNode),
    )
}

__all__ = [
    "DESIGNS",
    "BlockDyad",
    "BlockNode",
    "CovarDyad",
    "CovarNode",
    "Degree",
    "Design",
    "DoubleStandard",
    "Dyad",
    "Node",
    "Snowball",
]
