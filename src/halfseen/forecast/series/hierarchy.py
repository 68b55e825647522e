"""Zones and their total: which is which, whether they add up, and making forecasts do so."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.forecast.series.filters import carried_forward
from halfseen.forecast.series.panel import Panel
from halfseen.tables.table import fold

TOTAL = "total"
_ADDS_UP = 1e-3  # the usual gap between the zones' sum and their total, as a share of it
_MOST_FILLED = 0.1  # of the total


@dataclass(frozen=True)
class Hierarchy:
    total: int  # past the table's zones if the total is computed
    members: list[int]
    adds_up: bool
    shares: list[float]  # of each member in the total
    repeated: bool = False  # the total is one of the table's zones, and is also given as `total`

    @classmethod
    def find(cls, zones: list[str], load: Floats, total: str | None) -> Self:
        """From the loads before the first forecast."""
        named = [i for i, zone in enumerate(zones) if fold(zone) == fold(total or TOTAL)]
        if total and not named:
            raise InputError(f"--total: there is no zone {total!r}. There are {listing(zones)}.")
        if len(zones) == 1:
            return cls(0, [], False, [])
        complete = load[:, ~np.isnan(load).any(axis=0)]
        gaps = np.abs(2 * complete - complete.sum(axis=0))
        sums = [
            bool(len(row)) and bool(np.median(gap) < _ADDS_UP * np.median(np.abs(row)))
            for gap, row in zip(gaps, complete, strict=True)
        ]
        found = not named and len(zones) > 2 and sum(sums) == 1
        if found:
            named = [sums.index(True)]
            note(f"{zones[named[0]]} is the sum of the other zones, so `total` repeats it.")
        index = zones.index(total) if total in zones else named[0] if named else len(zones)
        members = [i for i in range(len(zones)) if i != index]
        sizes = np.nanmean(np.abs(load[members]), axis=1) + 1e-300
        return cls(index, members, not named or sums[index], list(sizes / sizes.sum()), found)

    def summed(self, load: Floats, per_day: int) -> Floats:
        """The zones' sum for the models to learn from: small zones' gaps take earlier loads."""
        filled = sum(carried_forward(own, per_day) for own in load)
        return np.where(self.shares @ np.isnan(load) <= _MOST_FILLED, filled, np.nan)

    def completed(self, panel: Panel, summed: Container[str] = ()) -> Panel:
        """With the total as one more zone, if the table has none. Its inputs are weighted means."""
        if self.total < len(panel.zones):
            return panel

        def with_mean(values: Floats) -> Floats:
            weights = np.array(self.shares)[:, None] * ~np.isnan(values)
            total = weights.sum(axis=0)
            mean = (weights * np.nan_to_num(values)).sum(axis=0) / np.where(total, total, np.nan)
            return np.vstack([values, mean])

        def with_sum(values: Floats) -> Floats:
            return np.vstack([values, values.sum(axis=0)])

        return replace(
            panel,
            zones=[*panel.zones, TOTAL],
            load=with_sum(panel.load),
            listed=np.vstack([panel.listed, panel.listed.any(axis=0)]),
            temperature=None if panel.temperature is None else with_mean(panel.temperature),
            holiday=None if panel.holiday is None else with_mean(panel.holiday),
            covariates={
                name: with_sum(values) if name in summed else with_mean(values)
                for name, values in panel.covariates.items()
            },
        )

    def reconciled(self, forecasts: Floats, doubt: Floats) -> Floats:
        """Zones moved, each in proportion to its `doubt`, until they add up to the total."""
        if not self.adds_up:
            return forecasts
        out = forecasts.copy()
        before = forecasts[self.members]
        shares = doubt[self.members] / (doubt[self.members].sum(axis=0) + 1e-300)
        moved = before + shares * (forecasts[self.total] - before.sum(axis=0))
        # The move alone must not take a zone through zero.
        out[self.members] = np.where(moved * before > 0, moved, before)
        out[self.total] = out[self.members].sum(axis=0)
        return out
