"""What a column turns into: coded features, and factors for the Gaussian process."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from halfseen.bandits.pool.models.levels import GAP, Codes, Column
from halfseen.core.arrays import Floats
from halfseen.learning.factors import Categories, Factor, Points

_RANK_SHARE = 0.4  # of a level's position; by value alone, one outlier would squeeze the rest
_GAP_DISTANCE = 0.4  # from the middle of a column that runs from 0 to 1
_MOST_CELLS = 100_000_000  # in the yes/no features of one column's substructures or k-mers


@dataclass
class Encoding:
    """What one column of the sheet turns into. Factors are made only if a process is fitted."""

    features: list[tuple[Column, Codes]] = field(default_factory=list)
    factor_makers: list[Callable[[], Factor]] = field(default_factory=list)

    @cached_property
    def factors(self) -> list[Factor]:
        return [make() for make in self.factor_makers]

    def add(self, column: Column, codes: Codes, factor: Callable[[], Factor] | None = None) -> None:
        """Add a feature, and the factor that stands for it. One that never varies is dropped."""
        if np.count_nonzero(column.counts) > 1:
            self.features.append((column, codes))
            self.factor_makers.append(factor or partial(_plain_factor, column, codes))

    def add_members(self, name: str, members: Any, codes: Any, most: int) -> None:
        """Add a yes/no feature for each of the members that divide the rows' sets most evenly."""
        holders = np.bincount(codes, minlength=members.shape[0]) @ members
        rarer = np.minimum(holders, len(codes) - holders)
        order = np.argsort(-rarer, kind="stable")[: min(most, _MOST_CELLS // len(codes))]
        order = order[rarer[order] > 1]
        held = members[:, order].T.astype(np.uint8).toarray()
        for member, holds in zip(order, held, strict=True):
            counts = np.array([0, len(codes) - holders[member], holders[member]], np.int64)
            column = Column(name, counts, np.array([0.0, 1.0]), is_shown=False)
            self.features.append((column, holds[codes] + np.uint16(1)))


def _plain_factor(column: Column, codes: Codes) -> Factor:
    if column.values is None:
        return Categories(codes, len(column.counts))
    values = column.values / (np.abs(column.values).max() or 1.0)
    by_value = (values - values[0]) / (np.ptp(values) or 1.0)
    positions: Floats = _RANK_SHARE * column.positions() + (1 - _RANK_SHARE) * by_value
    coordinates = np.zeros((len(column.counts), 2 if column.counts[GAP] else 1))
    coordinates[:, 0] = np.r_[np.average(positions, weights=column.counts[1:]), positions]
    coordinates[GAP, 1:] = _GAP_DISTANCE
    return Points.scaled(codes, coordinates, column.counts)
