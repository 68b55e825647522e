"""The designs by name, and a fitted design as the plain values that a saved file holds."""

from typing import Any

import numpy as np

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


def to_record(design: Design) -> dict[str, Any]:
    """The design's name, and its documented parameters by their documented names."""
    record = {"name": design.name, "score": design.score, **design.parameters()}
    if isinstance(design, Degree):
        record["tilts"] = design.tilts
    return record


def from_record(record: dict[str, Any]) -> Design:
    """Raises KeyError or TypeError if the record describes no design."""
    values: dict[str, Any] = {
        key: np.array(value) if isinstance(value, list) else value for key, value in record.items()
    }
    return DESIGNS[values.pop("name")](**values)
