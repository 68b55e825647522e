"""Sampling designs: how the observed pairs came to be observed. Each simulates and is fitted."""

from halfseen.networks.designs.base import Design
from halfseen.networks.designs.by_degree import Degree
from halfseen.networks.designs.by_dyad import BlockDyad, CovarDyad, DoubleStandard, Dyad
from halfseen.networks.designs.by_node import BlockNode, CovarNode, Node, Snowball
from halfseen.networks.designs.catalogue import DESIGNS
from halfseen.networks.designs.catalogue import from_record as from_record
from halfseen.networks.designs.catalogue import to_record as to_record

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
