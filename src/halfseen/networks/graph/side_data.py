"""What a network's files may carry besides its links and covariates."""

from typing import NamedTuple

import polars as pl

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph.sparse import Matrix


class Events(NamedTuple):
    """Every row of a timed edge list, repeats included, oldest first."""

    i: Ints
    j: Ints
    time: Floats  # in the column's own unit; for dates, seconds since 1970
    dated: bool  # whether the times were given as dates
    weight: Floats | None = None  # an event with a weight of 0 or less made no link

    def where(self, kept: Mask) -> "Events":
        weight = None if self.weight is None else self.weight[kept]
        return Events(self.i[kept], self.j[kept], self.time[kept], self.dated, weight)


class Features(NamedTuple):
    """Wide, sparse features of the nodes, such as words."""

    values: Matrix  # a row for each node, and a column for each feature
    names: pl.Series
